// A query keeps a running result as it meets one set of keys after another, as in flash attention.
#ifndef HL_KERNELS_ATTENTION_QUERY_H
#define HL_KERNELS_ATTENTION_QUERY_H

#include "dsp/kernels/attention_cache.h"
#include "dsp/kernels/f32.h"

// Its result is sums / total, and both are scaled by 2^-level.
typedef struct hl_query {
    const uint16_t *mask; // Its token's row.
    float slope;
    float level; // A whole number.
    float total; // 0 until it has seen a key.
    bool failed; // It has met a score that is not finite.
    // Two for each slice of the keys: the negated Q14 significands of q * scale * log2(e), and
    // their biased exponents. Then two for each slice of the values: the float32 sums of the even
    // channels, and of the odd ones.
    hl_vec vectors[];
} hl_query;

// The keys or the values.
typedef struct hl_side {
    uint32_t count;
    hl_slice *slices;
    hl_vec *room; // HL_ATTENTION_KEYS vectors for each slice.
} hl_side;

// It lays out hl_attention_scratch_bytes.
typedef struct hl_attention_task {
    const hl_attention_args *args;
    hl_side k, v;
    hl_vec *spare;  // HL_ATTENTION_KEYS vectors.
    hl_vec *folded; // Two for each slice of the keys.
    hl_vec *queries;
    uint32_t query_vectors;
} hl_attention_task;

// Heads run fastest.
HL_INLINE hl_query *hl_query_at(const hl_attention_task *task, uint32_t index) {
    return (hl_query *)(task->queries + index * task->query_vectors);
}

// 2^exponent, which stops at 0 and at infinity.
HL_INLINE float hl_power_of_two(int32_t exponent) {
    return hl_f32_from_bits((uint32_t)Q6_R_min_RR(Q6_R_max_RR(exponent + HL_F32_BIAS, 0), 255)
                            << 23);
}

// 2^-x for x from 0 to 1, to 2e-5.
HL_INLINE float hl_decay_fraction(float x) {
    const float square = x * x, high = __builtin_fmaf(0.00733685f, x, -0.05415384f);
    return __builtin_fmaf(__builtin_fmaf(high, x, 0.23996371f), square,
                          __builtin_fmaf(-0.69313910f, x, 1));
}

// Has the set's tokens attend to it. The context is a task.
hl_set_visitor HL_BOTH_CORES(hl_attend);

#endif
