"""The inner loops of attention. A key or a value is one vector of 64 channels."""

from body import FORWARDED, Body, Unit, Value

TILE_KEYS = 32
ROWS = "const hl_vec *rows, size_t stride"


class Converter:
    """Reads float16 rows two at a time, and converts them as attention_cache.c does."""

    def __init__(self, b: Body, *, forwarded: bool) -> None:
        """Loading each row twice, forwarded, takes a slot more and a vector unit less."""
        self.b = b
        self.rows = [b.variable("r", "rows", changes=True)]
        if forwarded:
            self.rows.append(b.variable("r", "again", changes=True))
        b.strides = [b.variable("r", "stride")]
        self.tops, self.zero = b.variable("v", "tops"), b.variable("v", "Q6_V_vzero()")
        self.mask, self.one = (b.variable("v", f"hl_splat_h({n})") for n in ("0x7c00", "0x400"))
        self.factor = b.variable("r", "0x01010101 << HL_CACHE_HEADROOM")

    def split(self) -> tuple[Value, Value]:
        """The next row's excess and signed significand."""
        b, loaded = self.b, [] if len(self.rows) == 2 else [self.b.load(self.rows[0], "m0")]
        row = "{2}" if loaded else FORWARDED
        field = b.vector(Unit.ALU, f"{{0}} = vand({row}, {{1}})", self.mask, *loaded)
        if not loaded:
            b.forward(self.rows[0], 1, "m0")
        excess = b.vector(Unit.ALU, "{0}.uh = vsub({1}.uh, {2}.uh):sat", field, self.one)
        wrapped = b.vector(Unit.MULTIPLY, f"{{0}}.uh = vabsdiff({row}.h, {{1}}.h)", excess, *loaded)
        if not loaded:
            b.forward(self.rows[1], 1, "m0")
        return excess, b.vector(Unit.MULTIPLY, "{0}.h = vmpyi({1}.h, {2}.b)", wrapped, self.factor)

    def pair(self) -> tuple[Value, Value]:
        b = self.b
        (first_excess, first), (second_excess, second) = self.split(), self.split()
        both = b.vector(Unit.ALU, "{0}.b = vshuffo({1}.b, {2}.b)", second_excess, first_excess)
        doubled = b.vector(Unit.ALU, "{0}.b = vnavg({1}.b, {2}.b)", self.tops, both)
        gaps = b.vector(Unit.ALU, "{0}.b = vavg({1}.b, {2}.b)", doubled, self.zero)
        second_gaps = b.vector(Unit.ALU, "{0}.b = vshuffo({1}.b, {1}.b)", gaps)
        shift = "{0}.h = vasr({1}.h, {2}.h)"
        return (
            b.vector(Unit.SHIFT, shift, first, gaps),
            b.vector(Unit.SHIFT, shift, second, second_gaps),
        )

    def interleaved(self) -> Value:
        """Two rows with a word for each channel: the even channels, then the odd ones."""
        first, second = self.pair()
        return self.b.vector(
            Unit.ALU_PAIR, "{0}.h = vshuffoe({1}.h, {2}.h)", second, first, width=2
        )


def peak() -> Body:
    """An iteration takes the greatest exponent fields of 8 rows."""
    b = Body("loop_peak", f"{ROWS}, hl_vec *peak")
    rows, greatest = b.variable("r", "rows", changes=True), b.variable("v", "*peak", changes=True)
    b.strides = [b.variable("r", "stride")]
    mask = b.variable("v", "hl_splat_h(0x7c00)")
    for _ in range(8):
        field = b.vector(Unit.ALU, f"{{0}} = vand({FORWARDED}, {{1}})", mask)
        b.forward(rows, 1, "m0")
        b.update(Unit.ALU, "{0}.h = vmax({0}.h, {1}.h)", greatest, field)
    return b


def score() -> Body:
    """An iteration converts a tile of keys, and folds each one's dot product into a lane.

    The first fold comes before the products, so the query's even and odd words come doubled.
    """
    b = Body(
        "loop_score",
        f"{ROWS}, const hl_vec *again, hl_vec tops, hl_vec even, hl_vec odd, hl_vec *scores",
    )
    keys = Converter(b, forwarded=True)
    even, odd = b.variable("v", "even"), b.variable("v", "odd")
    scores = b.variable("r", "scores", changes=True)

    def dots(count: int) -> Value:
        first, second = keys.pair() if count == 2 else (dots(count // 2), dots(count // 2))
        text, distance = "{0} = vshuff({1}, {2}, {3})", b.constant(2 * count)
        mixed = b.vector(Unit.PERMUTE_PAIR, text, second, first, distance, width=2)
        if count > 2:
            return b.vector(Unit.ALU, "{0}.w = vadd({1}.w, {2}.w)", mixed[0], mixed[1])
        total = b.vector(Unit.MULTIPLY_WIDE, "{0}.w = vdmpy({1}.h, {2}.h):sat", mixed[0], even)
        return b.update(
            Unit.MULTIPLY_PAIR, "{0}.w += vdmpy({1}.h, {2}.h):sat", total, mixed[1], odd
        )

    b.store(scores, dots(TILE_KEYS))
    return b


def mix() -> Body:
    """An iteration converts 8 values, and adds them by their weights."""
    b = Body("loop_mix", f"{ROWS}, hl_vec tops, const hl_vec *weights, hl_vec *sums")
    values = Converter(b, forwarded=False)
    weights = b.variable("r", "weights", changes=True)
    sums = [b.variable("v", f"sums[{half}]", changes=True) for half in range(2)]
    for _ in range(2):
        quad = b.load_scalars("++#8", weights, 2)
        for word in range(2):
            halves = values.interleaved()
            for half, total in enumerate(sums):
                text = "{0}.w += vdmpy({1}.h, {2}.h):sat"
                b.update(Unit.MULTIPLY_WIDE, text, total, halves[half], quad[word])
    return b


def interleave() -> Body:
    """An iteration converts 8 values, and keeps them for loop_dots."""
    b = Body(
        "loop_interleave", f"{ROWS}, const hl_vec *again, hl_vec tops, hl_vec *even, hl_vec *odd"
    )
    values = Converter(b, forwarded=True)
    outputs = [b.variable("r", name, changes=True) for name in ("even", "odd")]
    for _ in range(4):
        halves = values.interleaved()
        for half, output in enumerate(outputs):
            b.store(output, halves[half])
    return b


def dots() -> Body:
    """An iteration adds 4 vectors of pairs to each of two sums, by 8 factors for each."""
    b = Body("loop_dots", "const hl_vec *pairs, const hl_vec *a, const hl_vec *b, hl_vec *sums")
    pairs = b.variable("r", "pairs", changes=True)
    factors = [b.variable("r", name, changes=True) for name in "ab"]
    sums = [b.variable("v", f"sums[{i}]", changes=True) for i in range(2)]
    for _ in range(2):
        quads = [b.load_scalars("++#8", pointer, 2) for pointer in factors]
        for word in range(2):
            vector = b.load(pairs)
            for total, quad in zip(sums, quads, strict=True):
                text = "{0}.w += vdmpy({1}.h, {2}.h):sat"
                b.update(Unit.MULTIPLY_WIDE, text, total, vector, quad[word])
    return b


def bodies() -> list[Body]:
    return [peak(), score(), mix(), interleave(), dots()]
