// Ops that move data.
#include "frontends/ggml/ops/op.h"

hl_value hl_ggml_copy(hl_translation *t, hl_ggml_tensor node) {
    hl_value x = hl_ggml_value(t, node->src[0]);
    if (ggml_are_same_shape(node, node->src[0]))
        return x;
    if (ggml_is_quantized(node->src[0]->type) && node->type != node->src[0]->type)
        x = hl_graph_cast(t->graph, x, HL_F32);
    return hl_ggml_reshape(t, x, node->ne[3], node->ne[2], node->ne[1], node->ne[0]);
}

static hl_value indices_for(hl_translation *t, hl_ggml_tensor indices, hl_ggml_tensor rows) {
    const hl_value tiled = hl_ggml_tile_to(t, hl_ggml_value(t, indices),
                                           (int64_t[]){1, rows->ne[3], rows->ne[2], rows->ne[1]});
    const hl_shape shape = hl_ggml_shape_of(t, tiled);
    return hl_graph_reshape(t->graph, tiled, RANK - 1, shape.dims + 1);
}

hl_value hl_ggml_get_rows(hl_translation *t, hl_ggml_tensor node) {
    const hl_value table = hl_ggml_value(t, node->src[0]);
    return hl_graph_gather_rows(t->graph, table, indices_for(t, node->src[1], node));
}

hl_value hl_ggml_set_rows(hl_translation *t, hl_ggml_tensor node) {
    if (ggml_is_empty(node->src[0]))
        return HL_NO_VALUE;
    const hl_memory table = hl_ggml_memory(t, node);
    const hl_value rows = hl_ggml_value(t, node->src[0]);
    hl_graph_store_rows(t->graph, &table, rows, indices_for(t, node->src[1], node->src[0]));
    return HL_NO_VALUE;
}
