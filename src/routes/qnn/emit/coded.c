// Bringing tensors into a coding, and out of one.
#include "src/routes/qnn/emit/coded.h"

qn_form qn_coded_form(const qn_emitter *e, qn_coding c, uint32_t rank, const int64_t *dims) {
    hl_shape shape = {.rank = rank};
    memcpy(shape.dims, dims, rank * sizeof *dims);
    qn_form form = qn_shaped(qn_has_codes(c) ? c.type : e->target->floats, &shape);
    form.quant = c.quant;
    return form;
}

qn_coding qn_value_coding(qn_emitter *e, hl_value value) {
    if (value >= e->graph->nodes.count)
        return QN_FLOATS;
    return qn_node_at(e, value).is_constant ? qn_constant_coding(e, value)
                                            : qn_tensor_coding(e, qn_held(e, value));
}

qn_coding qn_planned(qn_emitter *e, const hl_node *node) {
    const qn_coding planned = e->codings[e->at].planned;
    for (int i = 0; qn_has_codes(planned) && i < HL_MAX_INPUTS; i++) {
        if (node->inputs[i] == HL_NO_VALUE)
            continue;
        const hl_node x = qn_node_at(e, node->inputs[i]);
        if (!x.is_constant && !hl_is_integer(x.shape.type) &&
            !qn_has_codes(qn_value_coding(e, node->inputs[i])))
            return QN_FLOATS;
    }
    return planned;
}

// Of a coded tensor it takes the integers themselves.
static qn_id cast(qn_emitter *e, qn_id x, qn_type type) {
    return qn_form_of(e, x).type == type
               ? x
               : qn_add_plain(e, qn_retyped(e, x, type),
                              (qn_node){"Cast", .inputs = {x}, {qn_int("to", type)}});
}

qn_id qn_recoded(qn_emitter *e, qn_id x, qn_coding c) {
    const qn_form form = qn_form_of(e, x);
    if (qn_same_coding(qn_tensor_coding(e, x), c))
        return x;
    x = qn_dequantized(e, x);
    return qn_has_codes(c)
               ? qn_quantized(e, cast(e, x, QN_F32), qn_coded_form(e, c, form.rank, form.dims))
               : cast(e, x, e->target->floats);
}

qn_id qn_value_as(qn_emitter *e, hl_value value, qn_coding c) {
    if (!qn_has_codes(c) || value >= e->graph->nodes.count)
        return qn_floats(e, value);
    const hl_node node = qn_node_at(e, value);
    const qn_form form = qn_coded_form(e, c, node.shape.rank, node.shape.dims);
    if (node.is_constant) {
        const hl_value codes =
            hl_graph_quantize(e->graph, value, qn_host_type(c.type), c.quant.scale, c.quant.zero);
        return qn_constant(e, form, codes, NULL);
    }
    if (node.op == HL_OP_LOAD && e->codings[value].demand != QN_WANTS_ONE)
        return qn_input(e, value, form);
    return qn_recoded(e, qn_held(e, value), c);
}

qn_id qn_value_in(qn_emitter *e, hl_value value, qn_type type) {
    return qn_value_as(e, value, qn_widened(qn_value_coding(e, value), type));
}

qn_id qn_anchored(qn_emitter *e, qn_id x) {
    x = qn_unshaped(e, x);
    qn_form form = qn_form_of(e, x);
    if (!qn_is_coded(&form) || form.rank < 2 || !e->model->tensors.items[x].follows_transpose)
        return x;
    form.dims[1] *= form.dims[0];
    return qn_reshape(e, x, form.rank - 1, form.dims + 1);
}

// As QN_I32, and still unsigned. QNN casts only bytes as they are.
static qn_id plain_codes(qn_emitter *e, qn_id x) {
    const qn_form form = qn_form_of(e, x);
    if (form.type == QN_U16 && !hl_same_quant(form.quant, (hl_quant){1, 0}))
        return qn_decline(e, "QNN cannot use a tensor that is quantised to 16 bits as plain "
                             "integers; dequantise it first, with the same scale and zero");
    x = form.type == QN_U16 ? qn_dequantized(e, x) : qn_anchored(e, x);
    return qn_reshape(e, cast(e, x, QN_I32), form.rank, form.dims);
}

static qn_id shifted(qn_emitter *e, qn_id x, int64_t by) {
    const qn_form form = qn_form_of(e, x);
    return by == 0 ? x : QN_ADD(e, form, "Add", {x, qn_scalar(e, QN_I32, form.rank, (double)by)});
}

qn_id qn_integers_of_codes(qn_emitter *e, qn_id x, hl_type type) {
    return shifted(e, plain_codes(e, x), hl_wire_least(type));
}

static void fill_counting(const hl_tensor *source, const qn_form *form, void *data) {
    for (int64_t i = 0; i < form->dims[0]; i++)
        if (form->type == QN_U8)
            ((uint8_t *)data)[i] = (uint8_t)i;
        else
            ((uint16_t *)data)[i] = (uint16_t)i;
}

// A tensor of QNN's has one coding, and the plugin silently ignores any other that a dequantisation
// names. So the integers are looked up in a table of themselves, which has the new coding.
qn_id qn_codes_as(qn_emitter *e, hl_value value, qn_coding c) {
    const hl_node node = qn_node_at(e, value);
    const qn_form form = qn_coded_form(e, c, node.shape.rank, node.shape.dims);
    if (node.op == HL_OP_LOAD && e->codings[value].demand != QN_WANTS_ONE)
        return qn_input(e, value, form);
    const qn_id held = qn_held(e, value);
    const qn_coding has = qn_tensor_coding(e, held);
    if (qn_same_coding(has, c))
        return held;
    const qn_id indices = qn_has_codes(has)
                              ? plain_codes(e, held)
                              : shifted(e, qn_integers(e, value), -hl_wire_least(node.shape.type));
    const int64_t count = c.type == QN_U8 ? 1 << 8 : 1 << 16;
    const qn_id table = qn_constant(e, qn_coded_form(e, c, 1, &count),
                                    hl_graph_scalar(e->graph, HL_U8, 1, 0), fill_counting);
    return QN_ADD(e, form, "Gather", {table, indices});
}

// Straight after a convolution, x * sigmoid(x) at 16 bits comes out as zeros for some sizes of
// image, unless something stands between the two ops.
static qn_id apart_from_sigmoid(qn_emitter *e, qn_id x) {
    const bool may_be_gate = qn_same_coding(qn_tensor_coding(e, x), QN_OF_SIGMOID);
    return may_be_gate ? qn_recoded(e, x, (qn_coding){QN_U16, {1 / 65000.f, 0}}) : x;
}

qn_id qn_add_uniform(qn_emitter *e, qn_form result, qn_node node) {
    const qn_coding wanted = {result.type, result.quant};
    if (!qn_has_codes(wanted))
        return qn_add(e, result, node);
    for (int i = 0; i < 2 && strcmp(node.op, "Mul") == 0; i++)
        node.inputs[i] = apart_from_sigmoid(e, node.inputs[i]);
    qn_type type = result.type;
    for (int i = 0; i < QN_MAX_INPUTS; i++)
        type = qn_wider(type, qn_tensor_coding(e, node.inputs[i]).type);
    for (int i = 0; i < QN_MAX_INPUTS; i++)
        node.inputs[i] =
            qn_recoded(e, node.inputs[i], qn_widened(qn_tensor_coding(e, node.inputs[i]), type));
    const qn_form wide = qn_coded_form(e, qn_widened(wanted, type), result.rank, result.dims);
    return qn_recoded(e, qn_add(e, wide, node), wanted);
}

qn_id qn_combine(qn_emitter *e, const char *op, qn_id x, hl_value other, qn_coding result) {
    const qn_form form = qn_form_of(e, x);
    const qn_id operand = qn_has_codes(result)
                              ? qn_value_in(e, other, qn_wider(form.type, result.type))
                              : qn_floats(e, other);
    return qn_add_uniform(e, qn_coded_form(e, result, form.rank, form.dims),
                          (qn_node){.op = op, .inputs = {x, operand}});
}

// Before a product, QNN drops a change of coding at 16 bits, and with it the saturation.
static bool may_lose_clipping(qn_coding from, qn_coding to, float low, float high) {
    if (!qn_has_codes(from) || !qn_has_codes(to) || qn_same_coding(from, to))
        return false;
    const qn_range range = qn_coding_range(from);
    return qn_wider(from.type, to.type) == QN_U16 && (range.low < low || range.high > high);
}

// Where the coding's own range does the work, nothing is added.
qn_id qn_clipped(qn_emitter *e, qn_id x, float low, float high, qn_coding result) {
    const qn_form form = qn_form_of(e, x), y = qn_coded_form(e, result, form.rank, form.dims);
    const bool coded = qn_has_codes(result);
    const qn_range range = coded ? qn_coding_range(result) : (qn_range){-INFINITY, INFINITY};
    const double slack = result.quant.scale / 2;
    if (low <= range.low + slack && high >= range.high - slack &&
        !may_lose_clipping(qn_tensor_coding(e, x), result, low, high))
        return qn_recoded(e, x, result);
    if (low == 0 && high >= range.high - slack)
        return qn_add_uniform(e, y, (qn_node){.op = "Relu", .inputs = {x}});
    const qn_type type = coded ? QN_F32 : y.type;
    const qn_id least = qn_scalar(e, type, 0, fmin(fmax(low, range.low), range.high));
    const qn_id most = qn_scalar(e, type, 0, fmax(fmin(high, range.high), range.low));
    return qn_add_uniform(e, y, (qn_node){.op = "Clip", .inputs = {x, least, most}});
}

qn_coding qn_coding_before(qn_emitter *e, hl_value addend, qn_coding result) {
    if (addend == HL_NO_VALUE)
        return result;
    const qn_range y = qn_coding_range(result), b = qn_coding_range(qn_value_coding(e, addend));
    return qn_fitting((qn_range){y.low - b.high, y.high - b.low});
}
