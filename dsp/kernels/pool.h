// Pooling, channels last.
#ifndef HL_KERNELS_POOL_H
#define HL_KERNELS_POOL_H

#include <stddef.h>
#include <stdint.h>

// Neighbouring pixels of the output whose windows have the same number of taps inside the image.
typedef struct hl_windows {
    uint8_t *y;       // Dense.
    const uint8_t *x; // The first tap of the first window.
    size_t pixels, pixel_bytes;
    size_t x_step;                 // From window to window.
    size_t across, down;           // Taps. Either may be 0.
    size_t across_step, down_step; // From tap to tap.
    float factor;                  // Of a sum.
    int32_t x_zero, y_zero;        // Of a sum of integers.
} hl_windows;

typedef void hl_pool_fn(const hl_windows *windows);

hl_pool_fn hl_pool_greatest_f32_hvx, hl_pool_greatest_u8_hvx, hl_pool_greatest_i8_hvx,
    hl_pool_greatest_u16_hvx, hl_pool_greatest_i16_hvx;

hl_pool_fn hl_pool_sum_f32_hvx;

// The sum of a window's elements must be below 2^30, and that times `factor` below 2^26.
hl_pool_fn hl_pool_sum_u8_hvx, hl_pool_sum_u16_hvx;

#endif
