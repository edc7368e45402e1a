// The inner loops are in dsp/loops/matmul.py. They take 4 rows through a tile, or one row through
// one to three tiles. The loops around them are shared, and inlined so that sums stay in registers.
#include "dsp/kernels/matmul.h"

#include "dsp/kernels/f32.h"
#include "wire/packed.h"

enum {
    ROWS = 4,  // Enough to share the loads of weights, so that multiplies set the pace.
    TILES = 3, // A single row takes two at a time, or three to finish an odd number.
    STRETCH_VECTORS =
        320, // A tile is fetched this far ahead. With 8 threads, that is 640 KiB of L2.
};

// A row of activations on its way through the tiles.
typedef struct row_state {
    const uint8_t *terms, *values;
    hl_vec sums[TILES][2]; // Of columns 0 to 31, and 32 to 63.
} row_state;

#include "matmul_loops.h"

_Static_assert(sizeof(hl_block_terms) == 16 && offsetof(hl_block_terms, shift) == 4 &&
                   offsetof(hl_block_terms, offset) == 8 && HL_W8_DROPPED_BITS == 4,
               "as the loops have them");

// All three are constants once inlined.
typedef struct shape {
    uint32_t layout, rows, tiles;
} shape;

// What stays the same through a call.
typedef struct sweep {
    const hl_matmul_args *args;
    uint32_t steps, tile_vectors, values_at;
    const hl_vec *end; // Of the weights.
} sweep;

HL_INLINE uint32_t step_blocks(uint32_t layout) {
    return layout == HL_LAYOUT_W4 ? 2 : 1;
}

HL_INLINE void run_loop(shape s, uint32_t steps, const hl_vec **w, row_state *rows) {
    static void (*const loops[HL_LAYOUT_COUNT][TILES + 1])(uint32_t, const hl_vec **,
                                                           row_state *) = {
        [HL_LAYOUT_W4] = {loop_w4_1x1, loop_w4_1x2, loop_w4_1x3, loop_w4_4x1},
        [HL_LAYOUT_W8] = {loop_w8_1x1, loop_w8_1x2, loop_w8_1x3, loop_w8_4x1},
        [HL_LAYOUT_W16] = {loop_w16_1x1, loop_w16_1x2, loop_w16_1x3, loop_w16_4x1},
    };
    loops[s.layout][s.rows == ROWS ? TILES : s.tiles - 1](steps, w, rows);
}

HL_INLINE void prefetch(const sweep *sw, const hl_vec *first) {
    hl_prefetch(first, (uint32_t)Q6_R_min_RR(Q6_R_max_RR(sw->end - first, 0), STRETCH_VECTORS));
}

// Weights are fetched one stretch ahead. After a tile's last comes the first of its successor.
HL_INLINE void run_through(shape s, const sweep *sw, const hl_vec *tile, row_state *rows) {
    const uint32_t step_vectors = step_blocks(s.layout) * hl_tile_block_vectors(s.layout);
    const hl_vec *w[TILES] = {tile + 1, tile + 1 + sw->tile_vectors,
                              tile + 1 + 2 * sw->tile_vectors};
    uint32_t left = sw->steps;
    do {
        const uint32_t steps = hl_min_u32(left, STRETCH_VECTORS / step_vectors);
        left -= steps;
        const uint32_t ahead =
            steps * step_vectors + (left == 0 ? (s.tiles - 1) * sw->tile_vectors : 0);
#pragma unroll
        for (uint32_t t = 0; t < s.tiles; t++)
            prefetch(sw, w[t] + ahead);
        run_loop(s, steps, w, rows);
    } while (left > 0);
}

HL_INLINE row_state start_row(const uint8_t *x, uint32_t terms_at, uint32_t values_at) {
    const hl_vec start = Q6_V_vsplat_R(((const hl_row_header *)x)->start);
    return (row_state){x + HL_VECTOR_BYTES + terms_at,
                       x + values_at,
                       {{start, start}, {start, start}, {start, start}}};
}

// The sums of a W16 row's second plane, which restores the neighbours of its outliers.
static __attribute__((noinline)) hl_vec2 refinement(const uint8_t *x, const hl_vec *w, uint32_t k) {
    row_state row = start_row(x, offsetof(hl_block_terms, refine_shift),
                              hl_row_values_at(k) + hl_row_plane_bytes(HL_LAYOUT_W16, k));
    loop_w16_1x1(hl_packed_blocks(HL_LAYOUT_W16, k), &w, &row);
    return Q6_W_vcombine_VV(row.sums[0][1], row.sums[0][0]);
}

// Adds the addend, and stores as much of a tile's 64 results as there are columns.
static __attribute__((noinline)) void store_with_care(const hl_matmul_args *args, uint32_t row,
                                                      uint32_t column, hl_vec low, hl_vec high) {
    if (args->addend) {
        const float *addend =
            (const float *)((const uint8_t *)args->addend + row * args->addend_stride) + column;
        low = hl_f32_add(low, hl_load(addend));
        high = hl_f32_add(high, hl_load(addend + HL_WORDS));
    }
    float *y = (float *)((uint8_t *)args->y + row * args->y_stride) + column;
    const uint32_t left = args->columns - column;
    hl_store_upto(y, low, left * sizeof *y);
    if (left > HL_WORDS)
        hl_store_upto(y + HL_WORDS, high, (left - HL_WORDS) * sizeof *y);
}

HL_INLINE hl_vec2 to_floats(uint32_t layout, const hl_matmul_args *args, const uint8_t *x,
                            const hl_vec *tile, const hl_vec sums[2]) {
    const hl_row_header *header = (const hl_row_header *)x;
    hl_vec2 fixed = Q6_W_vcombine_VV(sums[1], sums[0]);
    if (layout == HL_LAYOUT_W16 && header->refine)
        fixed = Q6_Ww_vadd_WwWw_sat(fixed, refinement(x, tile + 1, args->k));
    const hl_vec2 exponents = Q6_Ww_vadd_VhVh(
        tile[0], Q6_Vh_vsplat_R((int32_t)((uint32_t)header->exponent + HL_PACK_BIAS)));
    return Q6_W_vcombine_VV(hl_f32_from_fixed_or_nan(Q6_V_hi_W(fixed), Q6_V_hi_W(exponents)),
                            hl_f32_from_fixed_or_nan(Q6_V_lo_W(fixed), Q6_V_lo_W(exponents)));
}

HL_INLINE void multiply(shape s, const sweep *sw, uint32_t row, uint32_t column,
                        const hl_vec *tile) {
    const hl_matmul_args *args = sw->args;
    const uint8_t *x = args->x + row * args->x_stride;
    row_state rows[ROWS];
    hl_vec2 results[ROWS];
#pragma unroll
    for (uint32_t r = 0; r < s.rows; r++)
        rows[r] = start_row(x + r * args->x_stride,
                            s.layout == HL_LAYOUT_W16 ? offsetof(hl_block_terms, shift) : 0,
                            sw->values_at);
    run_through(s, sw, tile, rows);
#pragma unroll
    for (uint32_t i = 0; i < s.rows * s.tiles; i++)
        results[i] =
            to_floats(s.layout, args, x + i / s.tiles * args->x_stride,
                      tile + i % s.tiles * sw->tile_vectors, rows[i / s.tiles].sums[i % s.tiles]);
    if (args->addend || args->columns - column < s.tiles * HL_TILE_COLUMNS) {
#pragma unroll
        for (uint32_t i = 0; i < s.rows * s.tiles; i++)
            store_with_care(args, row + i / s.tiles, column + i % s.tiles * HL_TILE_COLUMNS,
                            Q6_V_lo_W(results[i]), Q6_V_hi_W(results[i]));
        return;
    }
#pragma unroll
    for (uint32_t i = 0; i < s.rows * s.tiles; i++) {
        float *y = (float *)((uint8_t *)args->y + (row + i / s.tiles) * args->y_stride) + column +
                   i % s.tiles * HL_TILE_COLUMNS;
        hl_store(y, Q6_V_lo_W(results[i]));
        hl_store(y + HL_WORDS, Q6_V_hi_W(results[i]));
    }
}

HL_INLINE sweep start_sweep(const hl_matmul_args *args, uint32_t layout) {
    const uint32_t tile_vectors = hl_tile_bytes(layout, args->k) / HL_VECTOR_BYTES;
    return (sweep){args, hl_packed_blocks(layout, args->k) / step_blocks(layout), tile_vectors,
                   hl_row_values_at(args->k),
                   (const hl_vec *)args->tiles +
                       hl_ceil_div(args->columns, HL_TILE_COLUMNS) * tile_vectors};
}

HL_INLINE void one_row(const hl_matmul_args *args, uint32_t layout) {
    const sweep sw = start_sweep(args, layout);
    const hl_vec *tile = (const hl_vec *)args->tiles;
    uint32_t column = 0, left = hl_ceil_div(args->columns, HL_TILE_COLUMNS);
    prefetch(&sw, tile);
    prefetch(&sw, tile + sw.tile_vectors);
    for (; left > 3 || left == 2;
         left -= 2, column += 2 * HL_TILE_COLUMNS, tile += 2 * sw.tile_vectors)
        multiply((shape){layout, 1, 2}, &sw, 0, column, tile);
    if (left == 3) {
        prefetch(&sw, tile + 2 * sw.tile_vectors);
        multiply((shape){layout, 1, 3}, &sw, 0, column, tile);
    } else if (left == 1) {
        multiply((shape){layout, 1, 1}, &sw, 0, column, tile);
    }
}

// A tile stays in the cache while all rows pass it.
HL_INLINE void many_rows(const hl_matmul_args *args, uint32_t layout) {
    const sweep sw = start_sweep(args, layout);
    const hl_vec *tile = (const hl_vec *)args->tiles;
    prefetch(&sw, tile);
    for (uint32_t column = 0; column < args->columns;
         column += HL_TILE_COLUMNS, tile += sw.tile_vectors) {
        uint32_t row = 0;
        for (; row + ROWS <= args->rows; row += ROWS)
            multiply((shape){layout, ROWS, 1}, &sw, row, column, tile);
        for (; row < args->rows; row++)
            multiply((shape){layout, 1, 1}, &sw, row, column, tile);
    }
}

// Two functions, so that a single row does not pay for setting up the loops of many.
#define MATMUL_KERNEL(name, layout)                                                 \
    static __attribute__((noinline)) void name##_one(const hl_matmul_args *args) {  \
        one_row(args, layout);                                                      \
    }                                                                               \
    static __attribute__((noinline)) void name##_many(const hl_matmul_args *args) { \
        many_rows(args, layout);                                                    \
    }                                                                               \
    static void name(const hl_matmul_args *args) {                                  \
        (args->rows == 1 ? name##_one : name##_many)(args);                         \
    }

MATMUL_KERNEL(matmul_w4, HL_LAYOUT_W4)
MATMUL_KERNEL(matmul_w8, HL_LAYOUT_W8)
MATMUL_KERNEL(matmul_w16, HL_LAYOUT_W16)

hl_matmul_fn *const HL_THIS_CORE(hl_matmul_kernels)[HL_LAYOUT_COUNT] = {matmul_w4, matmul_w8,
                                                                        matmul_w16};
