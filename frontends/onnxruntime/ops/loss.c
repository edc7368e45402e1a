#include "frontends/onnxruntime/ops/op.h"

static fe_tensor total(fe_builder *b, fe_tensor x) {
    return fe_reshape(b, fe_reduce(b, HL_SUM, x, fe_axes_from(0, x.rank)), 0, NULL);
}

static fe_tensor loss(fe_builder *b, fe_tensor log_probabilities) {
    enum { MEAN, SUM, NONE };
    const int reduction = ox_choice(b, "reduction", "mean|sum|none");
    const ox_attribute *ignore = ox_find_attribute(b, "ignore_index", ORT_OP_ATTR_INT);
    const fe_tensor zero = fe_scalar(b, HL_F32, 0);
    fe_tensor labels = fe_cast(b, ox_input(b, 1), HL_I64), ignored = FE_ABSENT;
    if (ignore) {
        ignored = fe_binary(b, HL_EQUAL, labels, fe_constant(b, HL_I64, 0, NULL, ignore->data));
        labels = fe_select(b, ignored, fe_scalar(b, HL_I64, 0), labels);
    }
    const fe_tensor picked =
        fe_gather_elements(b, log_probabilities, fe_insert_axis(b, labels, 1), 1);
    fe_tensor losses = fe_unary(b, HL_NEG, fe_reshape_like(b, picked, labels));
    fe_tensor weights =
        ox_input(b, 2).present ? fe_gather(b, ox_input(b, 2), labels, 0) : fe_filled(b, losses, 1);
    losses = fe_mul(b, losses, weights);
    if (ignore) {
        losses = fe_select(b, ignored, zero, losses);
        weights = fe_select(b, ignored, zero, weights);
    }
    if (reduction == NONE)
        return losses;
    losses = total(b, losses);
    return reduction == SUM ? losses : fe_binary(b, HL_DIV, losses, total(b, weights));
}

static fe_tensor negative_log_likelihood(fe_builder *b) {
    return loss(b, ox_input(b, 0));
}

static fe_tensor cross_entropy(fe_builder *b) {
    const fe_tensor log_probabilities = fe_log_softmax(b, ox_input(b, 0), 1);
    ox_set_output(b, 1, log_probabilities);
    return loss(b, log_probabilities);
}

const ox_op ox_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", .translate = negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", .translate = cross_entropy},
    {0},
};
