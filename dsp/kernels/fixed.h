// Floats to 16-bit fixed point, as a convolution's input. wire/filters.h has the layouts. x is cut
// into rows of `row` places, of which the last may be short. All but x and y are vector-aligned.
#ifndef HL_KERNELS_FIXED_H
#define HL_KERNELS_FIXED_H

#include <stdint.h>

// The greatest magnitude in each place. `count` may be 0.
void hl_find_peaks_hvx(void *peaks, const float *x, uint32_t count, uint32_t row);

// From the peaks of 1 or more parts. With `offsets`, each place's exponent is its offset above one
// that they share. With NULL, each of the `channels`, which divide the row, has its own.
void hl_set_exponents_hvx(void *exponents, const void *peaks, uint32_t parts, const void *offsets,
                          uint32_t row, uint32_t channels);

void hl_fix_point_hvx(uint16_t *y, const float *x, uint32_t count, const void *exponents,
                      uint32_t row);

#endif
