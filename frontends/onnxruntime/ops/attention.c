// Attention and rotary embeddings.
#include <inttypes.h>
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

// From [batch, token, head * channel] to [batch, token, head, channel].
static ox_tensor split_heads(ox_builder *b, ox_tensor x, int64_t heads) {
    if (x.rank != 3 || heads < 1)
        return ox_invalid(b, "%s cannot be split into %" PRId64 " heads", ox_describe(&x).text,
                          heads);
    return ox_reshape(b, x, OX_DIMS(x.dims[0], x.dims[1], heads, x.dims[2] / heads));
}

static ox_tensor swap_heads_and_tokens(ox_builder *b, ox_tensor x) {
    return ox_transpose(b, x, OX_ORDER(0, 2, 1, 3));
}

static ox_tensor heads_first(ox_builder *b, int input, const char *heads) {
    const ox_tensor x = ox_input(b, input);
    return x.rank == 4 ? x : swap_heads_and_tokens(b, split_heads(b, x, ox_int(b, heads, 0)));
}

// Adds to a mask, which may be absent, that only the `allowed` keys count.
static ox_tensor allowing(ox_builder *b, ox_tensor mask, ox_tensor allowed) {
    const ox_tensor open = mask.present ? mask : ox_scalar(b, HL_F32, 0);
    return ox_select(b, allowed, open, ox_scalar(b, HL_F32, -INFINITY));
}

static ox_tensor attention_mask(ox_builder *b, int64_t tokens, int64_t keys) {
    const ox_tensor past = ox_input(b, 4), lengths = ox_along(b, ox_input(b, 6), 0, 4);
    ox_tensor mask = ox_input(b, 3);
    if (mask.present) {
        mask = ox_input_element(b, 3)->is_bool ? allowing(b, OX_ABSENT, mask)
                                               : ox_cast(b, mask, HL_F32);
        mask = ox_with_rank(b, mask, 4);
        mask = ox_pad(b, mask, 3, 0, keys - mask.dims[3], ox_scalar(b, HL_F32, -INFINITY));
    }
    if (ox_int(b, "is_causal", 0)) {
        const double earlier = past.present ? (double)ox_dim(&past, 2) : 0;
        const ox_tensor last = ox_with(b, HL_ADD, ox_iota(b, HL_I32, tokens, 2, 4), earlier);
        mask = allowing(b, mask, ox_binary(b, HL_LESS_EQUAL, ox_iota(b, HL_I32, keys, 3, 4), last));
    }
    if (lengths.present)
        mask = allowing(b, mask, ox_binary(b, HL_LESS, ox_iota(b, HL_I64, keys, 3, 4), lengths));
    return mask;
}

static ox_tensor repeated_heads(ox_builder *b, ox_tensor x, int64_t heads) {
    const int64_t own = ox_dim(&x, 1);
    if (own == 0 || heads % own != 0)
        return ox_invalid(b, "%" PRId64 " heads cannot share %" PRId64, heads, own);
    x = ox_insert_axis(b, x, 2);
    const ox_tensor all = ox_resized(b, x, 2, heads / own);
    return ox_merge_axes(b, ox_expand(b, x, all.rank, all.dims), 1, 3);
}

// Step by step, as hl_graph_attention limits sizes. The rewrites fuse the steps where they can.
static ox_tensor attend(ox_builder *b, ox_tensor q, ox_tensor k, ox_tensor v, ox_tensor mask,
                        double scale) {
    enum { PRODUCT, CAPPED, MASKED, WEIGHTS, STEPS };
    const double cap = ox_float(b, "softcap", 0);
    ox_tensor steps[STEPS];
    steps[PRODUCT] = ox_scale(b, ox_dot(b, q, repeated_heads(b, k, q.dims[1])), scale);
    steps[CAPPED] = steps[PRODUCT];
    if (cap > 0)
        steps[CAPPED] =
            ox_scale(b, ox_unary(b, HL_TANH, ox_scale(b, steps[PRODUCT], 1 / cap)), cap);
    steps[MASKED] = ox_add(b, steps[CAPPED], mask);
    steps[WEIGHTS] = ox_softmax(b, steps[MASKED], 3);
    if (mask.present) { // A token with no key gives zeros, as on the CPU.
        const ox_tensor best = ox_reduce(b, HL_GREATEST, mask, 1U << 3);
        const ox_tensor blind = ox_with(b, HL_EQUAL, best, -INFINITY);
        steps[WEIGHTS] = ox_select(b, blind, ox_scalar(b, HL_F32, 0), steps[WEIGHTS]);
    }
    ox_set_output(b, 3, steps[ox_limit(ox_int(b, "qk_matmul_output_mode", 0), PRODUCT, WEIGHTS)]);
    return ox_matmul(b, steps[WEIGHTS], repeated_heads(b, v, q.dims[1]));
}

static ox_tensor attention(ox_builder *b) {
    if (b->node->version > 24)
        return ox_decline(b, "it is the Attention of opset %d; use opset 23 or 24",
                          b->node->version);
    const ox_tensor q = heads_first(b, 0, "q_num_heads");
    const ox_tensor k = ox_join(b, ox_input(b, 4), heads_first(b, 1, "kv_num_heads"), 2);
    const ox_tensor v = ox_join(b, ox_input(b, 5), heads_first(b, 2, "kv_num_heads"), 2);
    ox_set_output(b, 1, k);
    ox_set_output(b, 2, v);
    const ox_tensor mask = attention_mask(b, q.dims[2], k.dims[2]);
    const float scale = ox_float(b, "scale", 1 / sqrtf((float)q.dims[3]));
    const ox_tensor y = attend(b, q, k, v, mask, scale);
    return ox_input(b, 0).rank == 4 ? y : ox_merge_axes(b, swap_heads_and_tokens(b, y), 2, 4);
}

// Widens [batch, token, pair] to an entry for each element, as [batch, token, 1, element].
static ox_tensor rope_table(ox_builder *b, ox_tensor first, ox_tensor second, bool adjacent) {
    const int axis = adjacent ? 3 : 2;
    first = ox_insert_axis(b, first, axis);
    const ox_tensor both = ox_join(b, first, ox_insert_axis(b, second, axis), axis);
    return ox_insert_axis(b, ox_merge_axes(b, both, 2, 4), 2);
}

static ox_tensor rotary_embedding(ox_builder *b) {
    const ox_tensor input = ox_input(b, 0), positions = ox_input(b, 3);
    const bool adjacent = ox_int(b, "interleaved", 0);
    ox_tensor x = input.rank == 4 ? swap_heads_and_tokens(b, input)
                                  : split_heads(b, input, ox_int(b, "num_heads", 0));
    ox_tensor cosines = ox_input(b, 1), sines = ox_input(b, 2);
    if (positions.present) {
        cosines = ox_gather(b, cosines, positions, 0);
        sines = ox_gather(b, sines, positions, 0);
    }
    const int64_t width = ox_int(b, "rotary_embedding_dim", 0);
    const int64_t pairs = (width > 0 ? width : x.dims[3]) / 2;
    cosines = ox_slice(b, cosines, 2, 0, pairs);
    sines = ox_slice(b, sines, 2, 0, pairs);
    cosines = rope_table(b, cosines, cosines, adjacent);
    sines = rope_table(b, ox_unary(b, HL_NEG, sines), sines, adjacent);
    if (ox_needs_value(b, &x))
        x = ox_finish(b, x,
                      hl_graph_rope(b->graph, adjacent ? HL_ROPE_ADJACENT : HL_ROPE_HALVES, x.value,
                                    cosines.value, sines.value, 0));
    return input.rank == 4 ? swap_heads_and_tokens(b, x) : ox_reshape_like(b, x, input);
}

const ox_op ox_attention_ops[] = {
    {"Attention", .translate = attention},
    {"RotaryEmbedding", .translate = rotary_embedding},
    {0},
};
