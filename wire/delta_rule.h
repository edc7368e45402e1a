// The gated delta rule. A task is one head of one sequence, through all of its tokens.
#ifndef HL_WIRE_DELTA_RULE_H
#define HL_WIRE_DELTA_RULE_H

#include "wire/commands.h"

enum {
    HL_DELTA_MOST_CHANNELS = 128,
    // For each worker: a head's state, and a few vectors about its rows.
    HL_DELTA_SCRATCH_BYTES =
        HL_DELTA_MOST_CHANNELS * HL_DELTA_MOST_CHANNELS * 4 + 16 * HL_VECTOR_BYTES,
};

static inline uint32_t hl_delta_tasks(const hl_wire_tensor *v) {
    return v->dims[1] * v->dims[3];
}

#endif
