// Ops along rows: norms, sums and sorting.
#include <math.h>

#include "frontends/ggml/ops/op.h"

enum { ALONG_ROWS = 1 << (RANK - 1), ALL_AXES = (1 << RANK) - 1 };

static hl_value operand(hl_translation *t, hl_ggml_tensor node) {
    return hl_ggml_value(t, node->src[0]);
}

hl_value hl_ggml_rms_norm(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_rms_norm(t->graph, operand(t, node), ggml_get_op_params_f32(node, 0));
}

hl_value hl_ggml_norm(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_layer_norm(t->graph, operand(t, node), ggml_get_op_params_f32(node, 0));
}

// Here epsilon bounds the length, and is not added to its square.
hl_value hl_ggml_l2_norm(hl_translation *t, hl_ggml_tensor node) {
    hl_graph *g = t->graph;
    const hl_value x = operand(t, node);
    const hl_value squares =
        hl_graph_reduce(g, HL_SUM, hl_graph_binary(g, HL_MUL, x, x), ALONG_ROWS);
    const hl_value length = hl_graph_clamp(g, hl_graph_unary(g, HL_SQRT, squares),
                                           ggml_get_op_params_f32(node, 0), INFINITY);
    return hl_graph_binary(g, HL_MUL, x, hl_graph_binary(g, HL_DIV, hl_ggml_scalar(t, 1), length));
}

hl_value hl_ggml_group_norm(hl_translation *t, hl_ggml_tensor node) {
    const int64_t groups = ggml_get_op_params_i32(node, 0), *ne = node->ne;
    if (groups < 1 || ne[2] % groups != 0)
        return hl_ggml_decline(t,
                               "its groups differ in size; use a number that divides the channels");
    const hl_value rows =
        hl_ggml_reshape(t, operand(t, node), 1, ne[3], groups, ne[2] / groups * ne[1] * ne[0]);
    return hl_ggml_shaped_as(
        t, hl_graph_layer_norm(t->graph, rows, ggml_get_op_params_f32(node, 1)), node);
}

hl_value hl_ggml_sum(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_reduce(t->graph, HL_SUM, operand(t, node), ALL_AXES);
}

hl_value hl_ggml_reduce_rows(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_reduce(t->graph, node->op == GGML_OP_MEAN ? HL_MEAN : HL_SUM, operand(t, node),
                           ALONG_ROWS);
}

hl_value hl_ggml_cumsum(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_scan(t->graph, HL_SUM, operand(t, node), RANK - 1);
}

// Of equals this takes the first. ggml's backends differ, and its CPU takes the last.
hl_value hl_ggml_argmax(hl_translation *t, hl_ggml_tensor node) {
    return hl_ggml_shaped_as(
        t, hl_graph_reduce(t->graph, HL_ARG_GREATEST, operand(t, node), ALONG_ROWS), node);
}

// Where only the first few are read, as in choosing experts, a rewrite drops the rest.
hl_value hl_ggml_argsort(hl_translation *t, hl_ggml_tensor node) {
    const bool rising = ggml_get_op_params_i32(node, 0) == GGML_SORT_ORDER_ASC;
    return hl_graph_top_k(t->graph, rising ? HL_LEAST : HL_GREATEST, operand(t, node), node->ne[0]);
}

hl_value hl_ggml_top_k(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_top_k(t->graph, HL_GREATEST, operand(t, node), node->ne[0]);
}
