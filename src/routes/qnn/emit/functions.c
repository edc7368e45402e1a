// Functions of floats, right for every FP16 argument. Most of QNN's own are right only in a range.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

// Between these, exp gives an FP16 number that is neither 0 nor infinite.
static const double least_exponent = -17.5, greatest_exponent = 11.0859375;

// x * (c[0] + t * (c[1] + t * ...))
static qn_id series(qn_emitter *e, qn_id x, qn_id t, const double *c, size_t count) {
    qn_id sum = qn_number(e, x, c[count - 1]);
    for (size_t i = count - 1; i-- > 0;)
        sum = qn_with(e, "Add", qn_apply(e, "Mul", t, sum), c[i]);
    return qn_apply(e, "Mul", x, sum);
}

static qn_id is_small(qn_emitter *e, qn_id x, double limit) {
    return qn_with(e, "Less", qn_map(e, "Abs", x), limit);
}

static qn_id is_finite(qn_emitter *e, qn_id x) {
    return is_small(e, x, INFINITY);
}

static qn_id is_even(qn_emitter *e, qn_id x) {
    const qn_id half = qn_with(e, "Mul", x, 0.5);
    return qn_apply(e, "Equal", half, qn_map(e, "Floor", half));
}

static qn_id instead(qn_emitter *e, qn_id condition, double number, qn_id y) {
    return qn_where(e, condition, qn_number(e, y, number), y);
}

// y, but x where that is a NaN or plus infinity.
static qn_id if_below_infinity(qn_emitter *e, qn_id x, qn_id y) {
    return qn_where(e, qn_with(e, "Less", x, INFINITY), y, x);
}

static qn_id square_root(qn_emitter *e, qn_id x) {
    return instead(e, qn_with(e, "Less", x, 0), NAN, if_below_infinity(e, x, qn_map(e, "Sqrt", x)));
}

// QNN's adds 1 to numbers from 1024 on, which are all whole.
static qn_id nearest_whole(qn_emitter *e, qn_id x) {
    return qn_where(e, is_small(e, x, 1024), qn_map(e, "Round", x), x);
}

// QNN's gives anything below -88.
static qn_id exponential(qn_emitter *e, qn_id x) {
    const qn_id y = qn_map(e, "Exp", qn_clip(e, x, least_exponent, greatest_exponent));
    return qn_keep_nan(e, x, instead(e, qn_with(e, "Greater", x, greatest_exponent), INFINITY, y));
}

// QNN's gives small numbers for 0, infinity and all that is negative.
static qn_id logarithm(qn_emitter *e, qn_id x) {
    const qn_id y = if_below_infinity(e, x, qn_map(e, "Log", x));
    return instead(e, qn_with(e, "Less", x, 0), NAN,
                   instead(e, qn_with(e, "Equal", x, 0), -INFINITY, y));
}

static qn_id exponential_less_one(qn_emitter *e, qn_id x) {
    static const double taylor[] = {1, 1 / 2., 1 / 6., 1 / 24., 1 / 120.};
    const qn_id near = series(e, x, x, taylor, HL_COUNT(taylor));
    return qn_where(e, is_small(e, x, 0.5), near, qn_with(e, "Add", exponential(e, x), -1));
}

static qn_id logarithm_of_one_more(qn_emitter *e, qn_id x) {
    static const double taylor[] = {1, -1 / 2., 1 / 3., -1 / 4., 1 / 5., -1 / 6., 1 / 7.};
    const qn_id near = series(e, x, x, taylor, HL_COUNT(taylor));
    return qn_where(e, is_small(e, x, 0.375), near, logarithm(e, qn_with(e, "Add", x, 1)));
}

static qn_id add_multiple(qn_emitter *e, qn_id x, qn_id count, double each) {
    return qn_apply(e, "Add", x, qn_with(e, "Mul", count, each));
}

// sin(x + shift * pi). QNN's own loses a digit with each digit of the angle. Here whole turns go as
// 710, 44 and 6.25, whose multiples FP16 holds exactly, and what those are off by is kept apart.
static qn_id shifted_sine(qn_emitter *e, qn_id x, double shift) {
    static const double fitted[] = {1, -0.16665, 0.0083063, -0.00018363};
    qn_id count = qn_map(e, "Round", qn_with(e, "Mul", x, 1 / 710.));
    qn_id angle = add_multiple(e, add_multiple(e, x, count, -704), count, -6);
    qn_id rest = qn_with(e, "Mul", count, 710 - 226 * M_PI);

    count = qn_map(e, "Round", qn_with(e, "Mul", angle, 1 / 44.));
    angle = add_multiple(e, angle, count, -44);
    rest = add_multiple(e, rest, count, 44 - 14 * M_PI);

    const qn_id halves = qn_with(e, "Mul", qn_apply(e, "Add", angle, rest), M_1_PI);
    const qn_id whole = qn_map(e, "Round", shift == 0 ? halves : qn_with(e, "Add", halves, shift));
    count = shift == 0 ? whole : qn_with(e, "Sub", whole, shift);
    rest = add_multiple(e, rest, count, 3.125 - M_PI);
    angle = qn_apply(e, "Add", add_multiple(e, angle, count, -3.125), rest);

    qn_id y = series(e, angle, qn_apply(e, "Mul", angle, angle), fitted, HL_COUNT(fitted));
    y = qn_where(e, is_even(e, whole), y, qn_map(e, "Neg", y));
    return qn_where(e, is_finite(e, x), y, qn_number(e, x, NAN));
}

static qn_id sine(qn_emitter *e, qn_id x) {
    return shifted_sine(e, x, 0);
}

static qn_id cosine(qn_emitter *e, qn_id x) {
    return shifted_sine(e, x, 0.5);
}

// QNN has none. The fit is within 4e-5.
static qn_id error_function(qn_emitter *e, qn_id x) {
    static const double fitted[] = {1.128143, 0.104081, -0.0017865};
    const qn_id t = qn_clip(e, x, -4, 4), square = qn_apply(e, "Mul", t, t);
    return qn_keep_nan(e, x, qn_map(e, "Tanh", series(e, t, square, fitted, HL_COUNT(fitted))));
}

// QNN's gives a NaN beyond 2^15, and -1e-4 for 0.
static qn_id arc_tangent(qn_emitter *e, qn_id x) {
    static const double taylor[] = {1, -1 / 3., 1 / 5.};
    const qn_id near = series(e, x, qn_apply(e, "Mul", x, x), taylor, HL_COUNT(taylor));
    const qn_id far = qn_map(e, "Atan", qn_clip(e, x, -0x1p12, 0x1p12));
    return qn_keep_nan(e, x, qn_where(e, is_small(e, x, 0.25), near, far));
}

static qn_id sign(qn_emitter *e, qn_id x) {
    return qn_keep_nan(e, x, qn_map(e, "Sign", x));
}

// QNN's gives 0 for all results below 0.002, such as faint scores and gates that are nearly shut.
// From 9 on the result rounds to 1, and up to there the divisor is one that QNN gets right.
static qn_id sigmoid(qn_emitter *e, qn_id x) {
    const qn_id odds = qn_map(e, "Exp", qn_clip(e, x, least_exponent, 9));
    return qn_apply(e, "Div", odds, qn_with(e, "Add", odds, 1));
}

static qn_id silu(qn_emitter *e, qn_id x) {
    return qn_apply(e, "Mul", x, qn_map(e, "Sigmoid", x));
}

static qn_id gelu_tanh(qn_emitter *e, qn_id x) {
    return QN_ADD(e, qn_form_of(e, x), "Gelu", {x}, {qn_text("approximate", "tanh")});
}

// Where there are both, QNN's own op serves FP32, which only a GPU has.
static const struct {
    const char *op;
    qn_id (*compose)(qn_emitter *e, qn_id x);
} functions[] = {
    [HL_SILU] = {NULL, silu},
    [HL_SIN] = {"Sin", sine},
    [HL_COS] = {"Cos", cosine},
    [HL_ABS] = {"Abs", NULL},
    [HL_NEG] = {"Neg", NULL},
    [HL_SIGN] = {NULL, sign},
    [HL_FLOOR] = {"Floor", NULL},
    [HL_CEIL] = {"Ceil", NULL},
    [HL_ROUND] = {"Round", nearest_whole},
    [HL_SQRT] = {"Sqrt", square_root},
    [HL_EXP] = {"Exp", exponential},
    [HL_EXPM1] = {NULL, exponential_less_one},
    [HL_LOG] = {"Log", logarithm},
    [HL_LOG1P] = {NULL, logarithm_of_one_more},
    [HL_SIGMOID] = {"Sigmoid", sigmoid},
    [HL_TANH] = {"Tanh", NULL},
    [HL_ERF] = {NULL, error_function},
    [HL_ATAN] = {"Atan", arc_tangent},
    [HL_GELU] = {"Gelu", NULL},
    [HL_GELU_TANH] = {NULL, gelu_tanh},
    [HL_HARD_SWISH] = {"HardSwish", NULL},
};

qn_id qn_function(qn_emitter *e, hl_unary kind, qn_id x) {
    const bool single = e->target->floats == QN_F32;
    if (kind >= HL_COUNT(functions) || (!functions[kind].op && !functions[kind].compose))
        return qn_decline(e, "QNN lacks this function; use fallback=hvx");
    if (single && (kind == HL_EXPM1 || kind == HL_LOG1P || kind == HL_ERF))
        return qn_decline(e, "QNN lacks this function, and its stand-in has only the precision of "
                             "FP16; use precision=fp16");
    if (!functions[kind].compose || (single && functions[kind].op))
        return qn_map(e, functions[kind].op, x);
    return functions[kind].compose(e, x);
}

static qn_id infinity_with_sign(qn_emitter *e, qn_id negative, qn_id like) {
    return instead(e, negative, -INFINITY, qn_number(e, like, INFINITY));
}

qn_id qn_add_unbounded(qn_emitter *e, qn_id a, qn_id b) {
    const qn_id a_finite = is_finite(e, a), b_finite = is_finite(e, b);
    const qn_id a_wins = qn_apply(e, "Or", b_finite, qn_apply(e, "Equal", a, b));
    const qn_id sum = qn_where(e, b_finite, qn_apply(e, "Add", a, b), b);
    return qn_where(e, a_finite, sum, qn_where(e, a_wins, a, qn_number(e, a, NAN)));
}

qn_id qn_multiply_unbounded(qn_emitter *e, qn_id a, qn_id b) {
    // QNN's sign of a NaN is 0.
    const qn_id signs = qn_apply(e, "Mul", qn_map(e, "Sign", a), qn_map(e, "Sign", b));
    const qn_id endless = infinity_with_sign(e, qn_with(e, "Less", signs, 0), signs);
    const qn_id finite = qn_apply(e, "And", is_finite(e, a), is_finite(e, b));
    return qn_where(e, finite, qn_apply(e, "Mul", a, b),
                    instead(e, is_small(e, signs, 0.5), NAN, endless));
}

qn_id qn_unless_unbounded(qn_emitter *e, qn_id x, qn_id y) {
    return qn_where(e, is_finite(e, x), y, x);
}

// QNN multiplies by the reciprocal, which must be a normal number: a divisor above 2^14 gives 0.
// So both sides are scaled, in a way that overflows only if the quotient does.
qn_id qn_divide(qn_emitter *e, qn_id a, qn_id b) {
    if (e->target->floats == QN_F32)
        return qn_apply(e, "Div", a, b);
    const qn_id top = qn_map(e, "Abs", a), bottom = qn_map(e, "Abs", b), one = qn_number(e, b, 1);
    qn_id scale = instead(e, qn_with(e, "Greater", bottom, 0x1p13), 0x1p-3, one);
    scale = instead(e, qn_with(e, "Less", bottom, 0x1p-13), 0x1p11, scale);
    const qn_id divisor = qn_apply(e, "Mul", b, scale);
    const qn_id y = qn_apply(e, "Div", qn_apply(e, "Mul", a, scale), divisor);

    // What it gives for 0, an infinity or a NaN is of no use, but for the sign of 1 / -0.
    const qn_id b_negative = qn_apply(e, "Or", qn_with(e, "Less", b, 0),
                                      qn_with(e, "Less", qn_apply(e, "Div", one, b), 0));
    const qn_id endless =
        infinity_with_sign(e, qn_apply(e, "Xor", qn_with(e, "Less", a, 0), b_negative), y);
    qn_id limit = instead(e, qn_apply(e, "Less", top, bottom), 0, qn_number(e, y, NAN));
    limit = qn_where(e, qn_apply(e, "Less", bottom, top), endless, limit);
    const qn_id most = qn_apply(e, "Max", qn_apply(e, "Max", top, bottom), qn_map(e, "Abs", y));
    const qn_id regular =
        qn_apply(e, "And", qn_with(e, "Less", most, INFINITY), qn_with(e, "Greater", bottom, 0));
    return qn_where(e, regular, y, limit);
}

// Long division, in which each step is exact: it takes away at least half of what is left.
qn_id qn_remainder(qn_emitter *e, qn_id a, qn_id b, double least_divisor) {
    if (e->target->floats == QN_F32)
        return qn_decline(e, "QNN has no exact remainder of float32; use precision=fp16");
    enum { MOST_STEPS = 40 }; // From 2^-24 to 2^15.
    const int steps = 16 - ilogb(fmin(fmax(least_divisor, 0x1p-24), 0x1p15));
    qn_id multiples[MOST_STEPS] = {qn_map(e, "Abs", b)}, rest = qn_map(e, "Abs", a);
    for (int i = 1; i < steps; i++)
        multiples[i] = qn_with(e, "Mul", multiples[i - 1], 2);
    for (int i = steps; i-- > 0;)
        rest = qn_where(e, qn_apply(e, "LessOrEqual", multiples[i], rest),
                        qn_apply(e, "Sub", rest, multiples[i]), rest);
    const qn_id defined =
        qn_apply(e, "And", is_finite(e, a), qn_with(e, "Greater", multiples[0], 0));
    rest = qn_where(e, qn_with(e, "Less", a, 0), qn_map(e, "Neg", rest), rest);
    return qn_where(e, defined, rest, qn_number(e, rest, NAN));
}

// QNN's is right only for a base that is finite and not 0, and a result near FP16's range.
qn_id qn_power(qn_emitter *e, qn_id a, qn_id b) {
    if (e->target->floats == QN_F32)
        return qn_apply(e, "Pow", a, b);
    const qn_id size = qn_map(e, "Abs", a), log = logarithm(e, size);
    const qn_id factor = qn_where(e, is_finite(e, log), b, qn_map(e, "Sign", b));
    const qn_id exponent = qn_clip(e, qn_apply(e, "Mul", log, factor), -32, 32);
    qn_id y = qn_with(e, "Min", qn_apply(e, "Pow", size, b), INFINITY);
    y = instead(e, qn_with(e, "Less", exponent, least_exponent), 0, y);
    y = instead(e, qn_with(e, "Greater", exponent, greatest_exponent + 0.25), INFINITY, y);

    const qn_id whole = qn_apply(e, "Equal", b, qn_map(e, "Floor", b));
    const qn_id even = is_even(e, b);
    const qn_id mirrored = qn_where(e, whole, qn_where(e, even, y, qn_map(e, "Neg", y)),
                                    instead(e, is_finite(e, a), NAN, y));
    y = qn_where(e, qn_with(e, "Less", a, 0), mirrored, y);
    const qn_id trivial = qn_apply(e, "Or", qn_with(e, "Equal", b, 0), qn_with(e, "Equal", a, 1));
    return instead(e, trivial, 1, qn_keep_nan(e, a, qn_keep_nan(e, b, y)));
}

// The same in a third of the ops, as the bases that go out of range are known.
qn_id qn_fixed_power(qn_emitter *e, qn_id a, double exponent) {
    if (e->target->floats == QN_F32)
        return qn_with(e, "Pow", a, exponent);
    const double vanishes = exp(least_exponent / exponent);
    const double overflows = exp((greatest_exponent + 0.25) / exponent);
    const double low = fmin(vanishes, overflows), high = fmax(vanishes, overflows);
    const qn_id size = qn_map(e, "Abs", a);
    qn_id y = qn_with(e, "Min", qn_with(e, "Pow", size, exponent), INFINITY);
    y = instead(e, qn_with(e, "Less", size, fmax(low, 0x1p-24)), exponent > 0 ? 0 : INFINITY, y);
    y = instead(e, qn_with(e, "Greater", size, high), exponent > 0 ? INFINITY : 0, y);
    if (exponent != floor(exponent))
        y = instead(e, qn_apply(e, "And", qn_with(e, "Less", a, 0), is_finite(e, a)), NAN, y);
    else if (fmod(exponent, 2) != 0)
        y = qn_where(e, qn_with(e, "Less", a, 0), qn_map(e, "Neg", y), y);
    return qn_keep_nan(e, a, y);
}
