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

// A vector for each part of each image.
static inline bool hl_are_peaks_of(const hl_wire_tensor *peaks, const hl_wire_tensor *x) {
    return hl_is_list_of(peaks, HL_VECTOR_BYTES, peaks->dims[1]) &&
           peaks->dims[1] <= HL_WIRE_MAX_WORKERS && peaks->dims[2] == 1 &&
           peaks->dims[3] == x->dims[3];
}

#endif
