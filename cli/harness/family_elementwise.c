// The cases of elementwise ops.
#include "cli/harness/family.h"

static hl_value unary(hl_layout *l) {
    return hl_graph_unary(l->graph, (hl_unary)l->c->op->kind, hl_case_operand(l, 150));
}

// The other form repeats one number along each row.
static hl_value binary(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value a = hl_case_operand(l, c->op->kind == HL_SWIGLU ? 150 : 1);
    const hl_value b = hl_case_numbers(
        l, hl_matrices(HL_F32, 1, c->rows, c->flags & HL_CASE_OTHER ? 1 : c->length), 1);
    return hl_graph_binary(l->graph, (hl_binary)c->op->kind, a, b);
}

// 1e-7 + 1e-9 * |x|. Nothing but being a sine is asked of x beyond 2^21.
static hl_tolerance sine_tolerance(const hl_case *c) {
    return c->data == HL_DATA_EXTREME ? (hl_tolerance){.absolute = 2, .rms = 0.5}
                                      : (hl_tolerance){.absolute = 2.5e-7};
}

// One rounding, though not always to even.
#define ROUNDED .tolerance = {.own = HL_ULP, .absolute = HL_FLUSHED, .ieee = true}
// The polynomial for 2^x, and the rounding of its argument.
#define LOGISTIC .tolerance = {.own = 2e-6, .absolute = HL_FLUSHED}

#define OP(op, builder, which, exponents)                                     \
    .name = (op), .build = (builder), .kind = (which), .sweep = hl_sweep_f32, \
    .element_exponents = (exponents)
#define ROWS(title, ...) \
    .benchmarks = HL_BENCHMARKS({(title), {HL_F32, .rows = 8, .length = 2048}, __VA_ARGS__})

const hl_case_op hl_elementwise_family[] = {
    {OP("silu", unary, HL_SILU, 125), LOGISTIC, ROWS("silu", .limit = 32)},
    {OP("sin", unary, HL_SIN, 20), .tolerance_of = sine_tolerance, ROWS("sin", .limit = 32),
     .samples = HL_SAMPLES({HL_F32, .rows = 2, .length = 160})},
    {OP("cos", unary, HL_COS, 20), .tolerance_of = sine_tolerance},
    {OP("add", binary, HL_ADD, 125), ROUNDED, ROWS("add", .peer = 82, .limit = 64)},
    {OP("sub", binary, HL_SUB, 125), ROUNDED},
    {OP("mul", binary, HL_MUL, 125), ROUNDED, ROWS("mul", .peer = 82, .limit = 64)},
    {OP("div", binary, HL_DIV, 125), ROUNDED, ROWS("div", .limit = 64)},
    {OP("swiglu", binary, HL_SWIGLU, 125), LOGISTIC, ROWS("swiglu", .peer = 1097, .limit = 64),
     .samples = HL_SAMPLES({HL_F32, .rows = 2, .length = 160, .flags = HL_CASE_OTHER})},
    {.name = NULL},
};
