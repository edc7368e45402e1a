// The parameters of commands on integers, which the host works out from scales and zero points.
// They decide only what is computed, never where, so any values are safe on the DSP.
#ifndef HL_WIRE_QUANTIZED_H
#define HL_WIRE_QUANTIZED_H

#include "wire/scalars.h"

// Kernels see integers of 8 and 16 bits as unsigned: a signed one has its top bit flipped on its
// way in or out. Where they widen an input to 16 bits, a byte becomes the high half.
typedef struct hl_wire_fixed {
    int32_t factors[2]; // Of each input.
    int32_t zeros[2];
    int32_t bias;
    int32_t shift;
    uint32_t x_flip, y_flip; // A word with the top bit of each element, or 0.
} hl_wire_fixed;

// The kinds of HL_WIRE_COPY and HL_WIRE_QUANTIZED_BINARY that take such parameters: the kernel, the
// bytes in an element of y and of the inputs, and the number of inputs. dsp/kernels/casts.h and
// quantized.h say what each computes.
#define HL_WIRE_STREAMS(X)          \
    X(resize_1_from_2, 1, 2, 1)     \
    X(resize_1_from_4, 1, 4, 1)     \
    X(resize_2_from_1, 2, 1, 1)     \
    X(resize_2_from_4, 2, 4, 1)     \
    X(resize_4_from_1, 4, 1, 1)     \
    X(resize_4_from_2, 4, 2, 1)     \
    X(resize_4_from_8, 4, 8, 1)     \
    X(resize_8_from_4, 8, 4, 1)     \
    X(truncate_1, 1, 4, 1)          \
    X(truncate_2, 2, 4, 1)          \
    X(truncate_4, 4, 4, 1)          \
    X(quantize_1, 1, 4, 1)          \
    X(quantize_2, 2, 4, 1)          \
    X(dequantize_narrow, 4, 1, 1)   \
    X(dequantize_1, 4, 1, 1)        \
    X(dequantize_2, 4, 2, 1)        \
    X(requantize_narrow, 1, 1, 1)   \
    X(requantize_1_from_2, 1, 2, 1) \
    X(requantize_2_from_1, 2, 1, 1) \
    X(requantize_2_from_2, 2, 2, 1) \
    X(add_narrow, 1, 1, 2)          \
    X(add_1, 1, 1, 2)               \
    X(add_2, 2, 2, 2)               \
    X(mul_narrow, 1, 1, 2)          \
    X(mul_1, 1, 1, 2)               \
    X(mul_2, 2, 2, 2)

#define HL_WIRE_STREAM_KIND(name, y_bytes, x_bytes, inputs) HL_STREAM_##name,
enum { HL_STREAM_NONE, HL_WIRE_STREAMS(HL_WIRE_STREAM_KIND) HL_STREAM_COUNT };
#undef HL_WIRE_STREAM_KIND

enum {
    HL_TABLE_ENTRIES = 256,
    HL_SOFTMAX_POWER_BITS = 24, // The fraction of the power of two that stands for e^x.
};

// The fraction that is kept of x / scale, before it is rounded to an element of 1 or 2 bytes.
static inline uint32_t hl_quotient_bits(uint32_t element_bytes) {
    return element_bytes == 1 ? 15 : 12;
}

// Where vlut32 wants entry i: the halves of each vector are interleaved.
static inline uint32_t hl_table_position(uint32_t i) {
    return (i & 128) | (i & 63) << 1 | (i >> 6 & 1);
}

// e^(x - the row's greatest) is 2 to the minus ((min(gap, most_gap) << gap_shift) * factor >> 16),
// where the gap is in steps of x.
typedef struct hl_wire_softmax {
    uint32_t most_gap, gap_shift;
    int32_t factor;
    int32_t y_zero;
    float y_steps; // In a probability of 1.
} hl_wire_softmax;

#endif
