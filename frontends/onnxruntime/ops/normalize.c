// Norms and softmaxes.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

enum { CENTRED, UNCENTRED };
enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

static float epsilon(const fe_builder *b) {
    return ox_float(b, "epsilon", 1e-5F);
}

static fe_tensor mean_square(fe_builder *b, fe_tensor x, uint32_t axes) {
    return fe_reduce(b, HL_MEAN, fe_mul(b, x, x), axes);
}

static fe_tensor deviation(fe_builder *b, fe_tensor variance) {
    return fe_unary(b, HL_SQRT, fe_with(b, HL_ADD, variance, epsilon(b)));
}

// Over all axes from `axis` on.
static fe_tensor normalized(fe_builder *b, int kind, fe_tensor x, int axis) {
    fe_tensor rows = fe_merge_axes(b, x, axis, x.rank);
    if (fe_needs_value(b, &rows))
        rows = fe_finish(b, rows,
                         kind == CENTRED ? hl_graph_layer_norm(b->graph, rows.value, epsilon(b))
                                         : hl_graph_rms_norm(b->graph, rows.value, epsilon(b)));
    return fe_reshape_like(b, rows, x);
}

// Sets the outputs for the mean and the inverse deviation, if they are wanted.
static void set_statistics(fe_builder *b, fe_tensor x, int axis, int mean_output,
                           int inverse_output) {
    const uint32_t axes = fe_axes_from(axis, x.rank);
    const bool wants_mean = mean_output > 0 && ox_wants_output(b, mean_output);
    if (!wants_mean && !ox_wants_output(b, inverse_output))
        return;
    const bool centred = b->node->op->kind == CENTRED;
    const fe_tensor average = fe_reduce(b, HL_MEAN, x, axes);
    if (wants_mean)
        ox_set_output(b, mean_output, centred ? average : fe_filled(b, average, 0));
    const fe_tensor variance = mean_square(b, centred ? fe_sub(b, x, average) : x, axes);
    ox_set_output(b, inverse_output, fe_from(b, HL_DIV, 1, deviation(b, variance)));
}

static fe_tensor layer_norm(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int kind = b->node->op->kind, axis = ox_axis_attribute(b, -1, x.rank);
    set_statistics(b, x, axis, kind == CENTRED ? 1 : 0, kind == CENTRED ? 2 : 1);
    return fe_add(b, fe_mul(b, normalized(b, kind, x, axis), ox_input(b, 1)), ox_input(b, 2));
}

static fe_tensor skip_layer_norm(fe_builder *b) {
    const int kind = b->node->op->kind;
    const fe_tensor shift = kind == CENTRED ? ox_input(b, 3) : FE_ABSENT;
    const fe_tensor bias = ox_input(b, kind == CENTRED ? 4 : 3);
    const fe_tensor x = fe_add(b, fe_add(b, ox_input(b, 0), bias), ox_input(b, 1));
    set_statistics(b, x, fe_axis(b, -1, x.rank), 1, 2);
    ox_set_output(b, 3, x);
    return fe_add(b, fe_mul(b, normalized(b, kind, x, x.rank - 1), ox_input(b, 2)), shift);
}

static fe_tensor per_channel(fe_builder *b, int input, int rank) {
    return fe_along(b, ox_input(b, input), rank > 1, rank);
}

static fe_tensor scaled_and_shifted(fe_builder *b, fe_tensor x) {
    x = fe_mul(b, x, per_channel(b, 1, x.rank));
    return fe_add(b, x, per_channel(b, 2, x.rank));
}

static fe_tensor instance_norm(fe_builder *b) {
    return scaled_and_shifted(b, normalized(b, CENTRED, ox_input(b, 0), 2));
}

static fe_tensor group_norm(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int64_t groups = ox_int(b, "num_groups", 1);
    if (groups < 1 || fe_dim(&x, 1) % groups != 0)
        return fe_invalid(b, "%s does not have %" PRId64 " equal groups of channels",
                          fe_describe(&x).text, groups);
    fe_tensor y = fe_reshape(b, x, FE_DIMS(x.dims[0], groups, fe_product(&x, 1, x.rank) / groups));
    y = normalized(b, CENTRED, y, 2);
    if (b->node->version < 21) // There was one scale for each group.
        return fe_reshape_like(b, scaled_and_shifted(b, y), x);
    return scaled_and_shifted(b, fe_reshape_like(b, y, x));
}

static void set_running(fe_builder *b, int output, int input, fe_tensor latest) {
    const double momentum = ox_float(b, "momentum", 0.9F);
    const fe_tensor kept = fe_scale(b, ox_input(b, input), momentum);
    ox_set_output(b, output,
                  fe_add(b, kept, fe_scale(b, fe_reshape_like(b, latest, kept), 1 - momentum)));
}

static fe_tensor batch_norm(fe_builder *b) {
    const bool training = ox_int(b, "training_mode", 0);
    if (!ox_int(b, "spatial", 1) || (!training && b->node->output_count > 1))
        return fe_decline(b, "it has a form of before opset 14; export the model for inference");
    const fe_tensor x = ox_input(b, 0);
    fe_tensor average = per_channel(b, 3, x.rank), variance = per_channel(b, 4, x.rank);
    if (training) {
        const uint32_t axes = fe_axes_from(0, x.rank) & ~(1U << 1);
        average = fe_reduce(b, HL_MEAN, x, axes);
        variance = mean_square(b, fe_sub(b, x, average), axes);
        set_running(b, 1, 3, average);
        set_running(b, 2, 4, variance);
    }
    const fe_tensor weight = per_channel(b, 1, x.rank), bias = per_channel(b, 2, x.rank);
    if (!fe_needs_value(b, &x))
        return x;
    return fe_finish(b, x,
                     hl_graph_batch_norm(b->graph, x.value, average.value, variance.value,
                                         weight.value, bias.value, epsilon(b)));
}

static fe_tensor mean_variance_norm(fe_builder *b) {
    if (b->node->version < 9)
        return fe_decline(b, "it has the form of before opset 9; use a later opset");
    fe_tensor x = ox_input(b, 0);
    const fe_ints listed = ox_int_list(b, "axes");
    const uint32_t axes =
        fe_axis_set(b, listed.count ? listed : (fe_ints){FE_DIMS(0, 2, 3)}, x.rank);
    x = fe_sub(b, x, fe_reduce(b, HL_MEAN, x, axes));
    const fe_tensor spread = fe_unary(b, HL_SQRT, mean_square(b, x, axes));
    return fe_binary(b, HL_DIV, x, fe_with(b, HL_ADD, spread, 1e-9));
}

static fe_tensor lp_norm(fe_builder *b) {
    const int64_t p = ox_int(b, "p", 2);
    if (p != 1 && p != 2)
        return fe_decline(b, "its p is %" PRId64 "; use 1 or 2", p);
    const fe_tensor x = ox_input(b, 0);
    const uint32_t axes = 1U << ox_axis_attribute(b, -1, x.rank);
    const fe_tensor length =
        p == 1 ? fe_reduce(b, HL_SUM, fe_unary(b, HL_ABS, x), axes)
               : fe_unary(b, HL_SQRT, fe_reduce(b, HL_SUM, fe_mul(b, x, x), axes));
    const fe_tensor one = fe_scalar(b, HL_F32, 1);
    return fe_binary(b, HL_DIV, x, fe_select(b, fe_not(b, length), one, length));
}

// The channels are pooled as the one spatial axis of an image.
static fe_tensor local_response_norm(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int64_t size = ox_int(b, "size", 0);
    if (!fe_require(b, size > 0 && size <= INT32_MAX, "its size is %" PRId64, size) ||
        !fe_needs_value(b, &x))
        return x;
    const hl_window window = {
        {(int32_t)size}, {1}, {1}, {(int32_t)((size - 1) / 2)}, {(int32_t)(size / 2)}};
    fe_tensor sums = fe_merge_axes(b, fe_mul(b, x, x), 2, x.rank);
    sums = fe_finish(b, sums, hl_graph_pool(b->graph, HL_SUM, sums.value, &window));
    sums = fe_scale(b, fe_reshape_like(b, sums, x), ox_float(b, "alpha", 1e-4F) / (double)size);
    sums = fe_with(b, HL_ADD, sums, ox_float(b, "bias", 1));
    return fe_mul(b, x, fe_with(b, HL_POW, sums, -ox_float(b, "beta", 0.75F)));
}

static fe_tensor hardmax(fe_builder *b, fe_tensor x, int axis) {
    if (fe_count(&x) == 0)
        return x;
    const fe_tensor best = fe_reduce(b, HL_ARG_GREATEST, x, 1U << axis);
    return fe_binary(b, HL_EQUAL, best, fe_iota(b, HL_I32, fe_dim(&x, axis), axis, x.rank));
}

static fe_tensor any_max(fe_builder *b, int kind, fe_tensor x, int64_t opset) {
    const int axis = ox_axis_attribute(b, opset < 13 ? 1 : -1, x.rank);
    const fe_tensor rows = opset < 13 ? fe_merge_axes(b, x, axis, x.rank) : x;
    const fe_tensor y = kind == SOFTMAX       ? fe_softmax(b, rows, axis)
                        : kind == LOG_SOFTMAX ? fe_log_softmax(b, rows, axis)
                                              : hardmax(b, rows, axis);
    return fe_reshape_like(b, y, x);
}

fe_tensor ox_softmax_of_opset(fe_builder *b, fe_tensor x, int64_t opset) {
    return any_max(b, SOFTMAX, x, opset);
}

static fe_tensor softmax(fe_builder *b) {
    return any_max(b, b->node->op->kind, ox_input(b, 0), b->node->version);
}

const ox_op ox_normalize_ops[] = {
    {"BatchNormalization", .translate = batch_norm},
    {"GroupNormalization", .translate = group_norm},
    {"Hardmax", softmax, .kind = HARDMAX},
    {"InstanceNormalization", .translate = instance_norm},
    {"LRN", .translate = local_response_norm},
    {"LayerNormalization", layer_norm, .kind = CENTRED},
    {"LogSoftmax", softmax, .kind = LOG_SOFTMAX},
    {"LpNormalization", .translate = lp_norm},
    {"MeanVarianceNormalization", .translate = mean_variance_norm},
    {"RMSNormalization", layer_norm, .kind = UNCENTRED},
    {"SimplifiedLayerNormalization", layer_norm, .kind = UNCENTRED},
    {"Softmax", softmax, .kind = SOFTMAX},
    {OX_MICROSOFT "SkipLayerNormalization", skip_layer_norm, .kind = CENTRED},
    {OX_MICROSOFT "SkipSimplifiedLayerNormalization", skip_layer_norm, .kind = UNCENTRED},
    {0},
};
