// y = softmax(q * k * scale + mask) * v, for a few tokens of the heads that share one cache.
#ifndef HL_KERNELS_ATTENTION_H
#define HL_KERNELS_ATTENTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Strides are in bytes.
typedef struct hl_queries {
    uint8_t *data; // Float32.
    size_t token_stride, head_stride;
} hl_queries;

typedef struct hl_cache {
    const uint8_t *data; // Float16.
    size_t stride;
    uint32_t channels;
} hl_cache;

typedef struct hl_attention_args {
    hl_queries y, q;
    hl_cache k, v;
    const uint8_t *mask; // A float16 row per token, or NULL.
    size_t mask_stride;
    uint32_t keys;
    uint32_t tokens; // At most HL_ATTENTION_TOKENS.
    uint32_t heads;  // At most HL_ATTENTION_MAX_HEADS.
    float scale, cap;
    bool has_terms; // They follow each query's channels.
    void *scratch;  // hl_attention_scratch_bytes, vector-aligned.
} hl_attention_args;

// A key whose mask is minus infinity does not change a bit of the result, whatever it holds, and a
// token that sees no key gives zeros. Keys, values and weights are rounded to 16 bits.
void hl_attention_f16_hvx(const hl_attention_args *args);

#endif
