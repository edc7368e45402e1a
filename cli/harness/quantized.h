// What the cases of quantised ops share. They build dequantize, the op and quantize, which the
// rewrites make one node.
#ifndef HL_HARNESS_QUANTIZED_H
#define HL_HARNESS_QUANTIZED_H

#include <math.h>

#include "cli/harness/family.h"

typedef struct hl_case_scale {
    hl_type type; // HL_F32 for numbers that are not quantised.
    float scale;
    int32_t zero;
} hl_case_scale;

static inline int32_t hl_steps_in(hl_type type) {
    return type == HL_U8 || type == HL_I8 ? 256 : 65536;
}

// A seeded scale by which the type spans 1 to 2 times 2^exponent, and a zero point, which is often
// at an end.
static inline hl_case_scale hl_random_scale(hl_layout *l, hl_type type, int exponent) {
    const int32_t steps = hl_steps_in(type),
                  least = type == HL_I8 || type == HL_I16 ? -steps / 2 : 0;
    const float span = ldexpf(1 + (float)(hl_random(&l->random) % 1000) / 1000, exponent);
    const uint32_t pick = hl_random(&l->random);
    const int32_t zero = pick % 8 == 0   ? 0
                         : pick % 8 == 1 ? steps - 1
                                         : (int32_t)(pick / 8) % steps;
    return (hl_case_scale){type, span / (float)steps, least + zero};
}

// The same with 6 bits, so that the reference dequantises exactly, and judges as exact arithmetic.
static inline hl_case_scale hl_short_scale(hl_layout *l, hl_type type, int exponent) {
    hl_case_scale s = hl_random_scale(l, type, exponent);
    s.scale -= fmodf(s.scale, ldexpf(1, ilogbf(s.scale) - 5));
    return s;
}

static inline hl_value hl_case_dequantize(hl_layout *l, hl_value x, hl_case_scale s) {
    return s.type == HL_F32 ? x : hl_graph_dequantize(l->graph, x, s.scale, s.zero);
}

static inline hl_value hl_case_quantize(hl_layout *l, hl_value x, hl_case_scale s) {
    return s.type == HL_F32 ? x : hl_graph_quantize(l->graph, x, s.type, s.scale, s.zero);
}

// Numbers of the case's type, which span about 1, as floats.
static inline hl_value hl_case_dequantized(hl_layout *l, hl_value x) {
    return hl_case_dequantize(l, x, hl_short_scale(l, l->c->type, 0));
}

// Rows of the case's type and length, which have `gap` more elements between them.
static inline hl_value hl_case_strided(hl_layout *l, int64_t gap) {
    const hl_case *c = l->c;
    const hl_value x = hl_case_numbers(l, hl_matrices(c->type, 1, c->rows, c->length + gap), 1);
    return hl_graph_slice(l->graph, x, 3, gap, c->length, 1);
}

static inline hl_tolerance hl_steps_tolerance(hl_type type) {
    return (hl_tolerance){.steps = hl_steps_in(type) == 256 ? 1 : 2};
}

#endif
