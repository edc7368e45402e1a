// The cases of elementwise ops.
#include <math.h>

#include "cli/harness/family.h"

// How an operand lies. A case's one parameter picks a form for each operand, in base FORM_COUNT.
typedef enum form { DENSE, COLUMN, ROW, NUMBER, SLICED, TRANSPOSED, FORM_COUNT } form;

// Integers lie within +-range, as far as their type allows, or anywhere if the range is 0.
static hl_value filled(hl_layout *l, hl_type type, int64_t rows, int64_t length, int range) {
    const hl_shape shape = hl_matrices(type, l->c->heads > 0 ? l->c->heads : 1, rows, length);
    if (!hl_holds_integers(type) || range == 0)
        return hl_case_numbers(l, shape, range == 0 ? 1 : (float)range);
    return hl_case_integers(l, shape, type == HL_U8 || type == HL_U16 ? 0 : -range, range);
}

static hl_value operand(hl_layout *l, int index, hl_type type, int range) {
    const int64_t rows = l->c->rows, length = l->c->length;
    int forms = l->c->params[0];
    for (; index > 0; index--)
        forms /= FORM_COUNT;
    const form f = (form)(forms % FORM_COUNT);
    if (f == SLICED)
        return hl_graph_slice(l->graph, filled(l, type, rows, length + 5, range), 3, 3, length, 1);
    if (f == TRANSPOSED)
        return hl_graph_transpose(l->graph, filled(l, type, length, rows, range),
                                  (uint32_t[]){0, 1, 3, 2});
    return filled(l, type, f == ROW || f == NUMBER ? 1 : rows,
                  f == COLUMN || f == NUMBER ? 1 : length, range);
}

// The extra form stays where functions curve.
static hl_value unary(hl_layout *l) {
    const int range = l->c->flags & HL_CASE_EXTRA     ? (l->c->flags & HL_CASE_OTHER ? 1 : 8)
                      : hl_holds_integers(l->c->type) ? 0
                                                      : 150;
    return hl_graph_unary(l->graph, (hl_unary)l->c->op->kind, operand(l, 0, l->c->type, range));
}

// The extra form rounds halves, so that ties come up.
static hl_value rounding(hl_layout *l) {
    hl_value x = operand(l, 0, l->c->type, l->c->flags & HL_CASE_OTHER ? 2 : 10000000);
    if (l->c->flags & HL_CASE_EXTRA)
        x = hl_graph_binary(l->graph, HL_MUL, hl_graph_unary(l->graph, HL_FLOOR, x),
                            hl_graph_scalar(l->graph, HL_F32, 4, 0.5));
    return hl_graph_unary(l->graph, (hl_unary)l->c->op->kind, x);
}

static hl_value clamp(hl_layout *l) {
    return hl_graph_clamp(l->graph, operand(l, 0, l->c->type, 8),
                          l->c->flags & HL_CASE_OTHER ? 0 : -1.5f,
                          l->c->flags & HL_CASE_EXTRA ? 6 : INFINITY);
}

// In the extra form, b is a whole number no greater than a shift or a power might be. In the other,
// both are so small that they are often equal.
static hl_value binary(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_binary kind = (hl_binary)c->op->kind;
    const bool tiny = c->flags & HL_CASE_OTHER, small = tiny || c->flags & HL_CASE_EXTRA;
    hl_value a = operand(l, 0, c->type, tiny ? 3 : kind == HL_SWIGLU ? 150 : 0);
    hl_value b = operand(l, 1, c->type, tiny ? 3 : small ? 70 : 0);
    if (!hl_holds_integers(c->type) && kind >= HL_MIN) {
        a = tiny ? hl_graph_unary(l->graph, HL_ROUND, a) : a;
        b = small ? hl_graph_unary(l->graph, HL_ROUND, b) : b;
    }
    return hl_graph_binary(l->graph, kind, a, b);
}

static hl_value choose(hl_layout *l) {
    const hl_value a = operand(l, 0, l->c->type, 0), b = operand(l, 1, l->c->type, 0);
    return hl_graph_select(l->graph, operand(l, 2, HL_U8, 2), a, b);
}

// Lengths lie around a vector and a task. Short rows come in numbers that fill several patches.
static void sweep_type(hl_sweep *s, hl_type type, size_t cases) {
    static const int64_t lengths[] = {1,   33, 128, 2,  255,  16, 63,  129, 31,
                                      384, 64, 3,   32, 1000, 65, 127, 4128};
    for (size_t i = (size_t)type * 5; cases > 0; cases--, i++) {
        const int64_t length = HL_CYCLE(lengths, i);
        const int32_t forms =
            i % 4 == 3 ? 0 : (int32_t)(i * 67 % (size_t)(FORM_COUNT * FORM_COUNT * FORM_COUNT));
        hl_sweep_next(s, (hl_case){type, i % 3 == 0 ? 1 + 4000 / length : 1 + (int64_t)i % 5,
                                   length, .heads = 1 + (i % 7 == 0), .params = {forms}});
    }
}

static void sweep_floats(hl_sweep *s) {
    sweep_type(s, HL_F32, 56);
    sweep_type(s, HL_F16, 4);
}

static void sweep_integers(hl_sweep *s) {
    static const hl_type types[] = {HL_U8, HL_I8, HL_U16, HL_I16, HL_I32, HL_I64};
    for (size_t i = 0; i < HL_COUNT_OF(types); i++)
        sweep_type(s, types[i], 11);
}

static void sweep_numbers(hl_sweep *s) {
    sweep_floats(s);
    sweep_integers(s);
}

// 1e-7 + 1e-9 * |x|. Nothing but being a sine is asked of x beyond 2^21.
static hl_tolerance sine_tolerance(const hl_case *c) {
    return c->data == HL_DATA_EXTREME ? (hl_tolerance){.absolute = 2, .rms = 0.5}
                                      : (hl_tolerance){.absolute = 2.5e-7};
}

#define EXACT .tolerance = {.ieee = true} // But for the sign of a zero, and the bits of a NaN.
#define ULPS(n) .tolerance = {.own = (n) * HL_ULP, .absolute = HL_FLUSHED, .ieee = true}
#define ROUNDED ULPS(1) // One rounding, though not always to even.
#define FITTED ULPS(2)  // Also a polynomial.
// The tail below zero is fitted for its absolute error.
#define GATED .tolerance = {.own = 2 * HL_ULP, .absolute = 5e-8, .ieee = true}
// A shorter polynomial for 2^x, and the rounding of its argument.
#define LOGISTIC .tolerance = {.own = 2e-6, .absolute = HL_FLUSHED}

#define OP(op, builder, which, cases) \
    .name = (op), .build = (builder), .kind = (which), .sweep = (cases), .params = {"forms"}
#define UNARY(op, which, cases) OP(op, unary, which, cases), .element_exponents = 125
#define ROUNDING(op, which) OP(op, rounding, which, sweep_floats), .element_exponents = 30
#define BINARY(op, which, cases) \
    OP(op, binary, which, cases), .element_exponents = 125, .poisonable = 2

#define SHAPED(element, height, width, second)                                             \
    {                                                                                      \
        (element), .rows = (height), .length = (width), .params = {(second) * FORM_COUNT } \
    }
#define ROWS(title, ...) {(title), SHAPED(HL_F32, 8, 2048, DENSE), __VA_ARGS__}
#define MEASURED(title) .benchmarks = HL_BENCHMARKS(ROWS(title, .limit = 32))

const hl_case_op hl_elementwise_family[] = {
    {UNARY("silu", HL_SILU, sweep_floats), LOGISTIC, MEASURED("silu")},
    {OP("sin", unary, HL_SIN, sweep_floats), .element_exponents = 20,
     .tolerance_of = sine_tolerance, MEASURED("sin"),
     .samples = HL_SAMPLES(SHAPED(HL_F32, 2, 160, DENSE))},
    {OP("cos", unary, HL_COS, sweep_floats), .element_exponents = 20,
     .tolerance_of = sine_tolerance},
    {UNARY("abs", HL_ABS, sweep_numbers), EXACT},
    {UNARY("neg", HL_NEG, sweep_numbers), EXACT,
     .samples = HL_SAMPLES(SHAPED(HL_F32, 2, 64, DENSE), {HL_I16, 4, 32, .params = {SLICED}})},
    {UNARY("sign", HL_SIGN, sweep_numbers), EXACT},
    {ROUNDING("floor", HL_FLOOR), EXACT},
    {ROUNDING("ceil", HL_CEIL), EXACT},
    {ROUNDING("round", HL_ROUND), EXACT},
    {UNARY("sqrt", HL_SQRT, sweep_floats), ROUNDED, MEASURED("sqrt")},
    {UNARY("exp", HL_EXP, sweep_floats), FITTED, MEASURED("exp")},
    {UNARY("expm1", HL_EXPM1, sweep_floats), ROUNDED},
    {UNARY("log", HL_LOG, sweep_floats), ROUNDED, MEASURED("log")},
    {UNARY("log1p", HL_LOG1P, sweep_floats), ROUNDED},
    {UNARY("sigmoid", HL_SIGMOID, sweep_floats), FITTED, MEASURED("sigmoid")},
    {UNARY("tanh", HL_TANH, sweep_floats), FITTED, MEASURED("tanh")},
    {UNARY("erf", HL_ERF, sweep_floats), ULPS(3), MEASURED("erf")},
    {UNARY("atan", HL_ATAN, sweep_floats), ROUNDED},
    {UNARY("gelu", HL_GELU, sweep_floats), GATED,
     .benchmarks =
         HL_BENCHMARKS({"gelu", {HL_F32, 128, 1536, .flags = HL_CASE_EXTRA}, .limit = 32})},
    {UNARY("gelu_tanh", HL_GELU_TANH, sweep_floats), GATED, MEASURED("gelu_tanh")},
    {UNARY("hard_swish", HL_HARD_SWISH, sweep_floats), ROUNDED, MEASURED("hard_swish")},
    {OP("clamp", clamp, 0, sweep_floats), .element_exponents = 125, EXACT, MEASURED("clamp"),
     .samples = HL_SAMPLES(SHAPED(HL_F32, 2, 64, DENSE), {HL_F32, 4, 32, .params = {SLICED}})},
    {BINARY("add", HL_ADD, sweep_numbers), ROUNDED,
     .samples = HL_SAMPLES(SHAPED(HL_I8, 9, 32, ROW)),
     .benchmarks = HL_BENCHMARKS(ROWS("add", .peer = 82, .limit = 64),
                                 {"add, I32", SHAPED(HL_I32, 8, 2048, DENSE), .limit = 64})},
    {BINARY("sub", HL_SUB, sweep_numbers), ROUNDED},
    {BINARY("mul", HL_MUL, sweep_numbers), ROUNDED,
     .benchmarks =
         HL_BENCHMARKS(ROWS("mul", .peer = 82, .limit = 64),
                       {"mul by a row of 16", SHAPED(HL_F32, 4096, 16, ROW), .limit = 32},
                       {"mul by a row of 960", SHAPED(HL_F32, 64, 960, ROW), .limit = 32})},
    {BINARY("div", HL_DIV, sweep_numbers), ROUNDED,
     .benchmarks = HL_BENCHMARKS(ROWS("div", .limit = 64)),
     .samples = HL_SAMPLES(SHAPED(HL_F32, 2, 64, DENSE), SHAPED(HL_I64, 5, 32, COLUMN))},
    {BINARY("swiglu", HL_SWIGLU, sweep_floats), LOGISTIC,
     .benchmarks = HL_BENCHMARKS(ROWS("swiglu", .peer = 1097, .limit = 64)),
     .samples = HL_SAMPLES(SHAPED(HL_F32, 2, 64, DENSE), SHAPED(HL_F32, 2, 160, COLUMN))},
    {BINARY("min", HL_MIN, sweep_numbers), EXACT},
    {BINARY("max", HL_MAX, sweep_numbers), EXACT,
     .benchmarks = HL_BENCHMARKS(ROWS("max", .limit = 64))},
    {BINARY("pow", HL_POW, sweep_numbers), ROUNDED},
    {BINARY("remainder", HL_REMAINDER, sweep_numbers), EXACT},
    {BINARY("equal", HL_EQUAL, sweep_numbers)},
    {BINARY("less", HL_LESS, sweep_numbers), .benchmarks = HL_BENCHMARKS(ROWS("less", .limit = 64)),
     .samples = HL_SAMPLES(SHAPED(HL_F32, 2, 64, DENSE), SHAPED(HL_F32, 6, 32, SLICED))},
    {BINARY("less_equal", HL_LESS_EQUAL, sweep_numbers)},
    {BINARY("and", HL_AND, sweep_integers)},
    {BINARY("or", HL_OR, sweep_integers)},
    {BINARY("xor", HL_XOR, sweep_integers)},
    {BINARY("shift_left", HL_SHIFT_LEFT, sweep_integers)},
    {BINARY("shift_right", HL_SHIFT_RIGHT, sweep_integers)},
    {OP("select", choose, 0, sweep_numbers), .element_exponents = 125, EXACT,
     .benchmarks = HL_BENCHMARKS(ROWS("select", .limit = 96)),
     .samples = HL_SAMPLES(SHAPED(HL_F32, 2, 64, DENSE), SHAPED(HL_U16, 6, 32, COLUMN))},
    {.name = NULL},
};
