// Matrix multiplications.
#include <string.h>

#include "frontends/ggml/ops/op.h"

static hl_value weights(hl_translation *t, hl_ggml_tensor node) {
    const int32_t least_precision = ggml_get_op_params_i32(node, 3); // Of the activations.
    if (least_precision != GGML_PREC_UNDEFINED &&
        least_precision < (ggml_is_quantized(node->src[0]->type) ? GGML_PREC_Q8 : GGML_PREC_BF16))
        return hl_ggml_decline(t, "it asks for more precise activations than the kernels keep: 8 "
                                  "bits against quantised weights, else 15; drop that demand");
    if (least_precision == GGML_PREC_BF16 &&
        strcmp(hl_options_get(t->options, "route"), "qnn") == 0)
        return hl_ggml_decline(t, "it asks for activations with the range of float32, and QNN's "
                                  "are FP16; use route=hvx");
    return hl_ggml_weights(t, node->src[0]);
}

hl_value hl_ggml_matmul(hl_translation *t, hl_ggml_tensor node) {
    const hl_value w = weights(t, node);
    return hl_graph_matmul(t->graph, hl_ggml_value(t, node->src[1]), w);
}

hl_value hl_ggml_matmul_experts(hl_translation *t, hl_ggml_tensor node) {
    const hl_value w = weights(t, node);
    const hl_value x =
        hl_ggml_tile_to(t, hl_ggml_value(t, node->src[1]),
                        (int64_t[]){1, node->ne[2], node->ne[1], node->src[1]->ne[0]});
    return hl_graph_matmul_experts(t->graph, x, w, hl_ggml_value(t, node->src[2]));
}
