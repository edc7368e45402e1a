#include "dsp/kernels/convert.h"

#include "dsp/kernels/blocks.h"
#include "dsp/kernels/groups.h"
#include "dsp/kernels/map.h"

void hl_copy_hvx(void *y, const void *x, size_t bytes) {
    const size_t whole = bytes / HL_VECTOR_BYTES, rest = bytes % HL_VECTOR_BYTES;
    hl_vec *restrict to = y;
    const hl_vec *restrict from = x;
    if (((uintptr_t)y | (uintptr_t)x) % HL_VECTOR_BYTES == 0) {
#pragma unroll 4
        for (size_t i = 0; i < whole; i++)
            to[i] = from[i];
    } else {
        for (size_t i = 0; i < whole * HL_VECTOR_BYTES; i += HL_VECTOR_BYTES)
            hl_store((uint8_t *)y + i, hl_load((const uint8_t *)x + i));
    }
    if (rest != 0)
        hl_store_part((uint8_t *)y + bytes - rest, hl_load((const uint8_t *)x + bytes - rest),
                      rest);
}

void hl_copy_strided_scalar(void *y, size_t y_stride, const void *x, size_t x_stride,
                            size_t unit_bytes, size_t count) {
    uint8_t *restrict to = y;
    const uint8_t *restrict from = x;
    if (unit_bytes == sizeof(uint32_t)) {
        for (size_t i = 0; i < count; i++)
            *(uint32_t *)(to + i * y_stride) = *(const uint32_t *)(from + i * x_stride);
        return;
    }
    if (unit_bytes % 2 != 0) {
        for (size_t at = 0; at < unit_bytes; at++)
            for (size_t i = 0; i < count; i++)
                to[i * y_stride + at] = from[i * x_stride + at];
        return;
    }
    for (size_t at = 0; at < unit_bytes; at += sizeof(uint16_t))
        for (size_t i = 0; i < count; i++)
            *(uint16_t *)(to + i * y_stride + at) = *(const uint16_t *)(from + i * x_stride + at);
}

HL_INLINE hl_vec f16_lanes(const void *x, size_t i) {
    return hl_f32_from_f16(hl_load((const uint16_t *)x + i));
}

static void f32_from_f16_hvx(void *y, const void *x, size_t count) {
    hl_map(y, count, f16_lanes, x, 2);
}

HL_INLINE hl_vec i32_lanes(const void *x, size_t i) {
    const hl_wire_fixed one = {.factors = {1 << 30}, .shift = HL_PACK_BIAS + 2};
    return hl_scale_to_f32(hl_load((const int32_t *)x + i), &one);
}

static void f32_from_i32_hvx(void *y, const void *x, size_t count) {
    hl_map(y, count, i32_lanes, x, 2);
}

static void f16_from_f32_hvx(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count; i += HL_HALVES) {
        const hl_vec low = hl_f32_to_f16_lanes(hl_load((const float *)x + i));
        const hl_vec high = hl_f32_to_f16_lanes(hl_load((const float *)x + i + HL_WORDS));
        hl_store_upto((uint16_t *)y + i, Q6_Vh_vpacke_VwVw(high, low),
                      (count - i) * sizeof(uint16_t));
    }
}

static void f32_from_bf16_hvx(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count; i += HL_HALVES) {
        const hl_vec2 words = Q6_W_vshuff_VVR(hl_load((const uint16_t *)x + i), Q6_V_vzero(), -2);
        hl_store_upto((float *)y + i, Q6_V_lo_W(words), (count - i) * sizeof(float));
        if (count - i > HL_WORDS)
            hl_store_upto((float *)y + i + HL_WORDS, Q6_V_hi_W(words),
                          (count - i - HL_WORDS) * sizeof(float));
    }
}

// As hl_f32_to_bf16, into the high halfword of each lane.
HL_INLINE hl_vec round_to_bf16(hl_vec x) {
    const hl_vec odd = hl_and(Q6_Vuw_vlsr_VuwR(x, 16), 1);
    return Q6_V_vmux_QVV(hl_f32_is_nan(x), Q6_V_vor_VV(x, hl_splat(HL_F32_NAN)),
                         Q6_Vw_vadd_VwVw(hl_add(x, 0x7fff), odd));
}

static void bf16_from_f32_hvx(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count; i += HL_HALVES) {
        const hl_vec low = round_to_bf16(hl_load((const float *)x + i));
        const hl_vec high = round_to_bf16(hl_load((const float *)x + i + HL_WORDS));
        hl_store_upto((uint16_t *)y + i, Q6_Vh_vpacko_VwVw(high, low),
                      (count - i) * sizeof(uint16_t));
    }
}

static void f32_from_i64_scalar(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((float *)y)[i] = (float)((const int64_t *)x)[i];
}

// The instruction saturates, where a cast would be undefined.
static void i64_from_f32_scalar(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const float number = ((const float *)x)[i];
        ((int64_t *)y)[i] =
            __builtin_isnan(number) ? 0 : __builtin_HEXAGON_F2_conv_sf2d_chop(number);
    }
}

hl_convert_fn *hl_converter(uint32_t y_type, uint32_t x_type) {
    static hl_convert_fn *const to_f32[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_F16] = f32_from_f16_hvx,
        [HL_WIRE_BF16] = f32_from_bf16_hvx,
        [HL_WIRE_I32] = f32_from_i32_hvx,
        [HL_WIRE_I64] = f32_from_i64_scalar,
    };
    static hl_convert_fn *const from_f32[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_F16] = f16_from_f32_hvx,
        [HL_WIRE_BF16] = bf16_from_f32_hvx,
        [HL_WIRE_I64] = i64_from_f32_scalar,
    };
    if (y_type == HL_WIRE_F32)
        return to_f32[x_type] ? to_f32[x_type] : hl_block_decoder(x_type);
    if (x_type == HL_WIRE_F32)
        return from_f32[y_type] ? from_f32[y_type] : hl_block_encoder(y_type);
    return NULL;
}
