"""The inner loops of dsp/kernels/conv.c and depthwise.c, on the layouts of wire/filters.h."""

from body import FORWARDED, Body, Unit, Value

SUMS = 16  # In registers at once: some rows against some tiles.
QUARTERS = 4


def dots(tiles: int) -> Body:
    """An iteration takes 8 bytes of each row. One pointer walks down the rows, and back."""
    rows = SUMS // tiles
    b = Body(
        f"loop_dots_{tiles}", "const uint8_t *x, int32_t pitch, const hl_vec **w, hl_vec *sums"
    )
    x = b.variable("r", "x", changes=True)
    b.strides = [b.variable("r", "pitch"), b.variable("r", f"8 - {rows - 1} * pitch")]
    pointers = [b.variable("r", f"w[{t}]", changes=True) for t in range(tiles)]
    sums = [b.variable("v", f"sums[{i}]", changes=True) for i in range(SUMS)]
    weights = [[b.load(w) for w in pointers] for _ in range(2)]
    for row in range(rows):
        values = b.load_scalars("++m0" if row < rows - 1 else "++m1", x, 2)
        for word in range(2):
            for t in range(tiles):
                text = "{0}.uw += vrmpy({1}.ub, {2}.ub)"
                b.update(Unit.MULTIPLY, text, sums[row * tiles + t], weights[word][t], values[word])
    return b


def depthwise() -> Body:
    """An iteration makes one vector of outputs from three columns of interleaved rows."""
    b = Body(
        "loop_depthwise_3",
        "void *y, uint32_t y_stride, const hl_vec **columns, int32_t stride, "
        "const hl_vec *w, const hl_vec *terms",
    )
    y = b.variable("r", "y", changes=True)
    columns = [b.variable("r", f"columns[{tap}]", changes=True) for tap in range(3)]
    b.strides = [b.variable("r", "(4 * stride - 3) * 128"), b.variable("r", "y_stride")]
    sums = [Value("v") for _ in range(QUARTERS)]
    for tap, x in enumerate(columns):
        for q, total in enumerate(sums):
            weights = b.variable("v", f"w[{tap * QUARTERS + q}]")
            unit, sign = (Unit.MULTIPLY_PAIR, "+=") if tap else (Unit.MULTIPLY, "=")
            b.update(unit, f"{{0}}.w {sign} vrmpy({FORWARDED}.ub, {{1}}.b)", total, weights)
            b.forward(x, 1, "#1" if q < QUARTERS - 1 else "m0")
    words = []
    for q, total in enumerate(sums):
        factor, shift, bias = (b.variable("v", f"terms[{3 * q + i}]") for i in range(3))
        word = b.vector(
            Unit.MULTIPLY_PAIR, "{0}.w = vmpyo({1}.w, {2}.h):<<1:rnd:sat", total, factor
        )
        word = b.vector(Unit.ALU, "{0}.w = vadd({1}.w, {2}.w):sat", word, bias)
        words.append(b.vector(Unit.SHIFT, "{0}.w = vasr({1}.w, {2}.w)", word, shift))
    even, odd = (
        b.vector(Unit.ALU, "{0}.h = vsat({1}.w, {2}.w)", words[q + 2], words[q]) for q in range(2)
    )
    b.store(y, b.vector(Unit.ALU, "{0}.ub = vsat({1}.h, {2}.h)", odd, even), "m1")
    return b


def bodies() -> list[Body]:
    return [dots(1), dots(2), dots(4), depthwise()]
