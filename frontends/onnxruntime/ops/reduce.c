// Reductions, running totals and rankings.
#include <float.h>
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

// These follow the kinds of hl_reduction.
enum { L1 = HL_ARG_LEAST + 1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

static ox_tensor log_sum_exp(ox_builder *b, ox_tensor x, uint32_t axes) {
    x = ox_cast(b, x, HL_F32);
    // An infinite shift would make a NaN of an infinite result.
    const ox_tensor shift = ox_clamp(b, ox_reduce(b, HL_GREATEST, x, axes), -FLT_MAX, FLT_MAX);
    const ox_tensor sum = ox_reduce(b, HL_SUM, ox_unary(b, HL_EXP, ox_sub(b, x, shift)), axes);
    return ox_add(b, ox_unary(b, HL_LOG, sum), shift);
}

static ox_tensor integer_mean(ox_builder *b, ox_tensor x, uint32_t axes) {
    const ox_tensor sum = ox_reduce(b, HL_SUM, ox_cast(b, x, HL_I64), axes);
    const int64_t terms = ox_count(&x) / ox_max(ox_count(&sum), 1);
    return ox_with(b, HL_DIV, sum, (double)terms);
}

static ox_tensor reduce_axes(ox_builder *b, int kind, ox_tensor x, uint32_t axes) {
    switch (kind) {
    case L1:
        return ox_reduce(b, HL_SUM, ox_unary(b, HL_ABS, x), axes);
    case L2:
        return ox_unary(b, HL_SQRT, ox_reduce(b, HL_SUM, ox_mul(b, x, x), axes));
    case SUM_SQUARE:
        return ox_reduce(b, HL_SUM, ox_mul(b, x, x), axes);
    case LOG_SUM:
        return ox_unary(b, HL_LOG, ox_reduce(b, HL_SUM, x, axes));
    case LOG_SUM_EXP:
        return log_sum_exp(b, x, axes);
    case HL_MEAN:
        return x.type == HL_F32 ? ox_reduce(b, HL_MEAN, x, axes) : integer_mean(b, x, axes);
    default:
        return ox_reduce(b, (hl_reduction)kind, x, axes);
    }
}

static ox_tensor kept_or_removed(ox_builder *b, ox_tensor y, uint32_t axes) {
    return ox_int(b, "keepdims", 1) == 1 ? y : ox_remove_axes(b, y, axes);
}

static ox_tensor reduce(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_ints listed = ox_argument(b, "axes", 1);
    const uint32_t axes = listed.count > 0 || ox_int(b, "noop_with_empty_axes", 0)
                              ? ox_axis_set(b, listed, x.rank)
                              : ox_axes_from(0, x.rank);
    ox_tensor y = reduce_axes(b, b->node->op->kind, x, axes);
    if (ox_count(&x) == 0 && ox_output_element(b, 0)->is_bool)
        y = ox_with(b, HL_MIN, y, 1);
    return kept_or_removed(b, y, axes);
}

static ox_tensor arg_reduce(ox_builder *b) {
    const hl_reduction kind = (hl_reduction)b->node->op->kind;
    const ox_tensor x = ox_input(b, 0);
    const int axis = ox_axis_attribute(b, 0, x.rank);
    const bool last = ox_int(b, "select_last_index", 0);
    ox_tensor y = ox_reduce(b, kind, last ? ox_reverse(b, x, axis) : x, 1U << axis);
    if (last)
        y = ox_from(b, HL_SUB, (double)ox_dim(&x, axis) - 1, y);
    return kept_or_removed(b, y, 1U << axis);
}

static ox_tensor scan(ox_builder *b) {
    const hl_reduction kind = (hl_reduction)b->node->op->kind;
    ox_tensor x = ox_input(b, 0);
    const int axis = ox_axis(b, ox_at(ox_read_ints(b, ox_input(b, 1)), 0, 0), x.rank);
    const bool reverse = ox_int(b, "reverse", 0);
    if (!ox_needs_value(b, &x))
        return x;
    if (reverse)
        x = ox_reverse(b, x, axis);
    if (ox_int(b, "exclusive", 0))
        x = ox_pad(b, x, axis, 1, -1, ox_scalar(b, x.type, kind == HL_PRODUCT));
    x = ox_finish(b, x, hl_graph_scan(b->graph, kind, x.value, (uint32_t)axis));
    return reverse ? ox_reverse(b, x, axis) : x;
}

static ox_tensor top_k(ox_builder *b) {
    const hl_reduction kind = ox_int(b, "largest", 1) ? HL_GREATEST : HL_LEAST;
    const int axis = ox_axis_attribute(b, -1, ox_input(b, 0).rank);
    const ox_tensor x = ox_move_axis(b, ox_input(b, 0), axis, -1);
    const int64_t k = ox_at(ox_read_ints(b, ox_input(b, 1)), 0, ox_int(b, "k", 0));
    if (k > ox_dim(&x, -1))
        return ox_invalid(b, "it takes %" PRId64 " of only %" PRId64, k, ox_dim(&x, -1));
    ox_tensor indices = ox_resized(b, x, x.rank - 1, k);
    if (ox_needs_value(b, &indices))
        indices = ox_finish(b, indices, hl_graph_top_k(b->graph, kind, x.value, k));
    ox_set_output(b, 1, ox_move_axis(b, indices, -1, axis));
    return ox_move_axis(b, ox_gather_elements(b, x, indices, x.rank - 1), -1, axis);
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
