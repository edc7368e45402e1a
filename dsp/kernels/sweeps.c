// The inner loops are in dsp/loops/matmul.py. The one around them is shared, and inlined so that
// sums stay in registers.
#include "dsp/kernels/sweeps.h"

#include "wire/blocks.h"
#include "wire/packed.h"

// Where the rows and the tiles have got to.
typedef struct cursor {
    const hl_vec *w[HL_SWEEP_TILES], *planes[HL_SWEEP_TILES][2];
    const uint8_t *terms[HL_SWEEP_ROWS], *values;
    int32_t pitch;
    hl_vec sums[4][2];
    hl_vec levels;
    hl_vec start; // Of a single row's sums.
} cursor;

#include "matmul_loops.h"

_Static_assert(sizeof(hl_block_terms) == 16 && offsetof(hl_block_terms, scale) == 4 &&
                   offsetof(hl_block_terms, shift) == 8,
               "as the loops have them");

// All of these are constants once inlined.
typedef struct shape {
    uint32_t type, rows, tiles;
    void (*loop)(uint32_t count, cursor *c);
} shape;

// The table for vlut32, twice over. Its entries are like the codes of Q8_0, which drops 4 bits.
static hl_vec level_bytes(uint32_t type) {
    const int8_t *levels = hl_level_table(hl_block_format_of(type)->levels);
    const int gain = 16 >> hl_tile_format_of(type)->dropped_bits;
    union {
        hl_vec vector;
        int16_t halves[HL_HALVES];
    } table = {Q6_V_vzero()};
#pragma unroll
    for (int i = 0; i < 32; i++)
        table.halves[i] = (int16_t)(128 + gain * levels[i % 16]);
    return table.vector;
}

HL_INLINE hl_vec start_of(const uint8_t *x) {
    return Q6_V_vsplat_R(((const hl_row_header *)x)->start);
}

HL_INLINE void start(shape s, const hl_sweep *sweep, cursor *c) {
#pragma unroll
    for (uint32_t t = 0; t < s.tiles; t++) {
        const hl_vec *tile = sweep->tile + t * sweep->tile_vectors;
        c->w[t] = tile + hl_tile_block_vector(s.type, sweep->k, 0);
        c->planes[t][0] = tile + hl_tile_plane_vector(0, sweep->k);
        c->planes[t][1] = tile + hl_tile_plane_vector(1, sweep->k);
    }
#pragma unroll
    for (uint32_t i = 0; i < s.rows * s.tiles; i++) {
        const uint8_t *x = sweep->x + i / s.tiles * sweep->x_stride;
        c->terms[i / s.tiles] = x + sweep->shift_at;
        c->sums[i][0] = c->sums[i][1] = s.rows == 1 ? c->start : start_of(x);
    }
    c->values = sweep->x + sweep->values_at;
    c->pitch = (int32_t)sweep->x_stride;
}

HL_INLINE const hl_vec *earlier(const hl_vec *a, const hl_vec *b) {
    return (const hl_vec *)hl_min_u32((uintptr_t)a, (uintptr_t)b);
}

// The tiles that come next. Near the end they are the last ones, so no address lies past the
// weights.
HL_INLINE const hl_vec *successors(shape s, const hl_sweep *sweep) {
    const uint32_t vectors = s.tiles * sweep->tile_vectors;
    return earlier(sweep->tile + vectors, sweep->end - vectors);
}

// Short tiles are fetched whole, while those before them are used.
HL_INLINE void prefetch_successors(shape s, const hl_sweep *sweep) {
    hl_prefetch(successors(s, sweep), s.tiles * sweep->tile_vectors);
}

HL_INLINE uint32_t step_vectors(shape s) {
    return (hl_weights_layout(s.type) == HL_LAYOUT_W4 ? 2 : 1) * hl_tile_block_vectors(s.type);
}

// How many iterations of its loop take a tile's share of a stretch.
HL_INLINE uint32_t stretch_steps(shape s) {
    return HL_STRETCH_VECTORS / s.tiles / step_vectors(s);
}

// After a long tile's last stretch comes the first of its successor.
HL_INLINE void run_in_stretches(shape s, const hl_sweep *sweep, cursor *c) {
    const uint32_t stretch = stretch_steps(s), share = HL_STRETCH_VECTORS / s.tiles;
    const hl_vec *last = sweep->tile + sweep->tile_vectors - share;
    int32_t left = (int32_t)sweep->steps;
    do {
        const uint32_t steps = hl_min_u32((uint32_t)left, stretch);
        left -= (int32_t)stretch;
        const hl_vec *next =
            left > 0 ? earlier(c->w[0] + stretch * step_vectors(s), last) : successors(s, sweep);
#pragma unroll
        for (uint32_t t = 0; t < s.tiles; t++)
            hl_prefetch(next + t * sweep->tile_vectors, share);
        s.loop(steps, c);
    } while (left > 0);
}

HL_INLINE uint32_t repeat(shape s, bool is_short, hl_sweep *sweep, cursor *c, uint32_t count,
                          hl_vec *sums) {
    do {
        start(s, sweep, c);
        if (is_short && s.rows == 1)
            prefetch_successors(s, sweep);
        if (is_short)
            s.loop(sweep->steps, c);
        else
            run_in_stretches(s, sweep, c);
#pragma unroll
        for (uint32_t i = 0; i < 2 * s.rows * s.tiles; i++)
            *sums++ = c->sums[i / 2][i % 2];
        if (s.rows == 1)
            sweep->tile = c->w[s.tiles - 1];
        else
            sweep->x += s.rows * sweep->x_stride;
        count -= s.rows * s.tiles;
    } while (count >= s.rows * s.tiles);
    return count;
}

HL_INLINE uint32_t sweep_all(shape s, hl_sweep *shared, uint32_t count, hl_vec *sums) {
    hl_sweep sweep = *shared; // The loops would have it read again, as they may write any memory.
    cursor c;
    c.start = start_of(sweep.x);
    if (hl_wire_is_blocked(s.type) && hl_block_format_of(s.type)->levels != HL_LEVELS_LINEAR)
        c.levels = level_bytes(s.type);
    if (sweep.steps > stretch_steps(s)) {
        count = repeat(s, false, &sweep, &c, count, sums);
    } else {
        if (s.rows > 1)
            prefetch_successors(s, &sweep);
        count = repeat(s, true, &sweep, &c, count, sums);
    }
    if (s.rows == 1)
        shared->tile = sweep.tile;
    else
        shared->x = sweep.x;
    return count;
}

// Each type's loops, as FORMATS in matmul.py has them: how many rows share a tile, and each number
// of tiles that a single row can take.
// clang-format off
#define SWEEPS(ROWS, TILES)                                                                        \
    ROWS(Q4_0, q4_0, 4)       TILES(Q4_0, q4_0, 1)       TILES(Q4_0, q4_0, 2) TILES(Q4_0, q4_0, 3) \
    ROWS(Q8_0, q8_0, 4)       TILES(Q8_0, q8_0, 1)       TILES(Q8_0, q8_0, 2) TILES(Q8_0, q8_0, 3) \
    ROWS(Q4_K, q4_k, 4)       TILES(Q4_K, q4_k, 1)       TILES(Q4_K, q4_k, 2)                      \
    ROWS(Q5_0, q5_0, 4)       TILES(Q5_0, q5_0, 1)       TILES(Q5_0, q5_0, 2)                      \
    ROWS(Q5_K, q5_k, 3)       TILES(Q5_K, q5_k, 1)       TILES(Q5_K, q5_k, 2)                      \
    ROWS(Q6_K, q6_k, 3)       TILES(Q6_K, q6_k, 1)       TILES(Q6_K, q6_k, 2)                      \
    ROWS(MXFP4, levels, 4)    TILES(MXFP4, levels, 1)    TILES(MXFP4, levels, 2)                   \
    ROWS(IQ4_NL, levels, 4)   TILES(IQ4_NL, levels, 1)   TILES(IQ4_NL, levels, 2)                  \
    ROWS(IQ4_XS, levels_k, 4) TILES(IQ4_XS, levels_k, 1) TILES(IQ4_XS, levels_k, 2)                \
    ROWS(Q4_1, q4_1, 4)       TILES(Q4_1, q4_1, 1)                                                 \
    ROWS(Q5_1, q5_1, 3)       TILES(Q5_1, q5_1, 1)                                                 \
    ROWS(Q3_K, q3_k, 3)       TILES(Q3_K, q3_k, 1)                                                 \
    ROWS(Q2_K, q2_k, 3)       TILES(Q2_K, q2_k, 1)                                                 \
    ROWS(F16, w16, 4)         TILES(F16, w16, 1)
// clang-format on

#define DEFINE(type, loops, rows, tiles)                                                         \
    static uint32_t sweep_##type##_##rows##x##tiles(hl_sweep *s, uint32_t count, hl_vec *sums) { \
        const shape mine = {HL_WIRE_##type, rows, tiles, loop_##loops##_##rows##x##tiles};       \
        return sweep_all(mine, s, count, sums);                                                  \
    }
#define DEFINE_ROWS(type, loops, n) DEFINE(type, loops, n, 1)
#define DEFINE_TILES(type, loops, n) DEFINE(type, loops, 1, n)
#define LIST_ROWS(type, loops, n) \
    [HL_WIRE_##type].row_count = (n), [HL_WIRE_##type].rows = sweep_##type##_##n##x1,
#define LIST_TILES(type, loops, n) [HL_WIRE_##type].tiles[(n) - 1] = sweep_##type##_1x##n,

SWEEPS(DEFINE_ROWS, DEFINE_TILES)

const hl_sweeps HL_THIS_CORE(hl_sweeps)[HL_WIRE_TYPE_COUNT] = {
    [HL_WIRE_F32] = {4, sweep_F16_4x1, {sweep_F16_1x1}},
    [HL_WIRE_BF16] = {4, sweep_F16_4x1, {sweep_F16_1x1}},
    SWEEPS(LIST_ROWS, LIST_TILES)};
