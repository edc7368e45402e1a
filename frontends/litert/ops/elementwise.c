#include "frontends/litert/ops/op.h"

static fe_tensor same(fe_builder *b) {
    return lr_input(b, 0);
}

static fe_tensor unary(fe_builder *b) {
    return fe_unary(b, (hl_unary)b->node->op->kind, lr_input(b, 0));
}

static fe_tensor combine(fe_builder *b, hl_binary kind, size_t first, size_t second) {
    const fe_tensor x = lr_input(b, first);
    return fe_binary(b, kind, x, lr_input(b, second));
}

static fe_tensor binary(fe_builder *b) {
    return combine(b, (hl_binary)b->node->op->kind, 0, 1);
}

static fe_tensor swapped(fe_builder *b) {
    return combine(b, (hl_binary)b->node->op->kind, 1, 0);
}

static fe_tensor activation(fe_builder *b) {
    return lr_activate(b, (lr_activation)b->node->op->kind, lr_input(b, 0));
}

static fe_tensor not_equal(fe_builder *b) {
    return fe_not(b, combine(b, HL_EQUAL, 0, 1));
}

static fe_tensor logical_not(fe_builder *b) {
    return fe_not(b, lr_input(b, 0));
}

static fe_tensor square(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_mul(b, x, x);
}

static fe_tensor squared_difference(fe_builder *b) {
    const fe_tensor difference = combine(b, HL_SUB, 0, 1);
    return fe_mul(b, difference, difference);
}

static fe_tensor rsqrt(fe_builder *b) {
    return fe_from(b, HL_DIV, 1, fe_unary(b, HL_SQRT, lr_input(b, 0)));
}

static fe_tensor gelu(fe_builder *b) {
    return fe_unary(b, lr_flag(b, LR_GELU_APPROXIMATE) ? HL_GELU_TANH : HL_GELU, lr_input(b, 0));
}

static fe_tensor elu(fe_builder *b) {
    return fe_elu(b, lr_input(b, 0), 1, 1);
}

static fe_tensor leaky_relu(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_leaky_relu(b, x, fe_scalar(b, x.type, lr_float(b, LR_LEAKY_RELU_ALPHA)));
}

static fe_tensor prelu(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_leaky_relu(b, x, lr_input(b, 1));
}

static fe_tensor floor_mod(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_floor_remainder(b, x, lr_input(b, 1));
}

static fe_tensor floor_div(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0), y = lr_input(b, 1);
    if (x.type == HL_F32)
        return fe_unary(b, HL_FLOOR, fe_binary(b, HL_DIV, x, y));
    // Division rounds toward zero. That is one too high where the two remainders differ.
    const fe_tensor quotient = fe_binary(b, HL_DIV, x, y);
    const fe_tensor left = fe_sub(b, x, fe_mul(b, quotient, y));
    const fe_tensor is_high = fe_not(b, fe_binary(b, HL_EQUAL, left, fe_floor_remainder(b, x, y)));
    return fe_sub(b, quotient, fe_cast(b, is_high, x.type));
}

static fe_tensor add_all(fe_builder *b) {
    fe_tensor sum = lr_input(b, 0);
    for (size_t i = 1; lr_has_input(b, i); i++)
        sum = fe_add(b, sum, lr_input(b, i));
    return sum;
}

static fe_tensor select_v2(fe_builder *b) {
    const fe_tensor condition = lr_input(b, 0), x = lr_input(b, 1);
    return fe_select(b, condition, x, lr_input(b, 2));
}

// Here a condition with one axis chooses among the outermost slices.
static fe_tensor select_v1(fe_builder *b) {
    const fe_tensor given = lr_input(b, 0), x = lr_input(b, 1);
    const fe_tensor condition =
        given.rank == 1 && x.rank > 1 ? fe_along(b, given, 0, x.rank) : given;
    return fe_select(b, condition, x, lr_input(b, 2));
}

static fe_tensor cast(fe_builder *b) {
    const lr_value *from = b->node->inputs[0], *to = b->node->outputs[0];
    if (from->coding != LR_PLAIN || to->coding != LR_PLAIN)
        return fe_decline(b, "it casts a quantised tensor; use QUANTIZE or DEQUANTIZE");
    const fe_tensor x = lr_input(b, 0);
    return to->element == LR_BOOL && from->element != LR_BOOL ? fe_not(b, fe_not(b, x)) : x;
}

const lr_op lr_elementwise_ops[] = {
    {101, "ABS", unary, HL_ABS},
    {0, "ADD", binary, HL_ADD, LR_ADD_ACTIVATION},
    {106, "ADD_N", add_all},
    {160, "BITWISE_XOR", binary, HL_XOR},
    {53, "CAST", cast},
    {104, "CEIL", unary, HL_CEIL},
    {108, "COS", unary, HL_COS},
    {LR_DEQUANTIZE, "DEQUANTIZE", same},
    {42, "DIV", binary, HL_DIV, LR_DIV_ACTIVATION},
    {111, "ELU", elu},
    {71, "EQUAL", binary, HL_EQUAL},
    {47, "EXP", unary, HL_EXP},
    {8, "FLOOR", unary, HL_FLOOR},
    {90, "FLOOR_DIV", floor_div},
    {95, "FLOOR_MOD", floor_mod},
    {150, "GELU", gelu},
    {61, "GREATER", swapped, HL_LESS},
    {62, "GREATER_EQUAL", swapped, HL_LESS_EQUAL},
    {117, "HARD_SWISH", unary, HL_HARD_SWISH},
    {98, "LEAKY_RELU", leaky_relu},
    {58, "LESS", binary, HL_LESS},
    {63, "LESS_EQUAL", binary, HL_LESS_EQUAL},
    {73, "LOG", unary, HL_LOG},
    {86, "LOGICAL_AND", binary, HL_AND},
    {87, "LOGICAL_NOT", logical_not},
    {84, "LOGICAL_OR", binary, HL_OR},
    {14, "LOGISTIC", unary, HL_SIGMOID},
    {55, "MAXIMUM", binary, HL_MAX},
    {57, "MINIMUM", binary, HL_MIN},
    {18, "MUL", binary, HL_MUL, LR_MUL_ACTIVATION},
    {59, "NEG", unary, HL_NEG},
    {72, "NOT_EQUAL", not_equal},
    {78, "POW", binary, HL_POW},
    {54, "PRELU", prelu},
    {114, "QUANTIZE", same},
    {19, "RELU", activation, LR_RELU},
    {21, "RELU6", activation, LR_RELU6},
    {152, "RELU_0_TO_1", activation, LR_RELU_0_TO_1},
    {20, "RELU_N1_TO_1", activation, LR_RELU_N1_TO_1},
    {161, "RIGHT_SHIFT", binary, HL_SHIFT_RIGHT},
    {116, "ROUND", unary, HL_ROUND},
    {76, "RSQRT", rsqrt},
    {64, "SELECT", select_v1},
    {123, "SELECT_V2", select_v2},
    {158, "SIGN", unary, HL_SIGN},
    {66, "SIN", unary, HL_SIN},
    {75, "SQRT", unary, HL_SQRT},
    {92, "SQUARE", square},
    {99, "SQUARED_DIFFERENCE", squared_difference},
    {41, "SUB", binary, HL_SUB, LR_SUB_ACTIVATION},
    {28, "TANH", unary, HL_TANH},
    {0},
};
