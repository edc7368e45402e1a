// Chooses the kernels for ops that move or convert data.
#include "src/routes/hvx/lowering.h"
#include "wire/moves.h"

// A scatter converts rows of at least this length itself. Shorter ones would waste its vectors.
enum { LEAST_CONVERTED_ROW = 32 };

// A gather of rows this short, from this many tables, is cheaper with its axis turned outermost.
enum { MOST_TURNED_BYTES = 32, LEAST_TURNED_TABLES = 16 };

// Indices have one axis less than their rows, so each of theirs moves out by one.
static hl_wire_tensor indices_for(const hl_wire_tensor *rows, hl_wire_tensor indices) {
    for (int axis = HL_WIRE_RANK - 1; axis > 0; axis--) {
        indices.dims[axis] = indices.dims[axis - 1];
        indices.strides[axis] = indices.strides[axis - 1];
    }
    indices.dims[0] = 1;
    indices.strides[0] = hl_wire_unit_bytes(indices.type);
    return hl_broadcast(indices, rows->dims, 1);
}

void hl_lower_store_rows(hl_emitter *e, const hl_placed *values, const hl_node *node,
                         hl_wire_tensor table) {
    hl_wire_tensor x = values[node->inputs[0]].tensor;
    const bool strided = table.strides[0] != hl_wire_unit_bytes(table.type);
    x = strided || x.dims[0] < LEAST_CONVERTED_ROW ? hl_as_rows(e, x, table.type)
                                                   : hl_as_convertible(e, x, table.type);
    hl_wire_tensor indices = indices_for(&x, values[node->inputs[1]].tensor);
    if (indices.dims[1] > 1 && indices.strides[1] == 0)
        indices = hl_as_dense(e, indices);
    const bool scalar = strided || x.dims[0] == 1 || hl_converts_scalars(table.type, x.type);
    hl_emit(e, scalar ? "scatter_scalar" : "scatter_hvx",
            (hl_wire_command){
                .op = HL_WIRE_SCATTER, .operand_count = 3, .operands = {table, x, indices}});
}

void hl_emit_gather(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor table, hl_wire_tensor indices) {
    hl_emit(e, "gather_hvx",
            (hl_wire_command){.op = HL_WIRE_GATHER,
                              .operand_count = 3,
                              .operands = {y, table, indices_for(&y, indices)}});
}

// The table is also the weights of a matmul.
static void gather_packed(hl_emitter *e, const hl_placed *values, const hl_node *node,
                          hl_wire_tensor y) {
    const hl_shape *table = hl_graph_shape(e->draft->graph, node->inputs[0]);
    hl_emit(
        e, "gather_packed_scalar",
        (hl_wire_command){.op = HL_WIRE_GATHER_PACKED,
                          .size = (uint32_t)hl_dim(table, -2),
                          .operand_count = 3,
                          .operands = {y, hl_broadcast(values[node->inputs[0]].tensor, y.dims, 2),
                                       indices_for(&y, values[node->inputs[1]].tensor)}});
}

hl_wire_tensor hl_lower_gather_rows(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_wire_tensor y = hl_emit_result(e, node);
    if (values[node->inputs[0]].tensor.type == HL_WIRE_BYTES) {
        gather_packed(e, values, node, y);
        return y;
    }
    const hl_wire_tensor table =
        hl_broadcast(hl_as_rows(e, values[node->inputs[0]].tensor, y.type), y.dims, 2);
    hl_emit_gather(e, y, table, values[node->inputs[1]].tensor);
    return y;
}

hl_wire_tensor hl_lower_gather(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const int axis = (int)(node->shape.rank - 1 - node->axis);
    const hl_wire_tensor result = hl_emit_result(e, node), y = hl_around_axis(result, axis);
    const hl_wire_tensor x = hl_around_axis(hl_as_dense(e, values[node->inputs[0]].tensor), axis);
    const hl_wire_tensor indices = values[node->inputs[1]].tensor;
    if (x.strides[1] > MOST_TURNED_BYTES || x.dims[2] < LEAST_TURNED_TABLES ||
        x.dims[1] / LEAST_TURNED_TABLES > y.dims[1]) {
        hl_emit_gather(e, y, x, indices);
        return result;
    }
    const hl_wire_tensor turned_x = hl_emit_turned(e, x), turned_y = hl_emit_turned(e, y);
    hl_emit_copy(e, turned_x, x);
    hl_emit_gather(e, hl_long_rows(turned_y), hl_long_rows(turned_x), indices);
    hl_emit_copy(e, y, turned_y);
    return result;
}

hl_wire_tensor hl_lower_concat(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const uint32_t axis = node->shape.rank - 1 - node->axis;
    const hl_wire_tensor y = hl_emit_result(e, node);
    hl_wire_tensor part = y;
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++) {
        const hl_wire_tensor x = hl_operand(values, node, i);
        part.dims[axis] = x.dims[axis];
        hl_emit_copy(e, part, x);
        part.offset +=
            (axis == 0 ? hl_wire_units(y.type, x.dims[0]) : x.dims[axis]) * y.strides[axis];
    }
    return y;
}

hl_wire_tensor hl_lower_cast(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_wire_tensor y = hl_emit_result(e, node);
    hl_emit_copy(e, y, hl_operand(values, node, 0));
    return y;
}
