// The `kind` of a command. They have the numbers of the public API's.
#ifndef HL_WIRE_KINDS_H
#define HL_WIRE_KINDS_H

#include "wire/scalars.h"

enum {
    HL_WIRE_SILU,
    HL_WIRE_SIN,
    HL_WIRE_COS,
    HL_WIRE_ABS,
    HL_WIRE_NEG,
    HL_WIRE_SIGN,
    HL_WIRE_FLOOR,
    HL_WIRE_CEIL,
    HL_WIRE_ROUND,
    HL_WIRE_SQRT,
    HL_WIRE_EXP,
    HL_WIRE_EXPM1,
    HL_WIRE_LOG,
    HL_WIRE_LOG1P,
    HL_WIRE_SIGMOID,
    HL_WIRE_TANH,
    HL_WIRE_ERF,
    HL_WIRE_ATAN,
    HL_WIRE_GELU,
    HL_WIRE_GELU_TANH,
    HL_WIRE_HARD_SWISH,
    HL_WIRE_UNARY_COUNT,
};

enum {
    HL_WIRE_ADD,
    HL_WIRE_SUB,
    HL_WIRE_MUL,
    HL_WIRE_DIV,
    HL_WIRE_SWIGLU,
    HL_WIRE_MIN,
    HL_WIRE_MAX,
    HL_WIRE_POW,
    HL_WIRE_REMAINDER,
    HL_WIRE_EQUAL,
    HL_WIRE_LESS,
    HL_WIRE_LESS_EQUAL,
    HL_WIRE_AND,
    HL_WIRE_OR,
    HL_WIRE_XOR,
    HL_WIRE_SHIFT_LEFT,
    HL_WIRE_SHIFT_RIGHT,
    HL_WIRE_BINARY_COUNT,
};

enum {
    HL_WIRE_SUM,
    HL_WIRE_MEAN,
    HL_WIRE_PRODUCT,
    HL_WIRE_GREATEST,
    HL_WIRE_LEAST,
    HL_WIRE_ARG_GREATEST,
    HL_WIRE_ARG_LEAST,
    HL_WIRE_REDUCTION_COUNT,
};

enum { HL_WIRE_ROPE_ADJACENT, HL_WIRE_ROPE_HALVES, HL_WIRE_ROPE_COUNT };

// A scatter of elements has a binary kind, or this one.
enum { HL_WIRE_REPLACE = HL_WIRE_BINARY_COUNT };

// The types that arithmetic takes on the DSP.
static inline bool hl_wire_is_number(uint32_t type) {
    return type == HL_WIRE_F32 || hl_wire_is_integer(type);
}

static inline bool hl_wire_is_comparison(uint32_t kind) {
    return kind >= HL_WIRE_EQUAL && kind <= HL_WIRE_LESS_EQUAL;
}

// Which kinds have an HVX kernel for a type. The DSP picks its kernel by these, and the host the
// name in the report.

static inline bool hl_wire_unary_is_hvx(uint32_t kind, uint32_t type) {
    return type == HL_WIRE_F32 && kind != HL_WIRE_EXPM1 && kind != HL_WIRE_LOG1P &&
           kind != HL_WIRE_ATAN;
}

static inline bool hl_wire_binary_is_hvx(uint32_t kind, uint32_t type) {
    if (kind == HL_WIRE_POW || kind == HL_WIRE_REMAINDER || kind >= HL_WIRE_SHIFT_LEFT)
        return false;
    return type == HL_WIRE_F32 || (type != HL_WIRE_I64 && kind != HL_WIRE_DIV);
}

static inline bool hl_wire_reduction_is_hvx(uint32_t kind, uint32_t type) {
    return kind >= HL_WIRE_GREATEST ? type != HL_WIRE_I64
                                    : type == HL_WIRE_F32 && kind != HL_WIRE_PRODUCT;
}

#endif
