// Arithmetic, comparisons and conversions, element by element.
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

static ox_tensor unary(ox_builder *b) {
    return ox_unary(b, (hl_unary)b->node->op->kind, ox_input(b, 0));
}

// Joins any number of inputs.
static ox_tensor binary(ox_builder *b) {
    if (ox_int(b, "broadcast", 0) && ox_find_attribute(b, "axis", ORT_OP_ATTR_INT))
        return ox_decline(b, "it broadcasts along an axis, as before opset 7; use a later opset");
    ox_tensor y = ox_input(b, 0);
    for (int i = 1; i < b->node->input_count; i++)
        y = ox_binary(b, (hl_binary)b->node->op->kind, y, ox_input(b, i));
    return y;
}

static ox_tensor swapped(ox_builder *b) {
    return ox_binary(b, (hl_binary)b->node->op->kind, ox_input(b, 1), ox_input(b, 0));
}

static ox_tensor mean(ox_builder *b) {
    return ox_with(b, HL_DIV, binary(b), b->node->input_count);
}

static ox_tensor power(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), exponent = ox_input(b, 1);
    double number = NAN;
    if (exponent.rank <= x.rank)
        ox_is_number(b, exponent, &number);
    if (number == 2 || number == 3)
        return ox_mul(b, number == 2 ? x : ox_mul(b, x, x), x);
    if (number == 0.5)
        return ox_unary(b, HL_SQRT, x);
    if (x.type == HL_F32 || exponent.type != HL_F32)
        return ox_binary(b, HL_POW, x, ox_cast(b, exponent, x.type));
    // The result is cut to an integer, so a whole power must not come out a little short.
    const ox_tensor whole = ox_binary(b, HL_EQUAL, exponent, ox_unary(b, HL_FLOOR, exponent));
    const ox_tensor exact = ox_binary(b, HL_POW, x, ox_cast(b, exponent, x.type));
    const ox_tensor rough = ox_binary(b, HL_POW, ox_cast(b, x, HL_F32), exponent);
    return ox_select(b, whole, exact, ox_cast(b, ox_scale(b, rough, 1 + 0x1p-21), x.type));
}

static ox_tensor modulo(ox_builder *b) {
    const ox_tensor divisor = ox_input(b, 1);
    const ox_tensor rest = ox_binary(b, HL_REMAINDER, ox_input(b, 0), divisor);
    if (ox_int(b, "fmod", 0) || rest.type == HL_U8 || rest.type == HL_U16)
        return rest;
    const ox_tensor positive = ox_from(b, HL_LESS, 0, rest),
                    negative = ox_with(b, HL_LESS, rest, 0);
    const ox_tensor wrong_sign = ox_select(b, ox_with(b, HL_LESS, divisor, 0), positive, negative);
    return ox_select(b, wrong_sign, ox_add(b, rest, divisor), rest);
}

static ox_tensor shift(ox_builder *b) {
    const hl_binary kind = ox_choice(b, "direction", "LEFT|RIGHT") ? HL_SHIFT_RIGHT : HL_SHIFT_LEFT;
    return ox_binary(b, kind, ox_input(b, 0), ox_input(b, 1));
}

static ox_tensor logical_not(ox_builder *b) {
    return ox_not(b, ox_input(b, 0));
}

static ox_tensor bitwise_not(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    return ox_binary(b, HL_XOR, x, ox_cast(b, ox_scalar(b, HL_I32, -1), x.type));
}

static ox_tensor where(ox_builder *b) {
    return ox_select(b, ox_input(b, 0), ox_input(b, 1), ox_input(b, 2));
}

static ox_tensor is_nan(ox_builder *b) {
    return ox_not(b, ox_binary(b, HL_EQUAL, ox_input(b, 0), ox_input(b, 0)));
}

// Nothing equals a NaN, so that stands for an infinity that is not looked for.
static ox_tensor is_infinite(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_tensor high =
        ox_with(b, HL_EQUAL, x, ox_int(b, "detect_positive", 1) ? INFINITY : NAN);
    const ox_tensor low =
        ox_with(b, HL_EQUAL, x, ox_int(b, "detect_negative", 1) ? -INFINITY : NAN);
    return ox_binary(b, HL_OR, high, low);
}

static ox_tensor cast(ox_builder *b) {
    const ox_element *to = ox_output_element(b, 0);
    if (to->bits == 4)
        return ox_decline(b, "it casts to 4 bits; use QuantizeLinear");
    const ox_tensor x = ox_input(b, 0);
    return to->is_bool ? ox_not(b, ox_not(b, x)) : ox_cast(b, x, to->stored);
}

static ox_tensor reciprocal(ox_builder *b) {
    return ox_from(b, HL_DIV, 1, ox_input(b, 0));
}

static ox_tensor tangent(ox_builder *b) {
    const ox_tensor sine = ox_unary(b, HL_SIN, ox_input(b, 0));
    return ox_binary(b, HL_DIV, sine, ox_unary(b, HL_COS, ox_input(b, 0)));
}

static ox_tensor arc_sine(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), below = ox_from(b, HL_SUB, 1, x);
    const ox_tensor cosine = ox_unary(b, HL_SQRT, ox_mul(b, below, ox_with(b, HL_ADD, x, 1)));
    return ox_unary(b, HL_ATAN, ox_binary(b, HL_DIV, x, cosine));
}

static ox_tensor arc_cosine(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), below = ox_from(b, HL_SUB, 1, x);
    const ox_tensor ratio = ox_binary(b, HL_DIV, below, ox_with(b, HL_ADD, x, 1));
    return ox_scale(b, ox_unary(b, HL_ATAN, ox_unary(b, HL_SQRT, ratio)), 2);
}

// (f(x) - f(-x)) / 2, which is sinh for expm1, and atanh for log1p.
static ox_tensor odd_part(ox_builder *b) {
    const hl_unary f = (hl_unary)b->node->op->kind;
    const ox_tensor x = ox_input(b, 0), rising = ox_unary(b, f, x);
    return ox_scale(b, ox_sub(b, rising, ox_unary(b, f, ox_unary(b, HL_NEG, x))), 0.5);
}

static ox_tensor hyperbolic_cosine(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), rising = ox_unary(b, HL_EXP, x);
    return ox_scale(b, ox_add(b, rising, ox_unary(b, HL_EXP, ox_unary(b, HL_NEG, x))), 0.5);
}

// The inverses are log(2x) +- 1 / (4x^2) to float precision before x * x overflows even FP16.
static ox_tensor or_log_of_twice(ox_builder *b, ox_tensor x, hl_binary sign, ox_tensor y) {
    const ox_tensor large = ox_from(b, HL_LESS, 128, x), small = ox_from(b, HL_DIV, 0.5, x);
    const ox_tensor rest = ox_from(b, sign, M_LN2, ox_mul(b, small, small));
    return ox_select(b, large, ox_add(b, ox_unary(b, HL_LOG, x), rest), y);
}

static ox_tensor area_sine(ox_builder *b) {
    const ox_tensor x = ox_unary(b, HL_ABS, ox_input(b, 0)), square = ox_mul(b, x, x);
    const ox_tensor root = ox_unary(b, HL_SQRT, ox_with(b, HL_ADD, square, 1));
    const ox_tensor root_less_one = ox_binary(b, HL_DIV, square, ox_with(b, HL_ADD, root, 1));
    const ox_tensor y =
        or_log_of_twice(b, x, HL_ADD, ox_unary(b, HL_LOG1P, ox_add(b, x, root_less_one)));
    return ox_mul(b, y, ox_unary(b, HL_SIGN, ox_input(b, 0)));
}

static ox_tensor area_cosine(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), above = ox_with(b, HL_SUB, x, 1);
    const ox_tensor root = ox_unary(b, HL_SQRT, ox_mul(b, above, ox_with(b, HL_ADD, x, 1)));
    return or_log_of_twice(b, x, HL_SUB, ox_unary(b, HL_LOG1P, ox_add(b, above, root)));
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
