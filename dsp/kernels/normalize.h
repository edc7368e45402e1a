// Kernels that scale a row by a sum over it. `count` is at most HL_WIRE_MAX_REDUCED.
#ifndef HL_KERNELS_NORMALIZE_H
#define HL_KERNELS_NORMALIZE_H

#include <stdbool.h>
#include <stddef.h>

// y = x / sqrt(mean(x^2) + epsilon) * weight. `weight` may be NULL. If any x is not finite, every
// y is NaN. Squares are summed in fixed point, so they cannot overflow.
// Only `written` elements of y, from `first` on, are written.
void hl_rms_norm_f32_hvx(float *y, const float *x, const float *weight, size_t count, float epsilon,
                         size_t first, size_t written);

// y = softmax(x * scale + mask). `mask` is float32 or float16, and may be NULL. Where it is minus
// infinity, y is 0 whatever x holds. Any other NaN or plus infinity makes every y NaN.
void hl_softmax_f32_hvx(float *y, const float *x, const void *mask, bool mask_is_f16, size_t count,
                        float scale);

#endif
