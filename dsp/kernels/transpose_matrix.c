// In a tile whose sides are powers of two, transposing rotates the bits of each element's index,
// and a perfect shuffle rotates them by one. So a tile may have any shape, and a matrix with a
// short side wastes few lanes and needs few shuffles.
#include "dsp/kernels/transpose_matrix.h"

#include "dsp/kernels/hvx.h"
#include "dsp/kernels/rows.h"

enum {
    VECTOR_BITS = 7,
    WAYS = 8, // The vectors that are shuffled in registers, and the least in a tile.
    LEAST_TILE_BITS = VECTOR_BITS + 3,
    TILE_BITS = VECTOR_BITS + 5,
    TILE_VECTORS = 1 << (TILE_BITS - VECTOR_BITS),
};

// Short rows that lie `stride` apart in memory and 2^pitch_bits apart in a tile.
typedef struct packing {
    hl_vec control; // With vrdelta it packs a vector, and with vdelta it unpacks one.
    size_t bytes;   // In memory, of one vector of the tile. 0 if rows must be moved one by one.
} packing;

// Routes each byte through the butterfly, lowest bit first. Bytes keep their order and only close
// up, so no two ever want one place.
static packing packing_of(size_t stride, uint32_t pitch_bits) {
    const uint32_t pitch = 1u << pitch_bits;
    const hl_vec place = hl_byte_numbers();
    const hl_vec closing = Q6_Vh_vmpyi_VhRb(Q6_Vub_vlsr_VubR(place, (int32_t)pitch_bits),
                                            (int32_t)(0x01010101 * (pitch - stride)));
    const hl_pred used = Q6_Q_vcmp_gt_VubVub(Q6_Vb_vsplat_R((int32_t)stride),
                                             hl_and(place, 0x01010101 * (pitch - 1)));
    hl_vec moves = Q6_V_vand_QV(used, Q6_V_vxor_VV(place, Q6_Vb_vsub_VbVb(place, closing)));
    hl_vec control = Q6_V_vzero();
    for (int32_t bit = 1; bit < HL_VECTOR_BYTES; bit *= 2) {
        const hl_vec distance = Q6_Vb_vsplat_R(bit);
        const hl_vec swaps =
            Q6_V_vand_VV(Q6_V_vor_VV(moves, Q6_V_vdelta_VV(moves, distance)), distance);
        moves = Q6_V_vdelta_VV(moves, swaps);
        control = Q6_V_vor_VV(control, swaps);
    }
    return (packing){control, stride << (VECTOR_BITS - pitch_bits)};
}

HL_INLINE void unpack(hl_vec *restrict tile, const uint8_t *x, size_t bytes, const packing *p) {
    const hl_vec control = p->control;
    const size_t step = p->bytes;
    for (const uint8_t *end = x + bytes; x < end; x += 4 * step, tile += 4) {
        hl_vec v[4];
#pragma unroll
        for (size_t i = 0; i < 4; i++)
            v[i] = hl_load(x + i * step);
#pragma unroll
        for (size_t i = 0; i < 4; i++)
            tile[i] = Q6_V_vdelta_VV(v[i], control);
    }
}

// Each store spills past its bytes, into those of the next.
HL_INLINE void pack(uint8_t *y, const hl_vec *tile, size_t bytes, const packing *p) {
    const hl_vec control = p->control;
    const size_t step = p->bytes;
    size_t at = 0;
    for (; at + 3 * step + HL_VECTOR_BYTES <= bytes; at += 4 * step, tile += 4) {
        hl_vec v[4];
#pragma unroll
        for (size_t i = 0; i < 4; i++)
            v[i] = Q6_V_vrdelta_VV(tile[i], control);
#pragma unroll
        for (size_t i = 0; i < 4; i++)
            hl_store(y + at + i * step, v[i]);
    }
    for (; at < bytes; at += step)
        hl_store_upto(y + at, Q6_V_vrdelta_VV(*tile++, control), bytes - at);
}

// One perfect shuffle of `count` vectors, or its inverse.
HL_INLINE void shuffle_once(hl_vec *v, int count, bool inverse, int32_t element_bytes) {
    hl_vec2 pairs[WAYS / 2];
#pragma unroll
    for (int i = 0; i < WAYS / 2; i++)
        if (i < count / 2)
            pairs[i] = inverse ? Q6_W_vdeal_VVR(v[2 * i + 1], v[2 * i], -element_bytes)
                               : Q6_W_vshuff_VVR(v[i + count / 2], v[i], -element_bytes);
#pragma unroll
    for (int i = 0; i < WAYS / 2; i++) {
        if (i >= count / 2)
            continue;
        v[inverse ? i : 2 * i] = Q6_V_lo_W(pairs[i]);
        v[inverse ? i + count / 2 : 2 * i + 1] = Q6_V_hi_W(pairs[i]);
    }
}

// Shuffles a tile 1 to 3 times, in one pass over it.
HL_INLINE void shuffle_pass(hl_vec *restrict y, const hl_vec *restrict x, size_t vectors, int times,
                            bool inverse, int32_t element_bytes) {
    const int count = 1 << times;
    const size_t apart = vectors >> times;
    for (size_t left = vectors / WAYS; left > 0; left--) {
        hl_vec v[WAYS];
#pragma unroll
        for (int i = 0; i < WAYS; i++)
            v[i] = inverse ? x[i] : x[(size_t)(i % count) * apart + (size_t)(i / count)];
#pragma unroll
        for (int i = 0; i < 3 * WAYS; i++)
            if (i / WAYS < times && i % count == 0)
                shuffle_once(v + i % WAYS, count, inverse, element_bytes);
#pragma unroll
        for (int i = 0; i < WAYS; i++)
            y[inverse ? (size_t)(i % count) * apart + (size_t)(i / count) : (size_t)i] = v[i];
        x += inverse ? WAYS : WAYS / count;
        y += inverse ? WAYS / count : WAYS;
    }
}

// Returns whichever of the two tiles has the result.
HL_INLINE hl_vec *shuffle(hl_vec *tile, hl_vec *spare, size_t vectors, uint32_t times, bool inverse,
                          int32_t element_bytes) {
    while (times > 0) {
        const uint32_t now = times == 4 ? 2 : hl_min_u32(times, 3);
        if (now == 3)
            shuffle_pass(spare, tile, vectors, 3, inverse, element_bytes);
        else if (now == 2)
            shuffle_pass(spare, tile, vectors, 2, inverse, element_bytes);
        else
            shuffle_pass(spare, tile, vectors, 1, inverse, element_bytes);
        hl_vec *const done = spare;
        spare = tile;
        tile = done;
        times -= now;
    }
    return tile;
}

typedef struct tiling {
    packing x, y;
    uint32_t row_bits, column_bits, element_bits;
} tiling;

HL_INLINE uint32_t bits_to_hold(size_t count) {
    return count <= 1 ? 0 : 32 - (uint32_t)__builtin_clz(count - 1);
}

// Whole vectors of y come first, as parts of one cost more to store than to load.
static void choose_tiling(tiling *tiles, const hl_transposition *t) {
    const uint32_t element_bits = (uint32_t)__builtin_ctz(t->element_bytes);
    const uint32_t most = TILE_BITS - element_bits, least = LEAST_TILE_BITS - element_bits;
    const bool close =
        t->x_stride <= HL_VECTOR_BYTES / 2 && t->x_stride >> element_bits >= t->columns;
    const uint32_t all_rows = bits_to_hold(t->rows);
    const uint32_t all_columns = bits_to_hold(close ? t->x_stride >> element_bits : t->columns);
    uint32_t columns =
        hl_min_u32(all_columns, most - hl_min_u32(all_rows, VECTOR_BITS - element_bits));
    uint32_t rows = hl_min_u32(all_rows, most - columns);
    if (rows + columns < least)
        *(rows > columns ? &rows : &columns) += least - rows - columns;

    tiles->row_bits = rows;
    tiles->column_bits = columns;
    tiles->element_bits = element_bits;
    tiles->x.bytes = tiles->y.bytes = 0;
    if (close && columns >= all_columns && columns + element_bits < VECTOR_BITS)
        tiles->x = packing_of(t->x_stride, columns + element_bits);
    if (t->y_stride == t->rows << element_bits && rows >= all_rows &&
        rows + element_bits < VECTOR_BITS)
        tiles->y = packing_of(t->y_stride, rows + element_bits);
}

HL_INLINE void transpose_tile(const hl_transposition *t, const tiling *tiles, size_t row,
                              size_t column, hl_vec *tile, hl_vec *spare) {
    const size_t size = t->element_bytes;
    const size_t rows = hl_min_u32(t->rows - row, 1u << tiles->row_bits);
    const size_t columns = hl_min_u32(t->columns - column, 1u << tiles->column_bits);
    const size_t vectors = size << (tiles->row_bits + tiles->column_bits) >> VECTOR_BITS;
    const uint8_t *x = t->x + row * t->x_stride + column * size;
    uint8_t *y = t->y + column * t->y_stride + row * size;
    if (tiles->x.bytes)
        unpack(tile, x, rows * t->x_stride, &tiles->x);
    else
        hl_stage_rows_hvx(tile, size << tiles->column_bits, x, t->x_stride, columns * size, rows);
    tile = tiles->column_bits < tiles->row_bits
               ? shuffle(tile, spare, vectors, tiles->column_bits, true, (int32_t)size)
               : shuffle(tile, spare, vectors, tiles->row_bits, false, (int32_t)size);
    if (tiles->y.bytes)
        pack(y, tile, columns * t->y_stride, &tiles->y);
    else
        hl_copy_rows_hvx(y, t->y_stride, tile, size << tiles->row_bits, rows * size, columns);
}

void hl_transpose_matrix_hvx(const hl_transposition *t) {
    hl_vec tile[TILE_VECTORS + 1], spare[TILE_VECTORS];
    tiling tiles;
    choose_tiling(&tiles, t);
    const size_t height = 1u << tiles.row_bits, width = 1u << tiles.column_bits;
    for (size_t row = 0; row < t->rows; row += hl_min_u32(height, t->rows - row))
        for (size_t column = 0; column < t->columns;
             column += hl_min_u32(width, t->columns - column))
            transpose_tile(t, &tiles, row, column, tile, spare);
}
