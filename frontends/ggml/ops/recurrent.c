// The ops of recurrent layers.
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
