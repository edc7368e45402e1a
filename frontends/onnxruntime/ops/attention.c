// Attention and rotary embeddings.
#include <inttypes.h>
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

// From [batch, token, head * channel] to [batch, token, head, channel].
static fe_tensor split_heads(fe_builder *b, fe_tensor x, int64_t heads) {
    if (x.rank != 3 || heads < 1)
        return fe_invalid(b, "%s cannot be split into %" PRId64 " heads", fe_describe(&x).text,
                          heads);
    return fe_reshape(b, x, FE_DIMS(x.dims[0], x.dims[1], heads, x.dims[2] / heads));
}

static fe_tensor swap_heads_and_tokens(fe_builder *b, fe_tensor x) {
    return fe_transpose(b, x, FE_ORDER(0, 2, 1, 3));
}

static fe_tensor heads_first(fe_builder *b, int input, const char *heads) {
    const fe_tensor x = ox_input(b, input);
    return x.rank == 4 ? x : swap_heads_and_tokens(b, split_heads(b, x, ox_int(b, heads, 0)));
}

// Adds to a mask, which may be absent, that only the `allowed` keys count.
static fe_tensor allowing(fe_builder *b, fe_tensor mask, fe_tensor allowed) {
    const fe_tensor open = mask.present ? mask : fe_scalar(b, HL_F32, 0);
    return fe_select(b, allowed, open, fe_scalar(b, HL_F32, -INFINITY));
}

static fe_tensor attention_mask(fe_builder *b, int64_t tokens, int64_t keys) {
    const fe_tensor past = ox_input(b, 4), lengths = fe_along(b, ox_input(b, 6), 0, 4);
    fe_tensor mask = ox_input(b, 3);
    if (mask.present) {
        mask = ox_input_element(b, 3)->is_bool ? allowing(b, FE_ABSENT, mask)
                                               : fe_cast(b, mask, HL_F32);
        mask = fe_with_rank(b, mask, 4);
        mask = fe_pad(b, mask, 3, 0, keys - mask.dims[3], fe_scalar(b, HL_F32, -INFINITY));
    }
    if (ox_int(b, "is_causal", 0)) {
        const double earlier = past.present ? (double)fe_dim(&past, 2) : 0;
        const fe_tensor last = fe_with(b, HL_ADD, fe_iota(b, HL_I32, tokens, 2, 4), earlier);
        mask = allowing(b, mask, fe_binary(b, HL_LESS_EQUAL, fe_iota(b, HL_I32, keys, 3, 4), last));
    }
    if (lengths.present)
        mask = allowing(b, mask, fe_binary(b, HL_LESS, fe_iota(b, HL_I64, keys, 3, 4), lengths));
    return mask;
}

static fe_tensor repeated_heads(fe_builder *b, fe_tensor x, int64_t heads) {
    const int64_t own = fe_dim(&x, 1);
    if (own == 0 || heads % own != 0)
        return fe_invalid(b, "%" PRId64 " heads cannot share %" PRId64, heads, own);
    x = fe_insert_axis(b, x, 2);
    const fe_tensor all = fe_resized(b, x, 2, heads / own);
    return fe_merge_axes(b, fe_expand(b, x, all.rank, all.dims), 1, 3);
}

// Step by step, as hl_graph_attention limits sizes. The rewrites fuse the steps where they can.
static fe_tensor attend(fe_builder *b, fe_tensor q, fe_tensor k, fe_tensor v, fe_tensor mask,
                        double scale) {
    enum { PRODUCT, CAPPED, MASKED, WEIGHTS, STEPS };
    const double cap = ox_float(b, "softcap", 0);
    fe_tensor steps[STEPS];
    steps[PRODUCT] = fe_scale(b, fe_dot(b, q, repeated_heads(b, k, q.dims[1])), scale);
    steps[CAPPED] = steps[PRODUCT];
    if (cap > 0)
        steps[CAPPED] =
            fe_scale(b, fe_unary(b, HL_TANH, fe_scale(b, steps[PRODUCT], 1 / cap)), cap);
    steps[MASKED] = fe_add(b, steps[CAPPED], mask);
    steps[WEIGHTS] = fe_softmax(b, steps[MASKED], 3);
    if (mask.present) { // A token with no key gives zeros, as on the CPU.
        const fe_tensor best = fe_reduce(b, HL_GREATEST, mask, 1U << 3);
        const fe_tensor blind = fe_with(b, HL_EQUAL, best, -INFINITY);
        steps[WEIGHTS] = fe_select(b, blind, fe_scalar(b, HL_F32, 0), steps[WEIGHTS]);
    }
    ox_set_output(b, 3, steps[fe_limit(ox_int(b, "qk_matmul_output_mode", 0), PRODUCT, WEIGHTS)]);
    return fe_matmul(b, steps[WEIGHTS], repeated_heads(b, v, q.dims[1]));
}

static fe_tensor attention(fe_builder *b) {
    if (b->node->version > 24)
        return fe_decline(b, "it is the Attention of opset %d; use opset 23 or 24",
                          b->node->version);
    const fe_tensor q = heads_first(b, 0, "q_num_heads");
    const fe_tensor k = fe_join(b, ox_input(b, 4), heads_first(b, 1, "kv_num_heads"), 2);
    const fe_tensor v = fe_join(b, ox_input(b, 5), heads_first(b, 2, "kv_num_heads"), 2);
    ox_set_output(b, 1, k);
    ox_set_output(b, 2, v);
    const fe_tensor mask = attention_mask(b, q.dims[2], k.dims[2]);
    const float scale = ox_float(b, "scale", 1 / sqrtf((float)q.dims[3]));
    const fe_tensor y = attend(b, q, k, v, mask, scale);
    return ox_input(b, 0).rank == 4 ? y : fe_merge_axes(b, swap_heads_and_tokens(b, y), 2, 4);
}

// Widens [batch, token, pair] to an entry for each element, as [batch, token, 1, element].
static fe_tensor rope_table(fe_builder *b, fe_tensor first, fe_tensor second, bool adjacent) {
    const int axis = adjacent ? 3 : 2;
    first = fe_insert_axis(b, first, axis);
    const fe_tensor both = fe_join(b, first, fe_insert_axis(b, second, axis), axis);
    return fe_insert_axis(b, fe_merge_axes(b, both, 2, 4), 2);
}

static fe_tensor rotary_embedding(fe_builder *b) {
    const fe_tensor input = ox_input(b, 0), positions = ox_input(b, 3);
    const bool adjacent = ox_int(b, "interleaved", 0);
    fe_tensor x = input.rank == 4 ? swap_heads_and_tokens(b, input)
                                  : split_heads(b, input, ox_int(b, "num_heads", 0));
    fe_tensor cosines = ox_input(b, 1), sines = ox_input(b, 2);
    if (positions.present) {
        cosines = fe_gather(b, cosines, positions, 0);
        sines = fe_gather(b, sines, positions, 0);
    }
    const int64_t width = ox_int(b, "rotary_embedding_dim", 0);
    const int64_t pairs = (width > 0 ? width : x.dims[3]) / 2;
    cosines = fe_slice(b, cosines, 2, 0, pairs);
    sines = fe_slice(b, sines, 2, 0, pairs);
    cosines = rope_table(b, cosines, cosines, adjacent);
    sines = rope_table(b, fe_unary(b, HL_NEG, sines), sines, adjacent);
    if (fe_needs_value(b, &x))
        x = fe_finish(b, x,
                      hl_graph_rope(b->graph, adjacent ? HL_ROPE_ADJACENT : HL_ROPE_HALVES, x.value,
                                    cosines.value, sines.value, 0));
    return input.rank == 4 ? swap_heads_and_tokens(b, x) : fe_reshape_like(b, x, input);
}

const ox_op ox_attention_ops[] = {
    {"Attention", .translate = attention},
    {"RotaryEmbedding", .translate = rotary_embedding},
    {0},
};
