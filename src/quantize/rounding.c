// With the covariance factored as U * D * transpose(U), where U is upper triangular with ones on
// its diagonal, the squared error of a result is a sum of terms, of which the kth depends on the
// first k weights alone. Each weight in turn is rounded to make its own term least.
#include "src/quantize/rounding.h"

#include <math.h>
#include <stdlib.h>

#include "src/base/array.h"
#include "src/quantize/host/vector.h"

static int8_t nearest_code(float steps) {
    return (int8_t)qz_round(qz_clamp(qz_splat(steps), -QZ_MOST_CODE, QZ_MOST_CODE))[0];
}

void qz_round_to_nearest(const qz_matrix *w) {
    for (size_t row = 0; row < w->rows; row++)
        for (size_t i = row * w->depth; i < (row + 1) * w->depth; i++)
            w->codes[i] = nearest_code(w->weights[i] / w->scales[row]);
}

typedef struct element {
    size_t index, position; // In the blocks' order, and in a vector.
    double variance, mean;  // The mean is 0 where it does not count.
} element;

typedef struct block {
    size_t size;
    element *elements;
    float *matrix, *carried;
} block;

static int by_falling_variance(const void *left, const void *right) {
    const element *a = left, *b = right;
    return a->variance != b->variance ? (a->variance < b->variance ? 1 : -1)
                                      : (a->index > b->index) - (a->index < b->index);
}

// The inputs that vary most go first, while there are many left to make up for their errors. Gives
// the mean variance.
static double order_elements(const block *b, const qz_moments *m, size_t first, bool centred) {
    double sum = 0;
    for (size_t i = first; i < first + b->size; i++) {
        const double mean = centred ? 0 : qz_mean(m, i),
                     variance = qz_covariance(m, i, i) + mean * mean;
        b->elements[i - first] = (element){i, qz_position(m, i), variance, mean};
        sum += variance;
    }
    if (isfinite(sum))
        qsort(b->elements, b->size, sizeof *b->elements, by_falling_variance);
    return sum / (double)b->size;
}

// Fills the lower triangle with the covariance, in units of `unit`, and then the upper with U.
static void factor(const block *b, const qz_moments *m, double unit) {
    // Few vectors say little about the directions in which they do not vary.
    const float damping = 0.01f + 0.1f * (float)b->size / (float)m->count;
    const size_t size = b->size;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j <= i; j++) {
            const element *p = &b->elements[i], *q = &b->elements[j];
            const double covariance = p->index >= q->index ? qz_covariance(m, p->index, q->index)
                                                           : qz_covariance(m, q->index, p->index);
            b->matrix[i * size + j] = (float)((covariance + p->mean * q->mean) / unit);
        }
    }
    for (size_t k = size; k-- > 0;) {
        const float *row = b->matrix + k * size, pivot = fmaxf(row[k], 0) + damping;
        for (size_t i = 0; i < k; i++) {
            b->matrix[i * size + k] = row[i] / pivot;
            qz_add_scaled(b->matrix + i * size, row, -row[i] / pivot, i + 1);
        }
    }
}

static void round_row(const block *b, const qz_matrix *w, size_t row) {
    memset(b->carried, 0, b->size * sizeof *b->carried);
    for (size_t k = 0; k < b->size; k++) {
        const size_t at = row * w->depth + b->elements[k].position;
        const float steps = w->weights[at] / w->scales[row];
        // A zero stays one: it may be a tap that is not there, or the model may have been pruned.
        if (steps != 0 && isfinite(b->carried[k]))
            w->codes[at] = nearest_code(steps + b->carried[k]);
        qz_add_scaled(b->carried + k + 1, b->matrix + k * b->size + k + 1,
                      steps - (float)w->codes[at], b->size - k - 1);
    }
}

bool qz_round_with_feedback(const qz_matrix *w, const qz_moments *inputs, bool centred) {
    block b = {.elements = hl_zeroed(inputs->block, sizeof *b.elements),
               .matrix = hl_zeroed(inputs->block * inputs->block, sizeof *b.matrix),
               .carried = hl_zeroed(inputs->block, sizeof *b.carried)};
    const bool ok = b.elements && b.matrix && b.carried;
    qz_round_to_nearest(w);
    for (size_t first = 0; ok && first < w->depth; first += inputs->block) {
        b.size = qz_least(inputs->block, w->depth - first);
        const double unit = order_elements(&b, inputs, first, centred);
        if (!(unit > 0 && isfinite(unit)))
            continue;
        factor(&b, inputs, unit);
        for (size_t row = 0; row < w->rows; row++)
            round_row(&b, w, row);
    }
    free(b.elements);
    free(b.matrix);
    free(b.carried);
    return ok;
}

double qz_mean_loss(const qz_matrix *w, size_t row, const qz_moments *inputs) {
    double loss = 0;
    for (size_t i = 0; i < w->depth; i++) {
        const size_t at = row * w->depth + qz_position(inputs, i);
        loss += (w->weights[at] - (double)w->codes[at] * w->scales[row]) * qz_mean(inputs, i);
    }
    return loss;
}
