// Ops on each element.
#include "frontends/ggml/ops/op.h"

static hl_value binary(hl_translation *t, hl_ggml_tensor node, hl_binary kind) {
    const hl_value a = hl_ggml_value(t, node->src[0]);
    const hl_shape shape = hl_ggml_shape_of(t, a);
    return hl_graph_binary(t->graph, kind, a,
                           hl_ggml_tile_to(t, hl_ggml_value(t, node->src[1]), shape.dims));
}

hl_value hl_ggml_scale(hl_translation *t, hl_ggml_tensor node) {
    const float bias = ggml_get_op_params_f32(node, 1);
    const hl_value x = hl_ggml_value(t, node->src[0]);
    const hl_value y =
        hl_graph_binary(t->graph, HL_MUL, x, hl_ggml_scalar(t, ggml_get_op_params_f32(node, 0)));
    return bias == 0 ? y : hl_graph_binary(t->graph, HL_ADD, y, hl_ggml_scalar(t, bias));
}

static hl_value swiglu(hl_translation *t, hl_ggml_tensor node) {
    hl_value gate = hl_ggml_value(t, node->src[0]), up = hl_ggml_value(t, node->src[1]);
    if (!node->src[1]) {
        const int64_t half = node->ne[0], gate_first = ggml_get_op_params_i32(node, 1) ? half : 0;
        up = hl_ggml_slice(t, gate, 3, half - gate_first, half);
        gate = hl_ggml_slice(t, gate, 3, gate_first, half);
    }
    return hl_graph_binary(t->graph, HL_SWIGLU, gate, up);
}

hl_value hl_ggml_add(hl_translation *t, hl_ggml_tensor node) {
    return binary(t, node, HL_ADD);
}

hl_value hl_ggml_sub(hl_translation *t, hl_ggml_tensor node) {
    return binary(t, node, HL_SUB);
}

hl_value hl_ggml_mul(hl_translation *t, hl_ggml_tensor node) {
    return binary(t, node, HL_MUL);
}

hl_value hl_ggml_div(hl_translation *t, hl_ggml_tensor node) {
    return binary(t, node, HL_DIV);
}

hl_value hl_ggml_sin(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_unary(t->graph, HL_SIN, hl_ggml_value(t, node->src[0]));
}

hl_value hl_ggml_cos(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_unary(t->graph, HL_COS, hl_ggml_value(t, node->src[0]));
}

hl_value hl_ggml_unary(hl_translation *t, hl_ggml_tensor node) {
    if (ggml_get_unary_op(node) != GGML_UNARY_OP_SILU)
        return hl_ggml_no_kernel(t);
    return hl_graph_unary(t->graph, HL_SILU, hl_ggml_value(t, node->src[0]));
}

hl_value hl_ggml_glu(hl_translation *t, hl_ggml_tensor node) {
    return ggml_get_glu_op(node) == GGML_GLU_OP_SWIGLU ? swiglu(t, node) : hl_ggml_no_kernel(t);
}
