#include "src/routes/hvx/fixed_point.h"

#include <float.h>
#include <math.h>

enum {
    MOST_WIDE_SHIFT = 15, // What the narrowing shifts of words and halfwords take.
    MOST_NARROW_SHIFT = 7,
    LEAST_SHIFT = 4, // The errors of a kernel then add up to under a fifth of a step.
    NARROW_FACTOR_BITS = 7,
    MOST_NARROW_FACTOR = 127 << NARROW_FACTOR_BITS,
    F32_BIAS = 127,
};

static uint32_t size_of(const hl_wire_tensor *t) {
    return hl_wire_unit_bytes(t->type);
}

static bool is_narrow(const hl_wire_tensor *t) {
    return hl_wire_is_integer(t->type) && size_of(t) <= 2;
}

// These describe an integer of 8 or 16 bits as kernels see it, which is unsigned.
static uint32_t flip_of(const hl_wire_tensor *t) {
    return t->type == HL_WIRE_I8 ? 0x80808080 : t->type == HL_WIRE_I16 ? 0x80008000 : 0;
}

static int32_t zero_of(const hl_wire_tensor *t) {
    return (t->scale != 0 ? t->zero : 0) - (int32_t)hl_wire_least(t->type);
}

static int32_t wide_zero_of(const hl_wire_tensor *t) {
    return zero_of(t) * (size_of(t) == 1 ? 256 : 1);
}

double hl_wide_step(const hl_wire_tensor *x) {
    return (double)x->scale / (size_of(x) == 1 ? 256 : 1);
}

uint32_t hl_zero_term(const hl_wire_tensor *x, int32_t factor) {
    return (uint32_t)((int64_t)factor * wide_zero_of(x) >> 16);
}

// Each term is off by up to 2 in its last place, and the sum includes the result's zero point.
int hl_sum_shift(double gain, uint32_t terms) {
    for (int shift = MOST_WIDE_SHIFT; shift >= 0 && ldexp(1, shift) >= 8.0 * terms; shift--)
        if (ldexp(gain + 1, 16 + shift) + 2.0 * terms < INT32_MAX)
            return shift;
    return -1;
}

hl_wire_fixed hl_fixed_quantizer(const hl_wire_tensor *y) {
    // A divisor of up to 2^24, which a power of two just reaches, so that its reciprocal is
    // below 1.
    const int exponent = ilogb(nextafter(y->scale, 0));
    const int64_t divisor = (int64_t)ldexp(y->scale, 23 - exponent);
    return (hl_wire_fixed){
        .factors = {(int32_t)(((INT64_C(1) << 54) + divisor - 1) / divisor)},
        .bias = (int32_t)((uint32_t)zero_of(y) * (size_of(y) == 1 ? 0x01010101u : 0x10001u)),
        .shift = F32_BIAS + 30 + exponent - (int32_t)hl_quotient_bits(size_of(y)),
        .y_flip = flip_of(y),
    };
}

hl_wire_fixed hl_fixed_scaler(double scale) {
    const int exponent = ilogb(scale);
    return (hl_wire_fixed){.factors = {(int32_t)ldexp(scale, 30 - exponent)},
                           .shift = F32_BIAS + 31 + exponent};
}

// A weighted sum of one or two inputs of one size.
typedef struct terms {
    const hl_wire_tensor *y, *x[2];
    int count;
    double signs[2];
} terms;

// In 16-bit lanes, which every result must fit before it saturates.
static bool narrow_sum(const terms *t, hl_wire_fixed *p) {
    for (p->shift = MOST_NARROW_SHIFT; p->shift >= LEAST_SHIFT; p->shift--) {
        double bias = ldexp(zero_of(t->y), p->shift), rise = 0, fall = 0;
        bool fits = true;
        for (int i = 0; i < t->count; i++) {
            const double factor = rint(
                ldexp(t->signs[i] * t->x[i]->scale / t->y->scale, p->shift + NARROW_FACTOR_BITS));
            fits &= fabs(factor) <= (double)MOST_NARROW_FACTOR;
            p->factors[i] = fits ? (int32_t)factor : 0;
            bias -= ldexp(factor * zero_of(t->x[i]), -NARROW_FACTOR_BITS);
            *(factor > 0 ? &rise : &fall) += ldexp(factor * UINT8_MAX, -NARROW_FACTOR_BITS);
        }
        if (fits && bias + rise < INT16_MAX && bias + fall > INT16_MIN + 2) {
            p->bias = (int32_t)rint(bias);
            return true;
        }
    }
    return false;
}

static bool wide_sum(const terms *t, hl_wire_fixed *p) {
    double gain = 0;
    for (int i = 0; i < t->count; i++)
        gain += hl_wide_step(t->x[i]) / t->y->scale;
    p->shift = hl_sum_shift(gain, (uint32_t)t->count);
    if (p->shift < 0)
        return false;
    uint32_t bias = (uint32_t)zero_of(t->y) << p->shift;
    for (int i = 0; i < t->count; i++) {
        p->factors[i] =
            (int32_t)rint(ldexp(t->signs[i] * hl_wide_step(t->x[i]) / t->y->scale, 16 + p->shift));
        bias -= hl_zero_term(t->x[i], p->factors[i]);
    }
    p->bias = (int32_t)bias;
    return true;
}

hl_fixed_kernel hl_fixed_sum(const hl_wire_tensor *y, const hl_wire_tensor *a,
                             const hl_wire_tensor *b, int sign) {
    const terms t = {y, {a, b}, 2, {1, sign}};
    hl_fixed_kernel k = {0};
    if (size_of(y) == 1 && narrow_sum(&t, &k.parameters))
        k.kind = HL_STREAM_add_narrow;
    else if (wide_sum(&t, &k.parameters))
        k.kind = size_of(y) == 1 ? HL_STREAM_add_1 : HL_STREAM_add_2;
    return k;
}

// The greatest shift at which ratio * 2^(bits + shift) is below half of 2^bits.
static bool product_factor(double ratio, int bits, int most_shift, hl_wire_fixed *p) {
    for (p->shift = most_shift; p->shift >= LEAST_SHIFT; p->shift--) {
        const double factor = rint(ldexp(ratio, bits + p->shift));
        if (factor < ldexp(0.5, bits)) {
            p->factors[0] = (int32_t)factor;
            return true;
        }
    }
    return false;
}

hl_fixed_kernel hl_fixed_product(const hl_wire_tensor *y, const hl_wire_tensor *a,
                                 const hl_wire_tensor *b) {
    hl_fixed_kernel k = {HL_STREAM_mul_narrow, {.zeros = {a->zero, b->zero}, .bias = y->zero}};
    if (size_of(y) == 1 && product_factor((double)a->scale * b->scale / y->scale, 16,
                                          MOST_NARROW_SHIFT, &k.parameters))
        return k;
    k = (hl_fixed_kernel){size_of(y) == 1 ? HL_STREAM_mul_1 : HL_STREAM_mul_2,
                          {.zeros = {wide_zero_of(a), wide_zero_of(b)}, .bias = y->zero}};
    const double ratio = hl_wide_step(a) * hl_wide_step(b) / y->scale;
    return product_factor(ratio, 32, MOST_WIDE_SHIFT, &k.parameters) ? k : (hl_fixed_kernel){0};
}

static hl_fixed_kernel requantizer(const hl_wire_tensor *y, const hl_wire_tensor *x) {
    static const uint8_t wide[2][2] = {
        {HL_STREAM_NONE, HL_STREAM_requantize_1_from_2},
        {HL_STREAM_requantize_2_from_1, HL_STREAM_requantize_2_from_2}};
    const terms t = {y, {x}, 1, {1}};
    hl_fixed_kernel k = {.parameters = {.x_flip = flip_of(x), .y_flip = flip_of(y)}};
    if (size_of(y) == 1 && size_of(x) == 1)
        k.kind = narrow_sum(&t, &k.parameters) ? HL_STREAM_requantize_narrow : HL_STREAM_NONE;
    else if (wide_sum(&t, &k.parameters))
        k.kind = wide[size_of(y) == 2][size_of(x) == 2];
    return k;
}

static hl_fixed_kernel resizer(const hl_wire_tensor *y, const hl_wire_tensor *x) {
    static const uint8_t kinds[9][9] = {
        [1] = {[2] = HL_STREAM_resize_1_from_2, [4] = HL_STREAM_resize_1_from_4},
        [2] = {[1] = HL_STREAM_resize_2_from_1, [4] = HL_STREAM_resize_2_from_4},
        [4] = {[1] = HL_STREAM_resize_4_from_1,
               [2] = HL_STREAM_resize_4_from_2,
               [8] = HL_STREAM_resize_4_from_8},
        [8] = {[4] = HL_STREAM_resize_8_from_4},
    };
    return (hl_fixed_kernel){kinds[size_of(y)][size_of(x)], {.x_flip = flip_of(x)}};
}

hl_fixed_kernel hl_fixed_conversion(const hl_wire_tensor *y, const hl_wire_tensor *x) {
    hl_fixed_kernel k = {0};
    if (y->type == HL_WIRE_F32 && is_narrow(x)) {
        k.kind = size_of(x) == 2            ? HL_STREAM_dequantize_2
                 : x->scale < FLT_MAX / 256 ? HL_STREAM_dequantize_narrow
                                            : HL_STREAM_dequantize_1;
        k.parameters = hl_fixed_scaler(x->scale != 0 ? x->scale : 1);
        k.parameters.zeros[0] = zero_of(x);
        k.parameters.x_flip = flip_of(x);
    } else if (x->type == HL_WIRE_F32 && y->scale != 0) {
        k.kind = size_of(y) == 1 ? HL_STREAM_quantize_1 : HL_STREAM_quantize_2;
        k.parameters = hl_fixed_quantizer(y);
    } else if (x->type == HL_WIRE_F32 && is_narrow(y)) {
        k.kind = size_of(y) == 1 ? HL_STREAM_truncate_1 : HL_STREAM_truncate_2;
        k.parameters = (hl_wire_fixed){.bias = zero_of(y), .y_flip = flip_of(y)};
    } else if (x->type == HL_WIRE_F32 && y->type == HL_WIRE_I32) {
        k.kind = HL_STREAM_truncate_4;
    } else if (x->scale != 0 && y->scale != 0) {
        k = requantizer(y, x);
    } else if (x->scale == 0 && y->scale == 0 && hl_wire_is_integer(x->type) &&
               hl_wire_is_integer(y->type)) {
        k = resizer(y, x);
    }
    return k;
}
