// The softmax inside attention: from the scores of a set of keys to their 15-bit weights.
#ifndef HL_KERNELS_ATTENTION_WEIGHTS_H
#define HL_KERNELS_ATTENTION_WEIGHTS_H

#include "dsp/kernels/attention_scores.h"

enum { HL_TOP_WEIGHT = 65520 }; // So that 16 halvings less a little leave less than 1.

// 2^(score - top) is weight * 2^dropped / HL_TOP_WEIGHT.
typedef struct hl_weights {
    hl_vec halves[HL_SET_TILES / 2];
    int32_t top, dropped;
    int32_t total; // Below 2^17, so sums of values cannot overflow.
} hl_weights;

// `scores` has HL_SET_TILES vectors. The greatest lane of `peak` is the greatest score.
typedef void hl_weigh_fn(hl_weights *weights, hl_vec *scores, uint32_t tiles, hl_vec peak);
hl_weigh_fn HL_BOTH_CORES(hl_weigh);

#endif
