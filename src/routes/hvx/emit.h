// Appending to a draft: temporaries, commands, and the copies that bring a tensor into the form
// that a kernel takes. Tensors are passed by value. The first failure sticks, and later calls do
// nothing.
#ifndef HL_HVX_EMIT_H
#define HL_HVX_EMIT_H

#include "src/routes/hvx/draft.h"

typedef struct hl_emitter {
    hl_draft *draft;
    uint32_t origin; // Of the commands to come.
    hl_status status;
    hl_error *err;
} hl_emitter;

// Each of these gives a dense tensor at the start of a new region.
hl_wire_tensor hl_emit_region(hl_emitter *e, hl_region region, uint32_t type,
                              const uint32_t dims[HL_WIRE_RANK]);
hl_wire_tensor hl_emit_temporary(hl_emitter *e, uint32_t type, const uint32_t dims[HL_WIRE_RANK]);
// A temporary of bytes, whose first axis may not fit in 32 bits.
hl_wire_tensor hl_emit_bytes(hl_emitter *e, uint64_t bytes, uint32_t dim1, uint32_t dim2,
                             uint32_t dim3);

// A dense constant, aligned to a vector. It takes the caller's reference to `data`, which is
// sealed, or NULL if there was no memory.
hl_wire_tensor hl_emit_tensor(hl_emitter *e, hl_tensor *data, uint32_t type,
                              const uint32_t dims[HL_WIRE_RANK]);
// The same, from a copy of `data`.
hl_wire_tensor hl_emit_constant(hl_emitter *e, const void *data, uint32_t type,
                                const uint32_t dims[HL_WIRE_RANK]);

// The data of a value that is a constant.
const void *hl_constant_data(const hl_emitter *e, hl_value value);

void hl_emit(hl_emitter *e, const char *kernel, hl_wire_command command);
// The same, once axes that all operands step through evenly are merged, for longer rows.
void hl_emit_elementwise(hl_emitter *e, const char *kernel, hl_wire_command command);

// For a command whose operands have the same dims, and whose elements may go in any order.
void hl_swap_axes(hl_wire_command *command, int a, int b);
// Puts the axes in the order of the output's strides, and merges them. Blocks keep their axis.
void hl_sort_axes(hl_wire_command *command);
// That order: by stride, then axes that repeat, then those of size 1.
uint64_t hl_axis_rank(const hl_wire_tensor *t, int axis);

// Between any types and strides, as hl_graph_cast. An x with a scale is dequantised first, and a y
// with one is quantised last; between two such, the result may be one step off.
void hl_emit_copy(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x);

// Each of these gives x itself, if it has the form already. It keeps its scale if it keeps its
// type.
hl_wire_tensor hl_as_dense(hl_emitter *e, hl_wire_tensor x);
hl_wire_tensor hl_as_rows(hl_emitter *e, hl_wire_tensor x, uint32_t type);
// Rows that a scatter converts to `type`.
hl_wire_tensor hl_as_convertible(hl_emitter *e, hl_wire_tensor x, uint32_t type);

// A dense tensor as three axes: all of those inside `axis`, that one, and all outside it.
hl_wire_tensor hl_around_axis(hl_wire_tensor dense, int axis);
// A temporary like such a tensor, in which axis 1 is outermost.
hl_wire_tensor hl_emit_turned(hl_emitter *e, hl_wire_tensor t);
// That temporary with its two other axes as one, so that its rows are long.
hl_wire_tensor hl_long_rows(hl_wire_tensor turned);

// Repeats the axes of size 1, from `first_axis` on, to match `dims`.
hl_wire_tensor hl_broadcast(hl_wire_tensor x, const uint32_t dims[HL_WIRE_RANK], int first_axis);

bool hl_is_dense(const hl_wire_tensor *t);

#endif
