#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

static fe_tensor relu(fe_builder *b) {
    return fe_clamp(b, ox_input(b, 0), 0, INFINITY);
}

static fe_tensor clip(fe_builder *b) {
    fe_tensor x = ox_input(b, 0);
    const fe_tensor low = ox_input(b, 1), high = ox_input(b, 2);
    double least = ox_float(b, "min", -INFINITY), most = ox_float(b, "max", INFINITY);
    if (x.type == HL_F32 && (!low.present || fe_is_number(b, low, &least)) &&
        (!high.present || fe_is_number(b, high, &most)) && !isnan(least) && !isnan(most))
        return fe_clamp(b, x, (float)least, (float)most);
    if (low.present)
        x = fe_binary(b, HL_MAX, x, fe_reshape(b, low, 0, NULL));
    return high.present ? fe_binary(b, HL_MIN, x, fe_reshape(b, high, 0, NULL)) : x;
}

fe_tensor ox_leaky_relu(fe_builder *b, fe_tensor x, fe_tensor slope) {
    if (!slope.present)
        slope = fe_scalar(b, x.type, ox_float(b, "alpha", 0.01F));
    return fe_leaky_relu(b, x, slope);
}

static fe_tensor leaky_relu(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), slope = ox_input(b, 1);
    const bool per_channel = b->node->version < 7 && slope.rank == 1 && x.rank > 1;
    return ox_leaky_relu(b, x, per_channel ? fe_along(b, slope, 1, x.rank) : slope);
}

static fe_tensor elu(fe_builder *b) {
    return fe_elu(b, ox_input(b, 0), ox_float(b, "alpha", 1), 1);
}

static fe_tensor celu(fe_builder *b) {
    return fe_elu(b, ox_input(b, 0), ox_float(b, "alpha", 1), 1 / ox_float(b, "alpha", 1));
}

static fe_tensor selu(fe_builder *b) {
    return fe_scale(b, fe_elu(b, ox_input(b, 0), ox_float(b, "alpha", 1.67326319F), 1),
                    ox_float(b, "gamma", 1.05070102F));
}

static fe_tensor thresholded_relu(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), above = fe_from(b, HL_LESS, ox_float(b, "alpha", 1), x);
    return fe_select(b, above, x, fe_scalar(b, x.type, 0));
}

static fe_tensor hard_sigmoid(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const float slope = ox_float(b, "alpha", 0.2F), offset = ox_float(b, "beta", 0.5F);
    return fe_needs_value(b, &x)
               ? fe_finish(b, x, hl_graph_hard_sigmoid(b->graph, x.value, slope, offset))
               : x;
}

static fe_tensor softplus(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    return fe_needs_value(b, &x) ? fe_finish(b, x, hl_graph_softplus(b->graph, x.value)) : x;
}

static fe_tensor mish(fe_builder *b) {
    return fe_mul(b, ox_input(b, 0), fe_unary(b, HL_TANH, softplus(b)));
}

static fe_tensor softsign(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    return fe_binary(b, HL_DIV, x, fe_with(b, HL_ADD, fe_unary(b, HL_ABS, x), 1));
}

static fe_tensor shrink(fe_builder *b) {
    const fe_tensor x = fe_cast(b, ox_input(b, 0), HL_F32);
    const double bias = ox_float(b, "bias", 0), limit = ox_float(b, "lambd", 0.5F);
    const fe_tensor high = fe_from(b, HL_LESS, limit, x), low = fe_with(b, HL_LESS, x, -limit);
    const fe_tensor lowered = fe_with(b, HL_SUB, x, bias), raised = fe_with(b, HL_ADD, x, bias);
    return fe_select(b, low, raised, fe_select(b, high, lowered, fe_scalar(b, HL_F32, 0)));
}

static fe_tensor gelu(fe_builder *b) {
    const bool rough = ox_choice(b, "approximate", "none|tanh");
    const fe_tensor x = fe_add(b, ox_input(b, 0), ox_input(b, 1));
    return fe_unary(b, rough ? HL_GELU_TANH : (hl_unary)b->node->op->kind, x);
}

static fe_tensor gate(fe_builder *b, float alpha) {
    const fe_tensor x = ox_input(b, 0);
    return fe_mul(b, x, fe_unary(b, HL_SIGMOID, fe_scale(b, x, ox_float(b, "alpha", alpha))));
}

static fe_tensor swish(fe_builder *b) {
    return gate(b, 1);
}

static fe_tensor quick_gelu(fe_builder *b) {
    return gate(b, 1.702F);
}

static fe_tensor dropout(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), training = ox_input(b, 2);
    double number;
    if (training.present && !(fe_is_number(b, training, &number) && number == 0) &&
        !(fe_is_number(b, ox_input(b, 1), &number) && number == 0))
        return fe_decline(b, "it may drop elements at random; export the model for inference");
    if (ox_wants_output(b, 1))
        ox_set_output(b, 1, fe_filled(b, fe_shaped(b, HL_U8, x.rank, x.dims), 1));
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
