#include "src/quantize/moments.h"

#include <stdlib.h>

#include "src/base/array.h"
#include "src/quantize/host/matmul.h"
#include "src/quantize/host/vector.h"

enum { MOST_BLOCK = 576, BAND_ROWS = 96 };

bool qz_moments_start(qz_moments *m, size_t taps, size_t channels, bool with_covariance) {
    const size_t depth = taps * channels, blocks = (depth + MOST_BLOCK - 1) / MOST_BLOCK,
                 block = (depth + blocks - 1) / blocks;
    *m = (qz_moments){taps,
                      channels,
                      block,
                      .pivot = hl_zeroed(depth, sizeof *m->pivot),
                      .sums = hl_zeroed(depth, sizeof *m->sums),
                      .products = with_covariance ? hl_zeroed(depth * block, sizeof(float)) : NULL};
    return m->pivot && m->sums && (m->products || !with_covariance);
}

void qz_moments_release(qz_moments *m) {
    free(m->pivot);
    free(m->sums);
    free(m->products);
    *m = (qz_moments){0};
}

// Copies element i of every vector, less the pivot, and adds those up.
static void take_element(qz_moments *m, size_t i, const float *vectors, size_t count, float *y) {
    const size_t depth = qz_depth(m);
    const float *x = vectors + qz_position(m, i);
    double sum = 0;
    for (size_t v = 0; m->count == 0 && v < count; v++)
        m->pivot[i] += x[v * depth] / (float)count;
    for (size_t v = 0; v < count; v++)
        sum += y[v] = x[v * depth] - m->pivot[i];
    m->sums[i] += sum;
}

bool qz_moments_add(qz_moments *m, const float *vectors, size_t count) {
    const size_t floats = qz_packed_floats(m->block, count);
    float *elements = malloc(2 * floats * sizeof *elements);
    if (!elements)
        return false;
    float *packed = elements + floats;
    for (size_t first = 0; first < qz_depth(m); first += m->block) {
        const size_t size = qz_least(m->block, qz_depth(m) - first);
        for (size_t i = 0; i < size; i++)
            take_element(m, first + i, vectors, count, elements + i * count);
        if (!m->products)
            continue;
        qz_pack(packed, elements, size, count);
        for (size_t row = 0; row < size; row += BAND_ROWS) {
            const size_t rows = qz_least(BAND_ROWS, size - row);
            qz_multiply(&(qz_product){rows, row + rows, count, elements + row * count, packed,
                                      m->products + (first + row) * m->block, m->block});
        }
    }
    m->count += count;
    free(elements);
    return true;
}

double qz_mean(const qz_moments *m, size_t i) {
    return m->pivot[i] + m->sums[i] / (double)m->count;
}

double qz_covariance(const qz_moments *m, size_t i, size_t j) {
    const double count = (double)m->count;
    return (m->products[i * m->block + j % m->block] - m->sums[i] * m->sums[j] / count) / count;
}
