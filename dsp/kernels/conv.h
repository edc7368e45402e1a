// Multiplying rows of bytes by the tiles of wire/filters.h, and packing such tiles.
#ifndef HL_KERNELS_CONV_H
#define HL_KERNELS_CONV_H

#include "dsp/kernels/finish.h"

// The start of a worker's scratch memory.
typedef struct hl_conv_sums {
    _Alignas(HL_VECTOR_BYTES) uint8_t levels[3][HL_LEVEL_VECTORS][HL_VECTOR_BYTES];
    int32_t row_terms[2][2][HL_FILTER_MOST_PIXELS]; // By the plane of x, then of the weights.
} hl_conv_sums;

typedef struct hl_conv_args {
    uint8_t *y;
    uint32_t y_stride;
    const uint8_t *x; // Rows that are aligned to 8, and can be read up to a multiple of 16 of them.
    uint32_t pitch, plane_stride;
    uint32_t x_planes, x_zero, w_planes;
    bool skips_low_planes; // Leaves out their product, which floats in fixed point can spare.
    const uint8_t *tiles;
    const hl_filter_terms *terms;
    hl_conv_sums *sums;
    uint32_t pixels, depth;
    uint32_t channels; // Of HL_FILTER_GROUP tiles at most.
    hl_finish finish;
} hl_conv_args;

void hl_conv_hvx(const hl_conv_args *args);

// Makes a tile from 1 to 32 rows of `depth` weights, u8 or u16, that are `stride` bytes apart.
void hl_pack_filter_hvx(void *tile, const uint8_t *w, uint32_t stride, uint32_t rows,
                        uint32_t depth, uint32_t planes, uint32_t zero);

#endif
