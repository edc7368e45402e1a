#include "dsp/kernels/integers.h"

#include "dsp/kernels/f32.h"
#include "dsp/kernels/map.h"
#include "wire/kinds.h"

// Each function that takes `bytes`, the width of a lane, is a template on it.
#define BY_WIDTH(bytes, for_1, for_2, for_4) \
    ((bytes) == 1 ? (for_1) : (bytes) == 2 ? (for_2) : (for_4))

typedef struct operands {
    hl_source a, b;
    hl_vec
        flip; // The top bit of each lane of an unsigned type, which makes its order a signed one.
} operands;

HL_INLINE operands operands_of(const hl_patch *p, uint32_t type, hl_vec spare[2]) {
    const size_t bytes = hl_wire_unit_bytes(type);
    return (operands){
        hl_source_of(p->x[0], p->repeats[0], bytes, &spare[0]),
        hl_source_of(p->x[1], p->repeats[1], bytes, &spare[1]),
        hl_splat(type == HL_WIRE_U8    ? 0x80808080
                 : type == HL_WIRE_U16 ? 0x80008000
                                       : 0),
    };
}

HL_INLINE hl_pred less(hl_vec a, hl_vec b, hl_vec flip, size_t bytes) {
    if (bytes == 4)
        return Q6_Q_vcmp_gt_VwVw(b, a);
    a = Q6_V_vxor_VV(a, flip);
    b = Q6_V_vxor_VV(b, flip);
    return bytes == 1 ? Q6_Q_vcmp_gt_VbVb(b, a) : Q6_Q_vcmp_gt_VhVh(b, a);
}

HL_INLINE hl_vec product(hl_vec a, hl_vec b, size_t bytes) {
    const hl_vec2 of_bytes = Q6_Wuh_vmpy_VubVub(a, b);
    return BY_WIDTH(bytes, Q6_Vb_vshuffe_VbVb(Q6_V_hi_W(of_bytes), Q6_V_lo_W(of_bytes)),
                    Q6_Vh_vmpyi_VhVh(a, b),
                    Q6_Vw_vmpyieacc_VwVwVuh(Q6_Vw_vmpyieo_VhVh(a, b), a, b));
}

HL_INLINE hl_vec combined(hl_vec a, hl_vec b, hl_vec flip, uint32_t kind, size_t bytes) {
    switch (kind) {
    case HL_ADD:
        return BY_WIDTH(bytes, Q6_Vb_vadd_VbVb(a, b), Q6_Vh_vadd_VhVh(a, b), Q6_Vw_vadd_VwVw(a, b));
    case HL_SUB:
        return BY_WIDTH(bytes, Q6_Vb_vsub_VbVb(a, b), Q6_Vh_vsub_VhVh(a, b), Q6_Vw_vsub_VwVw(a, b));
    case HL_MUL:
        return product(a, b, bytes);
    case HL_MIN:
        return Q6_V_vmux_QVV(less(a, b, flip, bytes), a, b);
    case HL_MAX:
        return Q6_V_vmux_QVV(less(a, b, flip, bytes), b, a);
    case HL_AND:
        return Q6_V_vand_VV(a, b);
    case HL_OR:
        return Q6_V_vor_VV(a, b);
    default:
        return Q6_V_vxor_VV(a, b);
    }
}

HL_INLINE void combine_as(uint8_t *y, size_t total, operands in, uint32_t kind, size_t bytes) {
    size_t at = 0;
    for (; total - at > HL_VECTOR_BYTES; at += HL_VECTOR_BYTES)
        hl_store(y + at, combined(hl_read(in.a, at), hl_read(in.b, at), in.flip, kind, bytes));
    hl_store_part(y + at, combined(hl_read(in.a, at), hl_read(in.b, at), in.flip, kind, bytes),
                  total - at);
}

HL_INLINE void combine(uint8_t *y, size_t total, operands in, uint32_t kind, size_t bytes) {
    BY_WIDTH(bytes, combine_as(y, total, in, kind, 1), combine_as(y, total, in, kind, 2),
             combine_as(y, total, in, kind, 4));
}

void hl_combine_integers_hvx(const hl_patch *patch, uint32_t kind, uint32_t type) {
    hl_vec spare[2];
    const operands in = operands_of(patch, type, spare);
    const size_t bytes = hl_wire_unit_bytes(type), total = patch->count * bytes;
    if (kind == HL_ADD)
        combine(patch->y, total, in, HL_ADD, bytes);
    else if (kind == HL_SUB)
        combine(patch->y, total, in, HL_SUB, bytes);
    else if (kind == HL_MUL)
        combine(patch->y, total, in, HL_MUL, bytes);
    else if (kind == HL_MIN)
        combine(patch->y, total, in, HL_MIN, bytes);
    else if (kind == HL_MAX)
        combine(patch->y, total, in, HL_MAX, bytes);
    else if (kind == HL_AND)
        combine_as(patch->y, total, in, HL_AND, 4);
    else if (kind == HL_OR)
        combine_as(patch->y, total, in, HL_OR, 4);
    else
        combine_as(patch->y, total, in, HL_XOR, 4);
}

// What a comparison gives where a is less than b, and where they are equal: a 0 or 1 in each byte.
typedef struct outcomes {
    hl_vec if_less, if_equal;
} outcomes;

HL_INLINE hl_vec compared(const operands *in, size_t at, outcomes o, size_t bytes, bool floats) {
    const hl_vec a = hl_read(in->a, at), b = hl_read(in->b, at);
    const hl_vec a_key = floats ? hl_f32_key(a) : a, b_key = floats ? hl_f32_key(b) : b;
    const hl_pred equal = BY_WIDTH(bytes, Q6_Q_vcmp_eq_VbVb(a, b), Q6_Q_vcmp_eq_VhVh(a, b),
                                   Q6_Q_vcmp_eq_VwVw(a_key, b_key));
    const hl_vec y = Q6_V_vmux_QVV(less(a_key, b_key, in->flip, bytes), o.if_less,
                                   Q6_V_vand_QV(equal, o.if_equal));
    const hl_pred unordered = hl_above(hl_max_w(hl_f32_abs(a), hl_f32_abs(b)), HL_F32_INFINITY);
    return floats ? Q6_V_vand_QnV(unordered, y) : y;
}

HL_INLINE void compare_as(const hl_patch *p, operands in, outcomes o, size_t bytes, bool floats) {
    for (size_t i = 0; i < p->count; i += HL_VECTOR_BYTES) {
        hl_vec v[4];
#pragma unroll
        for (size_t j = 0; j < bytes; j++)
            v[j] = compared(&in, i * bytes + j * HL_VECTOR_BYTES, o, bytes, floats);
        if (bytes == 4) {
            v[0] = Q6_Vb_vpacke_VhVh(v[1], v[0]);
            v[1] = Q6_Vb_vpacke_VhVh(v[3], v[2]);
        }
        hl_store_upto((uint8_t *)p->y + i, bytes == 1 ? v[0] : Q6_Vb_vpacke_VhVh(v[1], v[0]),
                      p->count - i);
    }
}

void hl_compare_hvx(const hl_patch *patch, uint32_t kind, uint32_t type) {
    hl_vec spare[2];
    const operands in = operands_of(patch, type, spare);
    const outcomes o = {hl_splat(kind == HL_EQUAL ? 0 : 0x01010101),
                        hl_splat(kind == HL_LESS ? 0 : 0x01010101)};
    if (type == HL_WIRE_F32)
        compare_as(patch, in, o, 4, true);
    else
        BY_WIDTH(hl_wire_unit_bytes(type), compare_as(patch, in, o, 1, false),
                 compare_as(patch, in, o, 2, false), compare_as(patch, in, o, 4, false));
}

typedef struct choice {
    hl_source condition, a, b;
} choice;

// Each doubling of the condition's bytes makes it fit elements twice as wide.
HL_INLINE hl_vec chosen(const choice *in, size_t at, size_t bytes) {
    hl_vec condition = hl_read(in->condition, at / bytes);
#pragma unroll
    for (size_t width = 1; width < bytes; width *= 2)
        condition = Q6_V_lo_W(Q6_W_vshuff_VVR(condition, condition, -1));
    return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VbVb(condition, Q6_V_vzero()), hl_read(in->b, at),
                         hl_read(in->a, at));
}

HL_INLINE void select_as(uint8_t *y, size_t count, const choice *in, size_t bytes) {
    size_t at = 0;
    for (; count * bytes - at > HL_VECTOR_BYTES; at += HL_VECTOR_BYTES)
        hl_store(y + at, chosen(in, at, bytes));
    hl_store_part(y + at, chosen(in, at, bytes), count * bytes - at);
}

void hl_select_hvx(const hl_patch *patch, size_t element_bytes) {
    hl_vec spare[3];
    const choice in = {hl_source_of(patch->x[0], patch->repeats[0], 1, &spare[0]),
                       hl_source_of(patch->x[1], patch->repeats[1], element_bytes, &spare[1]),
                       hl_source_of(patch->x[2], patch->repeats[2], element_bytes, &spare[2])};
    if (element_bytes == 8)
        select_as(patch->y, patch->count, &in, 8);
    else
        BY_WIDTH(element_bytes, select_as(patch->y, patch->count, &in, 1),
                 select_as(patch->y, patch->count, &in, 2),
                 select_as(patch->y, patch->count, &in, 4));
}
