// The inner loops are in dsp/loops/conv.py. They keep 16 vectors of sums: 4, 8 or 16 rows against
// 4, 2 or 1 tiles.
#include "dsp/kernels/conv.h"

#include "dsp/kernels/finish_bytes.h"
#include "dsp/kernels/rows.h"

#include "conv_loops.h"

enum { SUMS = HL_LEVEL_VECTORS, MOST_PREFETCHED = 2048 };

_Static_assert(sizeof(hl_conv_sums) == HL_FILTER_SUMS_BYTES, "as the host reserves it");

// One plane of x against one of some tiles.
typedef struct pass {
    const uint8_t *x;
    const int32_t *row_terms;
    const hl_vec *w;
    uint32_t pitch, tile_vectors, steps;
    uint32_t x_zero; // In each byte.
} pass;

HL_INLINE pass start_pass(const hl_conv_args *a, uint32_t tile, uint32_t x_plane,
                          uint32_t w_plane) {
    const uint32_t plane_vectors = hl_filter_plane_vectors(a->depth),
                   tile_vectors = a->w_planes * plane_vectors;
    return (pass){a->x + x_plane * a->plane_stride,
                  a->sums->row_terms[x_plane][w_plane],
                  (const hl_vec *)a->tiles + tile * tile_vectors + w_plane * plane_vectors,
                  a->pitch,
                  tile_vectors,
                  hl_filter_steps(a->depth),
                  (uint32_t)Q6_R_vsplatb_R((int32_t)(a->x_zero >> 8 * x_plane))};
}

// What the zero of x takes from each column of a tile.
HL_INLINE hl_vec column_terms(const pass *p, uint32_t tile) {
    return Q6_Vw_vmpyi_VwRub(p->w[tile * p->tile_vectors], (int32_t)p->x_zero);
}

HL_INLINE void multiply(hl_vec *sums, const pass *p, const hl_vec *columns, uint32_t row,
                        uint32_t tiles) {
    const hl_vec *w[HL_FILTER_GROUP];
#pragma unroll
    for (uint32_t t = 0; t < tiles; t++)
        w[t] = p->w + t * p->tile_vectors + 1;
#pragma unroll
    for (uint32_t i = 0; i < SUMS; i++)
        sums[i] = Q6_Vw_vsub_VwVw(Q6_V_vsplat_R(p->row_terms[row + i / tiles]), columns[i % tiles]);
    (tiles == 1   ? loop_dots_1
     : tiles == 2 ? loop_dots_2
                  : loop_dots_4)(p->steps, p->x + row * p->pitch, (int32_t)p->pitch, w, sums);
}

// Bytes times bytes give bytes, with the sums never leaving their registers.
HL_INLINE void bytes(const hl_conv_args *a, uint32_t tile, uint32_t tiles) {
    const pass p = start_pass(a, tile, 0, 0);
    const uint32_t rows = SUMS / tiles, width = tiles * HL_FILTER_COLUMNS, stride = a->y_stride,
                   pixels = a->pixels;
    const uint32_t channels = hl_min_u32(a->channels - tile * HL_FILTER_COLUMNS, width);
    const uint32_t whole = channels == width && (tiles == 4 || stride == width) ? pixels : 0;
    const hl_vec *terms = (const hl_vec *)(a->terms + tile);
    hl_vec *spare = (hl_vec *)a->sums->levels;
    uint8_t *y = a->y + tile * HL_FILTER_COLUMNS;
    hl_vec columns[HL_FILTER_GROUP];
#pragma unroll
    for (uint32_t t = 0; t < tiles; t++)
        columns[t] = column_terms(&p, t);
    for (uint32_t row = 0; row < pixels; row += rows, y += rows * stride) {
        hl_vec sums[SUMS], packed[4];
        multiply(sums, &p, columns, row, tiles);
#pragma unroll
        for (uint32_t i = 0; i < SUMS; i++)
            sums[i] = hl_finish_byte(sums[i], terms + 3 * (i % tiles));
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            packed[i] =
                Q6_Vub_vpack_VhVh_sat(Q6_Vh_vpack_VwVw_sat(sums[4 * i + 3], sums[4 * i + 2]),
                                      Q6_Vh_vpack_VwVw_sat(sums[4 * i + 1], sums[4 * i]));
        if (row + rows <= whole) {
#pragma unroll
            for (uint32_t i = 0; i < 4; i++)
                hl_store(y + i * (rows / 4) * stride, packed[i]);
            continue;
        }
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            spare[i] = packed[i];
        hl_copy_rows_hvx(y, stride, (const uint8_t *)spare, width, channels,
                         hl_min_u32(pixels - row, rows));
    }
}

// Adds one pass to its level of sums, or starts that level.
HL_INLINE void add_pass(const hl_conv_args *a, uint32_t tile, uint32_t tiles, uint32_t row,
                        uint32_t x_plane, uint32_t w_plane) {
    const pass p = start_pass(a, tile, x_plane, w_plane);
    hl_vec *level = (hl_vec *)a->sums->levels[x_plane + w_plane], columns[HL_FILTER_GROUP],
           sums[SUMS];
#pragma unroll
    for (uint32_t t = 0; t < tiles; t++)
        columns[t] = column_terms(&p, t);
    multiply(sums, &p, columns, row, tiles);
    if (x_plane == 1 && w_plane == 0 && a->w_planes == 2) {
#pragma unroll
        for (uint32_t i = 0; i < SUMS; i++)
            sums[i] = hl_sum_w(sums[i], level[i]);
    }
#pragma unroll
    for (uint32_t i = 0; i < SUMS; i++)
        level[i] = sums[i];
}

HL_INLINE void planes(const hl_conv_args *a, uint32_t tile, uint32_t tiles) {
    const uint32_t rows = SUMS / tiles, first = tile * HL_FILTER_COLUMNS;
    if (a->skips_low_planes)
        hl_fill((hl_vec *)a->sums->levels[0], SUMS, Q6_V_vzero());
    for (uint32_t row = 0; row < a->pixels; row += rows) {
        for (uint32_t i = 0; i < a->x_planes; i++)
            for (uint32_t j = i == 0 && a->skips_low_planes; j < a->w_planes; j++)
                add_pass(a, tile, tiles, row, i, j);
        hl_finish_hvx(
            &a->finish, a->y + row * a->y_stride + first * hl_wire_unit_bytes(a->finish.type),
            a->y_stride, a->sums->levels, a->terms + tile, tiles, hl_min_u32(a->pixels - row, rows),
            hl_min_u32(a->channels - first, tiles * HL_FILTER_COLUMNS));
    }
}

#define SHAPES(method)                                             \
    static void method##_1(const hl_conv_args *a, uint32_t tile) { \
        method(a, tile, 1);                                        \
    }                                                              \
    static void method##_2(const hl_conv_args *a, uint32_t tile) { \
        method(a, tile, 2);                                        \
    }                                                              \
    static void method##_4(const hl_conv_args *a, uint32_t tile) { \
        method(a, tile, 4);                                        \
    }

SHAPES(bytes)
SHAPES(planes)

void hl_conv_hvx(const hl_conv_args *args) {
    static void (*const shapes[2][3])(const hl_conv_args *, uint32_t) = {
        {planes_1, planes_2, planes_4}, {bytes_1, bytes_2, bytes_4}};
    const uint32_t tiles = hl_ceil_div(args->channels, HL_FILTER_COLUMNS);
    const uint32_t vectors = tiles * args->w_planes * hl_filter_plane_vectors(args->depth);
    hl_prefetch((const hl_vec *)args->tiles, hl_min_u32(vectors, MOST_PREFETCHED));
    shapes[args->finish.kind == HL_FINISH_BYTES][tiles / 2](args, 0);
    if (tiles == 3)
        shapes[args->finish.kind == HL_FINISH_BYTES][0](args, 2);
}
