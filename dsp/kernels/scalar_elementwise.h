// Arithmetic on one element at a time, for the kinds and types that have no HVX kernel. Kinds and
// types are the wire's.
#ifndef HL_KERNELS_SCALAR_ELEMENTWISE_H
#define HL_KERNELS_SCALAR_ELEMENTWISE_H

#include "dsp/inline.h"
#include "dsp/kernels/patch.h"
#include "wire/kinds.h"

HL_INLINE int64_t hl_integer_at(const void *x, uint32_t type) {
    switch (type) {
    case HL_WIRE_U8:
        return *(const uint8_t *)x;
    case HL_WIRE_I8:
        return *(const int8_t *)x;
    case HL_WIRE_U16:
        return *(const uint16_t *)x;
    case HL_WIRE_I16:
        return *(const int16_t *)x;
    case HL_WIRE_I64:
        return *(const int64_t *)x;
    default:
        return *(const int32_t *)x;
    }
}

// Stores the low 1, 2, 4 or 8 bytes.
HL_INLINE void hl_put_bits(void *y, size_t bytes, int64_t bits) {
    if (bytes == 1)
        *(uint8_t *)y = (uint8_t)bits;
    else if (bytes == 2)
        *(uint16_t *)y = (uint16_t)bits;
    else if (bytes == 4)
        *(uint32_t *)y = (uint32_t)bits;
    else
        *(int64_t *)y = bits;
}

// A binary kind on integers that have `bits` bits. The caller cuts the result to those.
int64_t hl_on_integers(uint32_t kind, uint32_t bits, int64_t a, int64_t b);
// A sum, product, minimum, maximum, power or remainder.
double hl_on_floats(uint32_t kind, double a, double b);

void hl_unary_scalar(const hl_patch *patch, uint32_t kind, uint32_t type);
void hl_binary_scalar(const hl_patch *patch, uint32_t kind, uint32_t type);

#endif
