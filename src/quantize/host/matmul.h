// A blocked matrix multiplication. It gives the same bits on every host.
#ifndef HL_QUANTIZE_HOST_MATMUL_H
#define HL_QUANTIZE_HOST_MATMUL_H

#include <stddef.h>

enum { QZ_PANEL = 32 }; // Rows of w that are packed side by side.

static inline size_t qz_packed_floats(size_t n, size_t k) {
    return (n + QZ_PANEL - 1) / QZ_PANEL * QZ_PANEL * k;
}

// Packs dense w[n][k].
void qz_pack(float *packed, const float *w, size_t n, size_t k);

typedef struct qz_product {
    size_t m, n, k;
    const float *x; // Dense [m][k].
    const float *packed;
    float *y;
    size_t y_stride;
} qz_product;

// y[i][j] += the sum over l of x[i][l] * w[j][l]. The first n rows of a larger w will do.
void qz_multiply(const qz_product *p);

#endif
