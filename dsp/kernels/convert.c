#include "dsp/kernels/convert.h"

#include "dsp/kernels/groups.h"
#include "dsp/kernels/map.h"
#include "wire/block_encoders.h"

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
    if (unit_bytes == 1) {
        for (size_t i = 0; i < count; i++)
            to[i * y_stride] = from[i * x_stride];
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

// The first 32 signed bytes, times a float16 scale. The products are exact.
HL_INLINE hl_vec scale_block(hl_vec bytes, uint16_t scale_f16) {
    const hl_vec words = Q6_V_lo_W(Q6_Ww_vunpack_Vh(Q6_V_lo_W(Q6_Wh_vunpack_Vb(bytes))));
    const uint32_t field = scale_f16 >> 10 & 31;
    const int32_t magnitude = (scale_f16 & 0x3ff) | (field != 0) << 10;
    const hl_vec y = hl_f32_pack(Q6_Vw_vmpyi_VwRh(Q6_Vw_vabs_Vw(words), magnitude * 0x10001),
                                 hl_splat(HL_PACK_BIAS - 25 + hl_max_u32(field, 1)));
    const hl_vec sign = Q6_V_vxor_VV(words, hl_splat((uint32_t)scale_f16 << 16));
    return field == 31 ? hl_splat(HL_F32_NAN) : hl_f32_with_sign(y, sign);
}

HL_INLINE hl_vec q4_0_lanes(const void *x, size_t i) {
    const hl_block_q4_0 *block = (const hl_block_q4_0 *)x + i / HL_BLOCK;
    const hl_vec packed = hl_load(block->nibbles);
    const hl_vec high = Q6_V_vror_VR(Q6_Vub_vlsr_VubR(packed, 4), -HL_BLOCK / 2);
    const hl_vec nibbles =
        Q6_V_vmux_QVV(hl_first_bytes(HL_BLOCK / 2), hl_and(packed, 0x0f0f0f0f), high);
    return scale_block(Q6_Vb_vsub_VbVb(nibbles, hl_splat(0x08080808)), block->scale_f16);
}

static void f32_from_q4_0_hvx(void *y, const void *x, size_t count) {
    hl_map(y, count, q4_0_lanes, x, 2);
}

HL_INLINE hl_vec q8_0_lanes(const void *x, size_t i) {
    const hl_block_q8_0 *block = (const hl_block_q8_0 *)x + i / HL_BLOCK;
    return scale_block(hl_load(block->values), block->scale_f16);
}

static void f32_from_q8_0_hvx(void *y, const void *x, size_t count) {
    hl_map(y, count, q8_0_lanes, x, 2);
}

static void q4_0_from_f32_scalar(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count / HL_BLOCK; i++)
        hl_block_encode(HL_WIRE_Q4_0, (const float *)x + i * HL_BLOCK, (hl_block_q4_0 *)y + i);
}

static void q8_0_from_f32_scalar(void *y, const void *x, size_t count) {
    for (size_t i = 0; i < count / HL_BLOCK; i++)
        hl_block_encode(HL_WIRE_Q8_0, (const float *)x + i * HL_BLOCK, (hl_block_q8_0 *)y + i);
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
        [HL_WIRE_F16] = f32_from_f16_hvx,    [HL_WIRE_I32] = f32_from_i32_hvx,
        [HL_WIRE_I64] = f32_from_i64_scalar, [HL_WIRE_Q4_0] = f32_from_q4_0_hvx,
        [HL_WIRE_Q8_0] = f32_from_q8_0_hvx,
    };
    static hl_convert_fn *const from_f32[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_F16] = f16_from_f32_hvx,
        [HL_WIRE_I64] = i64_from_f32_scalar,
        [HL_WIRE_Q4_0] = q4_0_from_f32_scalar,
        [HL_WIRE_Q8_0] = q8_0_from_f32_scalar,
    };
    return y_type == HL_WIRE_F32 ? to_f32[x_type] : x_type == HL_WIRE_F32 ? from_f32[y_type] : NULL;
}
