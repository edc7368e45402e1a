// Sweeps make the integer sums of some tiles or rows, which then become floats together.
#include "dsp/kernels/matmul.h"

#include "dsp/kernels/f32.h"
#include "dsp/kernels/sweeps.h"

enum { BATCH = 36 }; // Tiles or rows. Every sweep's count divides it.

// Where the results for one row and one tile go, and what they need besides their sums.
typedef struct cell {
    uint8_t *y;
    const uint8_t *addend, *x, *tile;
} cell;

// From one cell to the next, in bytes.
typedef struct cell_steps {
    size_t y, addend, x, tile;
} cell_steps;

// Neighbouring tiles or rows. Each has two vectors of sums.
typedef struct batch {
    _Alignas(8) cell first;
    cell_steps steps;
} batch;

HL_INLINE void advance(cell *c, cell_steps steps) {
    *c = (cell){c->y + steps.y, c->addend + steps.addend, c->x + steps.x, c->tile + steps.tile};
}

HL_INLINE hl_vec2 to_floats(cell c, const hl_vec *sums, bool adds) {
    const uint32_t exponent = (uint32_t)((const hl_row_header *)c.x)->exponent + HL_PACK_BIAS;
    const hl_vec2 exponents =
        Q6_Ww_vadd_VhVh(*(const hl_vec *)c.tile, Q6_Vh_vsplat_R((int32_t)exponent));
    const hl_vec low = hl_f32_from_fixed_or_nan(sums[0], Q6_V_lo_W(exponents)),
                 high = hl_f32_from_fixed_or_nan(sums[1], Q6_V_hi_W(exponents));
    return adds ? Q6_W_vcombine_VV(hl_f32_add(high, hl_load(c.addend + HL_VECTOR_BYTES)),
                                   hl_f32_add(low, hl_load(c.addend)))
                : Q6_W_vcombine_VV(high, low);
}

// Each cell has `columns`, from 1 to 64.
static __attribute__((noinline)) void
finish_with_care(const batch *b, const hl_vec *sums, uint32_t count, uint32_t columns, bool adds) {
    const cell_steps steps = b->steps;
    for (cell c = b->first; count > 0; count--, sums += 2, advance(&c, steps)) {
        const hl_vec2 both = to_floats(c, sums, adds);
        hl_store_upto(c.y, Q6_V_lo_W(both), columns * sizeof(float));
        if (columns > HL_WORDS)
            hl_store_upto(c.y + HL_VECTOR_BYTES, Q6_V_hi_W(both),
                          (columns - HL_WORDS) * sizeof(float));
    }
}

HL_INLINE void store_aligned(uint8_t *y, hl_vec2 both) {
    ((hl_vec *)y)[0] = Q6_V_lo_W(both);
    ((hl_vec *)y)[1] = Q6_V_hi_W(both);
}

// Two cells at a time fill the slots.
static __attribute__((noinline)) void finish_aligned(const batch *b, const hl_vec *sums,
                                                     uint32_t count) {
    const cell_steps steps = b->steps;
    cell c = b->first;
    for (; count >= 2; count -= 2, sums += 4) {
        uint8_t *y = c.y;
        const hl_vec2 first = to_floats(c, sums, false);
        advance(&c, steps);
        const hl_vec2 second = to_floats(c, sums + 2, false);
        advance(&c, steps);
        store_aligned(y, first);
        store_aligned(y + steps.y, second);
    }
    if (count > 0)
        store_aligned(c.y, to_floats(c, sums, false));
}

static __attribute__((noinline)) void finish_aligned_adding(const batch *b, const hl_vec *sums,
                                                            uint32_t count) {
    const cell_steps steps = b->steps;
    for (cell c = b->first; count > 0; count--, sums += 2, advance(&c, steps))
        store_aligned(c.y, to_floats(c, sums, true));
}

// Adds the sums of a W16 row's second plane, which restores the neighbours of its outliers.
static __attribute__((noinline)) void refine(const hl_sweep *sweep, const batch *b, hl_vec *sums,
                                             uint32_t count) {
    for (cell c = b->first; count > 0; count--, sums += 2, advance(&c, b->steps)) {
        if (!((const hl_row_header *)c.x)->refine)
            continue;
        hl_sweep second = *sweep;
        second.tile = (const hl_vec *)c.tile;
        second.end = second.tile + sweep->tile_vectors;
        second.x = c.x;
        second.shift_at = HL_VECTOR_BYTES + offsetof(hl_block_terms, refine_shift);
        second.values_at += hl_row_plane_bytes(HL_LAYOUT_W16, sweep->k);
        hl_vec more[2];
        HL_THIS_CORE(hl_sweeps)[HL_WIRE_F16].tiles[0](&second, 1, more);
        sums[0] = Q6_Vw_vadd_VwVw_sat(sums[0], more[0]);
        sums[1] = Q6_Vw_vadd_VwVw_sat(sums[1], more[1]);
    }
}

HL_INLINE void finish(const hl_matmul_args *args, const hl_sweep *sweep, const batch *b,
                      hl_vec *sums, uint32_t count, uint32_t columns) {
    if (hl_tile_format_of(args->type)->layout == HL_LAYOUT_W16)
        refine(sweep, b, sums, count);
    if (((uintptr_t)b->first.y | b->steps.y) % HL_VECTOR_BYTES | columns % HL_TILE_COLUMNS)
        finish_with_care(b, sums, count, columns, args->addend);
    else if (args->addend)
        finish_aligned_adding(b, sums, count);
    else
        finish_aligned(b, sums, count);
}

HL_INLINE hl_sweep start_sweep(const hl_matmul_args *args) {
    const uint32_t tile_vectors = hl_tile_bytes(args->type, args->k) / HL_VECTOR_BYTES;
    const hl_vec *tile = (const hl_vec *)args->matrix + args->first_tile * tile_vectors;
    const uint32_t vectors = hl_ceil_div(args->columns, HL_TILE_COLUMNS) * tile_vectors;
    const uint32_t halvings = hl_tile_format_of(args->type)->layout == HL_LAYOUT_W4;
    hl_prefetch(tile, hl_min_u32(vectors, HL_STRETCH_VECTORS));
    return (hl_sweep){.tile = tile,
                      .end = tile + vectors,
                      .x = args->x,
                      .x_stride = args->x_stride,
                      .shift_at = HL_VECTOR_BYTES + offsetof(hl_block_terms, shift),
                      .values_at = hl_row_values_at(args->k),
                      .k = args->k,
                      .tile_vectors = tile_vectors,
                      .steps = (hl_ceil_div(args->k, HL_BLOCK) + halvings) >> halvings};
}

HL_INLINE cell cell_at(const hl_matmul_args *args, const hl_sweep *sweep, uint32_t row,
                       uint32_t column) {
    const uint8_t *addend = (const uint8_t *)(args->addend ? args->addend : args->y);
    return (cell){(uint8_t *)(args->y + column) + row * args->y_stride,
                  addend + column * sizeof(float) + row * args->addend_stride, sweep->x,
                  (const uint8_t *)sweep->tile};
}

// The widest sweep that there is goes first. But two tiles that make one stretch together beat
// three that make two, as a loop must fill and drain for each.
HL_INLINE void sweep_tiles(const hl_sweeps *sweeps, hl_sweep *sweep, uint32_t count, hl_vec *sums) {
    const uint32_t vectors = sweep->tile_vectors - 1;
    const bool pairs =
        (count % 2 == 0) & (vectors > HL_STRETCH_VECTORS / 3) & (vectors <= HL_STRETCH_VECTORS / 2);
    uint32_t left = count;
    do {
        hl_sweep_fn *const *widest = &sweeps->tiles[hl_min_u32(left, HL_SWEEP_TILES - pairs) - 1];
        while (!*widest)
            widest--;
        left = (*widest)(sweep, left, sums + 2 * (count - left));
    } while (left > 0);
}

static __attribute__((noinline)) void one_row(const hl_matmul_args *args) {
    enum { TILE_BYTES = HL_TILE_COLUMNS * sizeof(float) };
    hl_sweep sweep = start_sweep(args);
    batch b;
    b.steps = (cell_steps){TILE_BYTES, TILE_BYTES, 0, sweep.tile_vectors * HL_VECTOR_BYTES};
    uint32_t column = 0;
    do { // A last tile that is not full goes by itself.
        const uint32_t left = args->columns - column;
        const uint32_t count = hl_min_u32(hl_max_u32(left / HL_TILE_COLUMNS, 1), BATCH);
        b.first = cell_at(args, &sweep, 0, column);
        hl_vec sums[2 * BATCH];
        sweep_tiles(&HL_THIS_CORE(hl_sweeps)[args->type], &sweep, count, sums);
        finish(args, &sweep, &b, sums, count, hl_min_u32(left, HL_TILE_COLUMNS));
        column += count * HL_TILE_COLUMNS;
    } while (column < args->columns);
}

HL_INLINE void sweep_rows(const hl_sweeps *sweeps, hl_sweep *sweep, uint32_t count, hl_vec *sums) {
    const hl_vec *tile = sweep->tile;
    for (uint32_t left = count >= sweeps->row_count ? sweeps->rows(sweep, count, sums) : count;
         left > 0; left--, sweep->tile = tile, sweep->x += sweep->x_stride)
        sweeps->tiles[0](sweep, 1, sums + 2 * (count - left));
}

// A tile stays in the cache while all rows pass it.
static __attribute__((noinline)) void many_rows(const hl_matmul_args *args) {
    hl_sweep sweep = start_sweep(args);
    batch b;
    b.steps = (cell_steps){args->y_stride, args->addend_stride, args->x_stride, 0};
    for (uint32_t column = 0; column < args->columns; column += HL_TILE_COLUMNS) {
        const uint32_t columns = hl_min_u32(args->columns - column, HL_TILE_COLUMNS);
        for (uint32_t row = 0; row < args->rows; row += BATCH) {
            const uint32_t count = hl_min_u32(args->rows - row, BATCH);
            b.first = cell_at(args, &sweep, row, column);
            hl_vec sums[2 * BATCH];
            sweep_rows(&HL_THIS_CORE(hl_sweeps)[args->type], &sweep, count, sums);
            finish(args, &sweep, &b, sums, count, columns);
        }
        sweep.x = args->x;
        sweep.tile += sweep.tile_vectors;
    }
}

void HL_THIS_CORE(hl_matmul_hvx)(const hl_matmul_args *args) {
    if (args->rows == 1)
        one_row(args);
    else
        many_rows(args);
}
