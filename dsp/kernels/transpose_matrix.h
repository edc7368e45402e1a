// Transposing a matrix in memory.
#ifndef HL_KERNELS_TRANSPOSE_MATRIX_H
#define HL_KERNELS_TRANSPOSE_MATRIX_H

#include <stddef.h>
#include <stdint.h>

typedef struct hl_transposition {
    uint8_t *y; // Has a row for each column of x, and does not overlap it.
    const uint8_t *x;
    size_t y_stride, x_stride;
    size_t rows, columns; // Of x.
    size_t element_bytes; // 1, 2, 4 or 8.
} hl_transposition;

// Uses 8 KiB of the stack.
void hl_transpose_matrix_hvx(const hl_transposition *t);

#endif
