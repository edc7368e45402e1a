// Everything starts by reducing a run of vectors lane by lane. Where lines lie next to each other,
// a lane is a line, and that is all. A dense line leaves a vector of partial results, and those of
// 32 lines are folded into one vector together, which takes one step per line in the place of five.
#include "dsp/kernels/reduce.h"

#include "dsp/kernels/f32.h"
#include "dsp/kernels/wide.h"
#include "wire/kinds.h"

// What the templates below are specialised on.
typedef struct method {
    enum {
        SUM,
        PEAK,        // Of keys, in lanes as wide as the elements.
        PLACE,       // Of the first peak, with keys in words.
        SHORT_PLACE, // The same for one vector of narrow keys, which have room for their places.
    } goal;
    uint32_t bytes; // Of an element.
    bool floats;
} method;

typedef struct partial {
    hl_vec value, place;
} partial;

static const int32_t lane_numbers[HL_WORDS] __attribute__((aligned(HL_VECTOR_BYTES))) = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

HL_INLINE uint32_t lane_bytes(method m) {
    return m.goal == PEAK ? m.bytes : 4;
}

HL_INLINE uint32_t lanes(method m) {
    return HL_VECTOR_BYTES / lane_bytes(m);
}

// --- Keys: the wanted element has the greatest. Those of narrow types are unsigned. ---

// The bits by which an element differs from its key, or a float from one that has its key's order.
static uint32_t flip_of(const hl_reduction_job *job) {
    const bool least = job->kind == HL_LEAST || job->kind == HL_ARG_LEAST;
    if (job->type == HL_WIRE_F32)
        return least ? HL_F32_SIGN : 0;
    const uint32_t signs = job->type == HL_WIRE_I8    ? 0x80808080
                           : job->type == HL_WIRE_I16 ? 0x80008000
                                                      : 0;
    return least ? ~signs : signs;
}

HL_INLINE hl_vec keys_at(const uint8_t *x, hl_vec flip, method m) {
    hl_vec v = Q6_V_vxor_VV(hl_load(x), flip);
    if (m.floats)
        return Q6_V_vmux_QVV(hl_f32_is_nan(v), hl_splat(INT32_MAX), hl_f32_key(v));
    if (m.goal != PEAK && m.bytes == 1)
        v = Q6_V_lo_W(Q6_Wuh_vunpack_Vub(v));
    return m.goal != PEAK && m.bytes < 4 ? Q6_V_lo_W(Q6_Wuw_vunpack_Vuh(v)) : v;
}

HL_INLINE hl_vec greater(hl_vec a, hl_vec b, method m) {
    return lane_bytes(m) == 1   ? Q6_Vub_vmax_VubVub(a, b)
           : lane_bytes(m) == 2 ? Q6_Vuh_vmax_VuhVuh(a, b)
                                : hl_max_w(a, b);
}

// --- Lane by lane ---

// `count` vectors, `stride` bytes apart. Of the last, only the lanes that are `within` count.
typedef struct run {
    const uint8_t *x;
    uint32_t stride, count;
    hl_vec within, flip;
} run;

// The places that it gives count vectors. It goes backwards, so the first of equals stays.
HL_INLINE partial pick(run r, method m) {
    const uint8_t *x = r.x + (r.count - 1) * r.stride;
    const hl_vec last = keys_at(x, r.flip, m);
    partial best = {m.bytes < 4
                        ? Q6_V_vand_VV(last, r.within)
                        : Q6_V_vmux_QVV(Q6_Q_vand_VR(r.within, -1), last, hl_splat(HL_F32_SIGN)),
                    hl_splat(r.count - 1)};
#pragma unroll 4
    for (uint32_t i = r.count - 1; i > 0; i--) {
        x -= r.stride;
        const hl_vec keys = keys_at(x, r.flip, m);
        best.place =
            Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(best.value, keys), best.place, hl_splat(i - 1));
        best.value = greater(best.value, keys, m);
    }
    return best;
}

static hl_vec sum_lanes(const uint8_t *x, uint32_t stride, uint32_t count, hl_vec last) {
    const hl_vec sign = hl_splat(HL_F32_SIGN);
    hl_vec above = last, below = Q6_V_vxor_VV(last, sign); // The peaks on each side of zero.
#pragma unroll 4
    for (uint32_t i = 0; i < count; i++) {
        const hl_vec v = hl_load(x + i * stride);
        above = hl_max_w(above, v);
        below = hl_max_w(below, Q6_V_vxor_VV(v, sign));
    }
    const hl_vec peak = hl_max_w(above, below), top = hl_max(hl_f32_exponent(peak), 1);
    hl_wide sum = hl_widen(hl_f32_to_fixed(last, top));
#pragma unroll 4
    for (uint32_t i = 0; i < count; i++)
        sum = hl_wide_add(sum, hl_widen(hl_f32_to_fixed(hl_load(x + i * stride), top)));

    const hl_vec spare = Q6_Vw_vnormamt_Vw(sum.high), rest = Q6_Vw_vsub_VwVw(hl_splat(31), spare);
    const hl_vec fixed = Q6_V_vor_VV(Q6_Vw_vasl_VwVw(sum.high, spare),
                                     Q6_Vw_vlsr_VwVw(Q6_Vuw_vlsr_VuwR(sum.low, 1), rest));
    const hl_vec finite = hl_f32_from_fixed(fixed, Q6_Vw_vadd_VwVw(top, rest));
    const hl_pred up = hl_above(above, HL_F32_INFINITY - 1),
                  down = hl_above(below, HL_F32_INFINITY - 1);
    const hl_vec y = Q6_V_vmux_QVV(up, peak, Q6_V_vmux_QVV(down, Q6_V_vor_VV(peak, sign), finite));
    return hl_f32_nan_where(Q6_Q_and_QQ(up, down), y);
}

HL_INLINE partial reduce_run(run r, method m) {
    if (m.goal != SUM)
        return pick(r, m);
    const hl_vec last = Q6_V_vand_VV(hl_load(r.x + (r.count - 1) * r.stride), r.within);
    return (partial){r.count == 1 ? last : sum_lanes(r.x, r.stride, r.count - 1, last), last};
}

// Stores `count` results, which fill lanes of `bytes`.
HL_INLINE void finish(const hl_reduction_job *job, uint32_t line, uint32_t count, partial p,
                      hl_vec flip, method m) {
    hl_vec y = p.place;
    if (m.goal == SUM)
        y = job->kind == HL_MEAN ? hl_f32_div(p.value, hl_splat(hl_f32_bits((float)job->length)))
                                 : p.value;
    else if (m.goal == PEAK)
        y = Q6_V_vxor_VV(m.floats ? hl_f32_key(p.value) : p.value, flip);
    else if (m.goal == SHORT_PLACE)
        y = hl_and(Q6_V_vnot_V(p.value), HL_WORDS - 1);
    hl_store_upto((uint8_t *)job->y + line * lane_bytes(m), y, count * lane_bytes(m));
}

HL_INLINE void reduce_neighbours(const hl_reduction_job *job, hl_vec flip, method m) {
    run r = {job->x, job->element_stride, job->length, hl_splat(UINT32_MAX), flip};
    for (uint32_t line = 0; line < job->lines; line += lanes(m), r.x += lanes(m) * m.bytes)
        finish(job, line, job->lines - line, reduce_run(r, m), flip, m);
}

// --- Dense lines ---

HL_INLINE partial reduce_line(run r, method m) {
    const hl_vec numbers = *(const hl_vec *)lane_numbers;
    partial p = reduce_run(r, m);
    p.place = Q6_Vw_vaslacc_VwVwR(numbers, p.place, 5);
    if (m.goal == SHORT_PLACE)
        p.value = Q6_Vw_vaslacc_VwVwR(hl_and(Q6_V_vnot_V(numbers), HL_WORDS - 1), p.value, 5);
    return p;
}

// As hl_fold. In lines of one vector, the lower lane has the earlier place.
HL_INLINE partial fold(partial first, partial second, bool one_vector, method m) {
    const hl_vec2 values = Q6_W_vdeal_VVR(second.value, first.value, -4);
    const hl_vec a = Q6_V_lo_W(values), b = Q6_V_hi_W(values);
    if (m.goal != PLACE)
        return (partial){m.goal == SUM ? hl_f32_add(a, b) : greater(a, b, m), Q6_V_vzero()};
    const hl_vec2 places = Q6_W_vdeal_VVR(second.place, first.place, -4);
    const hl_vec a_place = Q6_V_lo_W(places), b_place = Q6_V_hi_W(places);
    const hl_vec unless_b_wins =
        one_vector
            ? a_place
            : Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(a, b), Q6_Vw_vmin_VwVw(a_place, b_place), a_place);
    return (partial){hl_max_w(a, b),
                     Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(b, a), b_place, unless_b_wins)};
}

// Folds 8 lines of one vector each, in registers.
HL_INLINE partial fold_eight(run r, uint32_t line_stride, method m) {
    partial p[8];
    r.count = 1;
#pragma unroll
    for (int i = 0; i < 8; i++, r.x += line_stride) {
        p[i] = reduce_line(r, m);
#pragma unroll
        for (int step = 1; step < 8; step *= 2)
            if ((i + 1) % (2 * step) == 0)
                p[i + 1 - 2 * step] = fold(p[i + 1 - 2 * step], p[i + 1 - step], true, m);
    }
    return p[0];
}

// Gives a word for each of 1 to 32 lines.
HL_INLINE partial fold_lines(run r, uint32_t line_stride, uint32_t count, method m) {
    if (r.count == 1 && count == HL_WORDS && m.goal != SUM) {
        partial eights[4];
#pragma nounroll
        for (int i = 0; i < 4; i++, r.x += 8 * line_stride)
            eights[i] = fold_eight(r, line_stride, m);
        return fold(fold(eights[0], eights[1], true, m), fold(eights[2], eights[3], true, m), true,
                    m);
    }
    hl_vec values[HL_WORDS], places[HL_WORDS];
    for (uint32_t i = 0; i < count; i++, r.x += line_stride) {
        const partial p = reduce_line(r, m);
        values[i] = p.value;
        places[i] = p.place;
    }
    for (int level = 0; level < 5; level++, count = (count + 1) / 2) {
        for (uint32_t i = 0; i < count; i += 2) {
            const uint32_t j = hl_min_u32(i + 1, count - 1);
            const partial p =
                fold((partial){values[i], places[i]}, (partial){values[j], places[j]}, false, m);
            values[i / 2] = p.value;
            places[i / 2] = p.place;
        }
    }
    return (partial){values[0], places[0]};
}

HL_INLINE void reduce_dense(const hl_reduction_job *job, hl_vec flip, method m) {
    const hl_pred within = Q6_Q_vsetq2_R((int32_t)(job->length * lane_bytes(m)));
    run r = {job->x, lanes(m) * m.bytes, hl_ceil_div(job->length, lanes(m)),
             Q6_V_vand_QR(within, -1), flip};
    for (uint32_t line = 0; line < job->lines;
         line += HL_WORDS, r.x += HL_WORDS * job->line_stride) {
        const uint32_t count = hl_min_u32(job->lines - line, HL_WORDS);
        partial p = fold_lines(r, job->line_stride, count, m);
        // A line's word still holds 2 or 4 narrow keys.
        if (lane_bytes(m) < 4)
            p.value = greater(Q6_Vh_vpacke_VwVw(p.value, p.value),
                              Q6_Vh_vpacko_VwVw(p.value, p.value), m);
        if (lane_bytes(m) < 2)
            p.value = greater(Q6_Vb_vpacke_VhVh(p.value, p.value),
                              Q6_Vb_vpacko_VhVh(p.value, p.value), m);
        finish(job, line, count, p, flip, m);
    }
}

// Each is a function of its own, so that their arrays do not add up on the stack.
#define REDUCER(name, ...)                                                       \
    __attribute__((noinline)) static void name(const hl_reduction_job *shared) { \
        const hl_reduction_job job = *shared;                                    \
        const method m = {__VA_ARGS__};                                          \
        const hl_vec flip = hl_splat(flip_of(&job));                             \
        if (job.element_stride == m.bytes)                                       \
            reduce_dense(&job, flip, m);                                         \
        else if (m.goal != SHORT_PLACE)                                          \
            reduce_neighbours(&job, flip, m);                                    \
    }

REDUCER(sum_f32, SUM, 4, true)
REDUCER(peak_f32, PEAK, 4, true)
REDUCER(peak_32, PEAK, 4, false)
REDUCER(peak_16, PEAK, 2, false)
REDUCER(peak_8, PEAK, 1, false)
REDUCER(place_f32, PLACE, 4, true)
REDUCER(place_32, PLACE, 4, false)
REDUCER(place_16, PLACE, 2, false)
REDUCER(place_8, PLACE, 1, false)
REDUCER(short_place_16, SHORT_PLACE, 2, false)
REDUCER(short_place_8, SHORT_PLACE, 1, false)

void hl_reduce_hvx(const hl_reduction_job *job) {
    const uint32_t bytes = hl_wire_unit_bytes(job->type);
    const bool floats = job->type == HL_WIRE_F32;
    if (job->kind < HL_GREATEST)
        sum_f32(job);
    else if (job->kind < HL_ARG_GREATEST)
        (floats ? peak_f32 : bytes == 4 ? peak_32 : bytes == 2 ? peak_16 : peak_8)(job);
    else if (bytes < 4 && job->element_stride == bytes && job->length <= HL_WORDS)
        (bytes == 2 ? short_place_16 : short_place_8)(job);
    else
        (floats ? place_f32 : bytes == 4 ? place_32 : bytes == 2 ? place_16 : place_8)(job);
}
