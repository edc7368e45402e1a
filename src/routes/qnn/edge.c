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
    const size_t block_bytes = hl_shape_bytes(&(hl_shape){x_type, 1, {HL_BLOCK}});
    bool fits = true;
    for (size_t at = 0; at < count; at += HL_BLOCK) {
        const size_t n = count - at < HL_BLOCK ? count - at : HL_BLOCK;
        float floats[HL_BLOCK];
        hl_convert(floats, HL_F32, (const char *)x + at / HL_BLOCK * block_bytes, x_type, n);
        if (y_type == QN_F16)
            fits &= narrow_floats((uint16_t *)y + at, floats, n);
        else
            for (size_t i = 0; i < n; i++)
                ((uint8_t *)y)[at + i] = floats[i] != 0;
    }
    return fits;
}

bool qn_any_extreme(const uint16_t *halves, size_t count) {
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= (halves[i] & HALF_MAGNITUDE) >= GREATEST_HALF_BITS;
    return any;
}
