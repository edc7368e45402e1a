// The observers, which choose how much of an activation's range to keep.
#ifndef HL_QUANTIZE_HISTOGRAM_H
#define HL_QUANTIZE_HISTOGRAM_H

#include "src/quantize/range.h"

enum { QZ_BINS = 2048 };

typedef struct qz_histogram {
    qz_range range; // Finite and not empty. Numbers beyond it count as its ends.
    uint64_t zeros; // Every coding holds these exactly, so they are in no bin.
    uint64_t bins[QZ_BINS];
} qz_histogram;

void qz_histogram_add(qz_histogram *h, const float *x, size_t count);

// Each end that is not 0 leaves out an equal part of what is beyond `percent` of the numbers.
qz_range qz_percentile_range(const qz_histogram *h, double percent);

// The range with the least squared error of rounding and clipping together.
qz_range qz_least_error_range(const qz_histogram *h, uint32_t bits);

#endif
