// Copying the windows of a convolution into rows of bytes, and summing those rows.
#ifndef HL_KERNELS_WINDOWS_H
#define HL_KERNELS_WINDOWS_H

#include <stdint.h>

#include "wire/filters.h"

// An image of u8 or u16. Strides are in bytes.
typedef struct hl_image {
    const uint8_t *data;
    uint32_t pixel_stride, row_stride;
    uint32_t channels, width, height;
    uint32_t unit_bytes;
    uint32_t zero; // What the padding holds.
} hl_image;

// A block of rows for each plane. They are vector-aligned, with a pitch of hl_window_row_bytes.
typedef struct hl_planes {
    uint8_t *data;
    uint32_t pitch, plane_stride;
} hl_planes;

// Copies the windows of `count` neighbouring outputs of one row, from `column` on.
void hl_gather_windows_hvx(hl_planes to, const hl_image *x, const hl_wire_window *window,
                           uint32_t row, uint32_t column, uint32_t count);

// terms[i] is -zero times the sum of row i's `depth` bytes, for each of the two bytes of `zeros`:
// those of the second are HL_FILTER_MOST_PIXELS further on. `terms` is vector-aligned. It reads up
// to the next multiple of 8 rows, and writes up to that of 32.
void hl_row_terms_hvx(int32_t *terms, const uint8_t *rows, uint32_t pitch, uint32_t count,
                      uint32_t depth, uint32_t zeros);

#endif
