// Ops along rows.
#include "frontends/ggml/ops/op.h"

hl_value hl_ggml_rms_norm(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_rms_norm(t->graph, hl_ggml_value(t, node->src[0]),
                             ggml_get_op_params_f32(node, 0));
}
