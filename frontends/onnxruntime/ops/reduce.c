// Reductions, running totals and rankings.
#include <float.h>
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

// These follow the kinds of hl_reduction.
enum { L1 = HL_ARG_LEAST + 1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

static fe_tensor log_sum_exp(fe_builder *b, fe_tensor x, uint32_t axes) {
    x = fe_cast(b, x, HL_F32);
    // An infinite shift would make a NaN of an infinite result.
    const fe_tensor shift = fe_clamp(b, fe_reduce(b, HL_GREATEST, x, axes), -FLT_MAX, FLT_MAX);
    const fe_tensor sum = fe_reduce(b, HL_SUM, fe_unary(b, HL_EXP, fe_sub(b, x, shift)), axes);
    return fe_add(b, fe_unary(b, HL_LOG, sum), shift);
}

static fe_tensor integer_mean(fe_builder *b, fe_tensor x, uint32_t axes) {
    const fe_tensor sum = fe_reduce(b, HL_SUM, fe_cast(b, x, HL_I64), axes);
    const int64_t terms = fe_count(&x) / fe_max(fe_count(&sum), 1);
    return fe_with(b, HL_DIV, sum, (double)terms);
}

static fe_tensor reduce_axes(fe_builder *b, int kind, fe_tensor x, uint32_t axes) {
    switch (kind) {
    case L1:
        return fe_reduce(b, HL_SUM, fe_unary(b, HL_ABS, x), axes);
    case L2:
        return fe_unary(b, HL_SQRT, fe_reduce(b, HL_SUM, fe_mul(b, x, x), axes));
    case SUM_SQUARE:
        return fe_reduce(b, HL_SUM, fe_mul(b, x, x), axes);
    case LOG_SUM:
        return fe_unary(b, HL_LOG, fe_reduce(b, HL_SUM, x, axes));
    case LOG_SUM_EXP:
        return log_sum_exp(b, x, axes);
    case HL_MEAN:
        return x.type == HL_F32 ? fe_reduce(b, HL_MEAN, x, axes) : integer_mean(b, x, axes);
    default:
        return fe_reduce(b, (hl_reduction)kind, x, axes);
    }
}

static fe_tensor kept_or_removed(fe_builder *b, fe_tensor y, uint32_t axes) {
    return ox_int(b, "keepdims", 1) == 1 ? y : fe_remove_axes(b, y, axes);
}

static fe_tensor reduce(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_ints listed = ox_argument(b, "axes", 1);
    const uint32_t axes = listed.count > 0 || ox_int(b, "noop_with_empty_axes", 0)
                              ? fe_axis_set(b, listed, x.rank)
                              : fe_axes_from(0, x.rank);
    fe_tensor y = reduce_axes(b, b->node->op->kind, x, axes);
    if (fe_count(&x) == 0 && ox_output_element(b, 0)->is_bool)
        y = fe_with(b, HL_MIN, y, 1);
    return kept_or_removed(b, y, axes);
}

static fe_tensor arg_reduce(fe_builder *b) {
    const hl_reduction kind = (hl_reduction)b->node->op->kind;
    const fe_tensor x = ox_input(b, 0);
    const int axis = ox_axis_attribute(b, 0, x.rank);
    const bool last = ox_int(b, "select_last_index", 0);
    fe_tensor y = fe_reduce(b, kind, last ? fe_reverse(b, x, axis) : x, 1U << axis);
    if (last)
        y = fe_from(b, HL_SUB, (double)fe_dim(&x, axis) - 1, y);
    return kept_or_removed(b, y, 1U << axis);
}

static fe_tensor scan(fe_builder *b) {
    const hl_reduction kind = (hl_reduction)b->node->op->kind;
    fe_tensor x = ox_input(b, 0);
    const int axis = fe_axis(b, fe_at(fe_read_ints(b, ox_input(b, 1)), 0, 0), x.rank);
    return fe_scan(b, kind, x, axis, ox_int(b, "exclusive", 0), ox_int(b, "reverse", 0));
}

static fe_tensor top_k(fe_builder *b) {
    const hl_reduction kind = ox_int(b, "largest", 1) ? HL_GREATEST : HL_LEAST;
    const int axis = ox_axis_attribute(b, -1, ox_input(b, 0).rank);
    const fe_tensor x = fe_move_axis(b, ox_input(b, 0), axis, -1);
    const int64_t k = fe_at(fe_read_ints(b, ox_input(b, 1)), 0, ox_int(b, "k", 0));
    if (k > fe_dim(&x, -1))
        return fe_invalid(b, "it takes %" PRId64 " of only %" PRId64, k, fe_dim(&x, -1));
    fe_tensor indices = fe_resized(b, x, x.rank - 1, k);
    if (fe_needs_value(b, &indices))
        indices = fe_finish(b, indices, hl_graph_top_k(b->graph, kind, x.value, k));
    ox_set_output(b, 1, fe_move_axis(b, indices, -1, axis));
    return fe_move_axis(b, fe_gather_elements(b, x, indices, x.rank - 1), -1, axis);
}

const ox_op ox_reduce_ops[] = {
    {"ArgMax", arg_reduce, .kind = HL_ARG_GREATEST},
    {"ArgMin", arg_reduce, .kind = HL_ARG_LEAST},
    {"CumProd", scan, HL_PRODUCT, .arguments = OX_INPUT(1)},
    {"CumSum", scan, HL_SUM, .arguments = OX_INPUT(1)},
    {"ReduceL1", reduce, L1, .arguments = OX_INPUT(1)},
    {"ReduceL2", reduce, L2, .arguments = OX_INPUT(1)},
    {"ReduceLogSum", reduce, LOG_SUM, .arguments = OX_INPUT(1)},
    {"ReduceLogSumExp", reduce, LOG_SUM_EXP, .arguments = OX_INPUT(1)},
    {"ReduceMax", reduce, HL_GREATEST, .arguments = OX_INPUT(1)},
    {"ReduceMean", reduce, HL_MEAN, .arguments = OX_INPUT(1)},
    {"ReduceMin", reduce, HL_LEAST, .arguments = OX_INPUT(1)},
    {"ReduceProd", reduce, HL_PRODUCT, .arguments = OX_INPUT(1)},
    {"ReduceSum", reduce, HL_SUM, .arguments = OX_INPUT(1)},
    {"ReduceSumSquare", reduce, SUM_SQUARE, .arguments = OX_INPUT(1)},
    {"TopK", top_k, .arguments = OX_INPUT(1)},
    {0},
};
