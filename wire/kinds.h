// The `kind` of a command, which for most ops is the public API's.
#ifndef HL_WIRE_KINDS_H
#define HL_WIRE_KINDS_H

#include "hexlift/kinds.h"
#include "wire/scalars.h"

enum {
    HL_WIRE_KIND_LIMIT = 64,              // Above every unary and binary kind.
    HL_WIRE_REPLACE = HL_WIRE_KIND_LIMIT, // A scatter of elements has a binary kind, or this one.
    HL_WIRE_REDUCTION_COUNT = HL_ARG_LEAST + 1,
    HL_WIRE_ROPE_COUNT = HL_ROPE_HALVES + 1,
};

// The types that arithmetic takes on the DSP.
static inline bool hl_wire_is_number(uint32_t type) {
    return type == HL_WIRE_F32 || hl_wire_is_integer(type);
}

static inline bool hl_wire_is_comparison(uint32_t kind) {
    return kind >= HL_EQUAL && kind <= HL_LESS_EQUAL;
}

// Which kinds have an HVX kernel for a type. The DSP picks its kernel by these, and the host the
// name in the report.

static inline bool hl_wire_unary_is_hvx(uint32_t kind, uint32_t type) {
    return type == HL_WIRE_F32 && kind != HL_EXPM1 && kind != HL_LOG1P && kind != HL_ATAN;
}

static inline bool hl_wire_binary_is_hvx(uint32_t kind, uint32_t type) {
    if (kind == HL_POW || kind == HL_REMAINDER || kind == HL_SHIFT_LEFT || kind == HL_SHIFT_RIGHT)
        return false;
    return type == HL_WIRE_F32 || (type != HL_WIRE_I64 && kind != HL_DIV);
}

static inline bool hl_wire_reduction_is_hvx(uint32_t kind, uint32_t type) {
    return kind >= HL_GREATEST ? type != HL_WIRE_I64 : type == HL_WIRE_F32 && kind != HL_PRODUCT;
}

#endif
