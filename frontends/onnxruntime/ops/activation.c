#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

static ox_tensor relu(ox_builder *b) {
    return ox_clamp(b, ox_input(b, 0), 0, INFINITY);
}

static ox_tensor clip(ox_builder *b) {
    ox_tensor x = ox_input(b, 0);
    const ox_tensor low = ox_input(b, 1), high = ox_input(b, 2);
    double least = ox_float(b, "min", -INFINITY), most = ox_float(b, "max", INFINITY);
    if (x.type == HL_F32 && (!low.present || ox_is_number(b, low, &least)) &&
        (!high.present || ox_is_number(b, high, &most)) && !isnan(least) && !isnan(most))
        return ox_clamp(b, x, (float)least, (float)most);
    if (low.present)
        x = ox_binary(b, HL_MAX, x, ox_reshape(b, low, 0, NULL));
    return high.present ? ox_binary(b, HL_MIN, x, ox_reshape(b, high, 0, NULL)) : x;
}

ox_tensor ox_leaky_relu(ox_builder *b, ox_tensor x, ox_tensor slope) {
    if (!slope.present)
        slope = ox_scalar(b, x.type, ox_float(b, "alpha", 0.01F));
    x = ox_with_rank(b, x, (int)ox_max(x.rank, slope.rank));
    slope = ox_with_rank(b, slope, x.rank);
    return ox_needs_value(b, &x)
               ? ox_finish(b, x, hl_graph_leaky_relu(b->graph, x.value, slope.value))
               : x;
}

static ox_tensor leaky_relu(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), slope = ox_input(b, 1);
    const bool per_channel = b->node->version < 7 && slope.rank == 1 && x.rank > 1;
    return ox_leaky_relu(b, x, per_channel ? ox_along(b, slope, 1, x.rank) : slope);
}

static ox_tensor exponential_unit(ox_builder *b, float alpha, float rate) {
    const ox_tensor x = ox_input(b, 0);
    return ox_needs_value(b, &x) ? ox_finish(b, x, hl_graph_elu(b->graph, x.value, alpha, rate))
                                 : x;
}

static ox_tensor elu(ox_builder *b) {
    return exponential_unit(b, ox_float(b, "alpha", 1), 1);
}

static ox_tensor celu(ox_builder *b) {
    return exponential_unit(b, ox_float(b, "alpha", 1), 1 / ox_float(b, "alpha", 1));
}

static ox_tensor selu(ox_builder *b) {
    return ox_scale(b, exponential_unit(b, ox_float(b, "alpha", 1.67326319F), 1),
                    ox_float(b, "gamma", 1.05070102F));
}

static ox_tensor thresholded_relu(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), above = ox_from(b, HL_LESS, ox_float(b, "alpha", 1), x);
    return ox_select(b, above, x, ox_scalar(b, x.type, 0));
}

static ox_tensor hard_sigmoid(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const float slope = ox_float(b, "alpha", 0.2F), offset = ox_float(b, "beta", 0.5F);
    return ox_needs_value(b, &x)
               ? ox_finish(b, x, hl_graph_hard_sigmoid(b->graph, x.value, slope, offset))
               : x;
}

static ox_tensor softplus(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    return ox_needs_value(b, &x) ? ox_finish(b, x, hl_graph_softplus(b->graph, x.value)) : x;
}

static ox_tensor mish(ox_builder *b) {
    return ox_mul(b, ox_input(b, 0), ox_unary(b, HL_TANH, softplus(b)));
}

static ox_tensor softsign(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    return ox_binary(b, HL_DIV, x, ox_with(b, HL_ADD, ox_unary(b, HL_ABS, x), 1));
}

static ox_tensor shrink(ox_builder *b) {
    const ox_tensor x = ox_cast(b, ox_input(b, 0), HL_F32);
    const double bias = ox_float(b, "bias", 0), limit = ox_float(b, "lambd", 0.5F);
    const ox_tensor high = ox_from(b, HL_LESS, limit, x), low = ox_with(b, HL_LESS, x, -limit);
    const ox_tensor lowered = ox_with(b, HL_SUB, x, bias), raised = ox_with(b, HL_ADD, x, bias);
    return ox_select(b, low, raised, ox_select(b, high, lowered, ox_scalar(b, HL_F32, 0)));
}

static ox_tensor gelu(ox_builder *b) {
    const bool rough = ox_choice(b, "approximate", "none|tanh");
    const ox_tensor x = ox_add(b, ox_input(b, 0), ox_input(b, 1));
    return ox_unary(b, rough ? HL_GELU_TANH : (hl_unary)b->node->op->kind, x);
}

static ox_tensor gate(ox_builder *b, float alpha) {
    const ox_tensor x = ox_input(b, 0);
    return ox_mul(b, x, ox_unary(b, HL_SIGMOID, ox_scale(b, x, ox_float(b, "alpha", alpha))));
}

static ox_tensor swish(ox_builder *b) {
    return gate(b, 1);
}

static ox_tensor quick_gelu(ox_builder *b) {
    return gate(b, 1.702F);
}

static ox_tensor dropout(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), training = ox_input(b, 2);
    double number;
    if (training.present && !(ox_is_number(b, training, &number) && number == 0) &&
        !(ox_is_number(b, ox_input(b, 1), &number) && number == 0))
        return ox_decline(b, "it may drop elements at random; export the model for inference");
    if (ox_wants_output(b, 1))
        ox_set_output(b, 1, ox_filled(b, ox_shaped(b, HL_U8, x.rank, x.dims), 1));
    return x;
}

const ox_op ox_activation_ops[] = {
    {"Celu", .translate = celu},
    {"Clip", .translate = clip},
    {"Dropout", .translate = dropout},
    {"Elu", .translate = elu},
    {"Gelu", gelu, .kind = HL_GELU},
    {"HardSigmoid", .translate = hard_sigmoid},
    {"LeakyRelu", .translate = leaky_relu},
    {"Mish", .translate = mish},
    {"PRelu", .translate = leaky_relu},
    {"Relu", .translate = relu},
    {"Selu", .translate = selu},
    {"Shrink", .translate = shrink},
    {"Softplus", .translate = softplus},
    {"Softsign", .translate = softsign},
    {"Swish", .translate = swish},
    {"ThresholdedRelu", .translate = thresholded_relu},
    {OX_MICROSOFT "BiasGelu", gelu, .kind = HL_GELU},
    {OX_MICROSOFT "FastGelu", gelu, .kind = HL_GELU_TANH},
    {OX_MICROSOFT "Gelu", gelu, .kind = HL_GELU},
    {OX_MICROSOFT "QuickGelu", .translate = quick_gelu},
    {0},
};
