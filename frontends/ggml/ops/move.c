// Ops that move data.
#include "frontends/ggml/ops/op.h"

static bool has_rows_of_blocks(hl_ggml_tensor tensor) {
    return ggml_is_quantized(tensor->type) && tensor->nb[0] == ggml_type_size(tensor->type);
}

static hl_memory rows_of_bytes(hl_translation *t, hl_ggml_tensor tensor) {
    hl_memory memory = hl_ggml_memory(t, tensor);
    memory.shape.type = HL_U8;
    memory.shape.dims[RANK - 1] = (int64_t)ggml_row_size(tensor->type, tensor->ne[0]);
    memory.strides[RANK - 1] = 1;
    return memory;
}

// Blocks cannot be reshaped, but their bytes can. They are always in memory.
static hl_value reshape_blocks(hl_translation *t, hl_ggml_tensor node) {
    const hl_memory from = rows_of_bytes(t, node->src[0]), to = rows_of_bytes(t, node);
    const hl_value bytes = hl_graph_load(t->graph, &from);
    hl_graph_store(t->graph, &to, hl_graph_reshape(t->graph, bytes, RANK, to.shape.dims));
    return HL_NO_VALUE;
}

hl_value hl_ggml_copy(hl_translation *t, hl_ggml_tensor node) {
    if (node->type == node->src[0]->type && !ggml_are_same_shape(node, node->src[0]) &&
        has_rows_of_blocks(node) && has_rows_of_blocks(node->src[0]))
        return reshape_blocks(t, node);
    hl_value x = hl_ggml_value(t, node->src[0]);
    if (ggml_are_same_shape(node, node->src[0]))
        return x;
    if (ggml_is_quantized(node->src[0]->type) && node->type != node->src[0]->type)
        x = hl_graph_cast(t->graph, x, HL_F32);
    return hl_ggml_shaped_as(t, x, node);
}

static hl_value indices_for(hl_translation *t, hl_ggml_tensor indices, hl_ggml_tensor rows) {
    const hl_value tiled = hl_ggml_tile_to(t, hl_ggml_value(t, indices),
                                           (int64_t[]){1, rows->ne[3], rows->ne[2], rows->ne[1]});
    const hl_shape shape = hl_ggml_shape_of(t, tiled);
    return hl_graph_reshape(t->graph, tiled, RANK - 1, shape.dims + 1);
}

hl_value hl_ggml_get_rows(hl_translation *t, hl_ggml_tensor node) {
    const hl_value table = hl_ggml_table(t, node->src[0]);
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

// SET and ACC: a copy of the first operand, in a part of which the second is put or added.
hl_value hl_ggml_set(hl_translation *t, hl_ggml_tensor node) {
    enum { OFFSET = 3, IN_PLACE };
    const hl_memory whole = hl_ggml_memory(t, node);
    hl_value x = ggml_is_empty(node->src[1]) ? HL_NO_VALUE : hl_ggml_value(t, node->src[1]);
    if (!ggml_get_op_params_i32(node, IN_PLACE))
        hl_graph_store(t->graph, &whole, hl_ggml_value(t, node->src[0]));
    if (x == HL_NO_VALUE)
        return HL_NO_VALUE;
    hl_memory part = whole;
    part.offset += (uint32_t)ggml_get_op_params_i32(node, OFFSET);
    for (uint32_t axis = 0; axis < RANK; axis++) {
        part.shape.dims[RANK - 1 - axis] = node->src[1]->ne[axis];
        if (axis > 0)
            part.strides[RANK - 1 - axis] = ggml_get_op_params_i32(node, axis - 1);
    }
    if (node->op == GGML_OP_ACC)
        x = hl_graph_binary(t->graph, HL_ADD, hl_graph_load(t->graph, &part), x);
    hl_graph_store(t->graph, &part, x);
    return HL_NO_VALUE;
}

hl_value hl_ggml_concat(hl_translation *t, hl_ggml_tensor node) {
    hl_value parts[2];
    uint32_t count = 0;
    for (int i = 0; i < 2; i++)
        if (!ggml_is_empty(node->src[i]))
            parts[count++] = hl_ggml_value(t, node->src[i]);
    return hl_graph_concat(t->graph, parts, count,
                           RANK - 1 - (uint32_t)ggml_get_op_params_i32(node, 0));
}

hl_value hl_ggml_repeat(hl_translation *t, hl_ggml_tensor node) {
    const int64_t dims[] = {node->ne[3], node->ne[2], node->ne[1], node->ne[0]};
    return hl_graph_expand(t->graph, hl_ggml_tile_to(t, hl_ggml_value(t, node->src[0]), dims),
                           dims);
}

// ROLL has a shift for each axis, and PAD a count before it and one after.
static int64_t wrapped_source(hl_ggml_tensor node, int axis, int64_t place) {
    const uint32_t own = (uint32_t)(RANK - 1 - axis);
    const int64_t size = node->src[0]->ne[own];
    const int64_t shift = ggml_get_op_params_i32(node, node->op == GGML_OP_PAD ? 2 * own : own);
    return ((place - shift) % size + size) % size;
}

hl_value hl_ggml_roll(hl_translation *t, hl_ggml_tensor node) {
    hl_value x = hl_ggml_value(t, node->src[0]);
    for (int axis = RANK - 1; axis >= 0; axis--)
        x = hl_ggml_pick(t, node, x, axis, node->ne[RANK - 1 - axis], wrapped_source);
    return x;
}

hl_value hl_ggml_pad(hl_translation *t, hl_ggml_tensor node) {
    enum { CIRCULAR = 2 * RANK };
    if (ggml_get_op_params_i32(node, CIRCULAR))
        return hl_ggml_roll(t, node);
    hl_value x = hl_ggml_value(t, node->src[0]);
    const hl_value zero = hl_graph_scalar(t->graph, hl_ggml_shape_of(t, x).type, RANK, 0);
    for (uint32_t axis = 0; axis < RANK; axis++)
        x = hl_graph_pad(t->graph, x, RANK - 1 - axis, ggml_get_op_params_i32(node, 2 * axis),
                         ggml_get_op_params_i32(node, 2 * axis + 1), zero);
    return x;
}

hl_value hl_ggml_pad_reflect(hl_translation *t, hl_ggml_tensor node) {
    return hl_graph_pad_edges(t->graph, hl_ggml_value(t, node->src[0]), 3,
                              ggml_get_op_params_i32(node, 0), ggml_get_op_params_i32(node, 1),
                              HL_EDGE_REFLECT);
}
