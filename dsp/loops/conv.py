"""The inner loops of dsp/kernels/conv.c and depthwise.c, on the layouts of wire/filters.h."""

from body import FORWARDED, Body, Unit, Value

SUMS = 16  # In registers at once: some rows against some tiles.
QUARTERS = 4


def dots(tiles: int) -> Body:
    """An iteration takes 8 bytes of each row. One pointer walks down the rows, and back."""
    rows = SUMS // tiles
    b = Body(f"loop_dots_{tiles}", "const uint8_t *x, int32_t pitch, const hl_vec **w, hl_vec *sums")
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
        "hl_vec *y, const hl_vec *x, int32_t stride, int32_t dilation, const hl_vec *w, "
        "const hl_vec *terms",
    )
    y, x = b.variable("r", "y", changes=True), b.variable("r", "x", changes=True)
    to_next_tap, to_next_output = "(4 * dilation - 3)", "(4 * (stride - 2 * dilation) - 3)"
    b.strides = [b.variable("r", f"{step} * 128") for step in (to_next_tap, to_next_output)]
    sums = [Value("v") for _ in range(QUARTERS)]
    for tap in range(3):
        for q, total in enumerate(sums):
            weights = b.variable("v", f"w[{tap * QUARTERS + q}]")
            unit, sign = (Unit.MULTIPLY_PAIR, "+=") if tap else (Unit.MULTIPLY, "=")
            b.update(unit, f"{{0}}.w {sign} vrmpy({FORWARDED}.ub, {{1}}.b)", total, weights)
            b.forward(x, 1, "#1" if q < QUARTERS - 1 else "m0" if tap < 2 else "m1")
    words = []
    for q, total in enumerate(sums):
        factor, shift, bias = (b.variable("v", f"terms[{3 * q + i}]") for i in range(3))
        word = b.vector(Unit.MULTIPLY_PAIR, "{0}.w = vmpyo({1}.w, {2}.h):<<1:rnd:sat", total, factor)
        word = b.vector(Unit.ALU, "{0}.w = vadd({1}.w, {2}.w):sat", word, bias)
        words.append(b.vector(Unit.SHIFT, "{0}.w = vasr({1}.w, {2}.w)", word, shift))
    even, odd = (
        b.vector(Unit.ALU, "{0}.h = vsat({1}.w, {2}.w)", words[q + 2], words[q]) for q in range(2)
    )
    b.store(y, b.vector(Unit.ALU, "{0}.ub = vsat({1}.h, {2}.h)", odd, even))
    return b


def bodies() -> list[Body]:
    return [dots(1), dots(2), dots(4), depthwise()]
