// Norms and softmaxes.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

enum { CENTRED, UNCENTRED };
enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

static float epsilon(const ox_builder *b) {
    return ox_float(b, "epsilon", 1e-5F);
}

static ox_tensor mean_square(ox_builder *b, ox_tensor x, uint32_t axes) {
    return ox_reduce(b, HL_MEAN, ox_mul(b, x, x), axes);
}

static ox_tensor deviation(ox_builder *b, ox_tensor variance) {
    return ox_unary(b, HL_SQRT, ox_with(b, HL_ADD, variance, epsilon(b)));
}

// Over all axes from `axis` on.
static ox_tensor normalized(ox_builder *b, int kind, ox_tensor x, int axis) {
    ox_tensor rows = ox_merge_axes(b, x, axis, x.rank);
    if (ox_needs_value(b, &rows))
        rows = ox_finish(b, rows,
                         kind == CENTRED ? hl_graph_layer_norm(b->graph, rows.value, epsilon(b))
                                         : hl_graph_rms_norm(b->graph, rows.value, epsilon(b)));
    return ox_reshape_like(b, rows, x);
}

// Sets the outputs for the mean and the inverse deviation, if they are wanted.
static void set_statistics(ox_builder *b, ox_tensor x, int axis, int mean_output,
                           int inverse_output) {
    const uint32_t axes = ox_axes_from(axis, x.rank);
    const bool wants_mean = mean_output > 0 && ox_wants_output(b, mean_output);
    if (!wants_mean && !ox_wants_output(b, inverse_output))
        return;
    const bool centred = b->node->op->kind == CENTRED;
    const ox_tensor average = ox_reduce(b, HL_MEAN, x, axes);
    if (wants_mean)
        ox_set_output(b, mean_output, centred ? average : ox_filled(b, average, 0));
    const ox_tensor variance = mean_square(b, centred ? ox_sub(b, x, average) : x, axes);
    ox_set_output(b, inverse_output, ox_from(b, HL_DIV, 1, deviation(b, variance)));
}

static ox_tensor layer_norm(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int kind = b->node->op->kind, axis = ox_axis_attribute(b, -1, x.rank);
    set_statistics(b, x, axis, kind == CENTRED ? 1 : 0, kind == CENTRED ? 2 : 1);
    return ox_add(b, ox_mul(b, normalized(b, kind, x, axis), ox_input(b, 1)), ox_input(b, 2));
}

static ox_tensor skip_layer_norm(ox_builder *b) {
    const int kind = b->node->op->kind;
    const ox_tensor shift = kind == CENTRED ? ox_input(b, 3) : OX_ABSENT;
    const ox_tensor bias = ox_input(b, kind == CENTRED ? 4 : 3);
    const ox_tensor x = ox_add(b, ox_add(b, ox_input(b, 0), bias), ox_input(b, 1));
    set_statistics(b, x, ox_axis(b, -1, x.rank), 1, 2);
    ox_set_output(b, 3, x);
    return ox_add(b, ox_mul(b, normalized(b, kind, x, x.rank - 1), ox_input(b, 2)), shift);
}

static ox_tensor per_channel(ox_builder *b, int input, int rank) {
    return ox_along(b, ox_input(b, input), rank > 1, rank);
}

static ox_tensor scaled_and_shifted(ox_builder *b, ox_tensor x) {
    x = ox_mul(b, x, per_channel(b, 1, x.rank));
    return ox_add(b, x, per_channel(b, 2, x.rank));
}

static ox_tensor instance_norm(ox_builder *b) {
    return scaled_and_shifted(b, normalized(b, CENTRED, ox_input(b, 0), 2));
}

static ox_tensor group_norm(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int64_t groups = ox_int(b, "num_groups", 1);
    if (groups < 1 || ox_dim(&x, 1) % groups != 0)
        return ox_invalid(b, "%s does not have %" PRId64 " equal groups of channels",
                          ox_describe(&x).text, groups);
    ox_tensor y = ox_reshape(b, x, OX_DIMS(x.dims[0], groups, ox_product(&x, 1, x.rank) / groups));
    y = normalized(b, CENTRED, y, 2);
    if (b->node->version < 21) // There was one scale for each group.
        return ox_reshape_like(b, scaled_and_shifted(b, y), x);
    return scaled_and_shifted(b, ox_reshape_like(b, y, x));
}

static void set_running(ox_builder *b, int output, int input, ox_tensor latest) {
    const double momentum = ox_float(b, "momentum", 0.9F);
    const ox_tensor kept = ox_scale(b, ox_input(b, input), momentum);
    ox_set_output(b, output,
                  ox_add(b, kept, ox_scale(b, ox_reshape_like(b, latest, kept), 1 - momentum)));
}

static ox_tensor batch_norm(ox_builder *b) {
    const bool training = ox_int(b, "training_mode", 0);
    if (!ox_int(b, "spatial", 1) || (!training && b->node->output_count > 1))
        return ox_decline(b, "it has a form of before opset 14; export the model for inference");
    const ox_tensor x = ox_input(b, 0);
    ox_tensor average = per_channel(b, 3, x.rank), variance = per_channel(b, 4, x.rank);
    if (training) {
        const uint32_t axes = ox_axes_from(0, x.rank) & ~(1U << 1);
        average = ox_reduce(b, HL_MEAN, x, axes);
        variance = mean_square(b, ox_sub(b, x, average), axes);
        set_running(b, 1, 3, average);
        set_running(b, 2, 4, variance);
    }
    const ox_tensor weight = per_channel(b, 1, x.rank), bias = per_channel(b, 2, x.rank);
    if (!ox_needs_value(b, &x))
        return x;
    return ox_finish(b, x,
                     hl_graph_batch_norm(b->graph, x.value, average.value, variance.value,
                                         weight.value, bias.value, epsilon(b)));
}

static ox_tensor mean_variance_norm(ox_builder *b) {
    if (b->node->version < 9)
        return ox_decline(b, "it has the form of before opset 9; use a later opset");
    ox_tensor x = ox_input(b, 0);
    const ox_ints listed = ox_int_list(b, "axes");
    const uint32_t axes =
        ox_axis_set(b, listed.count ? listed : (ox_ints){OX_DIMS(0, 2, 3)}, x.rank);
    x = ox_sub(b, x, ox_reduce(b, HL_MEAN, x, axes));
    const ox_tensor spread = ox_unary(b, HL_SQRT, mean_square(b, x, axes));
    return ox_binary(b, HL_DIV, x, ox_with(b, HL_ADD, spread, 1e-9));
}

static ox_tensor lp_norm(ox_builder *b) {
    const int64_t p = ox_int(b, "p", 2);
    if (p != 1 && p != 2)
        return ox_decline(b, "its p is %" PRId64 "; use 1 or 2", p);
    const ox_tensor x = ox_input(b, 0);
    const uint32_t axes = 1U << ox_axis_attribute(b, -1, x.rank);
    const ox_tensor length =
        p == 1 ? ox_reduce(b, HL_SUM, ox_unary(b, HL_ABS, x), axes)
               : ox_unary(b, HL_SQRT, ox_reduce(b, HL_SUM, ox_mul(b, x, x), axes));
    const ox_tensor one = ox_scalar(b, HL_F32, 1);
    return ox_binary(b, HL_DIV, x, ox_select(b, ox_not(b, length), one, length));
}

// The channels are pooled as the one spatial axis of an image.
static ox_tensor local_response_norm(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int64_t size = ox_int(b, "size", 0);
    if (!ox_require(b, size > 0 && size <= INT32_MAX, "its size is %" PRId64, size) ||
        !ox_needs_value(b, &x))
        return x;
    const hl_window window = {
        {(int32_t)size}, {1}, {1}, {(int32_t)((size - 1) / 2)}, {(int32_t)(size / 2)}};
    ox_tensor sums = ox_merge_axes(b, ox_mul(b, x, x), 2, x.rank);
    sums = ox_finish(b, sums, hl_graph_pool(b->graph, HL_SUM, sums.value, &window));
    sums = ox_scale(b, ox_reshape_like(b, sums, x), ox_float(b, "alpha", 1e-4F) / (double)size);
    sums = ox_with(b, HL_ADD, sums, ox_float(b, "bias", 1));
    return ox_mul(b, x, ox_with(b, HL_POW, sums, -ox_float(b, "beta", 0.75F)));
}

static ox_tensor hardmax(ox_builder *b, ox_tensor x, int axis) {
    if (ox_count(&x) == 0)
        return x;
    const ox_tensor best = ox_reduce(b, HL_ARG_GREATEST, x, 1U << axis);
    return ox_binary(b, HL_EQUAL, best, ox_iota(b, HL_I32, ox_dim(&x, axis), axis, x.rank));
}

static ox_tensor any_max(ox_builder *b, int kind, ox_tensor x, int64_t opset) {
    const int axis = ox_axis_attribute(b, opset < 13 ? 1 : -1, x.rank);
    const ox_tensor rows = opset < 13 ? ox_merge_axes(b, x, axis, x.rank) : x;
    const ox_tensor y = kind == SOFTMAX       ? ox_softmax(b, rows, axis)
                        : kind == LOG_SOFTMAX ? ox_log_softmax(b, rows, axis)
                                              : hardmax(b, rows, axis);
    return ox_reshape_like(b, y, x);
}

ox_tensor ox_softmax_of_opset(ox_builder *b, ox_tensor x, int64_t opset) {
    return any_max(b, SOFTMAX, x, opset);
}

static ox_tensor softmax(ox_builder *b) {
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
