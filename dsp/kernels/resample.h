// Resampling: each row of y is a weighted sum of some rows of x.
#ifndef HL_KERNELS_RESAMPLE_H
#define HL_KERNELS_RESAMPLE_H

#include <stddef.h>

#include "wire/image.h"
#include "wire/quantized.h"

typedef struct hl_resampling {
    uint8_t *y; // Dense.
    const uint8_t *x;
    size_t x_stride, last_x_row;
    size_t count, rows;   // Of y.
    const uint8_t *table; // An hl_wire_blend for each of those rows.
    size_t taps;
    const hl_wire_fixed *parameters;
} hl_resampling;

typedef void hl_resample_fn(const hl_resampling *r);

// The kernel between elements of these sizes: unsigned integers of 1 or 2 bytes, or floats.
//
// From integers, the sum is bias + each input * factor >> 16, with inputs widened to 16 bits. It
// becomes an integer as by hl_narrow, or a float as by hl_scale_to_f32. From floats, the sum is
// exact relative to its largest term, and quantised as by hl_quantize.
hl_resample_fn *hl_resampler(size_t y_bytes, size_t x_bytes);

#endif
