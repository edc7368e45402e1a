#include "dsp/kernels/resample.h"

#include "dsp/kernels/groups.h"

// One row's sum. With two taps, as in linear interpolation, `taps` is a copy in registers.
typedef struct blend {
    const hl_resampling *r;
    const hl_wire_tap *taps;
    size_t count;
    int32_t bias;
} blend;

HL_INLINE const uint8_t *tap_row(const blend *b, size_t tap) {
    return b->r->x + hl_min_u32(b->taps[tap].index, b->r->last_x_row) * b->r->x_stride;
}

HL_INLINE hl_words add_integers(hl_words sum, const blend *b, size_t tap, size_t at, size_t bytes) {
    return hl_weigh(sum, hl_load_halves(tap_row(b, tap) + at * bytes, bytes, false, 0),
                    hl_splat((uint32_t)b->taps[tap].factor));
}

HL_INLINE hl_words blend_integers(const blend *b, size_t at, size_t bytes, bool pair) {
    const hl_vec bias = hl_splat((uint32_t)b->bias);
    hl_words sum = add_integers((hl_words){{bias, bias, bias, bias}}, b, 0, at, bytes);
    if (pair)
        return add_integers(sum, b, 1, at, bytes);
    for (size_t tap = 1; tap < b->count; tap++)
        sum = add_integers(sum, b, tap, at, bytes);
    return sum;
}

// What a first look at the terms of a float sum finds.
typedef struct extremes {
    hl_words top;        // The greatest exponent of a term.
    hl_words rise, fall; // The greatest magnitude of an input whose term is positive, or negative.
} extremes;

// The input of a weight of 0 counts both ways, so that an infinity there gives NaN.
HL_INLINE void survey(extremes *e, const blend *b, size_t tap, size_t at) {
    const int32_t factor = b->taps[tap].factor;
    const uint32_t sign = factor != 0 ? HL_F32_SIGN : 0;
    const hl_vec exponent = hl_splat((uint32_t)b->taps[tap].exponent);
#pragma unroll
    for (size_t i = 0; i < 4; i++) {
        const hl_vec x = hl_load_as(tap_row(b, tap) + at * 4, i, false);
        const hl_vec term = Q6_Vw_vadd_VwVw(exponent, hl_f32_exponent(hl_f32_abs(x)));
        const hl_vec rise =
            Q6_V_vxor_VV(hl_and(x, sign | INT32_MAX), hl_splat((uint32_t)factor & sign));
        const hl_vec fall = Q6_V_vxor_VV(rise, hl_splat(sign));
        e->top.v[i] = tap == 0 ? term : hl_max_w(e->top.v[i], term);
        e->rise.v[i] = tap == 0 ? rise : hl_max_w(e->rise.v[i], rise);
        e->fall.v[i] = tap == 0 ? fall : hl_max_w(e->fall.v[i], fall);
    }
}

// Replaces the sums in which a term is not finite.
HL_INLINE hl_vec with_specials(hl_vec sum, hl_vec rise, hl_vec fall) {
    const hl_pred rises = hl_above(rise, HL_F32_INFINITY - 1);
    const hl_pred falls = hl_above(fall, HL_F32_INFINITY - 1);
    sum = Q6_V_vmux_QVV(falls, Q6_V_vor_VV(fall, hl_splat(HL_F32_SIGN)), sum);
    return Q6_V_vmux_QVV(rises, hl_f32_nan_where(falls, rise), sum);
}

HL_INLINE void add_floats(hl_words *sum, const hl_words *top, const blend *b, size_t tap,
                          size_t at) {
    const hl_vec exponent = hl_splat((uint32_t)b->taps[tap].exponent);
#pragma unroll
    for (size_t i = 0; i < 4; i++) {
        const hl_vec fixed = hl_f32_to_fixed(hl_load_as(tap_row(b, tap) + at * 4, i, false),
                                             Q6_Vw_vsub_VwVw(top->v[i], exponent));
        const hl_vec term = hl_mul_q31(fixed, hl_splat((uint32_t)b->taps[tap].factor));
        sum->v[i] = tap == 0 ? term : Q6_Vw_vadd_VwVw(sum->v[i], term);
    }
}

HL_INLINE hl_words blend_floats(const blend *b, size_t at, bool pair) {
    extremes e;
    hl_words sum;
    survey(&e, b, 0, at);
    if (pair)
        survey(&e, b, 1, at);
    for (size_t tap = 1; !pair && tap < b->count; tap++)
        survey(&e, b, tap, at);
    add_floats(&sum, &e.top, b, 0, at);
    if (pair)
        add_floats(&sum, &e.top, b, 1, at);
    for (size_t tap = 1; !pair && tap < b->count; tap++)
        add_floats(&sum, &e.top, b, tap, at);
#pragma unroll
    for (size_t i = 0; i < 4; i++)
        sum.v[i] = with_specials(hl_f32_from_fixed(sum.v[i], hl_add(e.top.v[i], b->bias)),
                                 e.rise.v[i], e.fall.v[i]);
    return sum;
}

// The vectors of the group of y that starts at element `at`.
HL_INLINE hl_words blend_group(const blend *b, const hl_wire_fixed *p, size_t at, size_t y_bytes,
                               size_t x_bytes, bool pair) {
    hl_words sum = x_bytes == 4 ? blend_floats(b, at, pair) : blend_integers(b, at, x_bytes, pair);
    if (y_bytes < 4) {
        const hl_halves y =
            x_bytes == 4 ? hl_quantize(sum, p, y_bytes) : hl_narrow(sum, p->shift, y_bytes);
        return hl_words_of(y);
    }
    if (x_bytes < 4) {
        sum = hl_words_in_order(sum);
#pragma unroll
        for (size_t i = 0; i < 4; i++)
            sum.v[i] = hl_scale_to_f32(sum.v[i], p);
    }
    return sum;
}

// A row's last group spills into the next row.
HL_INLINE void resample(hl_resampling r, size_t y_bytes, size_t x_bytes, bool pair) {
    const hl_wire_fixed p = *r.parameters;
    const bool twice = pair && x_bytes < 4 && y_bytes < 4; // Such short chains need company.
    const uint8_t *const end = r.y + r.rows * r.count * y_bytes;
    for (; r.y < end; r.y += r.count * y_bytes, r.table += hl_blend_bytes(r.taps)) {
        const hl_wire_blend *row = (const hl_wire_blend *)r.table;
        const hl_wire_tap both[] = {row->taps[0], row->taps[pair]};
        const blend b = {&r, pair ? both : row->taps, r.taps, row->bias};
        size_t at = 0;
        for (size_t left = twice ? r.count / (2 * HL_GROUP) : 0; left > 0; left--) {
            const hl_words first = blend_group(&b, &p, at, y_bytes, x_bytes, pair);
            const hl_words second = blend_group(&b, &p, at + HL_GROUP, y_bytes, x_bytes, pair);
            hl_store_vectors(r.y + at * y_bytes, first.v, y_bytes, SIZE_MAX);
            hl_store_vectors(r.y + (at + HL_GROUP) * y_bytes, second.v, y_bytes, SIZE_MAX);
            at += 2 * HL_GROUP;
        }
        for (; at < r.count; at += HL_GROUP) {
            uint8_t *y = r.y + at * y_bytes;
            hl_store_vectors(y, blend_group(&b, &p, at, y_bytes, x_bytes, pair).v, y_bytes,
                             (size_t)(end - y));
        }
    }
}

#define RESAMPLER(y_bytes, x_bytes)                                                 \
    static void resample_##y_bytes##_from_##x_bytes##_hvx(const hl_resampling *r) { \
        if (r->taps == 2)                                                           \
            resample(*r, y_bytes, x_bytes, true);                                   \
        else                                                                        \
            resample(*r, y_bytes, x_bytes, false);                                  \
    }

RESAMPLER(1, 1)
RESAMPLER(1, 2)
RESAMPLER(1, 4)
RESAMPLER(2, 1)
RESAMPLER(2, 2)
RESAMPLER(2, 4)
RESAMPLER(4, 1)
RESAMPLER(4, 2)
RESAMPLER(4, 4)

hl_resample_fn *hl_resampler(size_t y_bytes, size_t x_bytes) {
    static hl_resample_fn *const kernels[3][3] = {
        {resample_1_from_1_hvx, resample_1_from_2_hvx, resample_1_from_4_hvx},
        {resample_2_from_1_hvx, resample_2_from_2_hvx, resample_2_from_4_hvx},
        {resample_4_from_1_hvx, resample_4_from_2_hvx, resample_4_from_4_hvx},
    };
    return kernels[y_bytes / 2][x_bytes / 2];
}
