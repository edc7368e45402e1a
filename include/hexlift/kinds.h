// The kinds of a graph's arithmetic. The DSP is built with this header too, so it includes nothing.
#ifndef HEXLIFT_KINDS_H
#define HEXLIFT_KINDS_H

typedef enum hl_unary {
    HL_SILU = 0,
    HL_SIN = 1,
    HL_COS = 2,
    HL_ABS = 3, // These three also take integers.
    HL_NEG = 4,
    HL_SIGN = 5,
    HL_FLOOR = 6,
    HL_CEIL = 7,
    HL_ROUND = 8, // Ties go to even.
    HL_SQRT = 9,
    HL_EXP = 10,
    HL_EXPM1 = 11,
    HL_LOG = 12,
    HL_LOG1P = 13,
    HL_SIGMOID = 14,
    HL_TANH = 15,
    HL_ERF = 16,
    HL_ATAN = 17,
    HL_GELU = 18,
    HL_GELU_TANH = 19,
    HL_HARD_SWISH = 20,
} hl_unary;

// They take floats and integers, unless they say otherwise.
typedef enum hl_binary {
    HL_ADD = 0,
    HL_SUB = 1,
    HL_MUL = 2,
    HL_DIV = 3,    // Integers round towards zero, and give 0 for a divisor of 0.
    HL_SWIGLU = 4, // silu(a) * b, of floats only.
    HL_MIN = 5,    // These two keep a NaN.
    HL_MAX = 6,
    HL_POW = 7,       // Integers give 0 for a negative power of anything but 1 and -1.
    HL_REMAINDER = 8, // Of HL_DIV on integers, so it has the sign of a. As C's fmod on floats.
    HL_EQUAL = 9,     // These three give HL_U8: 0 or 1.
    HL_LESS = 10,
    HL_LESS_EQUAL = 11,
    HL_AND = 12, // These five take only integers, bit by bit.
    HL_OR = 13,
    HL_XOR = 14,
    HL_SHIFT_LEFT = 15, // A count below 0, or beyond the type's bits, shifts everything out.
    HL_SHIFT_RIGHT = 16,
} hl_binary;

typedef enum hl_reduction {
    HL_SUM = 0,
    HL_MEAN = 1,
    HL_PRODUCT = 2,
    HL_GREATEST = 3,
    HL_LEAST = 4,
    HL_ARG_GREATEST = 5, // These two take one axis, and give the first such index as HL_I32.
    HL_ARG_LEAST = 6,
} hl_reduction;

typedef enum hl_rope_pairs {
    HL_ROPE_ADJACENT = 0, // partner(i) = i ^ 1
    HL_ROPE_HALVES = 1,   // partner(i) = (i + width / 2) % width
} hl_rope_pairs;

#endif
