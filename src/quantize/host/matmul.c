// A vector lane is a column of the result, so every sum is taken in one order at any vector width.
#include "src/quantize/host/matmul.h"

#include "src/quantize/host/vector.h"

// A tile's sums stay in registers, a panel's depth in the first cache, and a band in the second.
enum { TILE_ROWS = 6, DEPTH = 192, BAND_ROWS = 16 * TILE_ROWS };

typedef void tile_fn(float sums[TILE_ROWS][QZ_PANEL], const float *const x[TILE_ROWS],
                     const float *panel, size_t depth);

#define DEFINE_TILE(name, lanes)                                                               \
    static void name(float sums[TILE_ROWS][QZ_PANEL], const float *const x[TILE_ROWS],         \
                     const float *panel, size_t depth) {                                       \
        typedef float vector __attribute__((vector_size((lanes) * 4), aligned(4), may_alias)); \
        for (size_t column = 0; column < QZ_PANEL; column += 2 * (size_t)(lanes)) {            \
            vector left[TILE_ROWS] = {0}, right[TILE_ROWS] = {0};                              \
            for (size_t l = 0; l < depth; l++) {                                               \
                const vector *w = (const vector *)(panel + l * QZ_PANEL + column);             \
                _Pragma("GCC unroll 6") for (size_t i = 0; i < TILE_ROWS; i++) {               \
                    left[i] += x[i][l] * w[0];                                                 \
                    right[i] += x[i][l] * w[1];                                                \
                }                                                                              \
            }                                                                                  \
            _Pragma("GCC unroll 6") for (size_t i = 0; i < TILE_ROWS; i++) {                   \
                ((vector *)&sums[i][column])[0] = left[i];                                     \
                ((vector *)&sums[i][column])[1] = right[i];                                    \
            }                                                                                  \
        }                                                                                      \
    }

DEFINE_TILE(tile_of_4, 4)

// The choice is made here, and not by target_clones, as musl has no indirect functions.
#ifdef __x86_64__
__attribute__((target("avx"))) DEFINE_TILE(tile_of_8, 8) __attribute__((target("avx512f")))
DEFINE_TILE(tile_of_16, 16)
#endif

    static tile_fn *widest_tile(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return tile_of_16;
    if (__builtin_cpu_supports("avx"))
        return tile_of_8;
#endif
    return tile_of_4;
}

void qz_pack(float *packed, const float *w, size_t n, size_t k) {
    for (size_t first = 0; first < n; first += QZ_PANEL)
        for (size_t l = 0; l < k; l++)
            for (size_t j = first; j < first + QZ_PANEL; j++)
                *packed++ = j < n ? w[j * k + l] : 0;
}

// Rows past the last one repeat it, and are dropped.
static void add_tile(const qz_product *p, tile_fn *tile, size_t row, size_t column, size_t first) {
    const float *x[TILE_ROWS];
    float sums[TILE_ROWS][QZ_PANEL];
    for (size_t i = 0; i < TILE_ROWS; i++)
        x[i] = p->x + qz_least(row + i, p->m - 1) * p->k + first;
    tile(sums, x, p->packed + column * p->k + first * QZ_PANEL, qz_least(DEPTH, p->k - first));
    for (size_t i = 0; i < qz_least(TILE_ROWS, p->m - row); i++)
        qz_add_scaled(p->y + (row + i) * p->y_stride + column, sums[i], 1,
                      qz_least(QZ_PANEL, p->n - column));
}

void qz_multiply(const qz_product *p) {
    tile_fn *tile = widest_tile();
    for (size_t band = 0; band < p->m; band += BAND_ROWS)
        for (size_t column = 0; column < p->n; column += QZ_PANEL)
            for (size_t first = 0; first < p->k; first += DEPTH)
                for (size_t row = band; row < qz_least(band + BAND_ROWS, p->m); row += TILE_ROWS)
                    add_tile(p, tile, row, column, first);
}
