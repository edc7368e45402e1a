// The state stays in 32-bit fixed point from the first token to the last, with an exponent for each
// row. Queries and keys read it in 16 bits, so those products cost one multiplication each. What is
// written lasts, so it has the whole key. A decay that is the same for the whole head costs
// nothing: it goes into the exponents and one common factor.
//
// Rows do not depend on each other. They are taken 32 at a time, a block, so that what is one
// number for a row is computed for all of the block in one vector.
#include "dsp/kernels/delta_rule.h"

#include "dsp/kernels/f32.h"
#include "dsp/kernels/groups.h"
#include "wire/delta_rule.h"

enum {
    VECTORS = HL_DELTA_MOST_CHANNELS / HL_WORDS, // In a row.
    BLOCKS = HL_DELTA_MOST_CHANNELS / HL_WORDS,
    GROUP = 8, // Rows that are in registers together.
    // A row's bound rises with each token even if the row does not, which wastes up to 4 bits.
    TOKENS_PER_MEASURE = 16,
    MEAN_BITS = 7, // Dot products are means, which cannot overflow.
};

_Static_assert(1 << MEAN_BITS == HL_DELTA_MOST_CHANNELS, "a mean is over a whole row");

typedef struct row {
    hl_vec v[VECTORS];
} row;

// A number for each row of a block.
typedef union lanes {
    hl_vec all;
    uint32_t at[HL_WORDS];
} lanes;

// An element stands for itself * factor * 2^(exponent - 157), as for hl_f32_to_fixed. An exponent
// near HL_EXPONENT_NAN makes the whole row NaN.
typedef struct block {
    row rows[HL_WORDS];
    lanes exponents;
    hl_vec bounds; // No element of the row is larger.
    lanes shifts, updates;
} block;

_Static_assert(BLOCKS * sizeof(block) <= HL_DELTA_SCRATCH_BYTES, "the host sizes the scratch");

// Each element stands for a fraction in Q31 of 2^(exponent - 126).
typedef struct scaled_row {
    row fractions;
    hl_vec exponent;
} scaled_row;

// The scalars of one token.
typedef struct gates {
    float beta, factor, inverse_factor;
    int32_t decay_exponent;
} gates;

HL_INLINE float *line(hl_float_lines lines, uint32_t i) {
    return (float *)(lines.data + i * lines.stride);
}

HL_INLINE hl_vec splat_float(float x) {
    return hl_splat(hl_f32_bits(x));
}

HL_INLINE hl_vec mean_of_two(hl_vec a, hl_vec b) {
    return Q6_Vw_vavg_VwVw(a, b);
}

HL_INLINE hl_vec combined(row r, hl_combine_fn *combine) {
    return combine(combine(r.v[0], r.v[1]), combine(r.v[2], r.v[3]));
}

HL_INLINE row masks_for(uint32_t channels) {
    row masks;
#pragma unroll
    for (uint32_t i = 0; i < VECTORS; i++)
        masks.v[i] =
            channels > i * HL_WORDS
                ? Q6_V_vand_QR(hl_first_bytes((channels - i * HL_WORDS) * sizeof(float)), -1)
                : Q6_V_vzero();
    return masks;
}

HL_INLINE row load_row(const float *x, const row *masks) {
    row r;
#pragma unroll
    for (int i = 0; i < VECTORS; i++)
        r.v[i] = Q6_V_vand_VV(hl_load(x + i * HL_WORDS), masks->v[i]);
    return r;
}

// The largest magnitude in each lane.
HL_INLINE hl_vec float_peaks(row r) {
#pragma unroll
    for (int i = 0; i < VECTORS; i++)
        r.v[i] = hl_f32_abs(r.v[i]);
    return combined(r, hl_max_w);
}

HL_INLINE hl_vec or_nan_exponent(hl_vec exponent, hl_vec float_exponent) {
    return Q6_V_vmux_QVV(hl_above(float_exponent, 254), hl_splat(HL_EXPONENT_NAN), exponent);
}

HL_INLINE scaled_row scale_row(row r) {
    const hl_vec top = hl_f32_exponent(hl_reduce(float_peaks(r), hl_max_w, sizeof(float)));
#pragma unroll
    for (int i = 0; i < VECTORS; i++)
        r.v[i] = hl_f32_to_fixed(r.v[i], top);
    return (scaled_row){r, or_nan_exponent(top, top)};
}

// For products that read only the high halves of the fractions.
HL_INLINE scaled_row rounded(scaled_row r) {
#pragma unroll
    for (int i = 0; i < VECTORS; i++)
        r.fractions.v[i] = Q6_Vw_vadd_VwVw_sat(r.fractions.v[i], hl_splat(1 << 15));
    return r;
}

// Visits each row of a block, and combines all lanes of what that gives into the row's lane.
typedef hl_vec row_fn(block *b, uint32_t i, const void *context);

HL_INLINE hl_vec over_rows(block *b, row_fn *visit, const void *context, hl_combine_fn *combine) {
    hl_vec groups[HL_WORDS / GROUP];
#pragma nounroll
    for (uint32_t group = 0; group < HL_WORDS / GROUP; group++) {
        hl_vec results[GROUP];
#pragma unroll
        for (uint32_t i = 0; i < GROUP; i++)
            results[i] = visit(b, group * GROUP + i, context);
        groups[group] = hl_fold_all(results, GROUP, combine, sizeof(int32_t));
    }
    return hl_fold_all(groups, HL_WORDS / GROUP, combine, sizeof(int32_t));
}

// --- From floats and back ---

typedef struct source {
    hl_float_lines lines;
    uint32_t last;
    row masks;
} source;

// A block that is not full repeats its last row.
HL_INLINE hl_vec fetch_row(block *b, uint32_t i, const void *context) {
    const source *s = context;
    const row r = load_row(line(s->lines, hl_min_u32(i, s->last)), &s->masks);
    b->rows[i] = r;
    return float_peaks(r);
}

static void load_block(block *restrict b, hl_float_lines lines, uint32_t rows, uint32_t channels) {
    const source s = {lines, rows - 1, masks_for(channels)};
    const hl_vec top = hl_f32_exponent(over_rows(b, fetch_row, &s, hl_max_w));
    b->shifts.all = hl_add(top, 1);
    b->exponents.all = or_nan_exponent(b->shifts.all, top);
    b->bounds = hl_splat(1 << 30);
#pragma unroll 4
    for (uint32_t i = 0; i < HL_WORDS; i++) {
        const hl_vec exponent = hl_splat(b->shifts.at[i]);
#pragma unroll
        for (int j = 0; j < VECTORS; j++)
            b->rows[i].v[j] = hl_f32_to_fixed(b->rows[i].v[j], exponent);
    }
}

static void store_block(hl_float_lines lines, const block *restrict b, uint32_t rows,
                        uint32_t channels, float factor) {
    const hl_vec factor_q30 = hl_splat((uint32_t)(int32_t)(factor * 0x1p30f));
#pragma nounroll
    for (uint32_t i = 0; i < rows; i++) {
        const hl_vec exponent = hl_splat(b->exponents.at[i]);
        row r;
#pragma unroll
        for (int j = 0; j < VECTORS; j++)
            r.v[j] = hl_f32_from_fixed_or_nan(hl_mul_q31(b->rows[i].v[j], factor_q30), exponent);
        hl_store_vectors((uint8_t *)line(lines, i), r.v, VECTORS, channels * sizeof(float));
    }
}

// --- One token ---

HL_INLINE hl_vec fixed_peaks(block *b, uint32_t i, const void *context) {
    row r = b->rows[i];
#pragma unroll
    for (int j = 0; j < VECTORS; j++)
        r.v[j] = Q6_Vw_vabs_Vw_sat(r.v[j]);
    return combined(r, hl_max_w);
}

static void measure(block *b) {
    b->bounds = over_rows(b, fixed_peaks, NULL, hl_max_w);
}

HL_INLINE hl_vec decay_row(block *b, uint32_t i, const void *context) {
    const row *decays = context;
#pragma unroll
    for (int j = 0; j < VECTORS; j++)
        b->rows[i].v[j] = hl_mul_q31(b->rows[i].v[j], decays->v[j]);
    return fixed_peaks(b, i, NULL);
}

static void decay_channels(block *blocks, uint32_t count, const float *decays, uint32_t channels) {
    const row masks = masks_for(channels);
    const scaled_row d = scale_row(load_row(decays, &masks));
    for (block *b = blocks; b < blocks + count; b++) {
        b->bounds = over_rows(b, decay_row, &d.fractions, hl_max_w);
        b->exponents.all = Q6_Vw_vadd_VwVw(b->exponents.all, hl_add(d.exponent, -126));
    }
}

// Keeps the factor from 1 to 2, with the rest of its product with the decay in the exponent.
HL_INLINE gates next_gates(float factor, float beta, float decay) {
    const uint32_t bits = hl_f32_bits(decay), exponent_mask = HL_F32_INFINITY;
    const int32_t exponent = (int32_t)((bits & exponent_mask) >> 23);
    factor *= hl_f32_from_bits((bits & ~exponent_mask) | HL_F32_ONE);
    const bool halves = __builtin_fabsf(factor) >= 2;
    factor *= halves ? 0.5f : 1;
    return (gates){beta, factor, 1 / factor,
                   exponent == 255 ? HL_EXPONENT_NAN
                   : exponent == 0 ? HL_EXPONENT_ZERO
                                   : exponent - HL_F32_BIAS + halves};
}

HL_INLINE hl_vec products(row r, const row *fractions) {
#pragma unroll
    for (int j = 0; j < VECTORS; j++)
        r.v[j] = hl_mul_q31_coarse(r.v[j], fractions->v[j]);
    return combined(r, mean_of_two);
}

// The dot products, less the common factor, from the means of `products`.
HL_INLINE hl_vec dots_of(hl_vec means, hl_vec row_exponents, hl_vec exponent) {
    return hl_f32_from_fixed_or_nan(
        means, Q6_Vw_vadd_VwVw(row_exponents, hl_add(exponent, MEAN_BITS - HL_F32_BIAS)));
}

typedef struct token {
    scaled_row q, k;
    row whole_k;
} token;

HL_INLINE hl_vec recall_row(block *b, uint32_t i, const void *context) {
    return products(b->rows[i], &((const token *)context)->k.fractions);
}

// Picks exponents under which both the old row and what it gains stay below 2^30.
HL_INLINE void make_room(block *b, hl_vec exponents, hl_vec errors, hl_vec key_exponent) {
    const hl_vec error_exponents = hl_f32_exponent(hl_f32_abs(errors));
    const hl_vec key_power = hl_add(key_exponent, -126);
    const hl_vec for_old = Q6_Vw_vsub_VwVw(exponents, Q6_Vw_vnormamt_Vw(b->bounds));
    const hl_vec next = hl_add(hl_max_w(for_old, Q6_Vw_vadd_VwVw(error_exponents, key_power)), 1);
    const hl_vec shifts = hl_min(Q6_Vw_vsub_VwVw(next, exponents), 31);
    const hl_vec updates = hl_f32_to_fixed(errors, Q6_Vw_vsub_VwVw(next, key_power));
    b->shifts.all = shifts;
    b->updates.all = updates;
    b->exponents.all = or_nan_exponent(next, error_exponents);
    // Each of the two terms may round away from zero.
    b->bounds = Q6_Vw_vadd_VwVw_sat(hl_add(Q6_Vw_vasr_VwVw(b->bounds, shifts), 2),
                                    Q6_Vw_vabs_Vw_sat(updates));
}

HL_INLINE hl_vec update_row(block *b, uint32_t i, const void *context) {
    const token *t = context;
    const hl_vec shift = hl_splat(b->shifts.at[i]), update = hl_splat(b->updates.at[i]);
    row r = b->rows[i];
#pragma unroll
    for (int j = 0; j < VECTORS; j++)
        r.v[j] = Q6_Vw_vadd_VwVw_sat(Q6_Vw_vasr_VwVw(r.v[j], shift),
                                     hl_mul_q31(update, t->whole_k.v[j]));
    b->rows[i] = r;
    return products(r, &t->q.fractions);
}

// Each loop over all blocks is a chain of dependent steps for each, which the compiler interleaves.
static void run_token(const hl_delta_head *h, block *restrict blocks, uint32_t count, uint32_t at,
                      gates g) {
    const row masks = masks_for(h->channels);
    const float *qk = line(h->qk, at), *v = line(h->v, at);
    const scaled_row k = scale_row(load_row(qk + h->channels, &masks));
    const token t = {rounded(scale_row(load_row(qk, &masks))), rounded(k), k.fractions};
    hl_vec results[BLOCKS];
    hl_fill(results, BLOCKS, Q6_V_vzero());
#pragma nounroll
    for (uint32_t i = 0; i < count; i++)
        results[i] = over_rows(&blocks[i], recall_row, &t, mean_of_two);
#pragma unroll
    for (uint32_t i = 0; i < BLOCKS; i++) {
        const hl_vec exponents = hl_add(blocks[i].exponents.all, g.decay_exponent);
        const hl_vec wanted = hl_f32_mul(hl_load(v + i * HL_WORDS), splat_float(g.inverse_factor));
        const hl_vec errors = hl_f32_sub(wanted, dots_of(results[i], exponents, t.k.exponent));
        make_room(&blocks[i], exponents, hl_f32_mul(errors, splat_float(g.beta)), t.k.exponent);
    }
#pragma nounroll
    for (uint32_t i = 0; i < count; i++)
        results[i] = over_rows(&blocks[i], update_row, &t, mean_of_two);
    row y;
#pragma unroll
    for (uint32_t i = 0; i < BLOCKS; i++)
        y.v[i] = hl_f32_mul(dots_of(results[i], blocks[i].exponents.all, t.q.exponent),
                            splat_float(g.factor * h->scale));
    hl_store_vectors((uint8_t *)line(h->y, at), y.v, BLOCKS, h->channels * sizeof(float));
}

HL_INLINE hl_float_lines from_block(hl_float_lines lines, uint32_t i) {
    return (hl_float_lines){lines.data + i * HL_WORDS * lines.stride, lines.stride};
}

void hl_delta_rule_hvx(const hl_delta_head *h) {
    block *const blocks = h->scratch;
    const uint32_t channels = h->channels, count = hl_ceil_div(channels, HL_WORDS);
    hl_prefetch_box(h->before.data, h->before.stride, channels * sizeof(float), channels);
    for (uint32_t i = 0; i < count; i++)
        load_block(&blocks[i], from_block(h->before, i), channels - i * HL_WORDS, channels);
    gates g = {.factor = 1};
    for (uint32_t at = 0; at < h->tokens; at++) {
        const float *given = line(h->gates, at);
        g = next_gates(g.factor, given[0], h->decays_by_channel ? 1 : given[1]);
        if (h->decays_by_channel)
            decay_channels(blocks, count, given + 1, channels);
        else if (at % TOKENS_PER_MEASURE == TOKENS_PER_MEASURE - 1)
            for (uint32_t i = 0; i < count; i++)
                measure(&blocks[i]);
        run_token(h, blocks, count, at, g);
    }
    for (uint32_t i = 0; i < count; i++)
        store_block(from_block(h->after, i), &blocks[i],
                    hl_min_u32(channels - i * HL_WORDS, HL_WORDS), channels, g.factor);
}
