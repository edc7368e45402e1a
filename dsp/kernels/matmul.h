// y = x * w + addend, on operands in the layouts of wire/packed.h.
#ifndef HL_KERNELS_MATMUL_H
#define HL_KERNELS_MATMUL_H

#include <stddef.h>
#include <stdint.h>

#include "dsp/cores.h"
#include "wire/packed.h"

// Strides are in bytes, from one row to the next.
typedef struct hl_matmul_args {
    float *y;
    size_t y_stride;
    const uint8_t *x; // Packed rows, vector-aligned.
    size_t x_stride;
    const float *addend; // May be NULL.
    size_t addend_stride;
    const uint8_t *matrix; // Tiles, vector-aligned.
    uint32_t first_tile;   // That of y's first column.
    uint32_t type;         // What the weights were packed from.
    uint32_t rows, columns, k;
} hl_matmul_args;

// An output is NaN if its row of x or its column of w has a number that is not finite.
typedef void hl_matmul_fn(const hl_matmul_args *args);

hl_matmul_fn HL_BOTH_CORES(hl_matmul_hvx);

#endif
