// Four floats, which every host has registers for. A lane's result never depends on its neighbours,
// so results are the same bits whatever the compiler makes of them.
#ifndef HL_QUANTIZE_HOST_VECTOR_H
#define HL_QUANTIZE_HOST_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { QZ_LANES = 4 };
typedef float qz_floats __attribute__((vector_size(QZ_LANES * sizeof(float))));
typedef int32_t qz_ints __attribute__((vector_size(QZ_LANES * sizeof(int32_t))));

static inline size_t qz_least(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline qz_floats qz_splat(float x) {
    return (qz_floats){x, x, x, x};
}

// These two take as many of the `left` elements as fit. The lanes beyond repeat the first.
static inline qz_floats qz_load(const float *x, size_t left) {
    qz_floats v;
    if (left < QZ_LANES)
        return (qz_floats){x[0], x[left > 1], x[left > 2 ? 2 : 0], x[0]};
    memcpy(&v, x, sizeof v);
    return v;
}

static inline void qz_store(float *y, size_t left, qz_floats v) {
    if (left >= QZ_LANES)
        memcpy(y, &v, sizeof v);
    else
        memcpy(y, (float[]){v[0], v[1], v[2]}, left * sizeof *y);
}

static inline qz_floats qz_select(qz_ints condition, qz_floats a, qz_floats b) {
    return (qz_floats)((condition & (qz_ints)a) | (~condition & (qz_ints)b));
}

static inline qz_ints qz_is_nan(qz_floats x) {
    return ((qz_ints)x & INT32_MAX) > 0x7f800000;
}

// It keeps a NaN.
static inline qz_floats qz_clamp(qz_floats x, float low, float high) {
    x = qz_select(x < low, qz_splat(low), x);
    return qz_select(x > high, qz_splat(high), x);
}

// To nearest with ties to even, for magnitudes below 2^22.
static inline qz_floats qz_round(qz_floats x) {
    return x + 0x1.8p23f - 0x1.8p23f;
}

// y += factor * x
static inline void qz_add_scaled(float *y, const float *x, float factor, size_t count) {
    size_t i = 0;
    for (; i + QZ_LANES <= count; i += QZ_LANES)
        qz_store(y + i, QZ_LANES, qz_load(y + i, QZ_LANES) + factor * qz_load(x + i, QZ_LANES));
    for (; i < count; i++)
        y[i] += factor * x[i];
}

#endif
