#include "dsp/kernels/pool.h"

#include "dsp/kernels/groups.h"

enum { MOST_WAYS = 4 };

// Pools `ways` windows side by side, the first at x, and gives each one's vectors in turn.
typedef hl_words pool_fn(const hl_windows *w, const uint8_t *x, size_t ways, const void *context);

// The channels go `vectors` at a time. A last slice that is not whole spills into the next pixel,
// so it goes first.
HL_INLINE void for_each_window(hl_windows w, size_t vectors, size_t ways, pool_fn *pool,
                               const void *context) {
    const size_t slice = vectors * HL_VECTOR_BYTES, total = w.pixels * w.pixel_bytes;
    if (w.pixels == 1 || w.x_step == w.pixel_bytes) { // Then pixels are just more channels.
        w.pixels = (total + slice - 1) / slice;
        w.x_step = w.pixel_bytes = slice;
    }
    for (size_t first = (w.pixel_bytes + slice - 1) / slice * slice; first > 0;) {
        first -= slice;
        const uint8_t *x = w.x + first;
        size_t at = first, left = w.pixels;
        for (; ways > 1 && left >= ways; left -= ways, x += ways * w.x_step) {
            const hl_words y = pool(&w, x, ways, context);
            const bool roomy = total - at >= (ways - 1) * w.pixel_bytes + HL_VECTOR_BYTES;
#pragma unroll
            for (size_t i = 0; i < MOST_WAYS; i++, at += w.pixel_bytes)
                hl_store_upto(w.y + at, y.v[i], roomy ? HL_VECTOR_BYTES : total - at);
        }
        for (; left > 0; left--, x += w.x_step, at += w.pixel_bytes)
            hl_store_vectors(w.y + at, pool(&w, x, 1, context).v, vectors, total - at);
    }
}

HL_INLINE hl_words fold_taps(const hl_windows *w, const uint8_t *x, size_t ways, hl_vec start,
                             hl_combine_fn *combine) {
    hl_words y = {{start, start, start, start}};
    for (size_t down = w->down; down > 0; down--, x += w->down_step) {
        const uint8_t *tap = x;
        for (size_t across = w->across; across > 0; across--, tap += w->across_step) {
#pragma unroll
            for (size_t i = 0; i < MOST_WAYS; i++)
                if (i < ways)
                    y.v[i] = combine(y.v[i], hl_load(tap + i * w->x_step));
        }
    }
    return y;
}

#define GREATEST_KERNEL(type, least, max)                                                  \
    HL_INLINE hl_vec max_##type(hl_vec a, hl_vec b) {                                      \
        return max(a, b);                                                                  \
    }                                                                                      \
    HL_INLINE hl_words greatest_##type(const hl_windows *w, const uint8_t *x, size_t ways, \
                                       const void *context) {                              \
        return fold_taps(w, x, ways, hl_splat(least), max_##type);                         \
    }                                                                                      \
    void hl_pool_greatest_##type##_hvx(const hl_windows *windows) {                        \
        for_each_window(*windows, 1, MOST_WAYS, greatest_##type, NULL);                    \
    }

GREATEST_KERNEL(u8, 0, Q6_Vub_vmax_VubVub)
GREATEST_KERNEL(i8, 0x80808080, Q6_Vb_vmax_VbVb)
GREATEST_KERNEL(u16, 0, Q6_Vuh_vmax_VuhVuh)
GREATEST_KERNEL(i16, 0x80008000, Q6_Vh_vmax_VhVh)

HL_INLINE hl_vec max_ordered(hl_vec ordered, hl_vec x) {
    return hl_max_w(ordered,
                    hl_f32_nan_where(hl_above(hl_f32_abs(x), HL_F32_INFINITY), hl_f32_ordered(x)));
}

HL_INLINE hl_words greatest_f32(const hl_windows *w, const uint8_t *x, size_t ways,
                                const void *context) {
    const hl_vec least = hl_f32_ordered(hl_splat(HL_F32_SIGN | HL_F32_INFINITY));
    hl_words y = fold_taps(w, x, ways, least, max_ordered);
#pragma unroll
    for (size_t i = 0; i < MOST_WAYS; i++)
        y.v[i] = hl_f32_ordered(y.v[i]);
    return y;
}

void hl_pool_greatest_f32_hvx(const hl_windows *windows) {
    for_each_window(*windows, 1, MOST_WAYS, greatest_f32, NULL);
}

HL_INLINE hl_words sum_f32(const hl_windows *w, const uint8_t *x, size_t ways,
                           const void *context) {
    hl_words y = fold_taps(w, x, ways, Q6_V_vzero(), hl_f32_add);
#pragma unroll
    for (size_t i = 0; i < MOST_WAYS; i++)
        y.v[i] = hl_f32_mul(y.v[i], hl_splat(hl_f32_bits(w->factor)));
    return y;
}

void hl_pool_sum_f32_hvx(const hl_windows *windows) {
    for_each_window(*windows, 1, MOST_WAYS, sum_f32, NULL);
}

// What turns the sum of a window into steps of y, with one bit of fraction.
typedef struct scaling {
    hl_vec start, significand, y_zero;
    int32_t up, down; // The shifts before and after multiplying.
    size_t element_bytes;
} scaling;

HL_INLINE hl_words sum_integers(const hl_windows *w, const uint8_t *x, size_t ways,
                                const void *context) {
    const scaling *s = context;
    const hl_vec none = Q6_V_vzero();
    hl_vec2 low = Q6_W_vcombine_VV(s->start, s->start), high = low;
    for (size_t down = w->down; down > 0; down--, x += w->down_step) {
        const uint8_t *tap = x;
#pragma unroll 4
        for (size_t across = w->across; across > 0; across--, tap += w->across_step) {
            const hl_halves halves = s->element_bytes == 1
                                         ? hl_halves_of(Q6_Wuh_vunpack_Vub(hl_load(tap)))
                                         : hl_load_halves(tap, 2, false, 0);
            low = Q6_Ww_vaddacc_WwVuhVuh(low, halves.v[0], none);
            high = Q6_Ww_vaddacc_WwVuhVuh(high, halves.v[1], none);
        }
    }
    hl_words sums = {{Q6_V_lo_W(low), Q6_V_hi_W(low), Q6_V_lo_W(high), Q6_V_hi_W(high)}};
#pragma unroll
    for (int i = 0; i < 4; i++)
        sums.v[i] = Q6_Vw_vasracc_VwVwR(
            s->y_zero, hl_mul_q31(Q6_Vw_vasl_VwR(sums.v[i], s->up), s->significand), s->down);
    return hl_words_of(hl_narrow(sums, 1, s->element_bytes));
}

HL_INLINE void pool_integers(const hl_windows *w, size_t element_bytes) {
    const uint32_t taps = w->across * w->down, factor = hl_f32_bits(w->factor);
    const int32_t up = __builtin_clz(taps << 8 * element_bytes | 2) - 1;
    const int32_t down = up - ((int32_t)(factor >> 23 & 255) - HL_F32_BIAS) - 2;
    const scaling s = {
        .start = hl_splat(-taps * (uint32_t)w->x_zero),
        .significand = hl_f32_significand(hl_splat(factor)),
        .y_zero = hl_splat(2 * (uint32_t)w->y_zero),
        .up = up,
        .down = down < 31 ? down : 31,
        .element_bytes = element_bytes,
    };
    for_each_window(*w, element_bytes, 1, sum_integers, &s);
}

void hl_pool_sum_u8_hvx(const hl_windows *windows) {
    pool_integers(windows, 1);
}

void hl_pool_sum_u16_hvx(const hl_windows *windows) {
    pool_integers(windows, 2);
}
