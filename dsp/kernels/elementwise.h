// Elementwise float32 kernels, with the accuracy that f32.h states unless they say otherwise.
#ifndef HL_KERNELS_ELEMENTWISE_H
#define HL_KERNELS_ELEMENTWISE_H

#include <stdbool.h>
#include <stddef.h>

#include "wire/kinds.h"

typedef void hl_unary_fn(float *y, const float *x, size_t count);

// By kind, and NULL where there is none.
extern hl_unary_fn *const hl_unary_kernels[HL_WIRE_KIND_LIMIT];

hl_unary_fn hl_silu_f32_hvx; // The relative error is below 2e-6.
// The absolute error is below 1e-7 + 1e-9 * |x|, far less than one step of x would make.
hl_unary_fn hl_sin_f32_hvx, hl_cos_f32_hvx;

// Exact. It keeps a NaN, and the bounds are not NaNs.
void hl_clamp_f32_hvx(float *y, const float *x, size_t count, float low, float high);

// An input that `repeats` is one number, used for every element.
typedef void hl_binary_fn(float *y, const float *a, bool a_repeats, const float *b, bool b_repeats,
                          size_t count);

// By kind, and NULL where there is none.
extern hl_binary_fn *const hl_binary_kernels[HL_WIRE_KIND_LIMIT];

// Strides are in bytes, from one row to the next. y must not overlap x.
typedef struct hl_rope_args {
    float *y;
    const float *x, *cos, *sin;
    size_t y_stride, x_stride, cos_stride, sin_stride;
    size_t rows, width; // The width is even.
} hl_rope_args;

// In each row, y[i] = x[i] * cos[i] + x[i ^ 1] * sin[i].
void hl_rope_adjacent_f32_hvx(const hl_rope_args *args);

// The same, where an element's partner is in the other half of the row.
void hl_rope_halves_f32_hvx(const hl_rope_args *args);

#endif
