// Chooses the kernels for matmul.
#include "src/routes/hvx/lower_products.h"

#include "src/routes/hvx/repack.h"
#include "wire/tasks.h"

// Rows of floats are packed this much at a time, if the matmul can be cut so finely.
enum { PIECE_BYTES = 256 << 10, MOST_PIECES = 16 };

static hl_wire_tensor pack_rows(hl_emitter *e, hl_wire_tensor x, uint32_t layout) {
    const hl_wire_tensor packed =
        hl_emit_bytes(e, hl_packed_row_bytes(layout, x.dims[0]), x.dims[1], x.dims[2], x.dims[3]);
    hl_emit(
        e, "pack_rows_hvx",
        (hl_wire_command){
            .op = HL_WIRE_PACK_ROWS, .kind = layout, .operand_count = 2, .operands = {packed, x}});
    return packed;
}

hl_wire_tensor hl_packed_rows(hl_emitter *e, hl_placed *values, const hl_node *node,
                              uint32_t layout) {
    hl_wire_tensor *packed = &values[node->inputs[0]].packed_rows[layout];
    if (packed->dims[0] == 0)
        *packed = pack_rows(e, hl_f32_rows(e, values, node, 0), layout);
    return *packed;
}

static hl_wire_tensor packed_tiles(hl_emitter *e, hl_wire_tensor w) {
    const hl_wire_tensor packed =
        hl_emit_bytes(e, hl_tiles_bytes(HL_F16, w.dims[1], w.dims[0]), 1, w.dims[2], w.dims[3]);
    hl_emit(
        e, "pack_tiles_hvx",
        (hl_wire_command){.op = HL_WIRE_PACK_TILES, .operand_count = 2, .operands = {packed, w}});
    return packed;
}

static hl_wire_tensor packed_constant(hl_emitter *e, const hl_tensor *w) {
    const hl_wire_dims dims = hl_dims_of(&w->shape);
    const uint64_t bytes = hl_packed_weights_bytes(&w->shape);
    hl_tensor *packed = hl_tensor_allocate(&(hl_shape){HL_U8, 1, {(int64_t)bytes}});
    if (packed) {
        hl_pack_weights(packed->data, w->data, &w->shape);
        hl_tensor_seal(packed);
    }
    return hl_emit_tensor(
        e, packed, HL_WIRE_BYTES,
        (uint32_t[]){(uint32_t)(bytes / dims.at[2] / dims.at[3]), 1, dims.at[2], dims.at[3]});
}

hl_tiles hl_weights_tiles(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_placed *w = &values[node->inputs[1]];
    const uint32_t depth = values[node->inputs[0]].tensor.dims[0];
    const hl_tensor *constant = hl_constant_tensor(e->draft->graph, node->inputs[1]);
    if (constant && w->packed.dims[0] == 0) {
        w->packed = packed_constant(e, constant);
        w->weights_type = constant->shape.type;
    }
    const hl_wire_tensor tiles = constant ? w->packed : w->tensor;
    if (tiles.type == HL_WIRE_BYTES)
        return (hl_tiles){tiles, w->weights_type, depth};
    return (hl_tiles){packed_tiles(e, hl_float_rows(e, values, node, 1)), HL_F16, depth};
}

const char *hl_matmul_kernel_name(uint32_t type) {
    const uint32_t layout = hl_weights_layout(type);
    return layout == HL_LAYOUT_W4   ? "matmul_w4_hvx"
           : layout == HL_LAYOUT_W8 ? "matmul_w8_hvx"
                                    : "matmul_w16_hvx";
}

// Pieces of `size` along an axis of the result. Axis 0 means one piece.
typedef struct cut {
    uint32_t axis, size;
} cut;

// Packed floats are larger than plain ones, up to six times for short rows, so a large matmul
// packs and multiplies one piece after the other.
static cut choose_cut(const hl_wire_command *matmul, const hl_wire_tensor *w, uint32_t k) {
    const uint32_t *dims = matmul->operands[0].dims, layout = hl_weights_layout(matmul->kind);
    const uint64_t bytes =
        (uint64_t)hl_wire_rows(&matmul->operands[0]) * hl_packed_row_bytes(layout, k);
    const uint32_t wanted =
        bytes / PIECE_BYTES < MOST_PIECES ? (uint32_t)(bytes / PIECE_BYTES) + 1 : MOST_PIECES;
    cut best = {0};
    for (uint32_t axis = 1, most = 1; layout == HL_LAYOUT_W16 && axis < HL_WIRE_RANK; axis++) {
        const uint32_t size =
            (uint32_t)hl_round_up(hl_ceil_div(dims[axis], wanted), axis == 1 ? HL_MATMUL_ROWS : 1);
        if (hl_ceil_div(dims[axis], size) > most &&
            (axis == 1 || w->dims[axis] == 1 || w->dims[axis] == dims[axis])) {
            best = (cut){axis, size};
            most = hl_ceil_div(dims[axis], size);
        }
    }
    return best;
}

// Operands that have only one cell along the axis, as tiles do along the rows, serve every piece.
static hl_wire_command piece_of(hl_wire_command command, cut c, uint32_t at) {
    for (hl_wire_tensor *t = command.operands; t < command.operands + command.operand_count; t++) {
        if (t->dims[c.axis] > 1) {
            t->offset += at * t->strides[c.axis];
            t->dims[c.axis] = hl_min_u32(t->dims[c.axis] - at, c.size);
        }
    }
    return command;
}

hl_wire_tensor hl_lower_matmul(hl_emitter *e, hl_placed *values, const hl_node *node) {
    if (hl_wire_is_integer(values[node->inputs[0]].tensor.type))
        return hl_lower_integer_matmul(e, values, node);
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_MATMUL);
    const hl_tiles w = hl_weights_tiles(e, values, node);
    const char *kernel = hl_matmul_kernel_name(w.type);
    const uint32_t layout = hl_weights_layout(w.type);
    command.kind = w.type;
    command.size = w.depth;
    const hl_wire_tensor y = command.operands[0];
    const cut pieces = choose_cut(&command, &w.tensor, w.depth);
    command.operand_count = 3;
    command.operands[1] = pieces.axis == 0 ? hl_packed_rows(e, values, node, layout)
                                           : hl_f32_rows(e, values, node, 0);
    command.operands[2] = w.tensor;
    if (node->inputs[2] != HL_NO_VALUE)
        hl_add_rows(e, &command, hl_f32_rows(e, values, node, 2), y.dims);
    if (pieces.axis == 0)
        hl_emit(e, kernel, command);
    for (uint32_t at = 0; pieces.axis != 0 && at < y.dims[pieces.axis]; at += pieces.size) {
        hl_wire_command piece = piece_of(command, pieces, at);
        piece.operands[1] = pack_rows(e, piece.operands[1], layout);
        hl_emit(e, kernel, piece);
    }
    return y;
}
