// Ops that work along whole axes: products, reductions and norms.
#include "frontends/litert/ops/op.h"

// Floats times quantised weights. The CPU rounds the floats to 8 bits for this, as blocks do.
static lr_blocks dynamic_weights(fe_builder *b) {
    if (!lr_has_input(b, 1) || b->node->inputs[0]->coding != LR_PLAIN)
        return (lr_blocks){FE_ABSENT, FE_ABSENT};
    return lr_as_blocks(b, b->node->inputs[1]);
}

static fe_tensor fully_connected(fe_builder *b) {
    if (lr_int(b, LR_DENSE_WEIGHTS_FORMAT) != 0)
        return fe_decline(b, "its weights are shuffled; export them in the default format");
    lr_refuse_old_weights(b);
    const lr_blocks packed = dynamic_weights(b);
    const fe_tensor w = packed.blocks.present ? packed.blocks : lr_input(b, 1);
    fe_tensor x = lr_input(b, 0);
    if (w.rank != 2 || fe_count(&w) == 0 || x.type != HL_F32)
        return fe_invalid(b, "it needs floats or quantised numbers, and a matrix of weights");
    x = fe_reshape(b, x, FE_DIMS(fe_count(&x) / w.dims[1], w.dims[1]));
    fe_tensor y = fe_mul(b, fe_dot(b, x, w), packed.factors);
    y = fe_add(b, y, lr_bias(b, 0, 2));
    // The activation goes before the reshape, where a route can fuse it.
    y = lr_activate(b, (lr_activation)lr_int(b, LR_DENSE_ACTIVATION), y);
    return fe_reshape_like(b, y, lr_result(b, 0));
}

static fe_tensor batch_matmul(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0), y = lr_input(b, 1);
    if (b->node->outputs[0]->coding == LR_PLAIN && b->node->inputs[0]->coding != LR_PLAIN)
        return fe_decline(b, "its result is unscaled sums; export it with a quantised one");
    const fe_tensor rows = lr_flag(b, LR_MATMUL_TRANSPOSES_X) ? fe_swap_last(b, x) : x;
    return fe_dot(b, rows, lr_flag(b, LR_MATMUL_TRANSPOSES_Y) ? y : fe_swap_last(b, y));
}

// The result's own sizes tell whether the axes are kept.
static fe_tensor reduce(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    const uint32_t axes = lr_axes_argument(b, 1, x.rank);
    const fe_tensor y = fe_reduce(b, (hl_reduction)b->node->op->kind, x, axes);
    return lr_result(b, 0).rank == x.rank ? y : fe_remove_axes(b, y, axes);
}

static fe_tensor softmax(fe_builder *b) {
    const fe_tensor x = fe_scale(b, lr_input(b, 0), lr_float(b, LR_SOFTMAX_BETA));
    return fe_softmax(b, x, x.rank - 1);
}

static fe_tensor log_softmax(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_log_softmax(b, x, x.rank - 1);
}

static fe_tensor l2_normalize(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    const fe_tensor sum = fe_reduce(b, HL_SUM, fe_mul(b, x, x), 1U << fe_axis(b, -1, x.rank));
    return fe_binary(b, HL_DIV, x, fe_with(b, HL_MAX, fe_unary(b, HL_SQRT, sum), 1e-6));
}

static fe_tensor cumsum(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_scan(b, HL_SUM, x, lr_axis_argument(b, 1, x.rank), lr_flag(b, LR_CUMSUM_EXCLUSIVE),
                   lr_flag(b, LR_CUMSUM_REVERSE));
}

static fe_tensor top_k(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    const int64_t k = fe_at(lr_arguments(b, 1, 1), 0, 1);
    fe_tensor indices = fe_resized(b, x, x.rank - 1, k);
    if (fe_needs_value(b, &indices))
        indices = fe_finish(b, indices, hl_graph_top_k(b->graph, HL_GREATEST, x.value, k));
    lr_set_output(b, 1, indices);
    return fe_gather_elements(b, x, indices, x.rank - 1);
}

const lr_op lr_line_ops[] = {
    {56, "ARG_MAX", reduce, HL_ARG_GREATEST},
    {79, "ARG_MIN", reduce, HL_ARG_LEAST},
    {126, "BATCH_MATMUL", batch_matmul},
    {128, "CUMSUM", cumsum},
    {9, "FULLY_CONNECTED", fully_connected},
    {11, "L2_NORMALIZATION", l2_normalize},
    {50, "LOG_SOFTMAX", log_softmax},
    {40, "MEAN", reduce, HL_MEAN},
    {140, "REDUCE_ALL", reduce, HL_LEAST},
    {91, "REDUCE_ANY", reduce, HL_GREATEST},
    {82, "REDUCE_MAX", reduce, HL_GREATEST},
    {89, "REDUCE_MIN", reduce, HL_LEAST},
    {81, "REDUCE_PROD", reduce, HL_PRODUCT},
    {25, "SOFTMAX", softmax},
    {74, "SUM", reduce, HL_SUM},
    {48, "TOPK_V2", top_k},
    {0},
};
