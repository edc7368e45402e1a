// y = softmax(q * k * scale + mask) * v, for some tokens of the heads that share one cache.
#ifndef HL_KERNELS_ATTENTION_H
#define HL_KERNELS_ATTENTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/cores.h"

// Strides are in bytes.
typedef struct hl_queries {
    uint8_t *data; // Float32.
    size_t token_stride, head_stride;
} hl_queries;

typedef struct hl_cache {
    const uint8_t *data;
    size_t stride;
    uint32_t channels;
    uint32_t type; // Float16 or Q8_0.
} hl_cache;

typedef struct hl_attention_args {
    hl_queries y, q;
    hl_cache k, v;
    const uint8_t *mask; // A float16 row per token, or NULL.
    size_t mask_stride;
    uint32_t keys;
    uint32_t tokens; // At most HL_ATTENTION_TOKENS.
    uint32_t heads;
    float scale, cap;
    bool has_terms; // They follow each query's channels.
    hl_core core;
    void *scratch; // hl_attention_scratch_bytes, vector-aligned.
} hl_attention_args;

// A key whose mask is minus infinity does not change a bit of the result, whatever it holds, and a
// token that sees no key gives zeros. Nor does a head's result depend on the other heads.
void hl_attention_hvx(const hl_attention_args *args);

#endif
