// The public builder's activations and norms that are composed of simpler ops.
#include <math.h>

#include "src/graph/build.h"

#define NONE HL_NO_VALUE

static hl_value number_like(hl_graph *graph, hl_value x, double number) {
    hl_shape shape;
    return hl_graph_operand(graph, x, &shape)
               ? hl_graph_scalar(graph, hl_is_integer(shape.type) ? shape.type : HL_F32, shape.rank,
                                 number)
               : NONE;
}

static hl_value with(hl_graph *graph, hl_binary kind, hl_value x, double number) {
    return hl_graph_binary(graph, kind, x, number_like(graph, x, number));
}

static hl_value scaled(hl_graph *graph, hl_value x, double factor) {
    return factor == 1 ? x : with(graph, HL_MUL, x, factor);
}

static hl_value below_zero(hl_graph *graph, hl_value x, hl_value instead) {
    return hl_graph_select(graph, with(graph, HL_LESS, x, 0), instead, x);
}

hl_value hl_graph_leaky_relu(hl_graph *graph, hl_value x, hl_value slope) {
    return below_zero(graph, x, hl_graph_binary(graph, HL_MUL, x, slope));
}

hl_value hl_graph_elu(hl_graph *graph, hl_value x, float alpha, float rate) {
    const hl_value curve = hl_graph_unary(graph, HL_EXPM1, scaled(graph, x, rate));
    return below_zero(graph, x, scaled(graph, curve, alpha));
}

hl_value hl_graph_hard_sigmoid(hl_graph *graph, hl_value x, float slope, float offset) {
    return hl_graph_clamp(graph, with(graph, HL_ADD, scaled(graph, x, slope), offset), 0, 1);
}

// In this form no exponential overflows.
hl_value hl_graph_softplus(hl_graph *graph, hl_value x) {
    const hl_value falling = hl_graph_unary(graph, HL_NEG, hl_graph_unary(graph, HL_ABS, x));
    const hl_value bend = hl_graph_unary(graph, HL_LOG1P, hl_graph_unary(graph, HL_EXP, falling));
    return hl_graph_binary(graph, HL_ADD, hl_graph_clamp(graph, x, 0, INFINITY), bend);
}

hl_value hl_graph_log_softmax(hl_graph *graph, hl_value x, uint32_t axis) {
    if (axis >= HL_MAX_RANK)
        return hl_graph_refuse(graph, "there is no axis %u", axis);
    x = hl_graph_binary(graph, HL_SUB, x, hl_graph_reduce(graph, HL_GREATEST, x, 1U << axis));
    const hl_value powers = hl_graph_unary(graph, HL_EXP, x);
    const hl_value sum = hl_graph_reduce(graph, HL_SUM, powers, 1U << axis);
    return hl_graph_binary(graph, HL_SUB, x, hl_graph_unary(graph, HL_LOG, sum));
}

// One product and one sum are left of it where the statistics are constant.
hl_value hl_graph_batch_norm(hl_graph *graph, hl_value x, hl_value mean, hl_value variance,
                             hl_value weight, hl_value bias, float epsilon) {
    const hl_value spread = hl_graph_unary(graph, HL_SQRT, with(graph, HL_ADD, variance, epsilon));
    if (weight == NONE)
        weight = number_like(graph, spread, 1);
    if (bias == NONE)
        bias = number_like(graph, spread, 0);
    const hl_value factor = hl_graph_binary(graph, HL_DIV, weight, spread);
    const hl_value moved = hl_graph_binary(graph, HL_MUL, mean, factor);
    const hl_value shift = hl_graph_binary(graph, HL_SUB, bias, moved);
    return hl_graph_binary(graph, HL_ADD, hl_graph_binary(graph, HL_MUL, x, factor), shift);
}
