// Rounding a matrix of weights to bytes.
#ifndef HL_QUANTIZE_ROUNDING_H
#define HL_QUANTIZE_ROUNDING_H

#include <stdint.h>

#include "src/quantize/moments.h"

enum { QZ_MOST_CODE = 127 }; // Codes are symmetric.

typedef struct qz_matrix {
    size_t rows, depth;
    const float *weights;
    const float *scales; // One for each row.
    int8_t *codes;
} qz_matrix;

void qz_round_to_nearest(const qz_matrix *w);

// Passes each weight's error on to the weights after it, as far as their inputs move with its own.
// `centred` says that the mean error need not be small, as a bias will cancel it. Gives false if
// there is no memory.
bool qz_round_with_feedback(const qz_matrix *w, const qz_moments *inputs, bool centred);

// How much rounding has lowered the mean result of a row.
double qz_mean_loss(const qz_matrix *w, size_t row, const qz_moments *inputs);

#endif
