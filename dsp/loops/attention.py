"""The inner loops of dsp/kernels/attention_tiles.c. A key or value is one vector of 64 channels."""

from collections.abc import Callable
from enum import Enum

from body import FORWARDED, Body, Unit, Value

TILE_KEYS = 32
HEADROOMS = {"score": "HL_KEY_HEADROOM", "mix": "HL_VALUE_HEADROOM"}
CONVERTING = "const hl_vec *source, const hl_vec *again, size_t stride, hl_vec top, hl_vec *fixed"

Source = Callable[[], Value]


class Form(Enum):
    CONVERTED = "converted"  # Reads fixed point.
    KEEP = "and_keep"  # Converts float16, and stores the result for other queries.
    ONCE = "once"  # Converts float16 for the only query.


def start(job: str, form: Form, parameters: str) -> tuple[Body, Value, Source | None]:
    inputs = "const hl_vec *fixed" if form is Form.CONVERTED else CONVERTING
    b = Body(f"loop_{job}_{form.value}", f"{inputs}, {parameters}")
    return (
        b,
        b.variable("r", "fixed", changes=True),
        None if form is Form.CONVERTED else converter(b, HEADROOMS[job]),
    )


def converter(b: Body, headroom: str) -> Source:
    """As hl_f16_to_fixed. Loading twice, forwarded, takes less than loading once."""
    source, again = (b.variable("r", name, changes=True) for name in ("source", "again"))
    b.strides = [b.variable("r", "stride")]
    top = b.variable("v", "top")
    mask, one, fifteen = (b.variable("v", f"hl_splat_h({n})") for n in ("0x7c00", "0x400", "15"))
    factor, ten = b.variable("r", f"0x01010101 << {headroom}"), b.constant(10)

    def convert() -> Value:
        field = b.vector(Unit.ALU, f"{{0}} = vand({FORWARDED}, {{1}})", mask)
        b.forward(source, 1, "m0")
        excess = b.vector(Unit.ALU, "{0}.uh = vsub({1}.uh, {2}.uh):sat", field, one)
        wrapped = b.vector(Unit.MULTIPLY, f"{{0}}.uh = vabsdiff({FORWARDED}.h, {{1}}.h)", excess)
        b.forward(again, 1, "m0")
        gap = b.vector(Unit.ALU, "{0}.h = vsub({1}.h, {2}.h)", top, excess)
        below = b.vector(Unit.SHIFT, "{0}.uh = vlsr({1}.uh, {2})", gap, ten)
        fixed = b.vector(Unit.MULTIPLY, "{0}.h = vmpyi({1}.h, {2}.b)", wrapped, factor)
        shift = b.vector(Unit.ALU, "{0}.h = vmin({1}.h, {2}.h)", below, fifteen)
        return b.vector(Unit.SHIFT, "{0}.h = vasr({1}.h, {2}.h)", fixed, shift)

    return convert


def score(form: Form) -> Body:
    """An iteration scores a tile: the dot products are folded, as by hl_fold, into a lane each."""
    b, fixed, next_key = start("score", form, "hl_vec query, hl_vec *scores")
    query, scores = b.variable("v", "query"), b.variable("r", "scores", changes=True)

    def dots(keys: int) -> Value:
        if keys > 1:
            first, second = dots(keys // 2), dots(keys // 2)
            dealt = b.vector(
                Unit.PERMUTE_PAIR,
                "{0} = vdeal({1}, {2}, {3})",
                second,
                first,
                b.constant(-4),
                width=2,
            )
            return b.vector(Unit.ALU, "{0}.w = vavg({1}.w, {2}.w)", dealt[0], dealt[1])
        if not next_key:
            result = b.vector(
                Unit.MULTIPLY_PAIR, f"{{0}}.w = vdmpy({FORWARDED}.h, {{1}}.h):sat", query
            )
            b.forward(fixed, 1)
            return result
        key = next_key()
        if form is Form.KEEP:
            b.store(fixed, key)
        return b.vector(Unit.MULTIPLY_PAIR, "{0}.w = vdmpy({1}.h, {2}.h):sat", key, query)

    b.store(scores, dots(TILE_KEYS))
    return b


def score_transposed() -> Body:
    """An iteration scores a tile in which a lane is a key, so there is nothing to fold."""
    b = Body("loop_score_transposed", "const hl_vec *fixed, const hl_vec *query, hl_vec *scores")
    fixed, query, scores = (b.variable("r", n, changes=True) for n in ("fixed", "query", "scores"))
    total, bits = Value("v"), b.variable("r", "HL_TILE_SCORE_BITS")
    for word in range(32):
        if word % 2 == 0:
            pairs = b.load_scalars(f"+#{4 * word}", query, 2)
        text = f"{{0}}.w = vdmpy({FORWARDED}.h, {{1}}.h):sat"
        dots = b.vector(Unit.MULTIPLY_PAIR, text, pairs[word % 2])
        b.forward(fixed, 1)
        b.update(
            Unit.SHIFT, f"{{0}}.w {'+=' if word else '='} vasr({{1}}.w, {{2}})", total, dots, bits
        )
    b.store(scores, total)
    return b


def mix(form: Form) -> Body:
    """An iteration adds 8 values. They are kept two keys to a word: even channels, then odd."""
    b, fixed, next_value = start("mix", form, "const uint64_t *weights, hl_vec *sums")
    weights = b.variable("r", "weights", changes=True)
    sums = [b.variable("v", f"sums[{half}]", changes=True) for half in range(2)]
    for _ in range(2):
        quad = b.load_scalars("++#8", weights, 2)
        for word in range(2):
            if not next_value:
                for total in sums:
                    b.update(
                        Unit.MULTIPLY_PAIR,
                        f"{{0}}.w += vdmpy({FORWARDED}.h, {{1}}.uh):sat",
                        total,
                        quad[word],
                    )
                    b.forward(fixed, 1)
                continue
            first, second = next_value(), next_value()
            paired = b.vector(
                Unit.ALU_PAIR, "{0}.h = vshuffoe({1}.h, {2}.h)", second, first, width=2
            )
            for half, total in enumerate(sums):
                if form is Form.KEEP:
                    b.store(fixed, paired[half])
                b.update(
                    Unit.MULTIPLY_PAIR,
                    "{0}.w += vdmpy({1}.h, {2}.uh):sat",
                    total,
                    paired[half],
                    quad[word],
                )
    return b


def peak() -> Body:
    """An iteration takes the greatest exponent fields of 8 keys."""
    b = Body("loop_peak", "const hl_vec *source, size_t stride, hl_vec *peak")
    source, greatest = (
        b.variable("r", "source", changes=True),
        b.variable("v", "*peak", changes=True),
    )
    b.strides = [b.variable("r", "stride")]
    mask = b.variable("v", "hl_splat_h(0x7c00)")
    for _ in range(8):
        field = b.vector(Unit.ALU, f"{{0}} = vand({FORWARDED}, {{1}})", mask)
        b.forward(source, 1, "m0")
        b.update(Unit.ALU, "{0}.h = vmax({0}.h, {1}.h)", greatest, field)
    return b


def bodies() -> list[Body]:
    return [peak(), score_transposed(), *(job(form) for job in (score, mix) for form in Form)]
