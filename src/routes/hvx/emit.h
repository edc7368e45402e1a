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

void hl_emit(hl_emitter *e, const char *kernel, hl_wire_command command);
// The same, once axes that all operands step through evenly are merged, for longer rows.
void hl_emit_elementwise(hl_emitter *e, const char *kernel, hl_wire_command command);

// Between any types and strides.
void hl_emit_copy(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x);

// Each of these gives x itself, if it has the form already.
hl_wire_tensor hl_as_dense(hl_emitter *e, hl_wire_tensor x);
hl_wire_tensor hl_as_rows(hl_emitter *e, hl_wire_tensor x, uint32_t type);
// Rows that one kernel converts to `type`.
hl_wire_tensor hl_as_convertible(hl_emitter *e, hl_wire_tensor x, uint32_t type);

// Repeats the axes of size 1, from `first_axis` on, to match `dims`.
hl_wire_tensor hl_broadcast(hl_wire_tensor x, const uint32_t dims[HL_WIRE_RANK], int first_axis);

bool hl_is_dense(const hl_wire_tensor *t);

#endif
