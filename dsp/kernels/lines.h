// Scalar kernels that work along one line of a tensor. Kinds and types are the wire's.
#ifndef HL_KERNELS_LINES_H
#define HL_KERNELS_LINES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct hl_line {
    uint8_t *data;
    uint32_t stride, count, type;
} hl_line;

// Combines the elements of x by a binary kind, floats in float64. Element i of y is the result for
// the first i + 1, so a y whose stride is 0 ends up with that for all.
void hl_scan_scalar(hl_line y, hl_line x, uint32_t kind);

// The indices of the y.count greatest or least of x, in order, for which `heap` has
// HL_TOP_K_ENTRY_BYTES each. Of equals the first comes first, and a NaN comes before any number.
void hl_top_k_scalar(hl_line y, hl_line x, bool least, void *heap);

// These two give false if an index is out of range. They read each index once, so it cannot change
// after its check.
bool hl_gather_elements_scalar(hl_line y, hl_line x, hl_line indices);
// Combines the updates into y, by a binary kind or HL_WIRE_REPLACE.
bool hl_scatter_elements_scalar(hl_line y, hl_line indices, hl_line updates, uint32_t kind);

#endif
