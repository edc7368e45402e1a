// Ranges of numbers, and the codings that cover them.
#ifndef HL_QUANTIZE_RANGE_H
#define HL_QUANTIZE_RANGE_H

#include "src/graph/numbers.h"

// It includes 0, which padding needs to be exact.
typedef struct qz_range {
    float low, high;
} qz_range;

typedef struct qz_coding {
    hl_type type; // HL_U8 or HL_U16.
    hl_quant quant;
} qz_coding;

static inline double qz_width(qz_range r) {
    return (double)r.high - r.low;
}

// Numbers this large are markers, such as a mask's. A coding that held them would hold no other.
enum { QZ_HUGE_CONSTANT = 10000, QZ_HUGE_ACTIVATION = 100000000 };

static inline bool qz_is_tame(qz_range r, int huge) {
    return r.low > (float)-huge && r.high < (float)huge;
}

// Stretches a range over some numbers. A NaN makes it infinite.
void qz_range_extend(qz_range *range, const float *x, size_t count);
qz_range qz_range_within(qz_range range, qz_range bounds);

qz_coding qz_coding_over(qz_range range, uint32_t bits, float min_scale);

// For numbers that are all known. A few, such as 8, 16 and 32, are often held exactly by a coding
// that leaves some steps unused.
qz_coding qz_coding_of_numbers(const float *x, size_t count, uint32_t bits, float min_scale);

#endif
