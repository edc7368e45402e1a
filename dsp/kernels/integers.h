// Elementwise kernels on lanes of 8, 16 and 32 bits. All are exact. Kinds and types are the wire's.
#ifndef HL_KERNELS_INTEGERS_H
#define HL_KERNELS_INTEGERS_H

#include <stdint.h>

#include "dsp/kernels/patch.h"

// Sums, differences and products, which wrap around, and minima, maxima and bit operations.
void hl_combine_integers_hvx(const hl_patch *patch, uint32_t kind, uint32_t type);

// Gives bytes of 0 or 1. It also takes float32.
void hl_compare_hvx(const hl_patch *patch, uint32_t kind, uint32_t type);

// y = x[0] ? x[1] : x[2], where x[0] is bytes, and the others have elements of 1 to 8 bytes.
void hl_select_hvx(const hl_patch *patch, size_t element_bytes);

#endif
