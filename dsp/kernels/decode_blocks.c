// One decoder reads every format from its description, which the compiler folds in for each type.
// A lane is an element, so a vector holds a whole block of 32, or an eighth of one of 256.
#include "dsp/kernels/blocks.h"
#include "dsp/kernels/f32_exact.h"
#include "dsp/kernels/map.h"
#include "wire/blocks.h"

typedef struct source {
    uint32_t type;
    const uint8_t *blocks;
    const hl_block_parts *groups; // Of a block of 256.
    hl_vec lane_numbers, levels;
} source;

// The first 32 signed bytes.
HL_INLINE hl_vec widen(hl_vec bytes) {
    return Q6_V_lo_W(Q6_Ww_vunpack_Vh(Q6_V_lo_W(Q6_Wh_vunpack_Vb(bytes))));
}

// Numbers `first` to `first` + 31 of a field with runs of 16 or more, as the first bytes.
HL_INLINE hl_vec field_bytes(hl_bit_field field, const uint8_t *block, uint32_t first) {
    const uint32_t layers = 8u / field.bits, layer = first / field.run;
    const hl_vec bytes = hl_load(block + field.at + layer / layers * field.run + first % field.run);
    const uint32_t mask = ((1u << field.bits) - 1) * 0x01010101;
    if (field.bits == 8)
        return bytes;
    if (field.run >= HL_BLOCK)
        return hl_and(Q6_Vub_vlsr_VubR(bytes, (int32_t)(layer % layers * field.bits)), mask);
    const hl_vec high = Q6_V_vror_VR(Q6_Vub_vlsr_VubR(bytes, 4), -HL_BLOCK / 2);
    return Q6_V_vmux_QVV(hl_first_bytes(HL_BLOCK / 2), hl_and(bytes, mask), high);
}

HL_INLINE uint32_t half_at(const uint8_t *block, uint32_t at) {
    return *(const uint16_t *)(block + at);
}

HL_INLINE hl_vec levels_of(const source *s, const uint8_t *block, uint32_t first) {
    const hl_block_format *f = hl_block_format_of(s->type);
    hl_vec codes = field_bytes(f->low, block, first);
    if (f->low.bits == 8)
        return widen(codes);
    if (f->levels != HL_LEVELS_LINEAR)
        return widen(Q6_Vb_vlut32_VbVbI(codes, s->levels, 0));
    if (f->high.run >= HL_BLOCK)
        codes = Q6_Vw_vaslacc_VwVwR(codes, field_bytes(f->high, block, first), f->low.bits);
    hl_vec words = widen(codes);
    if (f->high.run == 1) { // A word, with a bit for each element.
        const hl_vec bits =
            hl_splat(half_at(block, f->high.at) | half_at(block, f->high.at + 2u) << 16);
        words = Q6_Vw_vaslacc_VwVwR(words, hl_and(Q6_Vw_vlsr_VwVw(bits, s->lane_numbers), 1),
                                    f->low.bits);
    }
    return hl_add(words, -f->zero);
}

// For each of the 32 elements from `first` on, its group's number.
HL_INLINE hl_vec spread(const hl_block_format *f, const int8_t *numbers, uint32_t first) {
    const int8_t *own = numbers + first / f->group;
    return f->group == HL_BLOCK
               ? hl_splat((uint32_t)own[0])
               : Q6_V_vmux_QVV(hl_first_bytes(HL_VECTOR_BYTES / 2), hl_splat((uint32_t)own[0]),
                               hl_splat((uint32_t)own[1]));
}

// Integers of up to 13 bits times a finite float16, exactly. `sign` is theirs, as 0 has none.
HL_INLINE hl_vec times_f16(hl_vec integers, hl_vec sign, uint32_t half) {
    const uint32_t field = half >> 10 & 31;
    const int32_t significand = (int32_t)(half & 0x3ff) | (field != 0) << 10;
    const hl_vec y = hl_f32_pack(Q6_Vw_vmpyi_VwRh(Q6_Vw_vabs_Vw(integers), significand * 0x10001),
                                 hl_splat(HL_PACK_BIAS - 25 + hl_max_u32(field, 1)));
    return hl_f32_with_sign(y, Q6_V_vxor_VV(sign, hl_splat(half << 16)));
}

HL_INLINE bool is_finite(uint32_t half) {
    return (half & 0x7c00) != 0x7c00;
}

HL_INLINE hl_vec decode_lanes(const void *inputs, size_t i) {
    const source *s = inputs;
    const hl_block_format *f = hl_block_format_of(s->type);
    const bool grouped = f->grouping != HL_GROUPS_NONE;
    const uint8_t *block = s->blocks + (grouped ? 0 : i / HL_BLOCK * hl_wire_unit_bytes(s->type));
    const hl_vec levels = levels_of(s, block, grouped ? i : 0);
    if (s->type == HL_WIRE_MXFP4)
        return hl_f32_from_fixed(levels, hl_splat(HL_PACK_BIAS - 128u + block[f->scale_at]));
    const uint32_t scale = half_at(block, f->scale_at), min = half_at(block, f->min_at);
    hl_vec integers = levels, sign = levels;
    if (grouped) {
        const hl_vec scales = spread(f, s->groups->scales, i);
        integers = Q6_Vw_vmpyie_VwVuh(Q6_Vw_vabs_Vw(levels), Q6_Vw_vabs_Vw(scales));
        sign = Q6_V_vxor_VV(levels, scales);
    }
    hl_vec y = times_f16(integers, sign, scale);
    if (f->min_at) {
        const hl_vec mins = grouped ? spread(f, s->groups->mins, i) : hl_splat(1);
        y = hl_exact_add(y, times_f16(mins, mins, min));
    }
    return is_finite(scale) && (!f->min_at || is_finite(min)) ? y : hl_splat(HL_F32_NAN);
}

// vlut32 finds the start of its table in the even bytes. Only tensors have room for a whole
// vector to be read past their end, so the table is copied.
HL_INLINE hl_vec level_vector(uint32_t levels) {
    hl_vec table = Q6_V_vzero();
    __builtin_memcpy(&table, hl_level_table(levels), 16);
    return Q6_Vb_vshuff_Vb(table);
}

HL_INLINE void decode(uint32_t type, float *y, const void *x, size_t count) {
    const hl_block_format *f = hl_block_format_of(type);
    hl_block_parts groups;
    source s = {type, x, &groups, widen(hl_byte_numbers()), Q6_V_vzero()};
    if (f->levels != HL_LEVELS_LINEAR)
        s.levels = level_vector(f->levels);
    if (f->grouping == HL_GROUPS_NONE) {
        hl_map(y, count, decode_lanes, &s, 2);
        return;
    }
    for (size_t at = 0; at < count; at += HL_SUPER_BLOCK, s.blocks += hl_wire_unit_bytes(type)) {
        hl_block_split_scales(type, s.blocks, &groups);
        hl_map(y + at, HL_SUPER_BLOCK, decode_lanes, &s, 2);
    }
}

// clang-format off
#define TYPES(X) \
    X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(Q8_0) X(Q2_K) X(Q3_K) X(Q4_K) X(Q5_K) X(Q6_K) \
    X(IQ4_NL) X(IQ4_XS) X(MXFP4)
// clang-format on

#define DEFINE(name)                                                  \
    static void decode_##name(void *y, const void *x, size_t count) { \
        decode(HL_WIRE_##name, y, x, count);                          \
    }
TYPES(DEFINE)

hl_convert_fn *hl_block_decoder(uint32_t type) {
#define ENTRY(name) [HL_WIRE_##name] = decode_##name,
    static hl_convert_fn *const kernels[HL_WIRE_TYPE_COUNT] = {TYPES(ENTRY)};
    return kernels[type];
}
