// Softmax from and to unsigned, quantised integers.
#ifndef HL_KERNELS_QUANTIZED_SOFTMAX_H
#define HL_KERNELS_QUANTIZED_SOFTMAX_H

#include <stddef.h>

#include "wire/quantized.h"

// Of each of `rows` rows of up to 2^16 elements. Uses 8 KiB of the stack.
typedef void hl_quantized_softmax_fn(uint8_t *y, size_t y_stride, const uint8_t *x, size_t x_stride,
                                     size_t count, size_t rows, const hl_wire_softmax *parameters);

hl_quantized_softmax_fn hl_softmax_u8_hvx, hl_softmax_u16_hvx;

#endif
