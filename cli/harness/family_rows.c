// The cases of ops on whole rows.
#include "cli/harness/family.h"

static hl_value rms_norm(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value y =
        hl_graph_rms_norm(l->graph, hl_case_operand(l, 1), c->flags & HL_CASE_OTHER ? 0 : 1e-5f);
    return c->flags & HL_CASE_EXTRA
               ? hl_graph_binary(l->graph, HL_MUL, y,
                                 hl_case_numbers(l, hl_matrices(HL_F32, 1, 1, c->length), 1))
               : y;
}

// The first parameter is the mean. The extra form has a weight and a bias: rows, or in the other
// form one number for each row. With no extra, the other form has only a bias.
static hl_value layer_norm(hl_layout *l) {
    const hl_case *c = l->c;
    const bool extra = c->flags & HL_CASE_EXTRA, other = c->flags & HL_CASE_OTHER;
    const hl_shape shape = hl_matrices(c->type, 1, c->rows, c->length);
    const hl_memory x = hl_layout_numbers(l, &shape, false, 1);
    for (int64_t i = 0; c->params[0] != 0 && i < c->rows * c->length; i++)
        hl_layout_put(l, &x, i, (float)c->params[0] + (float)hl_random(&l->random) * 0x1p-32f);
    hl_value y =
        hl_graph_layer_norm(l->graph, hl_graph_load(l->graph, &x), other && !extra ? 0 : 1e-5f);
    const hl_shape affine =
        extra && other ? hl_matrices(HL_F32, 1, c->rows, 1) : hl_matrices(HL_F32, 1, 1, c->length);
    if (extra)
        y = hl_graph_binary(l->graph, HL_MUL, y, hl_case_numbers(l, affine, 1));
    return extra || other ? hl_graph_binary(l->graph, HL_ADD, y, hl_case_numbers(l, affine, 1)) : y;
}

static void sweep_layer_norm(hl_sweep *s) {
    hl_sweep_f32(s);
    hl_sweep_one(s, (hl_case){HL_F32, 3, 384, .params = {-100000}});
    hl_sweep_one(s, (hl_case){HL_F32, 1, 589824, .params = {1000}});
}

static hl_value softmax(hl_layout *l) {
    const hl_value x = hl_case_operand(l, 16);
    const hl_value m = hl_case_mask(l, l->c->flags & HL_CASE_OTHER ? HL_F32 : HL_F16, l->c->length);
    return hl_graph_softmax(l->graph, x, m, m == HL_NO_VALUE ? 1 : 0.25f);
}

// The other form pairs the halves of a row, and the extra one leaves its ends as they are.
static hl_value rope(hl_layout *l) {
    const hl_case *c = l->c;
    const int64_t length = c->length > 1 ? c->length : 3;
    const int64_t first = c->flags & HL_CASE_EXTRA && length > 4 ? 1 : 0;
    const hl_shape table = hl_matrices(HL_F32, 1, c->rows, (length - 2 * first) / 2 * 2);
    const hl_value x = hl_case_numbers(l, hl_matrices(c->type, 1, c->rows, length), 1);
    const hl_value cos = hl_case_numbers(l, table, 1), sin = hl_case_numbers(l, table, 1);
    return hl_graph_rope(l->graph, c->flags & HL_CASE_OTHER ? HL_ROPE_HALVES : HL_ROPE_ADJACENT, x,
                         cos, sin, first);
}

#define FUSED(size) HL_SAMPLES({HL_F32, .rows = 3, .length = (size), .flags = HL_CASE_EXTRA})

const hl_case_op hl_rows_family[] = {
    {"rms_norm", rms_norm, hl_sweep_f32,
     // The sum, the inverse root and the product each round.
     .tolerance = {.own = 4 * HL_ULP, .absolute = HL_FLUSHED}, .samples = FUSED(160),
     .benchmarks = HL_BENCHMARKS(
         {"rms_norm", {HL_F32, .rows = 8, .length = 2048}, .peer = 228, .limit = 64})},
    {"layer_norm", layer_norm, sweep_layer_norm, .params = {"mean"},
     // Deviations have 30 bits below the row's largest, and the bias may cancel the product.
     .tolerance = {.peak = 3 * HL_ULP, .absolute = HL_FLUSHED}, .poisonable = 3,
     .samples = FUSED(96),
     .benchmarks = HL_BENCHMARKS(
         {"layer_norm, rows of 384", {HL_F32, 128, 384, .flags = HL_CASE_EXTRA}, .limit = 192},
         {"layer_norm, rows of 1536, plain", {HL_F32, .rows = 128, .length = 1536}, .limit = 128})},
    {"softmax", softmax, hl_sweep_f32,
     // x - max rounds, by up to 2^-18 where the result is still a float.
     .tolerance = {.own = 1e-5, .absolute = HL_FLUSHED}, .samples = FUSED(64),
     .benchmarks = HL_BENCHMARKS(
         {"softmax", {HL_F32, .rows = 8, .length = 2048}, .peer = 1951, .limit = 96})},
    {"rope", rope, hl_sweep_f32,
     // Two rounded products may cancel.
     .tolerance = {.peak = 8 * HL_ULP, .absolute = HL_FLUSHED}, .samples = FUSED(96),
     .benchmarks = HL_BENCHMARKS(
         {"rope, head 128", {HL_F32, .rows = 128, .length = 128}, .peer = 249, .limit = 96})},
    {.name = NULL},
};
