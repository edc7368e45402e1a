// A dense run of elements for an elementwise kernel, and how short rows are made into one.
#ifndef HL_KERNELS_PATCH_H
#define HL_KERNELS_PATCH_H

#include <stdbool.h>
#include <stddef.h>

enum { HL_PATCH_INPUTS = 3 };

typedef struct hl_patch {
    void *y;
    const void *x[HL_PATCH_INPUTS];
    bool repeats[HL_PATCH_INPUTS]; // Such an input is one element, which stands for all.
    size_t count;
} hl_patch;

// Puts `rows` rows, which are `stride` bytes apart, end to end. If `repeated_bytes` is not 0, a row
// is one element of that size, over and over. It may write a vector beyond the end.
void hl_join_rows_hvx(void *y, const void *x, size_t stride, size_t row_bytes, size_t rows,
                      size_t repeated_bytes);

#endif
