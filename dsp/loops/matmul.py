"""The inner loops of dsp/kernels/sweeps.c, on the layouts of wire/packed.h.

An iteration takes one block (in W4, two) of some tiles against some rows of activations. Rows share
the loads of weights, and tiles the loads of activations. A loop is put together from how its codes
are multiplied, which is its layout, and how its scales are kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import repeat

from body import FORWARDED, Body, Unit, Value

TERMS_BYTES = 16  # An hl_block_terms: sums, scale, shift and min_factor. Pointers are at the shift.
Q15_PRODUCT = "{0}.h = vmpy({w}.h, {1}.h):<<1:rnd:sat"


@dataclass(frozen=True)
class Format:
    """As hl_tile_format and hl_block_format have it."""

    layout: str
    bits: int
    zero: int = 0
    dropped_bits: int = 0
    groups: int = 1  # In a block.
    has_min: bool = False
    has_factors: bool = False
    has_levels: bool = False
    rows: int = 4  # How many share a tile. Some formats leave too few registers for four.
    tiles: int = 1  # The most that a single row takes at once.
    effort: int = Body.effort


FORMATS = {
    "q4_0": Format("w4", 4, tiles=3, effort=10),
    "q4_1": Format("w4", 4, has_min=True),
    "q4_k": Format("w4", 4, has_min=True, has_factors=True, tiles=2),
    "q8_0": Format("w8", 8, 128, 4, tiles=3, effort=4),
    "q5_0": Format("w8", 5, 16, 1, tiles=2),
    "q5_1": Format("w8", 5, 16, 1, has_min=True, rows=3),
    "q5_k": Format("w8", 5, 16, 1, has_min=True, has_factors=True, rows=3, tiles=2),
    "q6_k": Format("w8", 6, 32, 1, groups=2, has_factors=True, rows=3, tiles=2),
    "q3_k": Format("w8", 3, 4, groups=2, has_factors=True, rows=3),
    "q2_k": Format("w8", 2, groups=2, has_min=True, has_factors=True, rows=3),
    "levels": Format("w8", 4, 128, 4, has_levels=True, tiles=2),
    "levels_k": Format("w8", 4, 128, 4, has_factors=True, has_levels=True, tiles=2),
    "w16": Format("w16", 16),
}


@dataclass
class Tile:
    pointer: Value
    planes: list[Value]  # Pointers to the super-blocks' scales, and mins.
    sums: list[list[Value]]  # For each row: of columns 0 to 31, and of 32 to 63.


@dataclass
class Block:
    """What a block's dot products need at their start, and at their end."""

    sums: list[Value]  # For each row.
    scales: list[list[list[Value]]]  # Of weights and activations together: by tile, group and row.
    middles: list[Value]  # For each tile: the weight that the middle code stands for.


class Loop(Body):
    """What the three layouts share."""

    def __init__(self, name: str, f: Format, rows: int, tiles: int) -> None:
        super().__init__(f"loop_{name}_{rows}x{tiles}", "cursor *c")
        self.f, self.rows = f, range(rows)
        # Codes that have a min are taken from their middle too, and the min makes up for that.
        self.centred = f.has_min and f.groups == 1
        if f.dropped_bits:
            self.constant(f.dropped_bits)  # Narrowing needs a low register.
        self.splat = cache(lambda word: self.variable("v", f"hl_splat({word:#x})"))
        self.terms = [self.variable("r", f"c->terms[{r}]", changes=True) for r in self.rows]
        self.values = self.variable("r", "c->values", changes=True)
        self.hops = ["#8"]  # One pointer walks down the rows' values, and back.
        if rows > 1:
            down, back = (self.variable("a", e) for e in ("c->pitch", f"8 - {rows - 1} * c->pitch"))
            self.hops = [down.name] * (rows - 1) + [back.name]
        self.tiles = [self.tile(t, tiles) for t in range(tiles)]

    def tile(self, t: int, tiles: int) -> Tile:
        def state(bank: str, field: str) -> Value:
            return self.variable(bank, f"c->{field}", changes=True)

        planes = range(self.f.has_factors * (1 + self.f.has_min))
        return Tile(
            state("r", f"w[{t}]"),
            [state("r", f"planes[{t}][{p}]") for p in planes],
            [[state("v", f"sums[{r * tiles + t}][{h}]") for h in range(2)] for r in self.rows],
        )

    def next_values(self) -> list[Value]:
        return [self.load_scalars(f"++{hop}", self.values, 2) for hop in self.hops]

    def multiply(
        self, w: Value, unit: Unit, text: str, targets: list[Value], scalars: list[Value]
    ) -> None:
        """Each row multiplies {w} by its scalar, {1}. `w` is a vector, or points at the next."""
        if w.bank == "r" and len(targets) == 1:
            self.update(unit, text.replace("{w}", FORWARDED), targets[0], scalars[0])
            self.forward(w, 1)
            return
        weights = self.load(w) if w.bank == "r" else w
        for target, scalar in zip(targets, scalars, strict=True):
            self.update(unit, text.replace("{w}", "{2}"), target, scalar, weights)

    def accumulate(self, sums: list[Value], products: list[Value], shift: Value) -> None:
        for total, product in zip(sums, products, strict=True):
            self.update(Unit.SHIFT, "{0}.w += vasr({1}.w, {2})", total, product, shift)

    # --- Scales ---

    def super_scales(self, tile: Tile, blocks: int) -> list[Value]:
        """A load ignores the low 7 bits of its address, so the vector changes every 8 blocks."""
        result = [self.load(plane, None) for plane in tile.planes]
        for plane in tile.planes:
            self.update(Unit.SCALAR, f"{{0}} = add({{0}}, #{16 * blocks})", plane)
        return result

    def factors(self, tile: Tile, count: int) -> list[Value]:
        """Spreads a vector of two bytes or four nibbles to a halfword, into numbers in Q15."""
        packed = self.load(tile.pointer)
        if count <= 2:
            texts = [f"{{0}}.b = vshuff{half}({{1}}.b, {{2}}.b)" for half in "eo"[:count]]
            return [self.vector(Unit.ALU, text, packed, self.splat(0)) for text in texts]
        shifts = [("vasl", 11), ("vasl", 7), ("vasl", 3), ("vasr", 1)]
        moved = [
            self.vector(Unit.SHIFT, f"{{0}}.h = {name}({{1}}.h, {{2}})", packed, self.constant(n))
            for name, n in shifts
        ]
        return [self.masked(v, 0x7800_7800) for v in moved]

    def masked(self, v: Value, mask: int) -> Value:
        return self.vector(Unit.ALU, "{0} = vand({1}, {2})", v, self.splat(mask))

    def scales(self, tile: Tile, supers: list[Value]) -> list[Value]:
        """The scale of each of a block's groups, then any mins. A lone scale stays in memory."""
        if not supers:
            return [self.load(tile.pointer) for _ in range(2)] if self.f.has_min else [tile.pointer]
        supers = [v for v in supers for _ in range(self.f.groups)]
        text = Q15_PRODUCT.replace("{w}", "{2}")
        return [
            self.vector(Unit.MULTIPLY_WIDE, text, whole, factor)
            for whole, factor in zip(supers, self.factors(tile, len(supers)), strict=True)
        ]

    def start_block(self, supers: list[list[Value]], index: int) -> Block:
        """Reads the first terms and the scales of one of an iteration's blocks."""
        at = index * TERMS_BYTES - 8
        if len(self.rows) == 1:
            both = self.load_scalars(f"+#{at}", self.terms[0], 2)
            sums, factors = [both[0]], [both[1]]
        else:  # There are too few registers to hold them all together.
            sums, factors = (
                [self.load_scalars(f"+#{at + i}", t, 1) for t in self.terms] for i in (0, 4)
            )
        block = Block(sums, [], [])
        for tile, tile_supers in zip(self.tiles, supers, strict=True):
            scales = self.scales(tile, tile_supers)
            if self.centred:
                block.middles.append(self.vector(Unit.ALU, "{0}.h = vavg({1}.h, {2}.h)", *scales))
                scales.pop()
            block.scales.append([[Value("v") for _ in self.rows] for _ in scales])
            for scale, targets in zip(scales, block.scales[-1], strict=True):
                self.multiply(scale, Unit.MULTIPLY_WIDE, Q15_PRODUCT, targets, factors)
        return block

    def add_block(self, block: Block, dots: list[list[list[Value]]]) -> None:
        """Adds the 16-bit dot products, by tile, row and group, times both scales, to the sums."""
        terms = [self.load_scalars(f"++#{TERMS_BYTES}", t, 1 + self.centred) for t in self.terms]
        for t, tile in enumerate(self.tiles):
            for r, last in enumerate(terms):
                product = Value("v", 2)
                for group, dot in enumerate(dots[t][r]):
                    text = f"{{0}}.w {'+=' if group else '='} vmpy({{1}}.h, {{2}}.h)"
                    self.update(Unit.MULTIPLY_PAIR, text, product, dot, block.scales[t][group][r])
                if self.centred:
                    text = "{0}.w += vmpy({1}.h, {2}.h):sat"
                    self.update(Unit.MULTIPLY_PAIR, text, product, block.middles[t], last[1])
                shift = last[0] if self.centred else last
                self.accumulate(tile.sums[r], [product[0], product[1]], shift)

    # --- W4 ---

    def nibbles(self, tile: Tile) -> Value:
        pair = Value("v", 2)
        self.update(Unit.ALU, f"{{0}} = vand({FORWARDED}, {{1}})", pair[0], self.splat(0x0F0F0F0F))
        self.update(
            Unit.SHIFT, f"{{0}}.ub = vlsr({FORWARDED}.ub, {{1}})", pair[1], self.constant(4)
        )
        self.forward(tile.pointer, 2)
        return pair

    def w4(self) -> None:
        """The dot products wrap around on the way, but end within 16 bits: 32 * 8 * 127 < 2^15."""
        dots = [[Value("v", 2) for _ in self.rows] for _ in self.tiles]
        supers = [self.super_scales(tile, 2) for tile in self.tiles]
        blocks = []
        for half in range(2):
            blocks.append(self.start_block(supers, half))
            for tile_dots in dots:
                for dot, offset in zip(tile_dots, blocks[half].sums, strict=True):
                    self.update(Unit.MULTIPLY, "{0} = vsplat({1})", dot[half], offset)
        streams = self.tiles * 16
        unpacked = [self.nibbles(tile) for tile in streams[:2]]
        for i in range(len(streams)):
            word, t = divmod(i, len(self.tiles))
            if word % 2 == 0 and t == 0:
                values = self.next_values()
            words = [v[word % 2] for v in values]
            text = "{0}.h += vmpa({w}.ub, {1}.b)"
            self.multiply(unpacked[i], Unit.MULTIPLY_PAIR, text, dots[t], words)
            if i + 2 < len(streams):
                unpacked.append(self.nibbles(streams[i + 2]))
        for half, block in enumerate(blocks):
            self.add_block(block, [[[dot[half]] for dot in tile] for tile in dots])

    # --- W8 ---

    def codes(self, tile: Tile) -> Iterator[Value]:
        """A block's 16 vectors of bytes. Each half of the tile has its own string of bits."""
        bits = self.f.bits
        stored: list[Value] = []
        for word in range(8):
            at, shift = divmod(word * bits, 8)
            for half in range(2):
                while bits < 8 and len(stored) <= ((word + 1) * bits - 1) // 8 * 2 + half:
                    stored.append(self.load(tile.pointer))
                if bits < 8:
                    yield self.code(stored[2 * at + half :: 2], shift)
                else:  # Some packets must load but not multiply, to leave room for the scales.
                    yield self.load(tile.pointer) if word % 4 == 1 and half else tile.pointer

    def code(self, stored: list[Value], shift: int) -> Value:
        code, spill = stored[0], shift + self.f.bits - 8
        if shift:
            code = self.vector(Unit.SHIFT, "{0}.ub = vlsr({1}.ub, {2})", code, self.constant(shift))
        if self.f.has_levels:  # The table is there twice, so the fifth bit does not matter.
            text = "{0}.b = vlut32({1}.b, {2}.b, {3}):nomatch"
            return self.vector(Unit.PERMUTE, text, code, self.levels, self.constant(0))
        if spill < 0:
            return self.masked(code, 0x01010101 * (2**self.f.bits - 1))
        if spill > 0:
            rest = self.masked(stored[1], 0x01010101 * (2**spill - 1))
            if len(self.rows) == 1:  # The shifter is busier than the multipliers.
                factor = self.constant(0x01010101 << 8 - shift)
                self.update(Unit.MULTIPLY, "{0}.h += vmpyi({1}.h, {2}.b)", code, rest, factor)
            else:
                text = "{0}.h += vasl({1}.h, {2})"
                self.update(Unit.SHIFT, text, code, rest, self.constant(8 - shift))
        return code

    def starts(self, sums: Value, group: int) -> list[list[Value]]:
        """For each tile and half, what cancels the codes' zero in one row."""
        count = 2 * len(self.tiles)
        if self.f.zero == 0:
            values = [Value("v") for _ in range(count)]
        else:
            zeros = self.splat(self.f.zero * (0x10001 if self.f.groups == 1 else 1 << 16 * group))
            first = self.vector(Unit.MULTIPLY_WIDE, "{0}.w = vdmpy({1}.h, {2}.h):sat", zeros, sums)
            values = [self.vector(Unit.ALU, "{0} = {1}", first) for _ in range(count - 1)]
            # Where loads set the pace, one more copy is free, and lets `first` end sooner.
            spare = self.f.bits == 8 and len(self.rows) == 1
            values.append(self.vector(Unit.ALU, "{0} = {1}", first) if spare else first)
        return [values[i : i + 2] for i in range(0, count, 2)]

    def narrowed(self, low: Value, high: Value) -> Value:
        if self.f.dropped_bits == 0:
            return self.vector(Unit.ALU, "{0}.h = vsat({1}.w, {2}.w)", high, low)
        text = "{0}.h = vasr({1}.w, {2}.w, {3}):rnd:sat"
        return self.vector(Unit.SHIFT, text, high, low, self.constant(self.f.dropped_bits))

    def w8(self) -> None:
        if self.f.has_levels:
            self.levels = self.variable("v", "c->levels")
        block = self.start_block([self.super_scales(tile, 1) for tile in self.tiles], 0)
        sums = block.sums
        streams = [self.codes(tile) for tile in self.tiles]
        dots: list[list[list[Value]]] = [[[] for _ in self.rows] for _ in self.tiles]
        for group in range(self.f.groups):
            wide = [self.starts(row_sums, group) for row_sums in sums]
            texts = ["{0}.w += vrmpy({w}.ub, {1}.b)"] * (8 // self.f.groups)
            texts[0] = texts[0] if self.f.zero else texts[0].replace("+=", "=")
            self.products(streams, Unit.MULTIPLY, texts, wide)
            for t, tile_dots in enumerate(dots):
                for row_dots, row_wide in zip(tile_dots, wide, strict=True):
                    row_dots.append(self.narrowed(*row_wide[t]))
        if self.f.has_min and self.f.groups == 2:  # The mins multiply the groups' sums.
            for r, row_sums in enumerate(sums):
                both = self.vector(Unit.MULTIPLY, "{0} = vsplat({1})", row_sums)
                for half in "eo":
                    one = self.vector(Unit.ALU, f"{{0}}.h = vshuff{half}({{1}}.h, {{1}}.h)", both)
                    for tile_dots in dots:
                        tile_dots[r].append(one)
        self.add_block(block, dots)

    def products(
        self,
        streams: list[Iterator[Value]],
        unit: Unit,
        texts: list[str],
        dots: list[list[list[Value]]],
    ) -> None:
        """Takes a word of activations for each of `texts`. `dots` go by row, tile and half."""
        for word, text in enumerate(texts):
            if word % 2 == 0:
                values = self.next_values()
            for t, stream in enumerate(streams):
                for half in range(2):
                    targets = [row[t][half] for row in dots]
                    self.multiply(next(stream), unit, text, targets, [v[word % 2] for v in values])

    # --- W16 ---

    def w16(self) -> None:
        """Eight products fill a word, so a block is four rounds."""
        texts = [f"{{0}}.w {sign} vdmpy({{w}}.h, {{1}}.h):sat" for sign in ("=", "+=", "+=", "+=")]
        for step in ("+#0", "+#0", "+#0", f"++#{TERMS_BYTES}"):
            dots = [[[Value("v"), Value("v")] for _ in self.tiles] for _ in self.rows]
            self.products([repeat(t.pointer) for t in self.tiles], Unit.MULTIPLY_WIDE, texts, dots)
            for r, row in enumerate(self.terms):
                shift = self.load_scalars(step, row, 1)
                for tile, halves in zip(self.tiles, dots[r], strict=True):
                    self.accumulate(tile.sums[r], halves, shift)


def build(name: str, rows: int, tiles: int) -> Body:
    loop = Loop(name, FORMATS[name], rows, tiles)
    {"w4": loop.w4, "w8": loop.w8, "w16": loop.w16}[loop.f.layout]()
    loop.effort = loop.f.effort
    return loop


def bodies() -> list[Body]:
    return [
        build(name, rows, tiles)
        for name, f in FORMATS.items()
        for rows, tiles in [(f.rows, 1), *((1, n) for n in range(1, f.tiles + 1))]
    ]
