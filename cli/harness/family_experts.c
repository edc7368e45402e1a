// The cases of a mixture of experts. A case's rows are its tokens, and its heads are the experts.
#include <math.h>

#include "cli/harness/family.h"

enum { SLOTS };

// With HL_CASE_EXTRA each slot has activations of its own. In the other form, some choose nothing.
static hl_value experts(hl_layout *l) {
    const hl_case *c = l->c;
    const int64_t slots = c->params[SLOTS];
    const hl_value x = hl_case_numbers(
        l, hl_matrices(HL_F32, c->rows, c->flags & HL_CASE_EXTRA ? slots : 1, c->length), 1);
    const hl_shape s = hl_matrices(c->type, c->heads, c->columns, c->length);
    const hl_memory w = hl_layout_numbers(l, &s, true, 1);
    const hl_value choices = hl_case_integers(l, hl_matrices(HL_I32, 1, c->rows, slots),
                                              c->flags & HL_CASE_OTHER ? -1 : 0, c->heads - 1);
    return hl_graph_matmul_experts(l->graph, x, hl_graph_load_weights(l->graph, &w), choices);
}

// Those of a plain matmul, whose kernels these are.
static hl_tolerance tolerance(const hl_case *c) {
    return hl_case_op_named("matmul")->tolerance_of(c);
}

// All rows of an operand are huge or tiny together, as any two may meet.
static int exponent(const hl_case *c, int operand, int64_t row) {
    return hl_row_exponent(c, operand, 0, operand != 1);
}

static double dot_size(const hl_case *c, int64_t row, int64_t column) {
    return sqrt((double)c->length) / 2 * hl_row_scale(c, 0, 0) * hl_row_scale(c, 1, 0);
}

static void sweep(hl_sweep *s) {
    static const hl_type types[] = {HL_Q4_0, HL_F16, HL_Q8_0};
    static const int64_t tokens[] = {1, 2, 5, 1, 17, 70, 3};
    static const int64_t columns[] = {1, 63, 64, 65, 200};
    static const int64_t counts[] = {1, 2, 8, 33};
    for (int32_t i = 0; i < 56; i++)
        hl_sweep_next(s, (hl_case){HL_CYCLE(types, i), HL_CYCLE(tokens, i), 32 + i % 2 * 64,
                                   HL_CYCLE(columns, i), HL_CYCLE(counts, i),
                                   .params = {1 + i / 2 % 4}});
}

const hl_case_op hl_experts_family[] = {
    {"matmul_experts", experts, sweep, .params = {"slots"}, .tolerance_of = tolerance,
     .usual_size = dot_size, .row_exponent = exponent, .poisonable = 2,
     .benchmarks = HL_BENCHMARKS(
         {"experts Q4_0, 1 token", {HL_Q4_0, 1, 2048, 768, 16, .params = {8}}, .macs = true},
         {"experts Q4_0, 64 tokens", {HL_Q4_0, 64, 2048, 768, 16, .params = {2}}, .macs = true}),
     .samples = HL_SAMPLES({HL_Q4_0, 1, 64, 70, 3, .params = {2}},
                           {HL_Q8_0, 5, 32, 70, 3, HL_CASE_OTHER, .params = {2}})},
    {.name = NULL},
};
