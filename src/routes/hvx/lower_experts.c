// Chooses the kernels for a mixture of experts.
#include "src/routes/hvx/lower_products.h"
#include "wire/experts.h"

// All rows of a dense tensor as one matrix.
static hl_wire_tensor all_rows(hl_wire_tensor t) {
    t.dims[1] = hl_wire_rows(&t);
    t.dims[2] = t.dims[3] = 1;
    return t;
}

static hl_wire_tensor table_row(hl_wire_tensor table, uint32_t row) {
    table.offset += row * table.strides[1];
    table.dims[1] = 1;
    return table;
}

static hl_wire_tensor sort_choices(hl_emitter *e, hl_wire_tensor choices, uint32_t experts,
                                   uint32_t rows_per_token) {
    const hl_wire_tensor table = hl_emit_temporary(
        e, HL_WIRE_I32, (uint32_t[]){choices.dims[0] * choices.dims[1], HL_SORTED_ROWS, 1, 1});
    const hl_wire_tensor buckets =
        hl_emit_temporary(e, HL_WIRE_I32, (uint32_t[]){experts + 1, 1, 1, 1});
    hl_emit(e, "sort_choices_scalar",
            (hl_wire_command){.op = HL_WIRE_SORT_CHOICES,
                              .size = rows_per_token,
                              .tasks = 1,
                              .operand_count = 3,
                              .operands = {table, choices, buckets}});
    return table;
}

static hl_wire_tensor as_words(hl_wire_tensor bytes) {
    bytes.type = HL_WIRE_I32;
    bytes.strides[0] = sizeof(int32_t);
    bytes.dims[0] /= bytes.strides[0];
    return bytes;
}

static void multiply(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x, const hl_tiles *w,
                     hl_wire_tensor choices) {
    hl_emit(e, hl_matmul_kernel_name(w->type),
            (hl_wire_command){.op = HL_WIRE_MATMUL_EXPERTS,
                              .kind = w->type,
                              .size = w->depth,
                              .tasks = y.dims[1] * hl_ceil_div(y.dims[0], HL_TILE_COLUMNS),
                              .operand_count = 4,
                              .operands = {y, x, w->tensor, choices}});
}

hl_wire_tensor hl_lower_matmul_experts(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_wire_tensor result = hl_emit_result(e, node), y = all_rows(result);
    const hl_tiles w = hl_weights_tiles(e, values, node);
    const hl_wire_tensor x = hl_packed_rows(e, values, node, hl_weights_layout(w.type));
    const hl_wire_tensor choices = hl_as_rows(e, values[node->inputs[2]].tensor, HL_WIRE_I32);
    if (choices.dims[1] == 1) { // One token's choices differ, so sorting would gain nothing.
        multiply(e, y, hl_broadcast(x, y.dims, 1), &w, choices);
        return result;
    }
    const hl_wire_tensor table = sort_choices(e, choices, w.tensor.dims[2], x.dims[1]);
    const hl_wire_tensor sorted_x = hl_emit_bytes(e, x.dims[0], y.dims[1], 1, 1);
    const hl_wire_tensor sorted_y = hl_emit_temporary(e, HL_WIRE_F32, y.dims);
    hl_emit_gather(e, as_words(sorted_x), as_words(all_rows(x)),
                   table_row(table, HL_SORTED_SOURCES));
    multiply(e, sorted_y, sorted_x, &w, table_row(table, HL_SORTED_EXPERTS));
    hl_emit_gather(e, y, sorted_y, table_row(table, HL_SORTED_PLACES));
    return result;
}
