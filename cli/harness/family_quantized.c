// The cases of arithmetic on quantised integers. The result's range is 2^exponent times that of the
// operands, so a very negative exponent takes the kernels that are more exact, and then floats.
#include "cli/harness/quantized.h"

enum { EXPONENT, GAP, FORM, AXIS = GAP, SHARPNESS = GAP };

// What the second operand of a binary op repeats.
enum { NOTHING, ONE_ROW, ONE_COLUMN, ONE_NUMBER, FORM_COUNT };

static const int64_t heights[] = {1, 3, 70, 2, 33, 300, 9};
static const int64_t lengths[] = {1, 3, 16, 21, 32, 127, 128, 129, 200, 64, 960};
static const int32_t exponents[] = {1, 0, -1, -2, 2, -3, -4, -6, 0, -9, -12, -20, 8};

static hl_type type_of(size_t i, size_t count) {
    return i < count / 2 ? HL_U8 : HL_U16;
}

static hl_value result(hl_layout *l, hl_value y) {
    return hl_case_quantize(l, y, hl_random_scale(l, l->c->type, l->c->params[EXPONENT]));
}

static hl_tolerance steps(const hl_case *c) {
    return hl_steps_tolerance(c->type);
}

static hl_value table(hl_layout *l) {
    const hl_value x = hl_case_strided(l, l->c->params[GAP]);
    const hl_value real = hl_case_dequantize(l, x, hl_random_scale(l, l->c->type, 3));
    return result(l,
                  hl_graph_unary(l->graph, l->c->flags & HL_CASE_OTHER ? HL_SIN : HL_SILU, real));
}

static void sweep_table(hl_sweep *s) {
    for (size_t i = 0; i < 56; i++)
        hl_sweep_next(s, (hl_case){i % 5 ? HL_U8 : HL_I8, HL_CYCLE(heights, i),
                                   HL_CYCLE(lengths, i), .params = {1, i % 3 ? 16 : 0}});
}

// The other form swaps the operands.
static hl_value binary(hl_layout *l) {
    const hl_case *c = l->c;
    const int32_t form = c->params[FORM];
    const hl_shape shape =
        hl_matrices(c->type, 1, form == NOTHING || form == ONE_COLUMN ? c->rows : 1,
                    form == NOTHING || form == ONE_ROW ? c->length : 1);
    const hl_value a = hl_case_dequantized(l, hl_case_strided(l, c->params[GAP]));
    const hl_value b = hl_case_dequantized(l, hl_case_numbers(l, shape, 1));
    const bool swapped = c->flags & HL_CASE_OTHER;
    return result(
        l, hl_graph_binary(l->graph, (hl_binary)c->op->kind, swapped ? b : a, swapped ? a : b));
}

// Any further, and a step of a mean would be finer than a float's last place in its terms.
static int32_t exponent_for(hl_type type, size_t i) {
    const int32_t least = type == HL_U8 ? -13 : -6;
    return HL_CYCLE(exponents, i) < least ? least : HL_CYCLE(exponents, i);
}

static void sweep_binary(hl_sweep *s) {
    for (size_t i = 0; i < 160; i++)
        hl_sweep_next(s, (hl_case){type_of(i, 160), HL_CYCLE(heights, i), HL_CYCLE(lengths, i),
                                   .params = {HL_CYCLE(exponents, i), i % 3 ? 0 : 16,
                                              (int32_t)(i % 5 % FORM_COUNT)}});
    for (size_t i = 0; i < 8; i++) // Longer than a stage.
        hl_sweep_next(s, (hl_case){type_of(i, 8), 2, 9088 + (int64_t)i % 2,
                                   .params = {1, 0, (int32_t)(i % FORM_COUNT)}});
}

static hl_value mean(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value x = hl_case_numbers(l, hl_matrices(c->type, c->heads, c->rows, c->length), 1);
    return result(
        l, hl_graph_reduce(l->graph, HL_MEAN, hl_case_dequantized(l, x), 1u << c->params[AXIS]));
}

static void sweep_mean(hl_sweep *s) {
    for (size_t i = 0; i < 80; i++)
        hl_sweep_next(s, (hl_case){type_of(i, 80), HL_CYCLE(heights, i), HL_CYCLE(lengths, i),
                                   .heads = i % 5 ? 1 : 5,
                                   .params = {exponent_for(type_of(i, 80), i), i % 3 ? 2 : 3}});
    for (size_t i = 0; i < 8; i++) // At the limit of a sum of u16, and beyond it.
        hl_sweep_next(s, (hl_case){HL_U16, i < 4 ? 16383 : 16384, 3, .heads = 1, .params = {0, 2}});
    hl_sweep_data(s, (hl_case){HL_U8, 49, 512, .heads = 1, .params = {0, 2}});
}

static hl_value softmax(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_case_scale scale = hl_short_scale(l, c->type, c->params[SHARPNESS]);
    const hl_value x =
        hl_case_dequantize(l, hl_case_strided(l, c->flags & HL_CASE_EXTRA ? 5 : 0), scale);
    const hl_value y =
        hl_graph_softmax(l->graph, x, HL_NO_VALUE, c->flags & HL_CASE_OTHER ? 0.375f : 1);
    return hl_graph_quantize(l->graph, y, c->type,
                             ldexpf(1, c->params[EXPONENT]) / (float)(hl_steps_in(c->type) - 1),
                             c->flags & HL_CASE_EXTRA ? 7 : 0);
}

static void sweep_softmax(hl_sweep *s) {
    static const int64_t counts[] = {1,    2,    21,   127,  128,  129, 400,
                                     2048, 2049, 2300, 8192, 8193, 64};
    static const int32_t sharpness[] = {4, 0, 6, 3, -12, 14, 5}, ranges[] = {0, -3, 0, -7, 1};
    for (size_t i = 0; i < 104; i++)
        hl_sweep_next(s, (hl_case){type_of(i, 104), 1 + (int64_t)i % 3, HL_CYCLE(counts, i),
                                   .params = {HL_CYCLE(ranges, i), HL_CYCLE(sharpness, i)}});
}

#define BINARY(title, op)                                                                         \
    .name = (title), .build = binary, .sweep = sweep_binary, .kind = (op), .tolerance_of = steps, \
    .params = {"exponent", "gap", "form"},                                                        \
    .samples = HL_SAMPLES({HL_U8, 9, 48, .params = {1, 16, ONE_ROW}},                             \
                          {HL_U16, 3, 200, .params = {1, 0, ONE_COLUMN}})

// 64 packets for 1024 bytes are 8 for a vector.
const hl_case_op hl_quantized_family[] = {
    {"table", table, sweep_table, .params = {"exponent", "gap"},
     .samples = HL_SAMPLES({HL_U8, 9, 48, .params = {1, 16}}),
     .benchmarks =
         HL_BENCHMARKS({"table", .c = {HL_U8, 6400, 64, .params = {1}}, .limit = 64},
                       {"table, strided rows of 32", .c = {HL_U8, 6400, 32, .params = {1, 32}}})},
    {BINARY("quantized_add", HL_ADD),
     .benchmarks =
         HL_BENCHMARKS({"add U8", .c = {HL_U8, 6400, 64, .params = {1}}, .goal = 64},
                       {"add U8, strided rows of 16", .c = {HL_U8, 6400, 16, .params = {1, 16}}},
                       {"add U8, strided rows of 64", .c = {HL_U8, 6400, 64, .params = {1, 64}}},
                       {"add U16", .c = {HL_U16, 6400, 64, .params = {1}}})},
    {BINARY("quantized_sub", HL_SUB)},
    {BINARY("quantized_mul", HL_MUL),
     .benchmarks = HL_BENCHMARKS(
         {"mul U8", .c = {HL_U8, 6400, 64, .params = {1}}, .goal = 64},
         {"mul U8 by a row of 960", .c = {HL_U8, 576, 960, .params = {1, 0, ONE_ROW}}, .goal = 64},
         {"mul U16", .c = {HL_U16, 6400, 64, .params = {1}}})},
    {"quantized_mean", mean, sweep_mean, .tolerance_of = steps, .params = {"exponent", "axis"},
     .samples = HL_SAMPLES({HL_U8, 9, 256, .heads = 1, .params = {0, 2}}),
     .benchmarks = HL_BENCHMARKS(
         {"mean U8, 576 x 960", .c = {HL_U8, 576, 960, .heads = 1, .params = {0, 2}}})},
    {"quantized_softmax", softmax, sweep_softmax, .tolerance_of = steps,
     .params = {"exponent", "sharpness"}, .samples = HL_SAMPLES({HL_U8, 3, 150, .params = {0, 4}}),
     .benchmarks = HL_BENCHMARKS(
         {"softmax U8, 800 x 400", .c = {HL_U8, 800, 400, .params = {0, 4}}, .goal = 1024},
         {"softmax U16, 800 x 400", .c = {HL_U16, 800, 400, .params = {0, 4}}})},
    {.name = NULL},
};
