// A lone query converts keys and values as it goes. Several share a converted copy, and take it two
// at a time. Dot products are exact either way, so both give the same bits.
#include "dsp/kernels/attention_query.h"

#include "attention_loops.h"
#include "dsp/kernels/attention_weights.h"

// What a set adds to a query's sums: its own times factor * 2^exponent, once those are halved.
typedef struct blend {
    int32_t factor; // Q15, in the high half.
    int32_t exponent;
    int32_t halvings; // Negative if there are no sums yet.
} blend;

// Fetches no further than the set goes, so a cache's unused part costs no bandwidth.
HL_INLINE void prefetch(const hl_cache *cache, const hl_key_set *set) {
    const uint32_t bytes = cache->type == HL_WIRE_F16
                               ? cache->channels * sizeof(uint16_t)
                               : cache->channels / HL_BLOCK * hl_wire_unit_bytes(HL_WIRE_Q8_0);
    hl_prefetch_box(cache->data + set->first * cache->stride, cache->stride, bytes, set->keys);
}

HL_INLINE hl_vec term_exponents(const hl_query *query, const hl_side *k, uint32_t slice) {
    return Q6_Vh_vadd_VhVh(query->vectors[2 * slice + 1], k->slices[slice].exponents);
}

// The query's significands, rounded to the exponent `top`.
HL_INLINE hl_vec aligned_terms(const hl_query *query, const hl_side *k, uint32_t slice,
                               hl_vec top) {
    const hl_vec below = Q6_Vh_vsub_VhVh(top, term_exponents(query, k, slice));
    const hl_vec factor = Q6_V_vand_QnV(Q6_Q_vcmp_gt_VhVh(below, hl_splat_h(15)),
                                        Q6_Vh_vasr_VhVh(hl_splat_h(0x8000), below));
    return Q6_Vh_vmpy_VhVh_s1_rnd_sat(query->vectors[2 * slice], factor);
}

// Folds the keys' exponents into the query, and scales it so that its magnitudes add up to less
// than 2^17. No dot product can then overflow. Gives the exponent of one.
HL_INLINE int32_t fold_slices(hl_vec *folded, const hl_query *query, hl_side k, uint32_t slices) {
    hl_vec top = term_exponents(query, &k, 0), size = hl_splat(0);
    for (uint32_t slice = 1; slice < slices; slice++)
        top = hl_max_h(top, term_exponents(query, &k, slice));
    top = hl_reduce(top, hl_max_h, 2);
    for (uint32_t slice = 0; slice < slices; slice++)
        size = Q6_Vw_vdmpyacc_VwVhRb(size, Q6_Vh_vabs_Vh(aligned_terms(query, &k, slice, top)),
                                     0x01010101);
    // Roundings may add up to a unit for each channel.
    const int32_t sum = hl_first_word(hl_reduce(size, hl_sum_w, 4)),
                  bound = sum + (int32_t)((uint64_t)sum * slices >> 10);
    top = Q6_Vh_vadd_VhVh(top, Q6_Vh_vsplat_R(Q6_R_max_RR(15 - Q6_R_cl0_R(bound), 0)));
    for (uint32_t slice = 0; slice < slices; slice++)
        folded[slice] = aligned_terms(query, &k, slice, top);
    return (int16_t)hl_first_word(top) - HL_F32_BIAS - 14;
}

HL_INLINE hl_scoring fold(hl_vec *folded, hl_query *query, const hl_attention_task *t,
                          const hl_key_set *set) {
    // Small heads have the least other work, so theirs is a copy with no loops.
    const int32_t exponent = t->k.count == 1 ? fold_slices(folded, query, t->k, 1)
                                             : fold_slices(folded, query, t->k, t->k.count);
    hl_scoring scoring = hl_scoring_of(exponent);
    query->failed |= exponent > HL_EXPONENT_NAN / 2;
    if (t->args->cap != 0)
        hl_scoring_add_cap(&scoring, exponent, t->args->cap);
    if (set->biased)
        hl_scoring_add_mask(&scoring, query->mask + set->first, query->slope);
    return scoring;
}

HL_INLINE int32_t halvings_between(float level, float higher) {
    return higher - level < 255 ? (int32_t)(higher - level) : 255;
}

// Adds the weights to the query's total.
HL_INLINE blend add_weights(hl_query *query, const hl_weights *weights, int32_t coarseness) {
    float top = (float)weights->top * hl_power_of_two(coarseness - HL_SCORE_BITS);
    if (weights->top == HL_SCORE_NAN || !(__builtin_fabsf(top) < __builtin_inff())) {
        query->failed = true;
        top = 0;
    }
    const float own = __builtin_fabsf(top) < 0x1p23f ? (float)((int32_t)top + (top > 0)) : top;
    const int32_t factor = (int32_t)__builtin_fmaf(hl_decay_fraction(own - top), INT16_MAX, 0.5f);
    const bool first = query->total == 0;
    const float level = first || own > query->level ? own : query->level;
    const blend b = {factor << 16, weights->dropped - halvings_between(own, level),
                     first ? -1 : halvings_between(query->level, level)};
    query->total = query->total * hl_power_of_two(-b.halvings) +
                   (float)weights->total * (float)factor * hl_power_of_two(b.exponent - 15);
    query->level = level;
    return b;
}

// x * 2^-halvings, where 0 <= halvings < 256. Infinities and NaNs stay.
HL_INLINE hl_vec halve(hl_vec x, int32_t halvings) {
    const hl_vec magnitude = hl_f32_abs(x);
    const hl_vec less = hl_f32_with_sign(hl_max(hl_add(magnitude, -(halvings << 23)), 0), x);
    return Q6_V_vmux_QVV(hl_above(magnitude, HL_F32_INFINITY - 1), x, less);
}

// `even` and `odd` are one slice's sums for the set.
static __attribute__((noinline)) void add_sums(hl_vec *sums, const blend *b, hl_vec even,
                                               hl_vec odd, hl_vec channel_exponents) {
    const hl_vec factor = hl_splat((uint32_t)b->factor);
    const hl_vec2 exponents =
        Q6_Ww_vadd_VhVh(channel_exponents, Q6_Vh_vsplat_R(b->exponent + HL_PACK_BIAS));
    even = hl_f32_from_fixed_or_nan(hl_mul_q31_coarse(even, factor), Q6_V_lo_W(exponents));
    odd = hl_f32_from_fixed_or_nan(hl_mul_q31_coarse(odd, factor), Q6_V_hi_W(exponents));
    if (b->halvings >= 0) {
        even = hl_f32_add(even, halve(sums[0], b->halvings));
        odd = hl_f32_add(odd, halve(sums[1], b->halvings));
    }
    sums[0] = even;
    sums[1] = odd;
}

HL_INLINE hl_vec *sums_of(hl_query *query, const hl_attention_task *t, uint32_t slice) {
    return query->vectors + 2 * (t->k.count + slice);
}

static __attribute__((noinline)) void dot_keys(hl_vec *dots, const hl_slice *keys, hl_vec folded,
                                               uint32_t tiles) {
    const hl_vec2 words = Q6_W_vshuff_VVR(folded, folded, 4);
    loop_score(tiles, keys->rows, keys->stride, keys->rows, keys->tops, Q6_V_lo_W(words),
               Q6_V_hi_W(words), dots);
}

// Gives a vector whose greatest lane is the greatest score.
HL_INLINE hl_vec score_alone(hl_vec *scores, const hl_attention_task *t, const hl_key_set *set,
                             const hl_scoring *scoring) {
    const uint32_t tiles = set->tiles;
    dot_keys(scores, t->k.slices, t->folded[0], tiles);
    for (uint32_t slice = 1; slice < t->k.count; slice++) {
        dot_keys(t->spare, t->k.slices + slice, t->folded[slice], tiles);
        for (uint32_t tile = 0; tile < tiles; tile++)
            scores[tile] = hl_sum_w(scores[tile], t->spare[tile]);
    }
    hl_vec peak = hl_splat((uint32_t)HL_SCORE_HIDDEN);
    uint32_t tile = 0;
    for (; scoring->cap == 0 && !scoring->mask && tile + 8 <= set->whole; tile += 8) {
#pragma unroll
        for (uint32_t i = 0; i < 8; i++) {
            scores[tile + i] = Q6_Vw_vasr_VwR(scores[tile + i], scoring->shift);
            peak = hl_max_w(peak, scores[tile + i]);
        }
    }
    for (; tile < tiles; tile++) {
        hl_vec x = scores[tile];
        hl_make_scores(&x, scoring, 1, tile, set->visible[tile]);
        scores[tile] = x;
        peak = hl_max_w(peak, x);
    }
    return peak;
}

static __attribute__((noinline)) void attend_alone(const hl_attention_task *t,
                                                   const hl_key_set *set, hl_query *query) {
    const hl_attention_args *args = t->args;
    hl_vec scores[HL_SET_TILES];
    hl_weights weights;
    for (uint32_t slice = 0; slice < t->k.count; slice++)
        hl_find_slice(t->k.slices + slice, &args->k, args->keys, slice, set,
                      t->k.room + slice * HL_ATTENTION_KEYS);
    const hl_scoring scoring = fold(t->folded, query, t, set);
    HL_THIS_CORE(hl_weigh)(&weights, scores, set->tiles, score_alone(scores, t, set, &scoring));
    const blend b = add_weights(query, &weights, scoring.coarseness);
    for (uint32_t slice = 0; slice < t->v.count; slice++) {
        hl_slice *values = t->v.slices;
        hl_vec sums[2] = {Q6_V_vzero(), Q6_V_vzero()};
        hl_find_slice(values, &args->v, args->keys, slice, set, t->spare);
        loop_mix(hl_ceil_div(set->keys, 8), values->rows, values->stride, values->tops,
                 weights.halves, sums);
        add_sums(sums_of(query, t, slice), &b, sums[0], sums[1], values->exponents);
    }
}

// `plain` is a constant, which says that there is neither a cap nor a mask to add.
HL_INLINE void score_pair(hl_vec scores[2][HL_SET_TILES], hl_vec peaks[2],
                          const hl_attention_task *t, const hl_key_set *set,
                          const hl_scoring scorings[2], bool plain) {
    const uint32_t slices = t->k.count, octets = hl_ceil_div(t->args->k.channels, 8),
                   tiles = set->tiles, *visible = set->visible;
    const hl_vec *pairs = t->k.room, *folded = t->folded;
    const hl_scoring shifts[2] = {{.shift = scorings[0].shift}, {.shift = scorings[1].shift}};
    peaks[0] = peaks[1] = hl_splat((uint32_t)HL_SCORE_HIDDEN);
    for (uint32_t tile = 0; tile < tiles; tile++, pairs += slices * HL_WORDS) {
        hl_vec x[2] = {Q6_V_vzero(), Q6_V_vzero()};
        loop_dots(octets, pairs, folded, folded + slices, x);
        hl_make_scores(x, plain ? shifts : scorings, 2, tile, visible[tile]);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            scores[i][tile] = x[i];
            peaks[i] = hl_max_w(peaks[i], x[i]);
        }
    }
}

// If `count` is 1, the second half of the products is wasted.
static __attribute__((noinline)) void attend_pair(const hl_attention_task *t, const hl_key_set *set,
                                                  uint32_t first, uint32_t count) {
    hl_vec scores[2][HL_SET_TILES], peaks[2];
    hl_scoring scorings[2];
    hl_weights weights[2];
    blend blends[2];
    __builtin_assume(count > 0);
    for (uint32_t i = 0; i < count; i++)
        scorings[i] = fold(t->folded + i * t->k.count, hl_query_at(t, first + i), t, set);
    if (count == 1)
        scorings[1] = scorings[0];
    if (scorings->cap == 0 && !scorings->mask)
        score_pair(scores, peaks, t, set, scorings, true);
    else
        score_pair(scores, peaks, t, set, scorings, false);
    for (uint32_t i = 0; i < count; i++) {
        HL_THIS_CORE(hl_weigh)(weights + i, scores[i], set->tiles, i == 0 ? peaks[0] : peaks[1]);
        blends[i] = add_weights(hl_query_at(t, first + i), weights + i, scorings[i].coarseness);
    }
    const uint32_t octets = hl_ceil_div(set->keys, 8);
    const hl_vec *a = weights[0].halves, *b = weights[count - 1].halves;
    for (uint32_t slice = 0; slice < t->v.count; slice++) {
        const hl_vec *pairs = t->v.room + slice * HL_ATTENTION_KEYS;
        hl_vec even[2] = {Q6_V_vzero(), Q6_V_vzero()}, odd[2] = {Q6_V_vzero(), Q6_V_vzero()};
        loop_dots(octets, pairs, a, b, even);
        loop_dots(octets, pairs + HL_ATTENTION_KEYS / 2, a, b, odd);
        add_sums(sums_of(hl_query_at(t, first), t, slice), blends, even[0], odd[0],
                 t->v.slices[slice].exponents);
        if (count == 2)
            add_sums(sums_of(hl_query_at(t, first + 1), t, slice), blends + 1, even[1], odd[1],
                     t->v.slices[slice].exponents);
    }
}

void HL_THIS_CORE(hl_attend)(void *context, const hl_key_set *set) {
    const hl_attention_task *t = context;
    const hl_attention_args *args = t->args;
    const uint32_t first = set->first_token * args->heads, end = first + set->tokens * args->heads;
    prefetch(&args->k, set);
    prefetch(&args->v, set);
    if (end - first == 1) {
        attend_alone(t, set, hl_query_at(t, first));
        return;
    }
    for (uint32_t slice = 0; slice < t->k.count; slice++) {
        hl_find_slice(t->k.slices + slice, &args->k, args->keys, slice, set, t->spare);
        hl_transpose_keys(t->k.room + slice * HL_WORDS, t->k.count * HL_WORDS, t->k.slices + slice,
                          set->tiles);
    }
    for (uint32_t slice = 0; slice < t->v.count; slice++) {
        hl_find_slice(t->v.slices + slice, &args->v, args->keys, slice, set, t->spare);
        hl_interleave_values(t->v.room + slice * HL_ATTENTION_KEYS, t->v.slices + slice, set->keys);
    }
    for (uint32_t index = first; index < end; index += 2)
        attend_pair(t, set, index, hl_min_u32(end - index, 2));
}
