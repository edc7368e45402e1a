// Elementwise float32 kernels, with the accuracy that f32.h states unless they say otherwise.
#ifndef HL_KERNELS_ELEMENTWISE_H
#define HL_KERNELS_ELEMENTWISE_H

#include <stdbool.h>
#include <stddef.h>

typedef void hl_unary_fn(float *y, const float *x, size_t count);

hl_unary_fn hl_silu_f32_hvx; // The relative error is below 2e-6.
// The absolute error is below 1e-7 + 1e-9 * |x|, far less than one step of x would make.
hl_unary_fn hl_sin_f32_hvx, hl_cos_f32_hvx;

// An input that `repeats` is one number, used for every element.
typedef void hl_binary_fn(float *y, const float *a, bool a_repeats, const float *b, bool b_repeats,
                          size_t count);

hl_binary_fn hl_add_f32_hvx, hl_sub_f32_hvx, hl_mul_f32_hvx, hl_div_f32_hvx;
hl_binary_fn hl_swiglu_f32_hvx; // silu(a) * b

// y[i] = x[i] * cos[i] + x[i ^ 1] * sin[i], for an even count. y must not overlap x.
void hl_rope_adjacent_f32_hvx(float *y, const float *x, const float *cos, const float *sin,
                              size_t count);

// The same on 2 * half elements, where an element's partner is in the other half.
void hl_rope_halves_f32_hvx(float *y, const float *x, const float *cos, const float *sin,
                            size_t half);

#endif
