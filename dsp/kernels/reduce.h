// Reductions of float32, and those of integers of up to 32 bits that pick an element.
#ifndef HL_KERNELS_REDUCE_H
#define HL_KERNELS_REDUCE_H

#include <stdint.h>

// Either the elements of each line are dense, or the lines lie next to each other.
typedef struct hl_reduction_job {
    void *y; // Dense, with an element for each line.
    const void *x;
    uint32_t kind, type; // The wire's.
    uint32_t length, element_stride;
    uint32_t lines, line_stride;
} hl_reduction_job;

// The picks are exact. A sum is made in fixed point, 30 bits below its largest term, and dense
// lines add 32 such sums as floats: the error is below 4 units in the last place of the largest.
void hl_reduce_hvx(const hl_reduction_job *job);

#endif
