// What the host and the DSP agree on for ops that work along one axis. That axis is axis 0 of every
// operand, with any stride, and each position on the other axes is a "line".
#ifndef HL_WIRE_LINES_H
#define HL_WIRE_LINES_H

#include "wire/commands.h"

enum {
    HL_REDUCED_LINES = 128,    // A reduction's task is this many neighbours on axis 1.
    HL_TOP_K_ENTRY_BYTES = 16, // A heap has one for each of the k.
};

static inline uint32_t hl_reduce_tasks(const hl_wire_tensor *y) {
    return hl_ceil_div(y->dims[1], HL_REDUCED_LINES) * y->dims[2] * y->dims[3];
}

// One for each worker that has a line.
static inline uint32_t hl_top_k_heaps(const hl_wire_tensor *y, uint32_t workers) {
    return hl_min_u32(hl_wire_rows(y), workers);
}

#endif
