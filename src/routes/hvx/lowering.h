// What the two halves of lowering share: lower.c places values, and lower_compute.c picks kernels.
#ifndef HL_HVX_LOWERING_H
#define HL_HVX_LOWERING_H

#include "src/routes/hvx/emit.h"

// Where a value is, and the other forms that have been made of it. Those have no dims until then.
typedef struct hl_placed {
    hl_wire_tensor tensor;
    hl_wire_tensor f32_rows;
    hl_wire_tensor packed_rows[HL_LAYOUT_COUNT];
    uint32_t weights_layout; // Of a tensor of bytes, which is packed weights.
} hl_placed;

// Each gives the tensor that holds the node's value. `values` are those of the graph so far.
hl_wire_tensor hl_lower_elementwise(hl_emitter *e, hl_placed *values, const hl_node *node);
hl_wire_tensor hl_lower_normalize(hl_emitter *e, hl_placed *values, const hl_node *node);
hl_wire_tensor hl_lower_rope(hl_emitter *e, hl_placed *values, const hl_node *node);
hl_wire_tensor hl_lower_matmul(hl_emitter *e, hl_placed *values, const hl_node *node);
hl_wire_tensor hl_lower_attention(hl_emitter *e, hl_placed *values, const hl_node *node);

// A shape's dims as the wire has them: innermost first.
typedef struct hl_wire_dims {
    uint32_t at[HL_WIRE_RANK];
} hl_wire_dims;

static inline hl_wire_dims hl_dims_of(const hl_shape *shape) {
    hl_wire_dims dims;
    for (int axis = 0; axis < HL_WIRE_RANK; axis++)
        dims.at[axis] = (uint32_t)hl_dim(shape, -1 - axis);
    return dims;
}

static inline hl_wire_tensor hl_emit_result(hl_emitter *e, const hl_node *node) {
    return hl_emit_temporary(e, node->shape.type, hl_dims_of(&node->shape).at);
}

#endif
