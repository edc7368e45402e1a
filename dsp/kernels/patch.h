// A dense run of elements for an elementwise kernel.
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

#endif
