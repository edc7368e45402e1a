// Norms and softmax. Each rests on QNN's own op, which sums in FP32: composed, they overflow FP16.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

// Whether an operand is there, and has an element for each column, which is all that QNN takes.
static bool is_per_column(const qn_emitter *e, const hl_node *node, int input) {
    if (node->inputs[input] == HL_NO_VALUE)
        return false;
    const hl_shape shape = qn_node_at(e, node->inputs[input]).shape;
    return hl_shape_elements(&shape) == hl_dim(&node->shape, -1) &&
           hl_dim(&shape, -1) == hl_dim(&node->shape, -1);
}

static qn_id as_row(qn_emitter *e, hl_value value, int64_t length) {
    return qn_reshape(e, qn_floats(e, value), 1, &length);
}

static qn_id row_of_ones(qn_emitter *e, int64_t length) {
    const hl_type type = qn_host_type(e->target->floats);
    const hl_value ones = hl_graph_expand(e->graph, hl_graph_scalar(e->graph, type, 1, 1), &length);
    return qn_constant(e, (qn_form){e->target->floats, 1, .dims = {length}}, ones, NULL);
}

static qn_id emit_norm(qn_emitter *e, const hl_node *node, const char *op) {
    const int64_t length = hl_dim(&node->shape, -1);
    const hl_value weight = node->inputs[1], addend = node->inputs[2];
    const bool weighs = is_per_column(e, node, 1);
    const bool adds = is_per_column(e, node, 2) && (weighs || weight == HL_NO_VALUE);
    const qn_id x = qn_floats(e, node->inputs[0]);
    const qn_id scale = weighs ? as_row(e, weight, length) : row_of_ones(e, length);
    const qn_id bias = adds ? as_row(e, addend, length) : 0;
    qn_id y = QN_ADD(e, qn_form_of(e, x), op, {x, scale, bias},
                     {qn_int("axis", -1), qn_real("epsilon", node->real)});
    if (!weighs && weight != HL_NO_VALUE)
        y = qn_apply(e, "Mul", y, qn_floats(e, weight));
    return !adds && addend != HL_NO_VALUE ? qn_apply(e, "Add", y, qn_floats(e, addend)) : y;
}

qn_id qn_emit_rms_norm(qn_emitter *e, const hl_node *node) {
    return emit_norm(e, node, "RMSNormalization");
}

qn_id qn_emit_layer_norm(qn_emitter *e, const hl_node *node) {
    return emit_norm(e, node, "LayerNormalization");
}

qn_id qn_softmax(qn_emitter *e, qn_id x, uint32_t last_axis) {
    // QNN's own way to take off a row's greatest is off by a last bit of the logits. It would drop
    // this subtraction as needless, but for the clip.
    if (e->target->floats == QN_F16) {
        const qn_id greatest = qn_reduce_floats(e, HL_MAX, x, last_axis);
        x = qn_clip(e, qn_apply(e, "Sub", x, greatest), -64, 0);
    }
    return QN_ADD(e, qn_form_of(e, x), "Softmax", {x}, {qn_int("axis", -1)});
}

qn_id qn_emit_softmax(qn_emitter *e, const hl_node *node) {
    qn_id x = qn_floats(e, node->inputs[0]);
    if (node->real != 1)
        x = qn_with(e, "Mul", x, node->real);
    if (node->inputs[1] != HL_NO_VALUE) {
        // A mask of -3.4e38 arrives as -65504, which would not swallow x.
        const qn_id mask = qn_floats(e, node->inputs[1]);
        const double hidden = e->target->floats == QN_F16 ? -65504 : -INFINITY;
        x = qn_where(e, qn_with(e, "LessOrEqual", mask, hidden), mask, qn_apply(e, "Add", x, mask));
    }
    return qn_softmax(e, x, node->shape.rank - 1);
}
