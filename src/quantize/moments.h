// The mean and the covariance of the vectors that a matrix of weights is multiplied by.
//
// The covariance is kept in blocks along its diagonal, so its size follows that of the vectors. A
// block has all taps of some channels, as neighbouring pixels are what is most alike.
#ifndef HL_QUANTIZE_MOMENTS_H
#define HL_QUANTIZE_MOMENTS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct qz_moments {
    size_t taps, channels; // A vector is [tap][channel].
    size_t block;          // The size of each block but the last.
    size_t count;          // Of the vectors so far.
    // The next three list a vector as [channel][tap]. They are relative to `pivot`, which is near
    // the mean, so that little cancels.
    float *pivot;
    double *sums;
    float *products; // The lower triangle of each block, with a stride of `block`. May be NULL.
} qz_moments;

static inline size_t qz_depth(const qz_moments *m) {
    return m->taps * m->channels;
}

// Where element i of the blocks' order lies in a vector.
static inline size_t qz_position(const qz_moments *m, size_t i) {
    return i % m->taps * m->channels + i / m->taps;
}

// These two give false if there is no memory. The moments need releasing even then.
bool qz_moments_start(qz_moments *m, size_t taps, size_t channels, bool with_covariance);
bool qz_moments_add(qz_moments *m, const float *vectors, size_t count);
void qz_moments_release(qz_moments *m);

double qz_mean(const qz_moments *m, size_t i);
// j <= i, in one block.
double qz_covariance(const qz_moments *m, size_t i, size_t j);

#endif
