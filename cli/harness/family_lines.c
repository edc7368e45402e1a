// The cases of ops that work along one axis. A case has `rows` lines of `length`, `heads` times.
#include <math.h>

#include "cli/harness/family.h"

// Where the lines lie in a tensor of rank 4.
typedef enum form {
    INNERMOST,
    OUTER,
    SEEMS_OUTER, // The elements of a line are dense in memory, but a view moves them outwards.
    SPACED,      // Outer, with every second line taken.
    FORM_COUNT,
} form;

static uint32_t axis_of(const hl_case *c) {
    return c->params[0] == INNERMOST ? 3 : 2;
}

static hl_shape shape_of(const hl_case *c, hl_type type, int64_t length) {
    const int64_t heads = c->heads > 0 ? c->heads : 1;
    return c->params[0] == INNERMOST || c->params[0] == SEEMS_OUTER
               ? hl_matrices(type, heads, c->rows, length)
               : hl_matrices(type, heads, length, c->params[0] == SPACED ? 2 * c->rows : c->rows);
}

static hl_value in_form(hl_layout *l, hl_value x) {
    if (l->c->params[0] == SEEMS_OUTER)
        return hl_graph_transpose(l->graph, x, (uint32_t[]){0, 1, 3, 2});
    return l->c->params[0] == SPACED ? hl_graph_slice(l->graph, x, 3, 1, l->c->rows, 2) : x;
}

// The other form has so few different numbers that there are ties.
static hl_value lines(hl_layout *l, int64_t length) {
    const hl_shape shape = shape_of(l->c, l->c->type, length);
    if (!(l->c->flags & HL_CASE_OTHER))
        return in_form(l, hl_case_numbers(l, shape, 2));
    return in_form(l, hl_holds_integers(shape.type)
                          ? hl_case_integers(l, shape, 0, 9)
                          : hl_graph_unary(l->graph, HL_ROUND, hl_case_numbers(l, shape, 2)));
}

static hl_value reduce(hl_layout *l) {
    return hl_graph_reduce(l->graph, (hl_reduction)l->c->op->kind, lines(l, l->c->length),
                           1u << axis_of(l->c));
}

static hl_value scan(hl_layout *l) {
    return hl_graph_scan(l->graph, l->c->flags & HL_CASE_EXTRA ? HL_PRODUCT : HL_SUM,
                         lines(l, l->c->length), axis_of(l->c));
}

static hl_value top_k(hl_layout *l) {
    hl_value x = lines(l, l->c->length);
    if (axis_of(l->c) == 2)
        x = hl_graph_transpose(l->graph, x, (uint32_t[]){0, 1, 3, 2});
    return hl_graph_top_k(l->graph, l->c->flags & HL_CASE_EXTRA ? HL_LEAST : HL_GREATEST, x,
                          l->c->params[1] < l->c->length ? l->c->params[1] : l->c->length);
}

static hl_value indices(hl_layout *l) {
    const hl_shape shape =
        shape_of(l->c, l->c->flags & HL_CASE_EXTRA ? HL_I64 : HL_I32, l->c->params[1]);
    return in_form(l, hl_case_integers(l, shape, 0, l->c->length - 1));
}

static hl_value gather_elements(hl_layout *l) {
    const hl_value x = lines(l, l->c->length);
    return hl_graph_gather_elements(l->graph, x, indices(l), axis_of(l->c));
}

static hl_value scatter_elements(hl_layout *l) {
    const hl_value x = lines(l, l->c->length), updates = lines(l, l->c->params[1]);
    return hl_graph_scatter_elements(l->graph, (hl_scatter)l->c->params[2], x, indices(l), updates,
                                     axis_of(l->c));
}

// Lengths and numbers of lines lie around the lanes of a vector, for each width of element.
static void sweep_type(hl_sweep *s, hl_type type, size_t cases) {
    static const int64_t lengths[] = {21, 1, 33, 128, 2, 32, 80, 129, 31, 64, 65, 7, 300};
    static const int64_t rows[] = {1, 32, 129, 3, 33, 64, 31, 260, 2, 65, 100};
    static const int32_t counts[] = {1, 5, 40, 2, 300, 16, 3};
    for (size_t i = (size_t)type * 7; cases > 0; cases--, i++) {
        const int64_t length = HL_CYCLE(lengths, i), most_rows = length > 100 ? 33 : 260;
        hl_sweep_next(s,
                      (hl_case){type, HL_CYCLE(rows, i) < most_rows ? HL_CYCLE(rows, i) : most_rows,
                                length, .heads = 1 + (i % 5 == 0),
                                .params = {(int32_t)(i / 3 % FORM_COUNT), HL_CYCLE(counts, i),
                                           (int32_t)(i % 5)}});
    }
}

static void sweep_floats(hl_sweep *s) {
    sweep_type(s, HL_F32, 52);
    sweep_type(s, HL_F16, 2);
    for (int32_t f = INNERMOST; f <= OUTER; f++) // More than a sum of 16 bits could count.
        hl_sweep_next(s, (hl_case){HL_F32, 2, 70001, .params = {f, 300}});
}

static void sweep_numbers(hl_sweep *s) {
    static const hl_type types[] = {HL_U8, HL_I8, HL_U16, HL_I16, HL_I32, HL_I64};
    sweep_floats(s);
    for (size_t i = 0; i < HL_COUNT_OF(types); i++)
        sweep_type(s, types[i], 12);
}

// Also a whole fold of short lines, and lines that fill a vector of any type side by side.
static void sweep_picks(hl_sweep *s) {
    static const hl_type types[] = {HL_F32, HL_U8, HL_I8, HL_U16, HL_I16, HL_I32};
    sweep_numbers(s);
    for (size_t i = 0; i < HL_COUNT_OF(types); i++)
        for (int32_t f = INNERMOST; f <= OUTER; f++)
            hl_sweep_data(s, (hl_case){types[i], 161, 21, .params = {f}});
}

// A sum may be small by chance alone, so it is judged by the size that it might have had. All of
// its numbers have one scale, whichever way its lines lie.
static int sum_exponent(const hl_case *c, int operand, int64_t row) {
    return hl_row_exponent(c, operand, 0, c->type == HL_F32);
}

static double sum_size(const hl_case *c, int64_t row, int64_t column) {
    const double scale =
        c->flags & HL_CASE_OTHER ? fmax(hl_row_scale(c, 0, 0), 1) : hl_row_scale(c, 0, 0);
    return 2 * scale * pow((double)c->length, c->op->kind == HL_MEAN ? -0.5 : 0.5);
}

#define OP(op, builder, which, cases)                                    \
    .name = (op), .build = (builder), .kind = (which), .sweep = (cases), \
    .params = {"form", "count", "kind"}
// Terms are rounded down to 30 bits, and the sums of lanes are added as floats.
#define SUMS(op, which, cases)                                                   \
    OP(op, reduce, which, cases),                                                \
        .tolerance = {.peak = 4 * HL_ULP, .absolute = HL_FLUSHED, .ieee = true}, \
        .usual_size = sum_size, .row_exponent = sum_exponent
// But for the sign of a zero, and the bits of a NaN.
#define EXACT .tolerance = {.ieee = true}, .element_exponents = 125
#define PICKS(op, which) OP(op, reduce, which, sweep_picks), EXACT
#define LINES(element, count, size, ...)                                        \
    {                                                                           \
        (element), .rows = (count), .length = (size), .params = { __VA_ARGS__ } \
    }

const hl_case_op hl_lines_family[] = {
    {SUMS("sum", HL_SUM, sweep_numbers), .samples = HL_SAMPLES(LINES(HL_F32, 5, 64, INNERMOST)),
     .benchmarks =
         HL_BENCHMARKS({"sum of rows of 384", LINES(HL_F32, 128, 384, INNERMOST), .limit = 64})},
    {SUMS("mean", HL_MEAN, sweep_floats), .samples = HL_SAMPLES(LINES(HL_F32, 64, 5, OUTER)),
     .benchmarks = HL_BENCHMARKS(
         {"mean of 196 pixels, 960 channels", LINES(HL_F32, 960, 196, OUTER), .limit = 64})},
    {OP("product", reduce, HL_PRODUCT, sweep_numbers), EXACT,
     .samples = HL_SAMPLES(LINES(HL_I64, 32, 3, OUTER))},
    {PICKS("greatest", HL_GREATEST),
     .samples = HL_SAMPLES(LINES(HL_U8, 40, 32, INNERMOST), LINES(HL_I16, 70, 3, OUTER)),
     .benchmarks =
         HL_BENCHMARKS({"greatest of 80, U8", LINES(HL_U8, 8400, 80, INNERMOST), .limit = 13},
                       {"greatest of 80, U8, outer", LINES(HL_U8, 8400, 80, OUTER), .limit = 8},
                       {"greatest of 80", LINES(HL_F32, 8400, 80, INNERMOST), .limit = 39})},
    {PICKS("least", HL_LEAST)},
    {PICKS("arg_greatest", HL_ARG_GREATEST),
     .samples = HL_SAMPLES(LINES(HL_F32, 35, 32, INNERMOST), LINES(HL_U8, 35, 3, OUTER)),
     .benchmarks = HL_BENCHMARKS(
         {"arg_greatest of 21", LINES(HL_F32, 16384, 21, INNERMOST), .limit = 49},
         {"arg_greatest of 21, outer", LINES(HL_F32, 16384, 21, OUTER), .limit = 32},
         {"arg_greatest of 21, U8", LINES(HL_U8, 16384, 21, INNERMOST), .limit = 49},
         {"arg_greatest of 21, U8, outer", LINES(HL_U8, 16384, 21, OUTER), .limit = 8})},
    {PICKS("arg_least", HL_ARG_LEAST), .samples = HL_SAMPLES(LINES(HL_I64, 3, 32, INNERMOST))},
    {OP("scan", scan, 0, sweep_numbers), EXACT, .samples = HL_SAMPLES(LINES(HL_F32, 32, 3, OUTER))},
    {OP("top_k", top_k, 0, sweep_numbers), EXACT,
     .samples = HL_SAMPLES(LINES(HL_F32, 3, 64, INNERMOST, 9)),
     .benchmarks = HL_BENCHMARKS(
         {"top 300 of 8400", LINES(HL_F32, 1, 8400, INNERMOST, 300), .limit = 0},
         {"top 300 of 24000, U8", LINES(HL_U8, 1, 24000, INNERMOST, 300), .limit = 0})},
    {OP("gather_elements", gather_elements, 0, sweep_numbers), EXACT,
     .samples = HL_SAMPLES(LINES(HL_U16, 32, 5, OUTER, 3)),
     .benchmarks =
         HL_BENCHMARKS({"gather_elements", LINES(HL_F32, 80, 840, OUTER, 300), .elements = 24000})},
    {OP("scatter_elements", scatter_elements, 0, sweep_numbers), EXACT,
     .samples = HL_SAMPLES(LINES(HL_F32, 32, 5, OUTER, 3, HL_SCATTER_ADD))},
    {.name = NULL},
};
