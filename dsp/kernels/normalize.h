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

// Either may be NULL. One that repeats is a single number, used for every element.
typedef struct hl_affine {
    const float *weight, *bias;
    bool weight_repeats, bias_repeats;
} hl_affine;

// y = (x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias. If any
// x is not finite, every y is NaN. Before the weight, the error is below 2 units in the last place
// of the row's largest result, plus sqrt(count) / 64 where one outlier dwarfs the rest.
void hl_layer_norm_f32_hvx(float *y, const float *x, size_t count, float epsilon,
                           const hl_affine *affine);

// y = softmax(x * scale + mask). `mask` is float32 or float16, and may be NULL. Where it is minus
// infinity, y is 0 whatever x holds. Any other NaN or plus infinity makes every y NaN.
void hl_softmax_f32_hvx(float *y, const float *x, const void *mask, bool mask_is_f16, size_t count,
                        float scale);

#endif
