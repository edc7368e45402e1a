// What the checks of convolution's ops share.
#ifndef HL_DSP_FILTERS_H
#define HL_DSP_FILTERS_H

#include "dsp/ops/op.h"
#include "wire/filters.h"

static inline bool hl_is_code_rows(const hl_wire_tensor *t) {
    return hl_is_rows_of(t, HL_WIRE_U8) || hl_is_rows_of(t, HL_WIRE_U16);
}

// Whether the first two axes are `count` items of `bytes`, one after the other.
static inline bool hl_is_list_of(const hl_wire_tensor *t, uint32_t bytes, uint32_t count) {
    return hl_is_rows_of(t, HL_WIRE_BYTES) && t->dims[0] == bytes && t->dims[1] == count &&
           (count == 1 || t->strides[1] == bytes);
}

// The exponents of each image of x, for rows of `row` places.
static inline bool hl_are_exponents(const hl_wire_tensor *t, uint32_t row,
                                    const hl_wire_tensor *x) {
    return row > 0 && row <= HL_FIXED_MOST_ROW &&
           hl_is_list_of(t, HL_FIXED_PAIR_BYTES + hl_fixed_row_bytes(row), 1) && t->dims[2] == 1 &&
           t->dims[3] == x->dims[3];
}

#endif
