// Moving many short rows. The output must not overlap the input.
#ifndef HL_KERNELS_ROWS_H
#define HL_KERNELS_ROWS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Copies `rows` rows of `bytes` each. Both are positive.
void hl_copy_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                      size_t rows);

// The same into a buffer with a spare vector at its end: what follows each row is overwritten.
void hl_stage_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                       size_t rows);

// Fills each row of y with copies of the first element of that row of x, of 1, 2, 4 or 8 bytes.
void hl_fill_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                      size_t rows, size_t element_bytes);

typedef struct hl_row_indices {
    const uint8_t *data;
    size_t stride;
    bool wide;      // They have 64 bits.
    uint32_t limit; // Each must be below it.
} hl_row_indices;

// Returns whether index i is in range. The host can still write it, so it is read once.
static inline bool hl_read_index(hl_row_indices indices, size_t i, uint32_t *out_index) {
    const volatile uint32_t *words = (const volatile uint32_t *)(indices.data + i * indices.stride);
    const uint32_t high = indices.wide ? words[1] : 0;
    *out_index = words[0];
    return high == 0 && *out_index < indices.limit;
}

// Copies the row of x that each index names. Returns false at one that is out of range.
bool hl_gather_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                        size_t rows, hl_row_indices indices);

#endif
