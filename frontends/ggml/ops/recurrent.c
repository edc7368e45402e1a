// The ops of recurrent layers.
#include <math.h>

#include "frontends/ggml/ops/op.h"

// A short filter along time for each channel: from [sequence, channel, time] to
// [sequence, token, channel].
hl_value hl_ggml_ssm_conv(hl_translation *t, hl_ggml_tensor node) {
    static const uint32_t channels_last[] = {0, 1, 3, 2};
    hl_graph *g = t->graph;
    const hl_value x = hl_graph_transpose(g, hl_ggml_value(t, node->src[0]), channels_last);
    const hl_value w = hl_graph_transpose(g, hl_ggml_value(t, node->src[1]), channels_last);
    hl_value sum = HL_NO_VALUE;
    for (int64_t tap = 0; tap < node->src[1]->ne[0]; tap++) {
        const hl_value met = hl_ggml_slice(t, x, 2, tap, node->ne[1]);
        const hl_value product = hl_graph_binary(g, HL_MUL, met, hl_ggml_slice(t, w, 2, tap, 1));
        sum = tap == 0 ? product : hl_graph_binary(g, HL_ADD, sum, product);
    }
    return sum;
}

enum { Q, K, V, DECAY, BETA, STATE };

// The rule over `count` tokens from `first` on. It replaces the state, and gives the outputs.
static hl_value delta_rule(hl_translation *t, hl_value x[STATE + 1], int64_t first, int64_t count) {
    hl_value part[STATE];
    for (int i = 0; i < STATE; i++)
        part[i] = hl_ggml_slice(t, x[i], 1, first, count);
    const hl_shape v = hl_ggml_shape_of(t, part[V]);
    const int64_t sequences = v.dims[0], heads = v.dims[2], size = v.dims[3];
    const hl_value both = hl_graph_delta_rule(t->graph, part[Q], part[K], part[V], part[DECAY],
                                              part[BETA], x[STATE], 1 / sqrtf((float)size));
    const int64_t rows = sequences * count * heads;
    x[STATE] =
        hl_ggml_reshape(t, hl_graph_slice(t->graph, both, 0, rows, sequences * heads * size, 1),
                        sequences, heads, size, size);
    return hl_ggml_reshape(t, hl_graph_slice(t->graph, both, 0, 0, rows, 1), sequences, count,
                           heads, size);
}

// For undoing tokens, the states after each of the last few follow the outputs, the latest first.
static hl_value with_snapshots(hl_translation *t, hl_ggml_tensor node, hl_value x[STATE + 1],
                               int64_t slots) {
    enum { MOST_SNAPSHOTS = 64 };
    const int64_t tokens = node->src[V]->ne[2], kept = MIN(slots, tokens), width = node->ne[0];
    if (kept > MOST_SNAPSHOTS)
        return hl_ggml_decline(t, "it keeps %lld states, and the limit is %d; draft fewer tokens",
                               (long long)kept, MOST_SNAPSHOTS);
    hl_value outputs[MOST_SNAPSHOTS], parts[1 + MOST_SNAPSHOTS];
    for (int64_t i = 0; i < kept; i++) {
        const int64_t last = tokens - kept + i, first = i == 0 ? 0 : last;
        outputs[i] = delta_rule(t, x, first, last + 1 - first);
        parts[kept - i] =
            hl_ggml_reshape(t, x[STATE], 1, 1, ggml_nelements(node->src[STATE]) / width, width);
    }
    parts[0] = hl_ggml_reshape(t, hl_graph_concat(t->graph, outputs, (uint32_t)kept, 1), 1, 1,
                               ggml_nelements(node->src[V]) / width, width);
    const hl_value y = hl_graph_concat(t->graph, parts, (uint32_t)(1 + kept), 2);
    if (kept == slots)
        return y;
    hl_memory written = hl_ggml_memory(t, node); // The slots of earlier tokens are the caller's.
    written.shape = hl_ggml_shape_of(t, y);
    hl_graph_store(t->graph, &written, y);
    return HL_NO_VALUE;
}

// ggml's releases differ in the state's dims and in the op's parameters, so this reads neither.
hl_value hl_ggml_gated_delta_net(hl_translation *t, hl_ggml_tensor node) {
    const int64_t *v = node->src[V]->ne, state_elements = v[0] * v[0] * v[1] * v[3];
    if (ggml_nelements(node->src[STATE]) != state_elements)
        return hl_ggml_decline(t, "it needs one state for each sequence; use a later llama.cpp");
    hl_value x[STATE + 1];
    for (int i = 0; i <= STATE; i++)
        x[i] = hl_ggml_value(t, node->src[i]);
    x[DECAY] = hl_graph_unary(t->graph, HL_EXP, x[DECAY]);
    x[STATE] = hl_ggml_reshape(t, x[STATE], v[3], v[1], v[0], v[0]);
    const int64_t slots = (ggml_nelements(node) - ggml_nelements(node->src[V])) / state_elements;
    if (slots > 1)
        return with_snapshots(t, node, x, slots);
    return hl_ggml_shaped_as(t,
                             hl_graph_delta_rule(t->graph, x[Q], x[K], x[V], x[DECAY], x[BETA],
                                                 x[STATE], 1 / sqrtf((float)v[0])),
                             node);
}
