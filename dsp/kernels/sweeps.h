// The integer part of matrix multiplication: rows of activations go through whole tiles.
#ifndef HL_KERNELS_SWEEPS_H
#define HL_KERNELS_SWEEPS_H

#include "dsp/cores.h"
#include "dsp/kernels/hvx.h"

enum {
    HL_SWEEP_ROWS = 4, // Enough to share the loads of weights, so that multiplies set the pace.
    HL_SWEEP_TILES = 3,
    // Weights are fetched in stretches of this many vectors, one ahead of the multiplies.
    HL_STRETCH_VECTORS = 1152,
};

// A sweep moves `tile` or `x` on, past what it has done.
typedef struct hl_sweep {
    const hl_vec *tile, *end; // Weights are not fetched past the end.
    const uint8_t *x;
    uint32_t x_stride;
    uint32_t shift_at, values_at; // In a row: the first block's shift, and its values.
    uint32_t k, tile_vectors;
    uint32_t steps; // Blocks, or in W4, pairs of them.
} hl_sweep;

// Takes some rows or tiles at a time, for as long as so many are left of `count`, and at least
// once. Each gives two vectors of sums: of columns 0 to 31, and 32 to 63. Returns how many are
// left.
typedef uint32_t hl_sweep_fn(hl_sweep *s, uint32_t count, hl_vec *sums);

typedef struct hl_sweeps {
    uint32_t row_count;
    hl_sweep_fn *rows;                  // That many through one tile.
    hl_sweep_fn *tiles[HL_SWEEP_TILES]; // One row through i + 1 tiles. Only the first must exist.
} hl_sweeps;

// By the weights' type.
extern const hl_sweeps HL_THIS_CORE(hl_sweeps)[HL_WIRE_TYPE_COUNT];

#endif
