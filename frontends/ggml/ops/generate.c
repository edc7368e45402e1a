// Ops whose results follow from the places of their elements.
#include <math.h>

#include "frontends/ggml/ops/op.h"

hl_value hl_ggml_fill(hl_translation *t, hl_ggml_tensor node) {
    const hl_shape shape = hl_ggml_memory(t, node).shape;
    return hl_graph_expand(
        t->graph, hl_graph_scalar(t->graph, shape.type, RANK, ggml_get_op_params_f32(node, 0)),
        shape.dims);
}

static void range(hl_ggml_tensor node, float *numbers) {
    enum { START, STOP, STEP };
    for (int64_t i = 0; i < node->ne[0]; i++)
        numbers[i] =
            ggml_get_op_params_f32(node, START) + ggml_get_op_params_f32(node, STEP) * (float)i;
}

hl_value hl_ggml_arange(hl_translation *t, hl_ggml_tensor node) {
    return hl_ggml_series(t, node, 3, node->ne[0], range);
}

static void places(hl_ggml_tensor node, float *numbers) {
    for (int64_t i = 0; i < node->ne[0]; i++)
        numbers[i] = (float)i;
}

// Zeroes the elements of square matrices for which `kind` does not hold between the row's number
// and the column's, or if `lower`, between the column's and the row's.
static hl_value keep_where(hl_translation *t, hl_ggml_tensor node, hl_binary kind, bool lower) {
    const hl_value x = hl_ggml_value(t, node->src[0]);
    const hl_value a = hl_ggml_series(t, node, lower ? 3 : 2, node->ne[0], places);
    const hl_value b = hl_ggml_series(t, node, lower ? 2 : 3, node->ne[0], places);
    const hl_value kept = hl_graph_binary(t->graph, kind, a, b);
    return hl_graph_select(t->graph, kept, x, hl_ggml_scalar(t, 0));
}

hl_value hl_ggml_tri(hl_translation *t, hl_ggml_tensor node) {
    const int32_t type = ggml_get_op_params_i32(node, 0);
    const bool strict = type == GGML_TRI_TYPE_UPPER || type == GGML_TRI_TYPE_LOWER;
    return keep_where(t, node, strict ? HL_LESS : HL_LESS_EQUAL,
                      type == GGML_TRI_TYPE_LOWER || type == GGML_TRI_TYPE_LOWER_DIAG);
}

hl_value hl_ggml_diag(hl_translation *t, hl_ggml_tensor node) {
    return keep_where(t, node, HL_EQUAL, false);
}

static void timestep_frequencies(hl_ggml_tensor node, float *frequencies) {
    const int32_t half = ggml_get_op_params_i32(node, 0) / 2;
    const float log_period = logf((float)ggml_get_op_params_i32(node, 1));
    for (int32_t i = 0; i < half; i++)
        frequencies[i] = expf(-log_period * (float)i / (float)half);
}

hl_value hl_ggml_timestep_embedding(hl_translation *t, hl_ggml_tensor node) {
    hl_graph *g = t->graph;
    const int64_t half = ggml_get_op_params_i32(node, 0) / 2;
    if (half < 1)
        return hl_ggml_decline(t,
                               "it has no room for a sine and a cosine; use a size of 2 or more");
    if (!hl_ggml_affords(t, ggml_nelements(node)))
        return HL_NO_VALUE;
    const hl_value times = hl_ggml_reshape(t, hl_ggml_value(t, node->src[0]), 1, 1, node->ne[1], 1);
    const hl_value angles =
        hl_graph_binary(g, HL_MUL, times, hl_ggml_series(t, node, 3, half, timestep_frequencies));
    const hl_value cos = hl_graph_unary(g, HL_COS, angles), sin = hl_graph_unary(g, HL_SIN, angles);
    const hl_value waves = hl_graph_concat(g, (hl_value[]){cos, sin}, 2, 3);
    return hl_graph_pad(g, waves, 3, 0, node->ne[0] - 2 * half, hl_ggml_scalar(t, 0));
}
