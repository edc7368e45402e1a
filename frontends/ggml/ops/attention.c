// Softmax and flash attention.
#include <math.h>

#include "frontends/ggml/ops/op.h"

// A mask may have more rows than there are queries.
static hl_value mask_for(hl_translation *t, hl_ggml_tensor mask, hl_ggml_tensor queries) {
    if (!mask)
        return HL_NO_VALUE;
    return hl_ggml_tile_to(
        t, hl_ggml_slice(t, hl_ggml_value(t, mask), 2, 0, queries->ne[1]),
        (int64_t[]){queries->ne[3], queries->ne[2], queries->ne[1], mask->ne[0]});
}

// ALiBi gives the heads up to a power of two one geometric series, and the rest another.
static void alibi_slopes(hl_ggml_tensor node, float *slopes) {
    const int64_t power = (int64_t)1 << ilogb((double)node->ne[2]);
    const float step = -ggml_get_op_params_f32(node, 1) / (float)power;
    for (int64_t head = 0; head < node->ne[2]; head++)
        slopes[head] =
            exp2f(step * (head < power ? (float)(head + 1) : (float)(head - power) + 0.5f));
}

hl_value hl_ggml_softmax(hl_translation *t, hl_ggml_tensor node) {
    if (node->src[2])
        return hl_ggml_decline(
            t, "there is no kernel for softmax with sinks; use a model without them");
    const hl_value x = hl_ggml_value(t, node->src[0]);
    hl_value mask = mask_for(t, node->src[1], node);
    if (node->src[1] && ggml_get_op_params_f32(node, 1) > 0)
        mask = hl_graph_binary(t->graph, HL_MUL, mask,
                               hl_ggml_series(t, node, 1, node->ne[2], alibi_slopes));
    return hl_graph_softmax(t->graph, x, mask, ggml_get_op_params_f32(node, 0));
}

hl_value hl_ggml_attention(hl_translation *t, hl_ggml_tensor node) {
    if (node->src[4] || node->src[5] || ggml_get_op_params_f32(node, 1) != 0 ||
        ggml_get_op_params_f32(node, 2) != 0)
        return hl_ggml_decline(t, "there is no kernel for flash attention with sinks, ALiBi, a "
                                  "soft cap or a row list; try -fa off");
    const hl_value q = hl_ggml_value(t, node->src[0]), k = hl_ggml_value(t, node->src[1]),
                   v = hl_ggml_value(t, node->src[2]);
    return hl_graph_attention(t->graph, q, k, v, mask_for(t, node->src[3], node->src[0]),
                              ggml_get_op_params_f32(node, 0));
}
