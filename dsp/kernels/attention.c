// Keys are taken 512 at a time, and each query keeps a running result, as in flash attention.
//
// Of such a chunk, the keys that all tokens see are converted once, and the rest once per token. So
// a hidden key never enters an exponent, and the cost follows the keys in use, not the cache's
// size.
#include "dsp/kernels/attention.h"

#include "dsp/kernels/attention_weights.h"
#include "dsp/kernels/f16.h"
#include "dsp/kernels/f32.h"
#include "wire/attention.h"

enum { NO_EXPONENT = -1000, LEAST_TOKENS_TO_TRANSPOSE = 8 };

// The keys of a chunk that a token sees, and those among them whose mask is not zero.
typedef union key_bits {
    struct {
        uint32_t visible[HL_CHUNK_TILES], biased[HL_CHUNK_TILES];
    };
    hl_vec vector;
} key_bits;

_Static_assert(2 * HL_CHUNK_TILES == HL_WORDS, "they fill a vector");

// A set of keys, as the tiles of a chunk that hold any.
typedef struct key_set {
    uint32_t tiles;
    uint32_t whole; // How many of the first tiles are full, and follow each other.
    uint32_t visible[HL_CHUNK_TILES], first_key[HL_CHUNK_TILES];
    hl_tiles_state state;
    bool transposed; // The keys are, whatever the state of the values.
} key_set;

// The keys or the values. Each slice of 64 channels has its own tiles and exponents.
typedef struct side {
    hl_cache cache;
    uint32_t slices;
    bool aligned;
    hl_vec *fixed; // HL_ATTENTION_KEYS vectors per slice.
    hl_vec *peaks;
} side;

// What a query has gathered so far: its result is sums / total, and both are scaled by 2^-level.
typedef struct query {
    hl_vec *factors; // Per slice of the keys: Q14 significands, then biased exponents.
    hl_vec *sums;    // Per slice of the values: float32 even channels, then odd ones.
    float slope, sink;
    float level;
    float total; // 0 until it has seen a key.
    bool failed; // It has met a score that is not finite.
} query;

typedef struct task {
    const hl_attention_args *args;
    side k, v;
    query queries[HL_ATTENTION_TOKENS * HL_ATTENTION_MAX_HEADS];
} task;

static const _Alignas(HL_VECTOR_BYTES) uint16_t half_bits[HL_HALVES] = {
#define SIXTEEN_BITS 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768
    SIXTEEN_BITS, SIXTEEN_BITS, SIXTEEN_BITS, SIXTEEN_BITS};

static const _Alignas(HL_VECTOR_BYTES) uint32_t tile_starts[HL_WORDS] = {
#define SIXTEEN_STARTS 0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448, 480
    SIXTEEN_STARTS, SIXTEEN_STARTS};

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

// Reads the mask of `count` keys, or sees them all if there is none.
static void read_mask(key_bits *bits, const uint16_t *mask, uint32_t count) {
    enum { SIDE_BYTES = sizeof bits->visible };
    hl_vec words = Q6_V_vand_QR(hl_first_bytes(SIDE_BYTES), -1);
    if (mask) {
        const hl_vec second =
            count > HL_ATTENTION_KEYS / 2 ? mask_bits(mask + HL_ATTENTION_KEYS / 2) : Q6_V_vzero();
        words = Q6_V_lo_W(Q6_W_vshuff_VVR(second, mask_bits(mask), -SIDE_BYTES / 2));
    }
    // A word keeps as many bits as there are keys left where its tile starts.
    const hl_vec left = Q6_Vw_vsub_VwVw(hl_splat(count), *(const hl_vec *)tile_starts);
    const hl_vec beyond = Q6_Vw_vasl_VwVw(hl_splat(UINT32_MAX), hl_max(left, 0));
    bits->vector = Q6_V_vmux_QVV(hl_above(left, HL_TILE_KEYS - 1), words,
                                 Q6_V_vand_VV(words, Q6_V_vnot_V(beyond)));
}

static hl_vec *start_side(side *s, hl_cache cache, hl_vec *scratch) {
    const uint32_t slices = hl_ceil_div(cache.channels, HL_ATTENTION_SLICE);
    *s = (side){
        .cache = cache,
        .slices = slices,
        .aligned =
            ((uintptr_t)cache.data | cache.stride | cache.channels * 2) % HL_VECTOR_BYTES == 0,
        .fixed = scratch,
        .peaks = scratch + slices * HL_ATTENTION_KEYS,
    };
    return s->peaks + slices;
}

// Splits q * scale * log2(e) into 16-bit significands and exponents.
static void start_query(query *qy, const float *q, uint32_t channels, float scale) {
    const hl_vec factor = hl_splat(hl_f32_bits(scale * (float)HL_LOG2_E));
    for (uint32_t at = 0; at < channels; at += HL_ATTENTION_SLICE) {
        hl_vec significands[2], exponents[2];
#pragma unroll
        for (uint32_t half = 0; half < 2; half++) {
            const hl_vec x = hl_f32_mul(hl_load(q + at + half * HL_WORDS), factor);
            exponents[half] = hl_f32_exponent(hl_f32_abs(x));
            const hl_vec rounded = Q6_Vw_vadd_VwVw_sat(hl_f32_significand(x), hl_splat(1 << 15));
            significands[half] =
                Q6_V_vmux_QVV(hl_above(x, -1), rounded, Q6_Vw_vsub_VwVw(hl_splat(0xffff), rounded));
        }
        const hl_vec exponent = Q6_Vh_vpacke_VwVw(exponents[1], exponents[0]);
        const hl_pred used =
            Q6_Q_vcmp_gtand_QVhVh(hl_first_bytes((channels - at) * 2), exponent, Q6_V_vzero());
        const hl_pred nonfinite = Q6_Q_vcmp_eqand_QVhVh(used, exponent, hl_splat_h(255));
        hl_vec *out = qy->factors + at / HL_ATTENTION_SLICE * 2;
        out[0] = Q6_V_vand_QV(used, Q6_Vh_vpacko_VwVw(significands[1], significands[0]));
        out[1] = Q6_V_vmux_QVV(nonfinite, hl_splat_h(HL_EXPONENT_NAN),
                               Q6_V_vmux_QVV(used, exponent, hl_splat_h((uint32_t)NO_EXPONENT)));
    }
}

HL_INLINE hl_tiles tiles_of(const side *s, const key_set *set, uint32_t slice) {
    const hl_vec *source = (const hl_vec *)(s->cache.data + set->first_key[0] * s->cache.stride);
    return (hl_tiles){source + slice, s->cache.stride, s->aligned ? set->whole : 0, set->tiles,
                      s->fixed + slice * HL_ATTENTION_KEYS};
}

// Fetches no further than the set goes, so a cache's unused part costs no bandwidth.
HL_INLINE void prefetch(const side *s, const key_set *set) {
    const uint32_t last = set->tiles - 1;
    const uint32_t keys = set->first_key[last] - set->first_key[0] + HL_TILE_KEYS -
                          (uint32_t)__builtin_clz(set->visible[last]);
    hl_prefetch_box(s->cache.data + set->first_key[0] * s->cache.stride, s->cache.stride,
                    s->cache.channels * 2, keys);
}

static void find_peaks(const side *s, const key_set *set) {
    for (uint32_t slice = 0; slice < s->slices; slice++) {
        const uint8_t *column = s->cache.data + slice * HL_VECTOR_BYTES;
        const hl_tiles tiles = tiles_of(s, set, slice);
        for (uint32_t i = tiles.direct; i < set->tiles; i++)
            hl_tile_stage(tiles.fixed + i * HL_TILE_KEYS,
                          column + set->first_key[i] * s->cache.stride, s->cache.stride,
                          set->visible[i], s->cache.channels - slice * HL_ATTENTION_SLICE);
        s->peaks[slice] = hl_tiles_peak(&tiles);
    }
}

// A channel's numbers are fixed * 2^this. It is huge if one of them is not finite.
HL_INLINE hl_vec channel_exponents(hl_vec peak, int headroom) {
    const hl_vec exponents =
        Q6_Vh_vasracc_VhVhR(hl_splat_h((uint32_t)(-24 - headroom)), hl_f16_excess(peak), 10);
    return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VhVh(peak, hl_splat_h(HL_F16_INFINITY)),
                         hl_splat_h(HL_EXPONENT_NAN), exponents);
}

// The keys' exponents are folded into the query, which is then scaled to fill 16 bits.
static __attribute__((noinline)) void score_keys(hl_scores *scores, const side *k,
                                                 const key_set *set, const query *qy) {
    hl_vec top = hl_splat_h((uint32_t)INT16_MIN);
    for (uint32_t slice = 0; slice < k->slices; slice++)
        top = hl_max_h(top, Q6_Vh_vadd_VhVh(qy->factors[2 * slice + 1],
                                            channel_exponents(k->peaks[slice], HL_KEY_HEADROOM)));
    top = hl_reduce(top, hl_max_h, 2);
    const int32_t room = 31 - __builtin_clz(2 * k->slices - 1); // For the sum over slices.

    for (uint32_t slice = 0; slice < k->slices; slice++) {
        const hl_vec exponents = Q6_Vh_vadd_VhVh(
            qy->factors[2 * slice + 1], channel_exponents(k->peaks[slice], HL_KEY_HEADROOM));
        const hl_vec below = Q6_Vh_vmin_VhVh(Q6_Vh_vsub_VhVh(top, exponents), hl_splat_h(15));
        const hl_vec folded = Q6_Vh_vasr_VhVh(qy->factors[2 * slice], below);
        const hl_tiles tiles = tiles_of(k, set, slice);
        hl_vec dots[HL_CHUNK_TILES], *out = slice == 0 ? scores->lanes : dots;
        hl_tiles_score(&tiles, set->transposed ? HL_TILES_TRANSPOSED : set->state,
                       hl_f16_excess(k->peaks[slice]), folded, out);
        for (uint32_t i = 0; k->slices > 1 && i < set->tiles; i++)
            scores->lanes[i] =
                Q6_Vw_vasracc_VwVwR(slice == 0 ? Q6_V_vzero() : scores->lanes[i], out[i], room);
    }
    scores->exponent = (int16_t)hl_first_word(top) - HL_F32_BIAS - 14 + HL_TILE_SCORE_BITS + room;
}

// x * 2^-halvings, where 0 <= halvings < 256. Infinities and NaNs stay.
HL_INLINE hl_vec halve(hl_vec x, int32_t halvings) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_vec less = hl_f32_with_sign(hl_max(hl_add(magnitude, -(halvings << 23)), 0), x);
    return Q6_V_vmux_QVV(hl_above(magnitude, HL_F32_INFINITY - 1), x, less);
}

HL_INLINE int32_t halvings_between(float level, float higher) {
    return higher - level < 255 ? (int32_t)(higher - level) : 255;
}

HL_INLINE float power_of_two(int32_t exponent) {
    return hl_f32_from_bits((uint32_t)Q6_R_max_RR(exponent + HL_F32_BIAS, 0) << 23);
}

static __attribute__((noinline)) void mix_values(query *qy, const side *v, const key_set *set,
                                                 const hl_weights *weights) {
    const bool first = qy->total == 0;
    const float level = first || weights->level > qy->level ? weights->level : qy->level;
    const int32_t old_halvings = first ? 0 : halvings_between(qy->level, level);
    const int32_t exponent = weights->exponent - halvings_between(weights->level, level);
    qy->total =
        qy->total * power_of_two(-old_halvings) + (float)weights->total * power_of_two(exponent);
    qy->level = level;

    for (uint32_t slice = 0; slice < v->slices; slice++) {
        const hl_tiles tiles = tiles_of(v, set, slice);
        const hl_vec2 sums =
            hl_tiles_mix(&tiles, set->state, hl_f16_excess(v->peaks[slice]), weights->quads);
        const hl_vec2 exponents =
            Q6_Ww_vadd_VhVh(channel_exponents(v->peaks[slice], HL_VALUE_HEADROOM),
                            hl_splat_h((uint32_t)(exponent + HL_PACK_BIAS)));
        hl_vec even = hl_f32_from_fixed_or_nan(Q6_V_lo_W(sums), Q6_V_lo_W(exponents));
        hl_vec odd = hl_f32_from_fixed_or_nan(Q6_V_hi_W(sums), Q6_V_hi_W(exponents));
        hl_vec *out = qy->sums + 2 * slice;
        if (!first) {
            even = hl_f32_add(even, halve(out[0], old_halvings));
            odd = hl_f32_add(odd, halve(out[1], old_halvings));
        }
        out[0] = even;
        out[1] = odd;
    }
}

// Returns false if no key is visible.
HL_INLINE bool list_tiles(key_set *set, uint32_t chunk, const key_bits *keys) {
    uint32_t present = 0, count = 0;
#pragma unroll
    for (uint32_t i = 0; i < HL_CHUNK_TILES; i++)
        present |= (uint32_t)(keys->visible[i] != 0) << i;
    const uint32_t first = (uint32_t)Q6_R_ct0_R((int32_t)present);
    uint32_t whole = 0;
    for (; present != 0; present &= present - 1, count++) {
        const uint32_t i = (uint32_t)__builtin_ctz(present);
        set->visible[count] = keys->visible[i];
        set->first_key[count] = chunk + i * HL_TILE_KEYS;
        whole += (i == first + whole) & (keys->visible[i] == UINT32_MAX);
    }
    set->tiles = count;
    set->whole = whole;
    return count > 0;
}

// Has tokens `begin` to `end` attend to the visible `keys` of a chunk. If any key is biased for one
// of them, the masks of all are added.
static void attend(task *t, uint32_t chunk, const key_bits *keys, uint32_t begin, uint32_t end) {
    const hl_attention_args *args = t->args;
    key_set set;
    if (!list_tiles(&set, chunk, keys))
        return;
    set.state = (end - begin) * args->heads == 1 ? HL_TILES_FOR_ONE : HL_TILES_FOR_MANY;
    prefetch(&t->k, &set);
    prefetch(&t->v, &set);
    find_peaks(&t->k, &set);
    find_peaks(&t->v, &set);
    // This rounds differently, so it must not depend on the heads in a task, which threads decide.
    set.transposed = end - begin >= LEAST_TOKENS_TO_TRANSPOSE;
    for (uint32_t slice = 0; set.transposed && slice < t->k.slices; slice++) {
        const hl_tiles tiles = tiles_of(&t->k, &set, slice);
        hl_tiles_transpose(&tiles, hl_f16_excess(t->k.peaks[slice]));
    }
    uint32_t biased = 0;
#pragma unroll
    for (uint32_t i = 0; i < HL_CHUNK_TILES; i++)
        biased |= keys->biased[i];

    hl_scores scores;
    hl_weights weights;
    scores.cap = args->cap;
    scores.tiles = set.tiles;
    scores.whole = set.whole;
    scores.visible = set.visible;
    scores.first_key = set.first_key;
    for (uint32_t token = begin; token < end; token++) {
        scores.mask = biased ? (const uint16_t *)(args->mask + token * args->mask_stride) : NULL;
        for (uint32_t head = 0; head < args->heads; head++) {
            query *qy = &t->queries[token * args->heads + head];
            scores.slope = qy->slope;
            score_keys(&scores, &t->k, &set, qy);
            qy->failed |= !hl_attention_weights(&weights, &scores);
            mix_values(qy, &t->v, &set, &weights);
            set.state = HL_TILES_CONVERTED;
        }
    }
}

static void attend_chunk(task *t, uint32_t chunk) {
    const hl_attention_args *args = t->args;
    key_bits bits[HL_ATTENTION_TOKENS];
    hl_vec by_all = hl_splat(UINT32_MAX), by_any = Q6_V_vzero();
    for (uint32_t token = 0; token < args->tokens; token++) {
        const uint16_t *mask =
            args->mask ? (const uint16_t *)(args->mask + token * args->mask_stride) + chunk : NULL;
        read_mask(&bits[token], mask, hl_min_u32(args->keys - chunk, HL_ATTENTION_KEYS));
        by_all = Q6_V_vand_VV(by_all, bits[token].vector);
        by_any = Q6_V_vor_VV(by_any, bits[token].vector);
    }
    const hl_pred visible_side = hl_first_bytes(sizeof bits->visible);
    const hl_vec shared =
        Q6_V_vmux_QVV(visible_side, by_all, Q6_V_vror_VR(by_all, sizeof bits->visible));
    attend(t, chunk, &(key_bits){.vector = Q6_V_vand_VV(by_any, shared)}, 0, args->tokens);
    for (uint32_t token = 0; args->tokens > 1 && token < args->tokens; token++)
        attend(t, chunk,
               &(key_bits){.vector = Q6_V_vand_VV(bits[token].vector, Q6_V_vnot_V(shared))}, token,
               token + 1);
}

static void finish_query(float *y, const query *qy, uint32_t channels) {
    const bool empty = qy->total == 0;
    const float gap = qy->sink - qy->level * (float)(1 / HL_LOG2_E);
    const float e =
        (float)hl_first_word(hl_decay_q30(hl_exp_negative(hl_splat(hl_f32_bits(gap))))) * 0x1p-30f;
    const hl_vec factor = hl_splat(qy->failed ? HL_F32_NAN
                                              : hl_f32_bits(empty     ? 1
                                                            : gap > 0 ? e / (qy->total * e + 1)
                                                                      : 1 / (qy->total + e)));
    for (uint32_t at = 0; at < channels; at += HL_ATTENTION_SLICE) {
        const hl_vec *sums = qy->sums + at / HL_WORDS;
        const hl_vec2 ordered = empty ? Q6_W_vzero() : Q6_W_vshuff_VVR(sums[1], sums[0], -4);
        const hl_vec low = hl_f32_mul(Q6_V_lo_W(ordered), factor),
                     high = hl_f32_mul(Q6_V_hi_W(ordered), factor);
        hl_store_upto(y + at, low, (channels - at) * sizeof *y);
        if (channels - at > HL_WORDS)
            hl_store_upto(y + at + HL_WORDS, high, (channels - at - HL_WORDS) * sizeof *y);
    }
}

HL_INLINE float *query_row(hl_queries rows, uint32_t token, uint32_t head) {
    return (float *)(rows.data + token * rows.token_stride + head * rows.head_stride);
}

void hl_attention_f16_hvx(const hl_attention_args *args) {
    task t;
    t.args = args;
    hl_vec *scratch = start_side(&t.v, args->v, start_side(&t.k, args->k, args->scratch));
    query *qy = t.queries;
    for (uint32_t token = 0; token < args->tokens; token++) {
        for (uint32_t head = 0; head < args->heads; head++, qy++) {
            *qy = (query){.factors = scratch, .sums = scratch + 2 * t.k.slices};
            const float *terms = query_row(args->q, token, head) + args->k.channels;
            qy->slope = args->has_terms ? terms[HL_TERM_SLOPE] : 1;
            qy->sink = args->has_terms ? terms[HL_TERM_SINK] : -__builtin_inff();
            scratch += 2 * (t.k.slices + t.v.slices);
            start_query(qy, query_row(args->q, token, head), args->k.channels, args->scale);
        }
    }
    for (uint32_t chunk = 0; chunk < args->keys;
         chunk += hl_min_u32(args->keys - chunk, HL_ATTENTION_KEYS))
        attend_chunk(&t, chunk);
    qy = t.queries;
    for (uint32_t token = 0; token < args->tokens; token++)
        for (uint32_t head = 0; head < args->heads; head++, qy++)
            finish_query(query_row(args->y, token, head), qy, args->v.channels);
}
