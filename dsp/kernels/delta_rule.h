// One head of the gated delta rule. See hl_graph_delta_rule.
#ifndef HL_KERNELS_DELTA_RULE_H
#define HL_KERNELS_DELTA_RULE_H

#include <stdbool.h>
#include <stdint.h>

// Rows of float32, `stride` bytes apart.
typedef struct hl_float_lines {
    uint8_t *data;
    uint32_t stride;
} hl_float_lines;

typedef struct hl_delta_head {
    // A row for each token. One of `qk` is a query and then a key, and one of `gates` is beta and
    // then the decay.
    hl_float_lines y, qk, v, gates;
    hl_float_lines before, after; // The state: a row for each channel of v.
    uint32_t tokens, channels;    // At most HL_DELTA_MOST_CHANNELS of those.
    bool decays_by_channel;
    float scale;
    void *scratch; // HL_DELTA_SCRATCH_BYTES, aligned to a vector.
} hl_delta_head;

void hl_delta_rule_hvx(const hl_delta_head *head);

#endif
