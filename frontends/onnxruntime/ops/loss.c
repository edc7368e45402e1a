#include "frontends/onnxruntime/ops/op.h"

static ox_tensor total(ox_builder *b, ox_tensor x) {
    return ox_reshape(b, ox_reduce(b, HL_SUM, x, ox_axes_from(0, x.rank)), 0, NULL);
}

static ox_tensor loss(ox_builder *b, ox_tensor log_probabilities) {
    enum { MEAN, SUM, NONE };
    const int reduction = ox_choice(b, "reduction", "mean|sum|none");
    const ox_attribute *ignore = ox_find_attribute(b, "ignore_index", ORT_OP_ATTR_INT);
    const ox_tensor zero = ox_scalar(b, HL_F32, 0);
    ox_tensor labels = ox_cast(b, ox_input(b, 1), HL_I64), ignored = OX_ABSENT;
    if (ignore) {
        ignored = ox_binary(b, HL_EQUAL, labels, ox_constant(b, HL_I64, 0, NULL, ignore->data));
        labels = ox_select(b, ignored, ox_scalar(b, HL_I64, 0), labels);
    }
    const ox_tensor picked =
        ox_gather_elements(b, log_probabilities, ox_insert_axis(b, labels, 1), 1);
    ox_tensor losses = ox_unary(b, HL_NEG, ox_reshape_like(b, picked, labels));
    ox_tensor weights =
        ox_input(b, 2).present ? ox_gather(b, ox_input(b, 2), labels, 0) : ox_filled(b, losses, 1);
    losses = ox_mul(b, losses, weights);
    if (ignore) {
        losses = ox_select(b, ignored, zero, losses);
        weights = ox_select(b, ignored, zero, weights);
    }
    if (reduction == NONE)
        return losses;
    losses = total(b, losses);
    return reduction == SUM ? losses : ox_binary(b, HL_DIV, losses, total(b, weights));
}

static ox_tensor negative_log_likelihood(ox_builder *b) {
    return loss(b, ox_input(b, 0));
}

static ox_tensor cross_entropy(ox_builder *b) {
    const ox_tensor log_probabilities = ox_log_softmax(b, ox_input(b, 0), 1);
    ox_set_output(b, 1, log_probabilities);
    return loss(b, log_probabilities);
}

const ox_op ox_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", .translate = negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", .translate = cross_entropy},
    {0},
};
