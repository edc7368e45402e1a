// Keys are taken a chunk at a time. The first set is what all tokens see of it, and what is left
// goes to halves of the tokens, to quarters and so on.
#include "dsp/kernels/attention_sets.h"

#include "dsp/kernels/f16.h"

enum {
    // A vector of bits has a word for each tile of a chunk: first of the keys that are visible, and
    // then of those among them whose mask is not zero.
    SIDE_BYTES = HL_SET_TILES * sizeof(uint32_t),
    // Sharing fewer groups of 8 keys would cost each query more than it saves.
    LEAST_SHARED_OCTETS = 4,
};

_Static_assert(2 * SIDE_BYTES == HL_VECTOR_BYTES, "the bits of a chunk fill a vector");

typedef union words {
    uint32_t at[HL_WORDS];
    hl_vec vector;
} words;

typedef struct walk {
    hl_vec *bits; // For each token, of the keys that are in none of its sets yet.
    uint32_t chunk, tokens;
    hl_set_visitor *visit;
    void *context;
} walk;

#define FOUR_BITS(i) 1 << (i), 2 << (i), 4 << (i), (int32_t)(8u << (i))
const hl_vec hl_lane_bits = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                             FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

static const _Alignas(HL_VECTOR_BYTES) uint16_t half_bits[HL_HALVES] = {
#define SIXTEEN_BITS 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768
    SIXTEEN_BITS, SIXTEEN_BITS, SIXTEEN_BITS, SIXTEEN_BITS};

static const words tile_starts = {{
#define SIXTEEN_STARTS 0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448, 480
    SIXTEEN_STARTS, SIXTEEN_STARTS}};

// The bits of 256 keys: in 8 words those that are visible, and in 8 more those that are biased.
HL_INLINE hl_vec mask_bits(const uint16_t *mask) {
    hl_vec lanes[8];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const hl_vec m = hl_load(mask + i * HL_HALVES);
        lanes[i] = Q6_V_vand_QnV(Q6_Q_vcmp_eq_VhVh(m, hl_splat_h(HL_F16_MINUS_INFINITY)),
                                 *(const hl_vec *)half_bits);
        lanes[i + 4] =
            Q6_V_vand_QnV(Q6_Q_vcmp_eq_VhVh(Q6_Vh_vadd_VhVh(m, m), Q6_V_vzero()), lanes[i]);
    }
    const hl_vec octets = hl_fold_all(lanes, 8, hl_sum_w, 2);
    return hl_fold(octets, octets, hl_sum_w, 2);
}

// Most chunks of a causal mask are all 0 or all minus infinity.
HL_INLINE bool is_uniform(const uint16_t *mask) {
    const uint16_t first = mask[0];
    if ((first != 0 && first != HL_F16_MINUS_INFINITY) || mask[HL_ATTENTION_KEYS - 1] != first)
        return false;
    hl_pred same = Q6_Q_vcmp_eq_VhVh(hl_load(mask), hl_splat_h(first));
#pragma unroll
    for (int at = HL_HALVES; at < HL_ATTENTION_KEYS; at += HL_HALVES)
        same = Q6_Q_vcmp_eqand_QVhVh(same, hl_load(mask + at), hl_splat_h(first));
    return hl_count_bytes(same, HL_VECTOR_BYTES) == HL_VECTOR_BYTES;
}

// The bits of `count` keys, which are all visible if there is no mask.
HL_INLINE hl_vec read_mask(const uint16_t *mask, uint32_t count) {
    hl_vec bits = Q6_V_vand_QR(hl_first_bytes(SIDE_BYTES), -1);
    if (count == HL_ATTENTION_KEYS && (!mask || is_uniform(mask)))
        return mask && mask[0] != 0 ? Q6_V_vzero() : bits;
    if (mask) {
        const hl_vec second =
            count > HL_ATTENTION_KEYS / 2 ? mask_bits(mask + HL_ATTENTION_KEYS / 2) : Q6_V_vzero();
        bits = Q6_V_lo_W(Q6_W_vshuff_VVR(second, mask_bits(mask), -SIDE_BYTES / 2));
    }
    // A word keeps as many bits as there are keys left where its tile starts.
    const hl_vec left = Q6_Vw_vsub_VwVw(hl_splat(count), tile_starts.vector);
    const hl_vec beyond = Q6_Vw_vasl_VwVw(hl_splat(UINT32_MAX), hl_max(left, 0));
    return Q6_V_vmux_QVV(hl_above(left, HL_TILE_KEYS - 1), bits,
                         Q6_V_vand_VV(bits, Q6_V_vnot_V(beyond)));
}

// How many groups of 8 keys have one that is visible.
HL_INLINE uint32_t octets_in(hl_vec bits) {
    return hl_count_bytes(Q6_Q_vand_VR(bits, -1), SIDE_BYTES);
}

HL_INLINE hl_vec or_w(hl_vec a, hl_vec b) {
    return Q6_V_vor_VV(a, b);
}

// Some key is visible.
static void visit_set(const walk *w, hl_vec bits, uint32_t first_token, uint32_t tokens) {
    const words all = {.vector = bits};
    const hl_vec any = Q6_V_vand_QnV(Q6_Q_vcmp_eq_VwVw(bits, Q6_V_vzero()), hl_lane_bits);
    const hl_vec full = Q6_V_vand_QV(Q6_Q_vcmp_eq_VwVw(bits, hl_splat(UINT32_MAX)), hl_lane_bits);
    const uint32_t present = (uint32_t)hl_first_word(hl_reduce(any, or_w, 4)),
                   whole = (uint32_t)hl_first_word(hl_reduce(full, or_w, 4)) & UINT16_MAX;
    const uint32_t first = (uint32_t)__builtin_ctz(present),
                   end = 32 - (uint32_t)__builtin_clz(present & UINT16_MAX);
    w->visit(w->context,
             &(hl_key_set){
                 .first = w->chunk + first * HL_TILE_KEYS,
                 .keys = (end - first) * HL_TILE_KEYS - (uint32_t)__builtin_clz(all.at[end - 1]),
                 .tiles = end - first,
                 .whole = (uint32_t)__builtin_ctz(~(whole >> first)),
                 .visible = all.at + first,
                 .biased = present > UINT16_MAX,
                 .first_token = first_token,
                 .tokens = tokens,
             });
}

// Makes a set of what these tokens have in common, if that pays. Returns whether keys are left.
HL_INLINE bool share(const walk *w, uint32_t first, uint32_t count) {
    hl_vec *bits = w->bits + first, by_all = bits[0], by_any = bits[0];
    for (uint32_t i = 1; i < count; i++) {
        by_all = Q6_V_vand_VV(by_all, bits[i]);
        by_any = Q6_V_vor_VV(by_any, bits[i]);
    }
    const uint32_t octets = octets_in(by_all);
    const bool is_all = count == 1 || octets_in(Q6_V_vxor_VV(by_all, by_any)) == 0;
    if (octets < (is_all ? 1 : LEAST_SHARED_OCTETS))
        return !is_all;
    const hl_vec shared =
        Q6_V_vmux_QVV(hl_first_bytes(SIDE_BYTES), by_all, Q6_V_vror_VR(by_all, SIDE_BYTES));
    if (!is_all || count < w->tokens)
        for (uint32_t i = 0; i < count; i++)
            bits[i] = Q6_V_vand_VV(bits[i], Q6_V_vnot_V(shared));
    visit_set(w, Q6_V_vand_VV(by_any, shared), first, count);
    return !is_all;
}

void hl_visit_key_sets(const hl_attention_args *args, hl_vec *room, hl_set_visitor *visit,
                       void *context) {
    walk w = {room, 0, args->tokens, visit, context};
    while (w.chunk < args->keys) {
        const uint32_t count = hl_min_u32(args->keys - w.chunk, HL_ATTENTION_KEYS);
        for (uint32_t token = 0; token < w.tokens; token++)
            room[token] = read_mask(
                args->mask ? (const uint16_t *)(args->mask + token * args->mask_stride) + w.chunk
                           : NULL,
                count);
        bool left = true;
        for (uint32_t size = 1u << (31 - __builtin_clz(2 * w.tokens - 1)); left; size /= 2) {
            left = false;
            for (uint32_t first = 0; first < w.tokens; first += size)
                left |= share(&w, first, hl_min_u32(w.tokens - first, size));
        }
        w.chunk += count;
    }
}
