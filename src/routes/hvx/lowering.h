// What the parts of lowering share: lower.c places values, and the lower_*.c files pick kernels.
#ifndef HL_HVX_LOWERING_H
#define HL_HVX_LOWERING_H

#include "src/routes/hvx/emit.h"

// Where a value is, and the other forms that have been made of it. Those have no dims until then.
typedef struct hl_placed {
    hl_wire_tensor tensor;
    hl_wire_tensor f32_rows;
    hl_wire_tensor packed_rows[HL_LAYOUT_COUNT];
    hl_wire_tensor packed; // Of constant weights.
    uint32_t weights_type; // Of those, or of a tensor of bytes, which is packed weights.
} hl_placed;

// Gives the tensor that holds the node's value. `values` are those of the graph so far.
typedef hl_wire_tensor hl_lower_fn(hl_emitter *e, hl_placed *values, const hl_node *node);

hl_lower_fn hl_lower_cast, hl_lower_gather_rows, hl_lower_elementwise, hl_lower_normalize,
    hl_lower_rope, hl_lower_matmul, hl_lower_matmul_experts, hl_lower_attention, hl_lower_view,
    hl_lower_integer_matmul, hl_lower_concat, hl_lower_gather, hl_lower_gather_elements,
    hl_lower_scatter_elements, hl_lower_table, hl_lower_clamp, hl_lower_select, hl_lower_reduce,
    hl_lower_scan, hl_lower_top_k, hl_lower_layer_norm, hl_lower_conv, hl_lower_pool,
    hl_lower_resample, hl_lower_quantized_binary, hl_lower_quantized_reduce,
    hl_lower_quantized_softmax, hl_lower_delta_rule;

// The function for any node but a constant, a load or a store.
hl_lower_fn *hl_lowering_of(const hl_node *node);

// Gives a tensor the dims and strides of a node. An axis of one unit keeps a stride that is dense.
hl_wire_tensor hl_with_strides(hl_wire_tensor t, const hl_node *node, uint32_t stride_bytes);

// `table` is the store's memory.
void hl_lower_store_rows(hl_emitter *e, const hl_placed *values, const hl_node *node,
                         hl_wire_tensor table);

// y[:, i] = table[:, indices[i]], for rows of one type.
void hl_emit_gather(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor table, hl_wire_tensor indices);

// A shape's dims as the wire has them: innermost first. Any more are merged into the last.
typedef struct hl_wire_dims {
    uint32_t at[HL_WIRE_RANK];
} hl_wire_dims;

static inline hl_wire_dims hl_dims_of(const hl_shape *shape) {
    hl_wire_dims dims;
    for (int axis = 0; axis < HL_WIRE_RANK; axis++)
        dims.at[axis] = (uint32_t)hl_dim(shape, -1 - axis);
    if (shape->rank > HL_WIRE_RANK)
        dims.at[HL_WIRE_RANK - 1] =
            (uint32_t)hl_axes_size(shape, 0, shape->rank - (HL_WIRE_RANK - 1));
    return dims;
}

// An input of the node, with the scale and zero by which the node reads it.
hl_wire_tensor hl_operand(const hl_placed *values, const hl_node *node, int input);
// The same, as rows of float32. Those of a plain value are made once.
hl_wire_tensor hl_f32_rows(hl_emitter *e, hl_placed *values, const hl_node *node, int input);
// The same, but float16 stays so.
hl_wire_tensor hl_float_rows(hl_emitter *e, hl_placed *values, const hl_node *node, int input);

// Adds an operand that has a whole row for each of `dims`.
void hl_add_rows(hl_emitter *e, hl_wire_command *command, hl_wire_tensor x,
                 const uint32_t dims[HL_WIRE_RANK]);

// A dense temporary with the node's type, dims, scale and zero.
hl_wire_tensor hl_emit_result(hl_emitter *e, const hl_node *node);
// A command with the node's `kind` and `real`, whose one operand so far is such a result.
hl_wire_command hl_start_command(hl_emitter *e, const hl_node *node, uint8_t op);

#endif
