#include "dsp/kernels/attention_cache.h"

#include "attention_loops.h"
#include "dsp/kernels/transpose.h"
#include "wire/packed.h"

// Up to this peak, a number is at most 16 + HL_CACHE_HEADROOM binades below its channel's. A shift
// right by 16 or more is one left by 32 less that, which then leaves nothing, as it should.
enum { GREATEST_PLAIN_PEAK = (17 + HL_CACHE_HEADROOM) << 10 };

HL_INLINE hl_vec row_at(const hl_vec *rows, size_t stride, uint32_t key) {
    return *(const hl_vec *)((const uint8_t *)rows + key * stride);
}

// The products of small integers and float16 scales, as float16.
HL_INLINE hl_vec scaled_to_f16(hl_vec integers, hl_vec scales) {
    const hl_vec size = Q6_Vh_vabs_Vh(integers), field = hl_f16_exponent_field(scales),
                 excess = hl_f16_excess(field);
    const hl_vec significand = Q6_Vh_vsub_VhVh(Q6_V_vand_VV(scales, hl_splat_h(0x7fff)), excess);
    const hl_vec size_room = Q6_Vh_vnormamt_Vh(size), scale_room = Q6_Vh_vnormamt_Vh(significand);
    const hl_vec product = Q6_Vh_vmpy_VhVh_s1_rnd_sat(Q6_Vh_vasl_VhVh(size, size_room),
                                                      Q6_Vh_vasl_VhVh(significand, scale_room));
    // It is product * 2^(exponent - 28). The result's excess takes what leaves 11 bits of that.
    const hl_vec exponent = Q6_Vh_vasracc_VhVhR(
        Q6_Vh_vsub_VhVh(Q6_Vh_vsub_VhVh(hl_splat_h(19), size_room), scale_room), excess, 10);
    const hl_vec kept =
        hl_max_h(Q6_Vh_vsub_VhVh(exponent, Q6_Vh_vnormamt_Vh(product)), Q6_V_vzero());
    const hl_vec dropped = Q6_Vh_vmin_VhVh(Q6_Vh_vsub_VhVh(kept, exponent), hl_splat_h(12));
    const hl_vec rounded =
        Q6_Vh_vmpy_VhVh_s1_rnd_sat(product, Q6_Vh_vasr_VhVh(hl_splat_h(1 << 11), dropped));
    const hl_vec magnitude =
        Q6_Vuh_vmin_VuhVuh(Q6_Vh_vaslacc_VhVhR(rounded, kept, 10), hl_splat_h(HL_F16_INFINITY));
    const hl_vec sign = Q6_V_vand_VV(Q6_V_vxor_VV(integers, scales), hl_splat_h(0x8000));
    return Q6_V_vmux_QVV(
        Q6_Q_vcmp_eq_VhVh(field, hl_splat_h(HL_F16_INFINITY)), field,
        Q6_V_vand_QV(Q6_Q_vcmp_gt_VhVh(product, Q6_V_vzero()), Q6_V_vor_VV(magnitude, sign)));
}

// Two blocks, each of a float16 scale and 32 bytes.
HL_INLINE hl_vec q8_0_row(const uint8_t *blocks) {
    enum { SCALE = sizeof(uint16_t) };
    // Were the vector loaded first, clang would take a scale from it with vextract, which stalls.
    const uint16_t *halves = (const uint16_t *)blocks;
    const hl_vec scales = Q6_V_vmux_QVV(hl_first_bytes(2 * HL_BLOCK), Q6_Vh_vsplat_R(halves[0]),
                                        Q6_Vh_vsplat_R(halves[1 + HL_BLOCK / SCALE]));
    const hl_vec both = hl_load(blocks + SCALE),
                 bytes = Q6_V_vmux_QVV(hl_first_bytes(HL_BLOCK), both, Q6_V_vror_VR(both, SCALE));
    return scaled_to_f16(Q6_V_lo_W(Q6_Wh_vunpack_Vb(bytes)), scales);
}

// Channels past the last become 0.
static __attribute__((noinline)) void copy_rows(hl_vec *restrict room, const hl_cache *cache,
                                                uint32_t index, const hl_key_set *set) {
    const uint32_t before = index * HL_ATTENTION_SLICE, keys = set->keys;
    const hl_pred present = hl_first_bytes((cache->channels - before) * sizeof(uint16_t));
    const size_t stride = cache->stride;
    const uint8_t *row = cache->data + set->first * stride;
    if (cache->type == HL_WIRE_F16) {
#pragma unroll 4
        for (uint32_t key = 0; key < keys; key++, row += stride)
            room[key] = Q6_V_vand_QV(present, hl_load((const uint16_t *)row + before));
        return;
    }
    row += before / HL_BLOCK * hl_wire_unit_bytes(HL_WIRE_Q8_0);
    // A row is one long chain of steps, so several are needed to fill the packets.
    for (uint32_t key = 0; key < keys; key += 4) {
        hl_vec x[4];
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            x[i] = q8_0_row(row + hl_min_u32(key + i, keys - 1) * stride);
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            room[key + i] = Q6_V_vand_QV(present, x[i]);
    }
}

// The greatest exponent field of each channel, among the keys of the set.
HL_INLINE hl_vec find_peak(const hl_vec *rows, size_t stride, const hl_key_set *set) {
    hl_vec peak = Q6_V_vzero();
    if (set->whole > 0)
        loop_peak(set->whole * HL_TILE_KEYS / 8, rows, stride, &peak);
    for (uint32_t tile = set->whole; tile < set->tiles; tile++) {
        const hl_vec *first =
            (const hl_vec *)((const uint8_t *)rows + tile * HL_TILE_KEYS * stride);
        uint32_t visible = set->visible[tile];
        const uint32_t octets = (uint32_t)Q6_R_ct1_R((int32_t)visible) / 8;
        if (octets > 0)
            loop_peak(octets, first, stride, &peak);
        for (visible &= (uint32_t)(UINT64_MAX << 8 * octets); visible; visible &= visible - 1)
            peak = hl_max_h(peak, hl_f16_exponent_field(
                                      row_at(first, stride, (uint32_t)__builtin_ctz(visible))));
    }
    return peak;
}

// Zeroes what is too small to count beside its channel's peak. `room` may be `rows`.
static __attribute__((noinline)) void drop_faint(hl_vec *room, const hl_vec *rows, size_t stride,
                                                 uint32_t keys, hl_vec peak) {
    const hl_vec faint = Q6_Vh_vsub_VhVh(peak, hl_splat_h(16 << 10));
    for (uint32_t key = 0; key < keys; key += 8) {
        hl_vec x[8];
#pragma unroll
        for (uint32_t i = 0; i < 8; i++)
            x[i] = row_at(rows, stride, key + i);
#pragma unroll
        for (uint32_t i = 0; i < 8; i++)
            room[key + i] =
                Q6_V_vand_QV(Q6_Q_vcmp_gt_VhVh(hl_f16_exponent_field(x[i]), faint), x[i]);
    }
}

void hl_find_slice(hl_slice *slice, const hl_cache *cache, uint32_t keys, uint32_t index,
                   const hl_key_set *set, hl_vec *room) {
    const hl_vec *rows = (const hl_vec *)(cache->data + set->first * cache->stride) + index;
    size_t stride = cache->stride;
    if (cache->type != HL_WIRE_F16 || set->tiles * HL_TILE_KEYS > keys - set->first ||
        ((uintptr_t)rows | stride | cache->channels * sizeof(uint16_t)) % HL_VECTOR_BYTES != 0) {
        copy_rows(room, cache, index, set);
        rows = room;
        stride = sizeof *room;
    }
    const hl_vec peak = find_peak(rows, stride, set), top = hl_f16_excess(peak);
    const hl_pred wide = Q6_Q_vcmp_gt_VhVh(peak, hl_splat_h(GREATEST_PLAIN_PEAK));
    slice->tops = Q6_Vb_vshuffo_VbVb(top, top);
    slice->exponents = Q6_V_vmux_QVV(
        Q6_Q_vcmp_eq_VhVh(peak, hl_splat_h(HL_F16_INFINITY)), hl_splat_h(HL_EXPONENT_NAN),
        Q6_Vh_vasracc_VhVhR(hl_splat_h((uint32_t)(-24 - HL_CACHE_HEADROOM)), top, 10));
    slice->rows = rows;
    slice->stride = stride;
    if (hl_count_bytes(wide, HL_VECTOR_BYTES) > 0) {
        slice->rows = room;
        slice->stride = sizeof *room;
        drop_faint(room, rows, stride, set->keys, peak);
    }
}

// As hl_f16_to_fixed. The two share a vector of bytes for their shifts, and have no limit on them.
HL_INLINE void pair_to_fixed(hl_vec x[2], hl_vec tops) {
    hl_vec excess[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        excess[i] = hl_f16_excess(hl_f16_exponent_field(x[i]));
        x[i] = Q6_Vh_vmpyi_VhRb(Q6_Vuh_vabsdiff_VhVh(x[i], excess[i]),
                                0x01010101 << HL_CACHE_HEADROOM);
    }
    const hl_vec gaps = Q6_Vb_vavg_VbVb(
        Q6_Vb_vnavg_VbVb(tops, Q6_Vb_vshuffo_VbVb(excess[1], excess[0])), Q6_V_vzero());
    x[0] = Q6_Vh_vasr_VhVh(x[0], gaps);
    x[1] = Q6_Vh_vasr_VhVh(x[1], Q6_Vb_vshuffo_VbVb(gaps, gaps));
}

// The low or the high half of each.
HL_INLINE hl_vec halves_of(hl_vec first, hl_vec second, bool high) {
    const hl_vec2 both = Q6_W_vshuff_VVR(second, first, HL_VECTOR_BYTES / 2);
    return high ? Q6_V_hi_W(both) : Q6_V_lo_W(both);
}

// Half of a tile's channels fit in registers, so nothing is stored twice.
HL_INLINE void transpose_half(hl_vec *restrict pairs, const hl_vec *rows, size_t stride,
                              hl_vec tops, bool high) {
    enum { HALF = HL_TILE_KEYS / 2 };
    hl_vec v[HALF];
    tops = halves_of(tops, tops, high);
#pragma unroll
    for (uint32_t key = 0; key < HALF; key++) {
        v[key] = halves_of(row_at(rows, stride, key), row_at(rows, stride, key + HALF), high);
        if (key % 2 == 1)
            pair_to_fixed(v + key - 1, tops);
        if (key % 8 == 7)
            hl_exchange(v + key - 7, 8, 1);
    }
#pragma unroll
    for (uint32_t i = 0; i < 8; i++) {
        hl_vec two[] = {v[i], v[i + 8]};
        hl_exchange(two, 2, 8);
        pairs[i] = two[0];
        pairs[i + 8] = two[1];
    }
}

void hl_transpose_keys(hl_vec *pairs, size_t step, const hl_slice *slice, uint32_t tiles) {
    const size_t stride = slice->stride;
    const hl_vec tops = slice->tops;
    const uint8_t *first = (const uint8_t *)slice->rows;
    for (uint32_t tile = 0; tile < tiles; tile++)
        transpose_half(pairs + tile * step, (const hl_vec *)(first + tile * HL_TILE_KEYS * stride),
                       stride, tops, false);
    for (uint32_t tile = 0; tile < tiles; tile++)
        transpose_half(pairs + tile * step + HL_WORDS / 2,
                       (const hl_vec *)(first + tile * HL_TILE_KEYS * stride), stride, tops, true);
}

void hl_interleave_values(hl_vec *pairs, const hl_slice *slice, uint32_t keys) {
    loop_interleave(hl_ceil_div(keys, 8), slice->rows, slice->stride, slice->rows, slice->tops,
                    pairs, pairs + HL_ATTENTION_KEYS / 2);
}
