// What scalar code needs of float64, which the DSP can add and multiply, but not divide.
#ifndef HL_KERNELS_F64_H
#define HL_KERNELS_F64_H

#include <stdint.h>

static inline uint64_t hl_f64_bits(double value) {
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

// The power of two that a normal number has reached.
static inline int32_t hl_f64_exponent(double x) {
    return (int32_t)(hl_f64_bits(x) >> 52 & 2047) - 1023;
}

// x * 2^power, for a power within 1022 of 0.
static inline double hl_f64_scaled(double x, int32_t power) {
    const uint64_t bits = (uint64_t)(1023 + power) << 52;
    double factor;
    __builtin_memcpy(&factor, &bits, sizeof factor);
    return x * factor;
}

// To 46 bits, for an x whose reciprocal is a normal float32.
static inline double hl_f64_reciprocal(double x) {
    const double r = 1 / (float)x;
    return r + r * (1 - x * r);
}

#endif
