// Which kernel a copy gets, and how it divides into tasks. The host and the DSP must agree.
#ifndef HL_WIRE_MOVES_H
#define HL_WIRE_MOVES_H

#include "wire/tasks.h"

enum { HL_TRANSPOSE_BAND = 128 };

// Whether a copy moves rows as they are, or fills each with one element.
static inline bool hl_moves_rows(const hl_wire_tensor *y, const hl_wire_tensor *x) {
    return y->type == x->type && y->strides[0] == hl_wire_unit_bytes(y->type) &&
           (x->strides[0] == y->strides[0] || (x->strides[0] == 0 && !hl_wire_is_blocked(y->type)));
}

// Whether a copy with no `kind`, or a scatter, converts between rows of these types.
static inline bool hl_converts_rows(uint32_t y_type, uint32_t x_type) {
    const uint32_t other = y_type == HL_WIRE_F32 ? x_type : y_type;
    return (y_type == HL_WIRE_F32) != (x_type == HL_WIRE_F32) && hl_wire_has_encoder(y_type) &&
           (other == HL_WIRE_F16 || other == HL_WIRE_BF16 || other == HL_WIRE_I64 ||
            hl_wire_is_blocked(other) || x_type == HL_WIRE_I32);
}

// Whether it does so without HVX.
static inline bool hl_converts_scalars(uint32_t y_type, uint32_t x_type) {
    return y_type != x_type &&
           (y_type == HL_WIRE_IQ4_NL || y_type == HL_WIRE_I64 || x_type == HL_WIRE_I64);
}

// A task is a band across the longer side of a matrix.
static inline int hl_transpose_cut(const hl_wire_tensor *y) {
    return y->dims[1] > y->dims[0];
}

static inline uint32_t hl_transpose_tasks(const hl_wire_tensor *y) {
    return hl_ceil_div(y->dims[hl_transpose_cut(y)], HL_TRANSPOSE_BAND) * y->dims[2] * y->dims[3];
}

// Those of an elementwise command.
static inline uint32_t hl_piece_tasks(const hl_wire_tensor *y) {
    return hl_wire_rows(y) * hl_ceil_div(y->dims[0], HL_PIECE_ELEMENTS);
}

#endif
