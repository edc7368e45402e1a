#include "src/graph/numbers.h"

#include <math.h>
#include <string.h>

#include "wire/block_encoders.h"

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

static void decode(float *y, const void *x, hl_type type, size_t count) {
    if (hl_is_blocked(type))
        for (size_t at = 0; at < count; at += hl_wire_unit_elements(type))
            hl_block_decode(type, (const uint8_t *)x + hl_bytes_of(type, at), y + at);
    else if (type == HL_F32)
        memcpy(y, x, count * sizeof *y);
    else
        for (size_t i = 0; i < count; i++)
            y[i] = type == HL_F16    ? hl_f16_to_f32(((const uint16_t *)x)[i])
                   : type == HL_BF16 ? hl_bf16_to_f32(((const uint16_t *)x)[i])
                                     : (float)get_integer(x, type, i);
}

static void encode(void *y, hl_type type, const float *x, size_t count) {
    if (hl_is_blocked(type))
        for (size_t at = 0; at < count; at += HL_BLOCK)
            hl_block_encode(type, x + at, (uint8_t *)y + hl_bytes_of(type, at));
    else if (type == HL_F32)
        memcpy(y, x, count * sizeof *x);
    else if (type == HL_F16 || type == HL_BF16)
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)y)[i] = type == HL_F16 ? hl_f32_to_f16(x[i]) : hl_f32_to_bf16(x[i]);
    else
        for (size_t i = 0; i < count; i++)
            put_integer(y, type, i, hl_saturate(x[i], type));
}

void hl_convert(void *y, hl_type y_type, const void *x, hl_type x_type, size_t count) {
    if (hl_is_integer(y_type) && hl_is_integer(x_type)) {
        for (size_t i = 0; i < count; i++)
            put_integer(y, y_type, i, get_integer(x, x_type, i));
        return;
    }
    if (y_type == x_type) {
        memmove(y, x, hl_bytes_of(y_type, count));
        return;
    }
    float floats[HL_SUPER_BLOCK] = {0};
    for (size_t at = 0; at < count; at += HL_SUPER_BLOCK) {
        const size_t n = count - at < HL_SUPER_BLOCK ? count - at : HL_SUPER_BLOCK;
        decode(floats, (const uint8_t *)x + hl_bytes_of(x_type, at), x_type, n);
        encode((uint8_t *)y + hl_bytes_of(y_type, at), y_type, floats, n);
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
