"""The inner loops of dsp/kernels/matmul.c, on the layouts of wire/packed.h.

An iteration takes one block (in W4, two) of some tiles against some rows of activations. Rows share
the loads of weights, and tiles the loads of activations.
"""

from collections.abc import Callable
from dataclasses import dataclass

from body import FORWARDED, Body, Unit, Value

TERMS_BYTES = 16  # An hl_block_terms: scale, shift, offset and refine_shift.
SHAPES = [(1, 1), (1, 2), (1, 3), (4, 1)]  # Rows and tiles.


@dataclass
class Row:
    terms: Value
    values: Value
    sums: list[list[Value]]  # Per tile: of columns 0 to 31, and of 32 to 63.


def load_offsets(b: Body, rows: list[Row], block: int) -> list[Value]:
    return [b.load_scalars(f"+#{block * TERMS_BYTES + 8}", row.terms, 1) for row in rows]


def load_values(b: Body, rows: list[Row]) -> list[Value]:
    return [b.load_scalars("++#8", row.values, 2) for row in rows]


def multiply(
    b: Body, w: Value, unit: Unit, text: str, targets: list[Value], scalars: list[Value]
) -> None:
    """Each row multiplies a tile's next vector, {w}, by its scalar, {1}, into its target, {0}."""
    if len(targets) == 1:
        b.update(unit, text.replace("{w}", FORWARDED), targets[0], scalars[0])
        b.forward(w, 1)
        return
    weights = b.load(w)
    for target, scalar in zip(targets, scalars, strict=True):
        b.update(unit, text.replace("{w}", "{2}"), target, scalar, weights)


def accumulate(b: Body, sums: list[Value], products: list[Value], shift: Value) -> None:
    for total, product in zip(sums, products, strict=True):
        b.update(Unit.SHIFT, "{0}.w += vasr({1}.w, {2})", total, product, shift)


def add_block(b: Body, tiles: list[Value], rows: list[Row], dots: list[list[Value]]) -> None:
    """Adds the 16-bit dot products of each tile and row, times both scales, to their sums."""
    terms = [b.load_scalars(f"++#{TERMS_BYTES}", row.terms, 2) for row in rows]
    for t, w in enumerate(tiles):
        scales = [Value("v") for _ in rows]
        text = "{0}.h = vmpy({w}.h, {1}.h):<<1:rnd:sat"
        multiply(b, w, Unit.MULTIPLY_WIDE, text, scales, [term[0] for term in terms])
        for row, dot, scale, term in zip(rows, dots[t], scales, terms, strict=True):
            products = b.vector(
                Unit.MULTIPLY_PAIR, "{0}.w = vmpy({1}.h, {2}.h)", dot, scale, width=2
            )
            accumulate(b, row.sums[t], [products[0], products[1]], term[1])


def w4(b: Body, tiles: list[Value], rows: list[Row]) -> None:
    """The dot products wrap around on the way, but end within 16 bits: 32 * 8 * 127 < 2^15."""
    mask = b.variable("v", "hl_splat(0x0f0f0f0f)")
    dots = [[Value("v", 2) for _ in rows] for _ in tiles]
    for block in range(2):
        for r, offset in enumerate(load_offsets(b, rows, block)):
            for tile_dots in dots:
                b.update(Unit.MULTIPLY, "{0} = vsplat({1})", tile_dots[r][block], offset)

    def unpack(w: Value) -> Value:
        nibbles = Value("v", 2)
        b.update(Unit.ALU, f"{{0}} = vand({FORWARDED}, {{1}})", nibbles[0], mask)
        b.update(Unit.SHIFT, f"{{0}}.ub = vlsr({FORWARDED}.ub, {{1}})", nibbles[1], b.constant(4))
        b.forward(w, 2)
        return nibbles

    streams = tiles * 16
    unpacked = [unpack(w) for w in streams[:2]]
    for i in range(len(streams)):
        word, t = divmod(i, len(tiles))
        if word % 2 == 0 and t == 0:
            values = load_values(b, rows)
        for dot, value in zip(dots[t], values, strict=True):
            b.update(
                Unit.MULTIPLY_PAIR,
                "{0}.h += vmpa({1}.ub, {2}.b)",
                dot,
                unpacked[i],
                value[word % 2],
            )
        if i + 2 < len(streams):
            unpacked.append(unpack(streams[i + 2]))
            if len(rows) > 1:
                b.join(2)  # A multiply and an unpacking fill a packet exactly.
    for block in range(2):
        add_block(b, tiles, rows, [[dot[block] for dot in tile_dots] for tile_dots in dots])


def products(
    b: Body,
    tiles: list[Value],
    rows: list[Row],
    unit: Unit,
    texts: list[str],
    dots: list[list[list[Value]]],
) -> None:
    """Takes a word of activations for each of `texts`, against both halves of each tile."""
    for word, text in enumerate(texts):
        if word % 2 == 0:
            values = load_values(b, rows)
        for w, tile_dots in zip(tiles, dots, strict=True):
            for half in range(2):
                multiply(
                    b,
                    w,
                    unit,
                    text,
                    [dot[half] for dot in tile_dots],
                    [v[word % 2] for v in values],
                )


def w8(b: Body, tiles: list[Value], rows: list[Row]) -> None:
    offsets = load_offsets(b, rows, 0)
    starts = [[b.vector(Unit.MULTIPLY, "{0} = vsplat({1})", o) for o in offsets] for _ in tiles]
    dots = [[[s, b.vector(Unit.ALU, "{0} = {1}", s)] for s in tile] for tile in starts]
    products(b, tiles, rows, Unit.MULTIPLY, ["{0}.w += vrmpy({w}.ub, {1}.b)"] * 8, dots)
    narrow = "{0}.h = vasr({1}.w, {2}.w, {3}):rnd:sat"
    narrowed = [
        [b.vector(Unit.SHIFT, narrow, hi, lo, b.constant(4)) for lo, hi in tile] for tile in dots
    ]
    add_block(b, tiles, rows, narrowed)


def w16(b: Body, tiles: list[Value], rows: list[Row]) -> None:
    """Eight products fill a word, so a block is four rounds. `terms` points at the shift."""
    texts = [f"{{0}}.w {sign} vdmpy({{w}}.h, {{1}}.h):sat" for sign in ("=", "+=", "+=", "+=")]
    for step in ("+#0", "+#0", "+#0", f"++#{TERMS_BYTES}"):
        dots = [[[Value("v"), Value("v")] for _ in rows] for _ in tiles]
        products(b, tiles, rows, Unit.MULTIPLY_WIDE, texts, dots)
        for r, row in enumerate(rows):
            shift = b.load_scalars(step, row.terms, 1)
            for sums, tile_dots in zip(row.sums, dots, strict=True):
                accumulate(b, sums, tile_dots[r], shift)


def build(step: Callable[[Body, list[Value], list[Row]], None], rows: int, tiles: int) -> Body:
    b = Body(f"loop_{step.__name__}_{rows}x{tiles}", "const hl_vec **w, row_state *rows")

    def row(name: str) -> Row:
        terms, values = (
            b.variable("r", f"{name}.{field}", changes=True) for field in ("terms", "values")
        )
        sums = [
            [b.variable("v", f"{name}.sums[{t}][{h}]", changes=True) for h in range(2)]
            for t in range(tiles)
        ]
        return Row(terms, values, sums)

    weights = [b.variable("r", f"w[{t}]", changes=True) for t in range(tiles)]
    step(b, weights, [row(f"rows[{r}]") for r in range(rows)])
    return b


def bodies() -> list[Body]:
    return [build(step, rows, tiles) for step in (w4, w8, w16) for rows, tiles in SHAPES]
