// Vector types, memory access and reductions.
//
// What holds for every kernel: it is a leaf, with no allocation, OS call or global. It writes
// exactly its output, may read HL_WIRE_OVERREAD_BYTES past an input, and needs no more than
// element alignment unless it says so. Its plain C reference is its op in src/graph/ops/.
#ifndef HL_KERNELS_HVX_H
#define HL_KERNELS_HVX_H

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/inline.h"
#include "wire/scalars.h"

typedef HVX_Vector hl_vec;
typedef HVX_VectorPair hl_vec2;
typedef HVX_VectorPred hl_pred;

enum { HL_WORDS = 32, HL_HALVES = 64 }; // The lanes of a vector.

HL_INLINE hl_vec hl_splat(uint32_t word) {
    return Q6_V_vsplat_R((int32_t)word);
}

HL_INLINE hl_vec hl_splat_h(uint32_t half) {
    return hl_splat((half & 0xffff) * 0x10001);
}

HL_INLINE hl_vec hl_and(hl_vec v, uint32_t word) {
    return Q6_V_vand_VV(v, hl_splat(word));
}

HL_INLINE hl_vec hl_add(hl_vec v, int32_t word) {
    return Q6_Vw_vadd_VwVw(v, hl_splat((uint32_t)word));
}

HL_INLINE hl_vec hl_min(hl_vec v, int32_t word) {
    return Q6_Vw_vmin_VwVw(v, hl_splat((uint32_t)word));
}

HL_INLINE hl_vec hl_max(hl_vec v, int32_t word) {
    return Q6_Vw_vmax_VwVw(v, hl_splat((uint32_t)word));
}

HL_INLINE hl_pred hl_above(hl_vec v, int32_t word) {
    return Q6_Q_vcmp_gt_VwVw(v, hl_splat((uint32_t)word));
}

// v << bits, for bits below 8, on a multiplier: there are two of those and only one shifter.
HL_INLINE hl_vec hl_scale_up(hl_vec v, int bits) {
    return Q6_Vw_vmpyi_VwRub(v, (int32_t)(0x01010101u << bits));
}

// a * b >> 31, rounded.
HL_INLINE hl_vec hl_mul_q31(hl_vec a, hl_vec b) {
    return Q6_Vw_vmpyoacc_VwVwVh_s1_rnd_sat_shift(Q6_Vw_vmpye_VwVuh(a, b), a, b);
}

// The same at half the cost, from the top 16 bits of b alone.
HL_INLINE hl_vec hl_mul_q31_coarse(hl_vec a, hl_vec b) {
    return Q6_Vw_vmpyo_VwVh_s1_rnd_sat(a, b);
}

// The first `bytes` bytes of a vector, or all of it if there are more. `bytes` is positive.
HL_INLINE hl_pred hl_first_bytes(size_t bytes) {
    return Q6_Q_vsetq2_R((int32_t)hl_min_u32(bytes, HL_VECTOR_BYTES));
}

// Byte i is i.
HL_INLINE hl_vec hl_byte_numbers(void) {
    return Q6_Vb_vsub_VbVb(Q6_Vb_prefixsum_Q(hl_first_bytes(HL_VECTOR_BYTES)),
                           hl_splat(0x01010101));
}

HL_INLINE hl_vec hl_load(const void *address) {
    return *(const HVX_UVector *)address;
}

HL_INLINE void hl_store(void *address, hl_vec v) {
    *(HVX_UVector *)address = v;
}

// Stores the first 1 to 128 bytes of v, and touches no other.
HL_INLINE void hl_store_part(void *address, hl_vec v, size_t bytes) {
    const int32_t lead = (int32_t)((uintptr_t)address % HL_VECTOR_BYTES);
    const int32_t end = lead + (int32_t)bytes;
    hl_vec *line = (hl_vec *)((uint8_t *)address - lead);
    const hl_vec rotated = Q6_V_vlalign_VVR(v, v, lead);
    const hl_pred before = Q6_Q_vsetq_R(lead), within = Q6_Q_vsetq2_R(end);
    if (end > HL_VECTOR_BYTES) {
        Q6_vmem_QnRIV(before, line, rotated);
        Q6_vmem_QRIV(within, line + 1, rotated);
    } else {
        Q6_vmem_QRIV(Q6_Q_and_QQn(within, before), line, rotated);
    }
}

// Stores v, or only its start if fewer than 128 bytes are left. `bytes_left` is positive.
HL_INLINE void hl_store_upto(void *address, hl_vec v, size_t bytes_left) {
    if (bytes_left >= HL_VECTOR_BYTES)
        hl_store(address, v);
    else
        hl_store_part(address, v, bytes_left);
}

// An initialiser would call the firmware's memset, which is scalar.
HL_INLINE void hl_fill(hl_vec *vectors, int count, hl_vec v) {
#pragma unroll
    for (int i = 0; i < count; i++)
        vectors[i] = v;
}

// Starts to bring `rows` pieces of `bytes` into the L2 cache. Each number has 16 bits. It is only a
// hint, so a stride that is cut short costs time and nothing else.
HL_INLINE void hl_prefetch_box(const void *address, uint32_t stride, uint32_t bytes,
                               uint32_t rows) {
    const uint64_t box = (uint64_t)(stride & 0xffff) << 32 | bytes << 16 | rows;
    __asm__ volatile("l2fetch(%0, %1)" : : "r"(address), "r"(box));
}

HL_INLINE void hl_prefetch(const hl_vec *first, uint32_t vectors) {
    hl_prefetch_box(first, HL_VECTOR_BYTES, HL_VECTOR_BYTES, vectors);
}

// --- Reductions ---

typedef hl_vec hl_combine_fn(hl_vec a, hl_vec b);

HL_INLINE hl_vec hl_sum_w(hl_vec a, hl_vec b) {
    return Q6_Vw_vadd_VwVw(a, b);
}

HL_INLINE hl_vec hl_max_w(hl_vec a, hl_vec b) {
    return Q6_Vw_vmax_VwVw(a, b);
}

HL_INLINE hl_vec hl_max_h(hl_vec a, hl_vec b) {
    return Q6_Vh_vmax_VhVh(a, b);
}

// Combines all lanes, each `lane_bytes` wide, and leaves the result in every lane.
HL_INLINE hl_vec hl_reduce(hl_vec v, hl_combine_fn *combine, int lane_bytes) {
#pragma unroll
    for (int bytes = HL_VECTOR_BYTES / 2; bytes >= lane_bytes; bytes /= 2)
        v = combine(v, Q6_V_vror_VR(v, bytes));
    return v;
}

HL_INLINE int32_t hl_first_word(hl_vec v) {
    return Q6_R_vextract_VR(v, 0);
}

// How many of the first `bytes` bytes are true. That is a positive multiple of 4.
HL_INLINE uint32_t hl_count_bytes(hl_pred truths, int bytes) {
    return (uint32_t)Q6_R_vextract_VR(Q6_Vw_prefixsum_Q(truths), bytes - 4);
}

// Combines neighbouring lanes: those of `first` fill the low half, those of `second` the high.
// Five levels of this reduce 32 vectors to one word each, at one step per vector.
HL_INLINE hl_vec hl_fold(hl_vec first, hl_vec second, hl_combine_fn *combine, int lane_bytes) {
    const hl_vec2 dealt = Q6_W_vdeal_VVR(second, first, -lane_bytes);
    return combine(Q6_V_lo_W(dealt), Q6_V_hi_W(dealt));
}

// Folds a power of two of vectors into one. Overwrites them.
HL_INLINE hl_vec hl_fold_all(hl_vec *v, int count, hl_combine_fn *combine, int lane_bytes) {
#pragma unroll
    for (int step = 1; step < HL_WORDS; step *= 2) {
#pragma unroll
        for (int i = 0; i < HL_WORDS; i += 2 * step)
            if (i + step < count)
                v[i] = hl_fold(v[i], v[i + step], combine, lane_bytes);
    }
    return v[0];
}

#endif
