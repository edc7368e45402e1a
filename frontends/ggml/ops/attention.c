// Softmax and flash attention.
#include <math.h>

#include "frontends/ggml/growing.h"
#include "frontends/ggml/ops/op.h"

// The positions of flash attention's operands, and of both ops' parameters.
enum { QUERIES, KEYS, VALUES, MASK, SINKS, ROW_LIST };
enum { SCALE, MAX_BIAS, CAP };

// A mask may have more rows than there are queries.
static hl_value mask_for(hl_translation *t, hl_ggml_tensor mask, hl_ggml_tensor queries) {
    if (!mask)
        return HL_NO_VALUE;
    const hl_value rows = hl_ggml_slice(t, hl_ggml_value(t, mask), 2, 0, queries->ne[1]);
    return hl_ggml_tile_to(t, rows,
                           (int64_t[]){queries->ne[3], queries->ne[2], queries->ne[1],
                                       hl_ggml_shape_of(t, rows).dims[3]});
}

// ALiBi gives the heads up to a power of two one geometric series, and the rest another.
static void alibi_slopes(hl_ggml_tensor node, float *slopes) {
    const int64_t heads = node->src[0]->ne[2], power = (int64_t)1 << ilogb((double)heads);
    const float step = -ggml_get_op_params_f32(node, MAX_BIAS) / (float)power;
    for (int64_t head = 0; head < heads; head++)
        slopes[head] =
            exp2f(step * (head < power ? (float)(head + 1) : (float)(head - power) + 0.5f));
}

// These two give a number for each head, or HL_NO_VALUE.
static hl_value slopes_for(hl_translation *t, hl_ggml_tensor node, hl_ggml_tensor mask) {
    return mask && ggml_get_op_params_f32(node, MAX_BIAS) > 0
               ? hl_ggml_series(t, node, 1, node->src[0]->ne[2], alibi_slopes)
               : HL_NO_VALUE;
}

static hl_value sinks_for(hl_translation *t, hl_ggml_tensor sinks) {
    return sinks ? hl_ggml_reshape(t, hl_ggml_value(t, sinks), 1, ggml_nelements(sinks), 1, 1)
                 : HL_NO_VALUE;
}

// A sink is one more logit, whose share is then dropped.
static hl_value softmax_with_sinks(hl_translation *t, hl_ggml_tensor node, hl_value logits) {
    const hl_value sinks = hl_graph_view(t->graph, hl_ggml_value(t, node->src[2]), RANK,
                                         (int64_t[]){node->ne[3], node->ne[2], node->ne[1], 1},
                                         (int64_t[]){0, 1, 0, 0}, 0);
    const hl_value all = hl_graph_concat(t->graph, (hl_value[]){logits, sinks}, 2, 3);
    return hl_ggml_slice(t, hl_graph_softmax(t->graph, all, HL_NO_VALUE, 1), 3, 0, node->ne[0]);
}

hl_value hl_ggml_softmax(hl_translation *t, hl_ggml_tensor node) {
    const float scale = ggml_get_op_params_f32(node, SCALE);
    hl_value x = hl_ggml_value(t, node->src[0]), mask = mask_for(t, node->src[1], node);
    const hl_value slopes = slopes_for(t, node, node->src[1]);
    if (slopes != HL_NO_VALUE)
        mask = hl_graph_binary(t->graph, HL_MUL, mask, slopes);
    if (!node->src[2])
        return hl_graph_softmax(t->graph, x, mask, scale);
    x = hl_graph_binary(t->graph, HL_MUL, x, hl_ggml_scalar(t, scale));
    return softmax_with_sinks(t, node,
                              node->src[1] ? hl_graph_binary(t->graph, HL_ADD, x, mask) : x);
}

static hl_value cache_for(hl_translation *t, hl_ggml_tensor cache, int64_t padded_keys) {
    return padded_keys > 0 ? hl_ggml_padded_cache(t, cache, padded_keys) : hl_ggml_value(t, cache);
}

hl_value hl_ggml_attention(hl_translation *t, hl_ggml_tensor node) {
    if (node->src[ROW_LIST])
        return hl_ggml_decline(t, "there is no kernel for flash attention with a list of rows; "
                                  "mask the whole cache, as llama.cpp does by itself");
    const int64_t padded_keys = hl_ggml_padded_keys(t, node->src[MASK]);
    const hl_value q = hl_ggml_value(t, node->src[QUERIES]),
                   k = cache_for(t, node->src[KEYS], padded_keys),
                   v = cache_for(t, node->src[VALUES], padded_keys),
                   mask = mask_for(t, node->src[MASK], node->src[QUERIES]),
                   slopes = slopes_for(t, node, node->src[MASK]),
                   sinks = sinks_for(t, node->src[SINKS]);
    return hl_graph_attention_extended(t->graph, q, k, v, mask, slopes, sinks,
                                       ggml_get_op_params_f32(node, SCALE),
                                       fabsf(ggml_get_op_params_f32(node, CAP)));
}
