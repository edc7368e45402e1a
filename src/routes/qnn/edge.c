#include "src/routes/qnn/edge.h"

#include <math.h>

enum { GREATEST_HALF_BITS = 0x7bff, HALF_MAGNITUDE = 0x7fff };

static bool narrow_floats(uint16_t *y, float *x, size_t count) {
    bool fits = true;
    for (size_t i = 0; i < count; i++) {
        if (fabsf(x[i]) > QN_GREATEST_HALF && isfinite(x[i])) {
            x[i] = copysignf(QN_GREATEST_HALF, x[i]);
            fits = false;
        }
    }
    hl_convert(y, HL_F16, x, HL_F32, count);
    return fits;
}

static bool fit_32_bits(const int64_t *x, size_t count) {
    bool fits = true;
    for (size_t i = 0; i < count; i++)
        fits &= x[i] >= INT32_MIN && x[i] <= INT32_MAX;
    return fits;
}

bool qn_narrow(void *y, qn_type y_type, const void *x, hl_type x_type, size_t count) {
    if (y_type != QN_BOOL && (y_type != QN_F16 || x_type == HL_F16)) {
        hl_convert(y, qn_host_type(y_type), x, x_type, count);
        return y_type != QN_I32 || x_type != HL_I64 || fit_32_bits(x, count);
    }
    bool fits = true;
    for (size_t at = 0; at < count; at += HL_SUPER_BLOCK) {
        const size_t n = count - at < HL_SUPER_BLOCK ? count - at : HL_SUPER_BLOCK;
        float floats[HL_SUPER_BLOCK];
        hl_convert(floats, HL_F32, (const char *)x + hl_bytes_of(x_type, at), x_type, n);
        if (y_type == QN_F16)
            fits &= narrow_floats((uint16_t *)y + at, floats, n);
        else
            for (size_t i = 0; i < n; i++)
                ((uint8_t *)y)[at + i] = floats[i] != 0;
    }
    return fits;
}

// To flip the top bit moves a signed number up by half of its range, and back.
static void copy_codes(void *y, const void *x, hl_type type, size_t count) {
    const unsigned top = (unsigned)-hl_wire_least(type);
    for (size_t i = 0; i < count; i++)
        if (hl_is_byte(type))
            ((uint8_t *)y)[i] = (uint8_t)(((const uint8_t *)x)[i] ^ top);
        else
            ((uint16_t *)y)[i] = (uint16_t)(((const uint16_t *)x)[i] ^ top);
}

bool qn_encode(void *y, const qn_form *form, const void *x, hl_type x_type) {
    const size_t count = (size_t)qn_elements(form);
    const hl_type type = qn_host_type(form->type);
    if (!qn_is_coded(form))
        return qn_narrow(y, form->type, x, x_type, count);
    if (hl_is_integer(x_type)) {
        copy_codes(y, x, x_type, count);
        return true;
    }
    for (size_t at = 0; at < count; at += HL_SUPER_BLOCK) {
        const size_t n = count - at < HL_SUPER_BLOCK ? count - at : HL_SUPER_BLOCK;
        float floats[HL_SUPER_BLOCK];
        hl_convert(floats, HL_F32, (const char *)x + hl_bytes_of(x_type, at), x_type, n);
        hl_quantize((char *)y + hl_bytes_of(type, at), type, form->quant, floats, n);
    }
    return true;
}

void qn_decode(void *y, hl_type y_type, const void *x, const qn_form *form) {
    const size_t count = (size_t)qn_elements(form);
    const hl_type type = qn_host_type(form->type);
    if (!qn_is_coded(form)) {
        hl_convert(y, y_type, x, type, count);
    } else if (hl_is_integer(y_type)) {
        copy_codes(y, x, y_type, count);
    } else {
        for (size_t at = 0; at < count; at += HL_SUPER_BLOCK) {
            const size_t n = count - at < HL_SUPER_BLOCK ? count - at : HL_SUPER_BLOCK;
            float floats[HL_SUPER_BLOCK];
            hl_dequantize(floats, (const char *)x + hl_bytes_of(type, at), type, form->quant, n);
            hl_convert((char *)y + hl_bytes_of(y_type, at), y_type, floats, HL_F32, n);
        }
    }
}

bool qn_any_extreme(const uint16_t *halves, size_t count) {
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= (halves[i] & HALF_MAGNITUDE) >= GREATEST_HALF_BITS;
    return any;
}
