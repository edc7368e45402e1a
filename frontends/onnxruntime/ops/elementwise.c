// Arithmetic, comparisons and conversions, element by element.
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

static fe_tensor unary(fe_builder *b) {
    return fe_unary(b, (hl_unary)b->node->op->kind, ox_input(b, 0));
}

// Joins any number of inputs.
static fe_tensor binary(fe_builder *b) {
    if (ox_int(b, "broadcast", 0) && ox_find_attribute(b, "axis", ORT_OP_ATTR_INT))
        return fe_decline(b, "it broadcasts along an axis, as before opset 7; use a later opset");
    fe_tensor y = ox_input(b, 0);
    for (int i = 1; i < b->node->input_count; i++)
        y = fe_binary(b, (hl_binary)b->node->op->kind, y, ox_input(b, i));
    return y;
}

static fe_tensor swapped(fe_builder *b) {
    return fe_binary(b, (hl_binary)b->node->op->kind, ox_input(b, 1), ox_input(b, 0));
}

static fe_tensor mean(fe_builder *b) {
    return fe_with(b, HL_DIV, binary(b), b->node->input_count);
}

static fe_tensor power(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), exponent = ox_input(b, 1);
    double number = NAN;
    if (exponent.rank <= x.rank)
        fe_is_number(b, exponent, &number);
    if (number == 2 || number == 3)
        return fe_mul(b, number == 2 ? x : fe_mul(b, x, x), x);
    if (number == 0.5)
        return fe_unary(b, HL_SQRT, x);
    if (x.type == HL_F32 || exponent.type != HL_F32)
        return fe_binary(b, HL_POW, x, fe_cast(b, exponent, x.type));
    // The result is cut to an integer, so a whole power must not come out a little short.
    const fe_tensor whole = fe_binary(b, HL_EQUAL, exponent, fe_unary(b, HL_FLOOR, exponent));
    const fe_tensor exact = fe_binary(b, HL_POW, x, fe_cast(b, exponent, x.type));
    const fe_tensor rough = fe_binary(b, HL_POW, fe_cast(b, x, HL_F32), exponent);
    return fe_select(b, whole, exact, fe_cast(b, fe_scale(b, rough, 1 + 0x1p-21), x.type));
}

static fe_tensor modulo(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), divisor = ox_input(b, 1);
    return ox_int(b, "fmod", 0) ? fe_binary(b, HL_REMAINDER, x, divisor)
                                : fe_floor_remainder(b, x, divisor);
}

static fe_tensor shift(fe_builder *b) {
    const hl_binary kind = ox_choice(b, "direction", "LEFT|RIGHT") ? HL_SHIFT_RIGHT : HL_SHIFT_LEFT;
    return fe_binary(b, kind, ox_input(b, 0), ox_input(b, 1));
}

static fe_tensor logical_not(fe_builder *b) {
    return fe_not(b, ox_input(b, 0));
}

static fe_tensor bitwise_not(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    return fe_binary(b, HL_XOR, x, fe_cast(b, fe_scalar(b, HL_I32, -1), x.type));
}

static fe_tensor where(fe_builder *b) {
    return fe_select(b, ox_input(b, 0), ox_input(b, 1), ox_input(b, 2));
}

static fe_tensor is_nan(fe_builder *b) {
    return fe_not(b, fe_binary(b, HL_EQUAL, ox_input(b, 0), ox_input(b, 0)));
}

// Nothing equals a NaN, so that stands for an infinity that is not looked for.
static fe_tensor is_infinite(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_tensor high =
        fe_with(b, HL_EQUAL, x, ox_int(b, "detect_positive", 1) ? INFINITY : NAN);
    const fe_tensor low =
        fe_with(b, HL_EQUAL, x, ox_int(b, "detect_negative", 1) ? -INFINITY : NAN);
    return fe_binary(b, HL_OR, high, low);
}

static fe_tensor cast(fe_builder *b) {
    const ox_element *to = ox_output_element(b, 0);
    if (to->bits == 4)
        return fe_decline(b, "it casts to 4 bits; use QuantizeLinear");
    const fe_tensor x = ox_input(b, 0);
    return to->is_bool ? fe_not(b, fe_not(b, x)) : fe_cast(b, x, to->stored);
}

static fe_tensor reciprocal(fe_builder *b) {
    return fe_from(b, HL_DIV, 1, ox_input(b, 0));
}

static fe_tensor tangent(fe_builder *b) {
    const fe_tensor sine = fe_unary(b, HL_SIN, ox_input(b, 0));
    return fe_binary(b, HL_DIV, sine, fe_unary(b, HL_COS, ox_input(b, 0)));
}

static fe_tensor arc_sine(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), below = fe_from(b, HL_SUB, 1, x);
    const fe_tensor cosine = fe_unary(b, HL_SQRT, fe_mul(b, below, fe_with(b, HL_ADD, x, 1)));
    return fe_unary(b, HL_ATAN, fe_binary(b, HL_DIV, x, cosine));
}

static fe_tensor arc_cosine(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), below = fe_from(b, HL_SUB, 1, x);
    const fe_tensor ratio = fe_binary(b, HL_DIV, below, fe_with(b, HL_ADD, x, 1));
    return fe_scale(b, fe_unary(b, HL_ATAN, fe_unary(b, HL_SQRT, ratio)), 2);
}

// (f(x) - f(-x)) / 2, which is sinh for expm1, and atanh for log1p.
static fe_tensor odd_part(fe_builder *b) {
    const hl_unary f = (hl_unary)b->node->op->kind;
    const fe_tensor x = ox_input(b, 0), rising = fe_unary(b, f, x);
    return fe_scale(b, fe_sub(b, rising, fe_unary(b, f, fe_unary(b, HL_NEG, x))), 0.5);
}

static fe_tensor hyperbolic_cosine(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), rising = fe_unary(b, HL_EXP, x);
    return fe_scale(b, fe_add(b, rising, fe_unary(b, HL_EXP, fe_unary(b, HL_NEG, x))), 0.5);
}

// The inverses are log(2x) +- 1 / (4x^2) to float precision before x * x overflows even FP16.
static fe_tensor or_log_of_twice(fe_builder *b, fe_tensor x, hl_binary sign, fe_tensor y) {
    const fe_tensor large = fe_from(b, HL_LESS, 128, x), small = fe_from(b, HL_DIV, 0.5, x);
    const fe_tensor rest = fe_from(b, sign, M_LN2, fe_mul(b, small, small));
    return fe_select(b, large, fe_add(b, fe_unary(b, HL_LOG, x), rest), y);
}

static fe_tensor area_sine(fe_builder *b) {
    const fe_tensor x = fe_unary(b, HL_ABS, ox_input(b, 0)), square = fe_mul(b, x, x);
    const fe_tensor root = fe_unary(b, HL_SQRT, fe_with(b, HL_ADD, square, 1));
    const fe_tensor root_less_one = fe_binary(b, HL_DIV, square, fe_with(b, HL_ADD, root, 1));
    const fe_tensor y =
        or_log_of_twice(b, x, HL_ADD, fe_unary(b, HL_LOG1P, fe_add(b, x, root_less_one)));
    return fe_mul(b, y, fe_unary(b, HL_SIGN, ox_input(b, 0)));
}

static fe_tensor area_cosine(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), above = fe_with(b, HL_SUB, x, 1);
    const fe_tensor root = fe_unary(b, HL_SQRT, fe_mul(b, above, fe_with(b, HL_ADD, x, 1)));
    return or_log_of_twice(b, x, HL_SUB, fe_unary(b, HL_LOG1P, fe_add(b, above, root)));
}

const ox_op ox_elementwise_ops[] = {
    {"Abs", unary, .kind = HL_ABS},
    {"Acos", .translate = arc_cosine},
    {"Acosh", .translate = area_cosine},
    {"Add", binary, .kind = HL_ADD},
    {"And", binary, .kind = HL_MIN},
    {"Asin", .translate = arc_sine},
    {"Asinh", .translate = area_sine},
    {"Atan", unary, .kind = HL_ATAN},
    {"Atanh", odd_part, .kind = HL_LOG1P},
    {"BitShift", .translate = shift},
    {"BitwiseAnd", binary, .kind = HL_AND},
    {"BitwiseNot", .translate = bitwise_not},
    {"BitwiseOr", binary, .kind = HL_OR},
    {"BitwiseXor", binary, .kind = HL_XOR},
    {"Cast", .translate = cast},
    {"CastLike", cast, .unread = OX_INPUT(1)},
    {"Ceil", unary, .kind = HL_CEIL},
    {"Cos", unary, .kind = HL_COS},
    {"Cosh", .translate = hyperbolic_cosine},
    {"Div", binary, .kind = HL_DIV},
    {"Equal", binary, .kind = HL_EQUAL},
    {"Erf", unary, .kind = HL_ERF},
    {"Exp", unary, .kind = HL_EXP},
    {"Floor", unary, .kind = HL_FLOOR},
    {"Greater", swapped, .kind = HL_LESS},
    {"GreaterOrEqual", swapped, .kind = HL_LESS_EQUAL},
    {"HardSwish", unary, .kind = HL_HARD_SWISH},
    {"IsInf", .translate = is_infinite},
    {"IsNaN", .translate = is_nan},
    {"Less", binary, .kind = HL_LESS},
    {"LessOrEqual", binary, .kind = HL_LESS_EQUAL},
    {"Log", unary, .kind = HL_LOG},
    {"Max", binary, .kind = HL_MAX},
    {"Mean", mean, .kind = HL_ADD},
    {"Min", binary, .kind = HL_MIN},
    {"Mod", .translate = modulo},
    {"Mul", binary, .kind = HL_MUL},
    {"Neg", unary, .kind = HL_NEG},
    {"Not", .translate = logical_not},
    {"Or", binary, .kind = HL_MAX},
    {"Pow", .translate = power},
    {"Reciprocal", .translate = reciprocal},
    {"Round", unary, .kind = HL_ROUND},
    {"Sigmoid", unary, .kind = HL_SIGMOID},
    {"Sign", unary, .kind = HL_SIGN},
    {"Sin", unary, .kind = HL_SIN},
    {"Sinh", odd_part, .kind = HL_EXPM1},
    {"Sqrt", unary, .kind = HL_SQRT},
    {"Sub", binary, .kind = HL_SUB},
    {"Sum", binary, .kind = HL_ADD},
    {"Tan", .translate = tangent},
    {"Tanh", unary, .kind = HL_TANH},
    {"Where", .translate = where},
    {"Xor", binary, .kind = HL_XOR},
    {0},
};
