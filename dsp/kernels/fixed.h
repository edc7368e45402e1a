// Floats to 16-bit fixed point with one exponent, as a convolution's input: first the peaks of some
// parts are found, and then all parts are converted.
#ifndef HL_KERNELS_FIXED_H
#define HL_KERNELS_FIXED_H

#include <stdint.h>

// Writes one aligned vector, whose greatest word is the greatest magnitude. `count` may be 0.
void hl_find_peaks_hvx(void *peaks, const float *x, uint32_t count);

// The e for which x = (fixed - HL_FIXED_ZERO) * 2^e, from the vectors of 1 or more parts. It is
// HL_EXPONENT_NAN if any number is not finite.
int32_t hl_fixed_exponent_hvx(const void *peaks, uint32_t parts);

void hl_fix_point_hvx(uint16_t *y, const float *x, uint32_t count, int32_t exponent);

#endif
