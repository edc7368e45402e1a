#include "src/graph/numbers.h"

#include <math.h>
#include <string.h>

static int64_t get_integer(const void *x, hl_type type, size_t i) {
    switch (type) {
    case HL_U8:
        return ((const uint8_t *)x)[i];
    case HL_I8:
        return ((const int8_t *)x)[i];
    case HL_U16:
        return ((const uint16_t *)x)[i];
    case HL_I16:
        return ((const int16_t *)x)[i];
    case HL_I32:
        return ((const int32_t *)x)[i];
    default:
        return ((const int64_t *)x)[i];
    }
}

static void put_integer(void *y, hl_type type, size_t i, int64_t number) {
    if (hl_is_byte(type))
        ((uint8_t *)y)[i] = (uint8_t)number;
    else if (hl_is_narrow(type))
        ((uint16_t *)y)[i] = (uint16_t)number;
    else if (type == HL_I32)
        ((uint32_t *)y)[i] = (uint32_t)number;
    else
        ((int64_t *)y)[i] = number;
}

int64_t hl_saturate(double number, hl_type type) {
    const int64_t least = hl_wire_least(type), greatest = hl_wire_greatest(type);
    return isnan(number)                ? 0
           : number <= (double)least    ? least
           : number >= (double)greatest ? greatest
                                        : (int64_t)number;
}

// Each of these two converts the block, or up to as many elements, that starts at element `at`.
static void decode(float *y, const void *x, hl_type type, size_t at, size_t count) {
    if (type == HL_Q4_0)
        hl_q4_0_decode((const hl_block_q4_0 *)x + at / HL_BLOCK, y);
    else if (type == HL_Q8_0)
        hl_q8_0_decode((const hl_block_q8_0 *)x + at / HL_BLOCK, y);
    else if (type == HL_F32)
        memcpy(y, (const float *)x + at, count * sizeof *y);
    else
        for (size_t i = 0; i < count; i++)
            y[i] = type == HL_F16 ? hl_f16_to_f32(((const uint16_t *)x)[at + i])
                                  : (float)get_integer(x, type, at + i);
}

static void encode(void *y, hl_type type, size_t at, const float *x, size_t count) {
    if (type == HL_Q4_0)
        hl_q4_0_encode(x, (hl_block_q4_0 *)y + at / HL_BLOCK);
    else if (type == HL_Q8_0)
        hl_q8_0_encode(x, (hl_block_q8_0 *)y + at / HL_BLOCK);
    else if (type == HL_F32)
        memcpy((float *)y + at, x, count * sizeof *x);
    else if (type == HL_F16)
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)y)[at + i] = hl_f32_to_f16(x[i]);
    else
        for (size_t i = 0; i < count; i++)
            put_integer(y, type, at + i, hl_saturate(x[i], type));
}

void hl_convert(void *y, hl_type y_type, const void *x, hl_type x_type, size_t count) {
    if (hl_is_integer(y_type) && hl_is_integer(x_type)) {
        for (size_t i = 0; i < count; i++)
            put_integer(y, y_type, i, get_integer(x, x_type, i));
        return;
    }
    for (size_t at = 0; at < count; at += HL_BLOCK) {
        const size_t n = count - at < HL_BLOCK ? count - at : HL_BLOCK;
        float floats[HL_BLOCK] = {0};
        decode(floats, x, x_type, at, n);
        encode(y, y_type, at, floats, n);
    }
}

int32_t hl_quantize_number(float number, hl_type type, hl_quant quant) {
    return isnan(number)
               ? quant.zero
               : (int32_t)hl_saturate((double)rintf(number / quant.scale) + quant.zero, type);
}

void hl_quantize(void *y, hl_type type, hl_quant quant, const float *x, size_t count) {
    for (size_t i = 0; i < count; i++)
        put_integer(y, type, i, hl_quantize_number(x[i], type, quant));
}

void hl_dequantize(float *y, const void *x, hl_type type, hl_quant quant, size_t count) {
    for (size_t i = 0; i < count; i++)
        y[i] = (float)(get_integer(x, type, i) - quant.zero) * quant.scale;
}
