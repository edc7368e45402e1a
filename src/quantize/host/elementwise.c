// Ops that work on each element alone.
#include <math.h>

#include "src/quantize/host/kernels.h"
#include "src/quantize/host/vector.h"

static inline qz_floats combine(uint32_t kind, qz_floats a, qz_floats b) {
    return kind == HL_ADD ? a + b : kind == HL_SUB ? a - b : kind == HL_MUL ? a * b : a / b;
}

// The first of the last axes, over which an input is either whole or one number.
static uint32_t first_plain_axis(const hl_shape *x, const hl_shape *y) {
    uint32_t first = 0;
    while (hl_axes_size(x, first, x->rank) != 1 &&
           hl_axes_size(x, first, x->rank) != hl_axes_size(y, first, y->rank))
        first++;
    return first;
}

void qz_arithmetic(const qz_call *call) {
    const hl_shape *shape = &call->node->shape, *as = qz_input_shape(call, 0),
                   *bs = qz_input_shape(call, 1);
    const uint32_t axis = hl_max_u32(first_plain_axis(as, shape), first_plain_axis(bs, shape)),
                   kind = call->node->kind;
    const size_t length = (size_t)hl_axes_size(shape, axis, shape->rank);
    const int64_t a_length = hl_axes_size(as, axis, as->rank),
                  b_length = hl_axes_size(bs, axis, bs->rank), rows = hl_axes_size(shape, 0, axis);
    float *y = call->y;
    for (int64_t row = 0; row < rows; row++, y += length) {
        const float *a =
            (const float *)call->x[0] + hl_serving_cell(as, shape, axis, row) * a_length;
        const float *b =
            (const float *)call->x[1] + hl_serving_cell(bs, shape, axis, row) * b_length;
        for (size_t i = 0; i < length; i += QZ_LANES)
            qz_store(y + i, length - i,
                     combine(kind, a_length > 1 ? qz_load(a + i, length - i) : qz_splat(*a),
                             b_length > 1 ? qz_load(b + i, length - i) : qz_splat(*b)));
    }
}

// 2^n * e^r, with Taylor's series for the small r. It overflows a little early, at 2^127.5.
static inline qz_floats exponential(qz_floats x) {
    x = qz_clamp(x, -87, 88.5f);
    const qz_floats n = qz_round(qz_select(qz_is_nan(x), qz_splat(0), x) * (float)M_LOG2E);
    const qz_floats r = x - n * 0.693359375f + n * 2.12194440e-4f; // ln 2, in two parts.
    const qz_floats tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    const qz_floats series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * tail)));
    return series * (qz_floats)((__builtin_convertvector(n, qz_ints) + 127) << 23);
}

void qz_activation(const qz_call *call) {
    const size_t count = (size_t)hl_shape_elements(&call->node->shape);
    const uint32_t kind = call->node->kind;
    for (size_t i = 0; i < count; i += QZ_LANES) {
        const qz_floats x = qz_load((const float *)call->x[0] + i, count - i);
        const qz_floats gate =
            kind == HL_HARD_SWISH ? qz_clamp(x / 6 + 0.5f, 0, 1) : 1 / (1 + exponential(-x));
        qz_store((float *)call->y + i, count - i, kind == HL_SIGMOID ? gate : x * gate);
    }
}

void qz_clamp_all(float *y, const float *x, size_t count, float low, float high) {
    for (size_t i = 0; i < count; i += QZ_LANES)
        qz_store(y + i, count - i, qz_clamp(qz_load(x + i, count - i), low, high));
}

typedef uint8_t bytes __attribute__((vector_size(QZ_LANES)));
typedef uint16_t halves __attribute__((vector_size(2 * QZ_LANES)));

void qz_encode(void *y, hl_type type, hl_quant quant, const float *x, size_t count) {
    const float low = (float)-quant.zero, high = (float)(hl_wire_greatest(type) - quant.zero);
    const size_t whole = count - count % QZ_LANES, unit = hl_wire_unit_bytes(type);
    for (size_t i = 0; i < whole; i += QZ_LANES) {
        qz_floats steps = qz_load(x + i, QZ_LANES) / quant.scale;
        steps = qz_round(qz_clamp(qz_select(qz_is_nan(steps), qz_splat(0), steps), low, high));
        const halves wide =
            __builtin_convertvector(__builtin_convertvector(steps, qz_ints) + quant.zero, halves);
        const bytes narrow = __builtin_convertvector(wide, bytes);
        if (type == HL_U8)
            memcpy((uint8_t *)y + i, &narrow, sizeof narrow);
        else
            memcpy((uint16_t *)y + i, &wide, sizeof wide);
    }
    hl_quantize((uint8_t *)y + whole * unit, type, quant, x + whole, count - whole);
}

void qz_decode(float *y, const void *x, hl_type type, hl_quant quant, size_t count) {
    const size_t whole = count - count % QZ_LANES, unit = hl_wire_unit_bytes(type);
    for (size_t i = 0; i < whole; i += QZ_LANES) {
        halves wide;
        bytes narrow;
        if (type == HL_U8) {
            memcpy(&narrow, (const uint8_t *)x + i, sizeof narrow);
            wide = __builtin_convertvector(narrow, halves);
        } else {
            memcpy(&wide, (const uint16_t *)x + i, sizeof wide);
        }
        const qz_ints steps = __builtin_convertvector(wide, qz_ints) - quant.zero;
        qz_store(y + i, QZ_LANES, __builtin_convertvector(steps, qz_floats) * quant.scale);
    }
    hl_dequantize(y + whole, (const uint8_t *)x + whole * unit, type, quant, count - whole);
}
