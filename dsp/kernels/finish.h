// Turning the integer sums of a convolution into results, by the terms of wire/filters.h.
#ifndef HL_KERNELS_FINISH_H
#define HL_KERNELS_FINISH_H

#include <stdint.h>

#include "wire/filters.h"

typedef struct hl_finish {
    uint32_t kind, type; // HL_FINISH_*, and the wire type of the results.
    uint32_t top_level;  // There are sums for levels 0 to this, each worth 2^8 times the last.
    int32_t low, high;
    uint32_t fraction_bits;
    // Floats are multiplied by 2 to these powers: two aligned vectors, for every 64 channels. NULL
    // for none.
    const void *exponents;
} hl_finish;

enum { HL_LEVEL_VECTORS = 16 }; // From one level of sums to the next.

// Finishes `channels` channels of `pixels` pixels, each with `tiles` vectors of sums. The kind is
// not HL_FINISH_BYTES. It may read one tile more than there are.
void hl_finish_hvx(const hl_finish *finish, uint8_t *y, uint32_t y_stride, const void *sums,
                   const hl_filter_terms *terms, uint32_t tiles, uint32_t pixels,
                   uint32_t channels);

#endif
