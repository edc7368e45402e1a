// Starts the queries, has them attend to each set of keys, and writes their results.
#include "dsp/kernels/attention.h"

#include "dsp/kernels/attention_query.h"
#include "dsp/kernels/attention_weights.h"
#include "wire/attention.h"

enum { NO_EXPONENT = -1000 };

_Static_assert(sizeof(hl_query) == HL_VECTOR_BYTES && sizeof(hl_slice) == 3 * HL_VECTOR_BYTES,
               "as hl_attention_scratch_bytes has them");

HL_INLINE hl_vec *lay_out_side(hl_side *side, uint32_t channels, hl_vec *scratch) {
    const uint32_t count = hl_ceil_div(channels, HL_ATTENTION_SLICE);
    *side = (hl_side){count, (hl_slice *)(scratch + count * HL_ATTENTION_KEYS), scratch};
    return (hl_vec *)(side->slices + count);
}

// Splits q * factor into negated 16-bit significands and exponents. Denormals count as zero.
HL_INLINE void split_query(hl_vec *out, const float *q, uint32_t channels, float factor) {
    const uint32_t bits = hl_f32_bits(factor), field = bits >> 23 & 255;
    const hl_vec scale = hl_f32_significand(hl_splat(bits));
    const int32_t bias = field == 255 ? HL_EXPONENT_NAN
                         : field == 0 ? NO_EXPONENT
                                      : (int32_t)field - HL_F32_BIAS + 1;
    for (uint32_t at = 0; at < channels; at += HL_ATTENTION_SLICE, out += 2) {
        const hl_vec low = hl_load(q + at), high = hl_load(q + at + HL_WORDS);
        const hl_vec tops = Q6_Vh_vpacko_VwVw(high, low);
        const hl_vec product = Q6_Vh_vpacko_VwVw( // From 1 to 4, in Q13.
            hl_add(hl_mul_q31(hl_f32_significand(high), scale), 1 << 15),
            hl_add(hl_mul_q31(hl_f32_significand(low), scale), 1 << 15));
        const hl_vec size = Q6_Vuh_vmin_VuhVuh(product, hl_splat_h(INT16_MAX));
        const hl_vec signs = Q6_V_vxor_VV(tops, Q6_Vh_vsplat_R((int32_t)(bits >> 16)));
        const hl_vec fields = Q6_V_vand_VV(Q6_Vuh_vlsr_VuhR(tops, 7), hl_splat_h(255));
        const hl_pred used =
            Q6_Q_vcmp_gtand_QVhVh(hl_first_bytes((channels - at) * 2), fields, Q6_V_vzero());
        const hl_vec exponents =
            Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VhVh(fields, hl_splat_h(255)), hl_splat_h(HL_EXPONENT_NAN),
                          Q6_Vh_vadd_VhVh(fields, Q6_Vh_vsplat_R(bias)));
        out[0] = Q6_V_vand_QV(used, Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VhVh(Q6_V_vzero(), signs), size,
                                                  Q6_Vh_vsub_VhVh(Q6_V_vzero(), size)));
        out[1] = Q6_V_vmux_QVV(used, exponents, hl_splat_h((uint32_t)NO_EXPONENT));
    }
}

// What a query's sums are multiplied by. `sink` is in natural logarithms.
HL_INLINE float reciprocal_total(const hl_query *query, const float *sink) {
    if (!sink)
        return 1 / query->total;
    const float lead = *sink * (float)HL_LOG2_E - query->level, gap = __builtin_fabsf(lead);
    if (__builtin_isnan(lead))
        return lead;
    const int32_t halvings = gap < 255 ? (int32_t)gap : 255;
    const float decay =
        gap < 255 ? hl_decay_fraction(gap - (float)halvings) * hl_power_of_two(-halvings) : 0;
    return lead > 0 ? decay / (query->total * decay + (float)HL_TOP_WEIGHT)
                    : 1 / (query->total + decay * (float)HL_TOP_WEIGHT);
}

HL_INLINE void finish_query(float *y, const hl_query *query, const hl_vec *sums, uint32_t channels,
                            const float *sink) {
    const bool empty = query->total == 0;
    const hl_vec factor = hl_splat(
        query->failed ? HL_F32_NAN : hl_f32_bits(empty ? 1 : reciprocal_total(query, sink)));
    for (uint32_t at = 0; at < channels; at += HL_ATTENTION_SLICE, sums += 2) {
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

static __attribute__((noinline)) void start_queries(const hl_attention_task *t) {
    const hl_attention_args *args = t->args;
    for (uint32_t token = 0, index = 0; token < args->tokens; token++) {
        for (uint32_t head = 0; head < args->heads; head++) {
            const float *q = query_row(args->q, token, head);
            hl_query *query = hl_query_at(t, index++);
            query->mask =
                args->mask ? (const uint16_t *)(args->mask + token * args->mask_stride) : NULL;
            query->slope = args->has_terms ? q[args->k.channels + HL_TERM_SLOPE] : 1;
            query->level = query->total = 0;
            query->failed = false;
            split_query(query->vectors, q, args->k.channels, args->scale * (float)HL_LOG2_E);
        }
    }
}

static __attribute__((noinline)) void finish_queries(const hl_attention_task *t) {
    const hl_attention_args *args = t->args;
    for (uint32_t token = 0, index = 0; token < args->tokens; token++) {
        for (uint32_t head = 0; head < args->heads; head++) {
            const float *terms = query_row(args->q, token, head) + args->k.channels;
            const hl_query *query = hl_query_at(t, index++);
            finish_query(query_row(args->y, token, head), query, query->vectors + 2 * t->k.count,
                         args->v.channels, args->has_terms ? terms + HL_TERM_SINK : NULL);
        }
    }
}

void hl_attention_hvx(const hl_attention_args *args) {
    hl_attention_task t;
    t.args = args;
    t.spare =
        lay_out_side(&t.v, args->v.channels, lay_out_side(&t.k, args->k.channels, args->scratch));
    t.folded = t.spare + HL_ATTENTION_KEYS;
    hl_vec *token_room = t.folded + 2 * t.k.count;
    t.queries = token_room + HL_ATTENTION_TOKENS;
    t.query_vectors = 1 + 2 * (t.k.count + t.v.count);
    start_queries(&t);
    hl_visit_key_sets(args, token_room, HL_FOR_CORE(args->core, hl_attend), &t);
    finish_queries(&t);
}
