// Packing the operands of matrix multiplication into the layouts of wire/packed.h.
// `packed` and `tile` are vector-aligned.
#ifndef HL_KERNELS_PACK_H
#define HL_KERNELS_PACK_H

#include <stddef.h>
#include <stdint.h>

// Quantises a row of k activations. For W4 and W8, k is whole blocks, and each block's peak becomes
// +-127. A row with a NaN or an infinity gets the exponent HL_EXPONENT_NAN.
//
// Workers may share a row. Each names its `count` elements from `first`, a multiple of 128.
typedef void hl_pack_row_fn(void *packed, const float *x, uint32_t k, uint32_t first,
                            uint32_t count);

hl_pack_row_fn hl_pack_row_w4_hvx, hl_pack_row_w8_hvx, hl_pack_row_w16_hvx;

// Makes a W16 tile from 1 to 64 rows of k weights that are `stride` bytes apart.
typedef void hl_pack_tile_fn(void *tile, const void *w, size_t stride, uint32_t rows, uint32_t k);

hl_pack_tile_fn hl_pack_tile_f16_hvx, hl_pack_tile_f32_hvx;

#endif
