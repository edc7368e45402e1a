// The operands of a matmul or a convolution, in the forms that QNN takes.
#include <float.h>

#include "src/routes/qnn/emit/weights.h"

#define NONE HL_NO_VALUE

#define GREATEST_BIAS 0x1p30 // In steps, which leaves room for the sum that it is added to.

enum { FIRST_WITH_WIDE_WEIGHTS = 73 }; // The Hexagon version from which they may have 16 bits.

// Constant weights as integers.
typedef struct weights {
    qn_form form;
    qn_spread codes; // In the graph's order of axes.
    hl_value scales; // One, or one for each output.
    int32_t zero;
    bool is_own; // Whether the integers are the model's.
} weights;

static int64_t outputs_of(const hl_node *node) {
    return hl_dim(&node->shape, -1);
}

static qn_form form_of_weights(const qn_emitter *e, const hl_node *node, qn_type type) {
    const hl_shape w = qn_node_at(e, node->inputs[1]).shape;
    return node->op == HL_OP_CONV
               ? (qn_form){type, 4, {w.dims[0], w.dims[3], w.dims[1], w.dims[2]}, {0, 0}}
               : (qn_form){type, 2, {hl_dim(&w, -2), hl_dim(&w, -1)}, {0, 0}};
}

// For a convolution this undoes the front end's transposition, which leaves nothing to compute.
static hl_value in_plugin_order(qn_emitter *e, const hl_node *node, qn_spread s) {
    const hl_shape w = qn_node_at(e, node->inputs[1]).shape;
    if (node->op == HL_OP_CONV)
        qn_spread_transpose(e->graph, &s, &w, (uint32_t[]){0, 3, 1, 2});
    return qn_spread_value(e->graph, &s);
}

// Whether the plugin gets one matrix or filter that it can prepare ahead.
static bool has_plain_weights(const qn_emitter *e, const hl_node *node) {
    const hl_node w = qn_node_at(e, node->inputs[1]);
    const qn_form form = form_of_weights(e, node, QN_U8);
    return w.is_constant && hl_shape_elements(&w.shape) == qn_elements(&form);
}

// The addend with one number for each output, or HL_NO_VALUE if it is not such a constant.
static hl_value bias_of(qn_emitter *e, const hl_node *node) {
    if (node->inputs[2] == NONE)
        return NONE;
    const hl_node bias = qn_node_at(e, node->inputs[2]);
    const int64_t count = hl_dim(&bias.shape, -1);
    if (!bias.is_constant || hl_shape_elements(&bias.shape) != count)
        return NONE;
    const hl_value row = HL_RESHAPE(e->graph, node->inputs[2], count);
    return hl_graph_expand(e->graph, row, &(int64_t){outputs_of(node)});
}

static hl_value with_number(qn_emitter *e, hl_binary kind, hl_value x, double number) {
    return hl_graph_binary(e->graph, kind, x, hl_graph_scalar(e->graph, HL_F32, 1, number));
}

// QNN takes any zero beside one scale, but only symmetric integers beside many, or at 16 bits.
static bool find_own_weights(qn_emitter *e, const hl_node *node, const qn_factors *f, weights *w) {
    const hl_type type = qn_node_at(e, f->codes.base).shape.type;
    *w = (weights){form_of_weights(e, node, qn_type_of(type)), f->codes, .is_own = true};
    const int64_t count = qn_elements(&w->form);
    w->scales = qn_shared_scales(e, f, count);
    const bool per_output = w->scales == NONE;
    if (per_output)
        w->scales = qn_shared_scales(e, f, count / outputs_of(node));
    if (w->scales == NONE)
        return false;
    const qn_range zero = qn_constant_range(e, f->zeros.base);
    const qn_range scale = qn_constant_range(e, w->scales);
    const bool symmetric = zero.low == (type == HL_U8 ? 128 : 0);
    w->zero = (int32_t)hl_saturate(zero.low, type);
    if (per_output && type == HL_I8 && qn_are_nibbles(e, f->codes.base, -8))
        w->form.type = QN_I4;
    return zero.high == w->zero && zero.low == w->zero && scale.low >= FLT_MIN &&
           isfinite(scale.high) && type != HL_U16 &&
           (symmetric || (hl_is_byte(type) && !per_output));
}

static hl_value rows_of_weights(qn_emitter *e, const hl_node *node) {
    const hl_shape w = qn_node_at(e, node->inputs[1]).shape;
    return HL_RESHAPE(e->graph, node->inputs[1], outputs_of(node),
                      hl_shape_elements(&w) / outputs_of(node));
}

// Makes the integers anew, for scales of at least `least`.
static void requantize(qn_emitter *e, const hl_node *node, double least, weights *w) {
    hl_graph *graph = e->graph;
    hl_shape shape;
    w->scales = with_number(e, HL_MAX, w->scales, least);
    if (!hl_graph_operand(graph, w->scales, &shape))
        return;
    const hl_value column = HL_RESHAPE(graph, w->scales, shape.dims[0], 1);
    const hl_value steps = hl_graph_binary(graph, HL_DIV, rows_of_weights(e, node), column);
    const hl_type type = w->form.type == QN_I4 ? HL_I8 : qn_host_type(w->form.type);
    w->codes = qn_spread_of(graph, hl_graph_quantize(graph, steps, type, 1, w->zero));
    w->is_own = false;
}

// Any weights fit 16 bits with a scale for each output, which is wide enough for the bias too.
static weights wide_weights(qn_emitter *e, const hl_node *node, hl_value bias, float x_scale) {
    hl_graph *graph = e->graph;
    weights w = {.form = form_of_weights(e, node, QN_I16)};
    const hl_value sizes = hl_graph_unary(graph, HL_ABS, rows_of_weights(e, node));
    const hl_value most = hl_graph_reduce(graph, HL_GREATEST, sizes, 1 << 1);
    w.scales = with_number(e, HL_DIV, HL_RESHAPE(graph, most, outputs_of(node)), INT16_MAX - 128);
    if (bias != NONE) {
        const hl_value size = hl_graph_unary(graph, HL_ABS, bias);
        w.scales = hl_graph_binary(graph, HL_MAX, w.scales,
                                   with_number(e, HL_DIV, size, x_scale * GREATEST_BIAS));
    }
    return w;
}

static qn_id add_dequantization(qn_emitter *e, qn_id codes, hl_value scales, int32_t zero) {
    const hl_shape *shape = hl_graph_shape(e->graph, scales);
    const int64_t count = shape ? shape->dims[0] : 1;
    const qn_type type = qn_form_of(e, codes).type;
    qn_form form = {QN_F32, count > 1, {count > 1 ? count : 0}, {0, 0}};
    const qn_id scale = qn_constant(e, form, scales, NULL);
    form.type = type;
    const hl_value number = hl_graph_scalar(e->graph, qn_host_type(type), 1, zero);
    const qn_id zeros = qn_constant(e, form, hl_graph_expand(e->graph, number, &count),
                                    type == QN_I4 ? qn_fill_nibbles : NULL);
    return qn_add_plain(
        e, qn_retyped(e, codes, QN_F32),
        (qn_node){"DequantizeLinear", .inputs = {codes, scale, zeros}, {qn_int("axis", 0)}});
}

static qn_id add_weights(qn_emitter *e, const hl_node *node, const weights *w) {
    qn_id *kept = &e->codings[node->inputs[1]].weights, codes = *kept;
    if (!w->is_own || !codes || qn_form_of(e, codes).rank != w->form.rank)
        codes = qn_constant(e, w->form, in_plugin_order(e, node, w->codes),
                            w->form.type == QN_I4 ? qn_fill_nibbles : NULL);
    *kept = w->is_own ? codes : *kept;
    return add_dequantization(e, codes, w->scales, w->zero);
}

// QNN counts a bias in steps of the operands' scales, whichever scale the model gives it.
static hl_value bias_steps(qn_emitter *e, hl_value bias, hl_value step) {
    return hl_graph_unary(e->graph, HL_ROUND, hl_graph_binary(e->graph, HL_DIV, bias, step));
}

static bool bias_fits(qn_emitter *e, hl_value bias, hl_value scales, float x_scale) {
    const hl_value steps = bias_steps(e, bias, with_number(e, HL_MUL, scales, x_scale));
    const qn_range range = steps == NONE ? (qn_range){0, 0} : qn_constant_range(e, steps);
    return range.low >= -GREATEST_BIAS && range.high <= GREATEST_BIAS;
}

static qn_id add_bias(qn_emitter *e, const hl_node *node, hl_value bias, hl_value scales,
                      float x_scale) {
    const hl_value step = with_number(e, HL_MUL, scales, x_scale);
    const hl_value codes = hl_graph_cast(e->graph, bias_steps(e, bias, step), HL_I32);
    const qn_form form = {QN_I32, 1, {outputs_of(node)}, {0, 0}};
    return add_dequantization(e, qn_constant(e, form, codes, NULL), step, 0);
}

static bool comes_from_loaded_bytes(const qn_emitter *e, hl_value value) {
    hl_node node = qn_node_at(e, value);
    bool any_bytes = false;
    while (node.op == HL_OP_VIEW || node.op == HL_OP_CAST) {
        node = qn_node_at(e, node.inputs[0]);
        any_bytes |= hl_is_byte(node.shape.type);
    }
    return any_bytes && node.op == HL_OP_LOAD;
}

static void choose_codings(qn_emitter *e, const hl_node *node, qn_type type, qn_product *p) {
    p->made = qn_coding_before(e, p->addend, p->result);
    type = qn_wider(type, p->made.type);
    p->made = qn_widened(p->made, type);
    p->x = qn_value_in(e, node->inputs[0], type);
    // QNN fails to compile a product that nothing but a widening parts from an input of 8 bits.
    if (type == QN_U16 && comes_from_loaded_bytes(e, node->inputs[0]))
        p->x = qn_combine(e, "Mul", p->x, hl_graph_scalar(e->graph, HL_F32, node->shape.rank, 1),
                          qn_tensor_coding(e, p->x));
}

// Weights that the model left in floats, or in blocks, stay so where the chip can use them.
static bool choose_weights(qn_emitter *e, const hl_node *node, hl_value bias, weights *w) {
    qn_factors f;
    const bool is_quantized = qn_factorize(e, node->inputs[1], &f);
    if (!is_quantized || !find_own_weights(e, node, &f, w)) {
        if ((!is_quantized && !e->target->no_floats) ||
            (node->op == HL_OP_MATMUL && qn_find_blocks(e, node->inputs[1], NULL)))
            return false;
        const qn_coding x = qn_widened(qn_value_coding(e, node->inputs[0]), QN_U16);
        *w = wide_weights(e, node, bias, x.quant.scale);
    }
    return w->form.type != QN_I16 || e->target->chip.hexagon_version >= FIRST_WITH_WIDE_WEIGHTS;
}

// At 16 bits, QNN gives rubbish for an output to which a step of each operand adds less than 2^-24
// of a step, as in a channel that training has switched off. Wide weights have 8 bits more.
static double least_scale(const qn_emitter *e, const qn_product *p, const weights *w) {
    return (w->form.type == QN_I16 ? 0x1p-31 : 0x1p-23) * p->made.quant.scale /
           qn_form_of(e, p->x).quant.scale;
}

static bool code_with_constant(qn_emitter *e, const hl_node *node, qn_product *p) {
    const qn_coding x = qn_value_coding(e, node->inputs[0]);
    const hl_value bias = bias_of(e, node);
    weights w;
    if (!choose_weights(e, node, bias, &w))
        return false;
    const qn_type type = w.form.type == QN_I16 ? QN_U16 : qn_wider(x.type, p->result.type);
    const float x_scale = qn_widened(x, type).quant.scale;
    if (bias != NONE && (!w.is_own || bias_fits(e, bias, w.scales, x_scale)))
        p->addend = NONE;
    choose_codings(e, node, type, p);
    if (!p->x)
        return true;
    const double least = least_scale(e, p, &w);
    if (!w.is_own || (p->made.type == QN_U16 && qn_constant_range(e, w.scales).low < least))
        requantize(e, node, least, &w);
    if (bias != NONE && p->addend == NONE)
        p->bias = add_bias(e, node, bias, w.scales, x_scale);
    p->w = add_weights(e, node, &w);
    return true;
}

// QNN fails to compile a convolution whose weights vary and have 16 bits.
static bool code_with_operand(qn_emitter *e, const hl_node *node, qn_product *p) {
    const qn_coding w = qn_value_coding(e, node->inputs[1]);
    if (!qn_has_codes(w) || (node->op == HL_OP_CONV && w.type == QN_U16))
        return false;
    choose_codings(e, node, qn_wider(qn_value_coding(e, node->inputs[0]).type, w.type), p);
    return true;
}

static qn_id float_weights(qn_emitter *e, const hl_node *node) {
    const qn_form form = form_of_weights(e, node, e->target->floats);
    qn_id *kept = &e->codings[node->inputs[1]].weights;
    if (qn_form_of(e, *kept).type != form.type || qn_form_of(e, *kept).rank != form.rank) {
        hl_value w = in_plugin_order(e, node, qn_spread_of(e->graph, node->inputs[1]));
        if (w != NONE && hl_is_blocked(qn_node_at(e, w).shape.type))
            w = hl_graph_cast(e->graph, w, HL_F32);
        *kept = qn_floats(e, hl_graph_reshape(e->graph, w, form.rank, form.dims));
    }
    return *kept;
}

qn_product qn_prepare_product(qn_emitter *e, const hl_node *node) {
    const bool is_plain = has_plain_weights(e, node);
    qn_product p = {.result = qn_planned(e, node), .addend = node->inputs[2]};
    if (qn_has_codes(p.result) &&
        (is_plain ? code_with_constant(e, node, &p) : code_with_operand(e, node, &p)))
        return p;
    p = (qn_product){.x = qn_floats(e, node->inputs[0]), .addend = node->inputs[2]};
    if (!is_plain)
        return p;
    const hl_value bias = bias_of(e, node);
    p.w = float_weights(e, node);
    p.bias = qn_floats(e, bias);
    p.addend = bias == NONE ? p.addend : NONE;
    return p;
}

qn_id qn_finish_product(qn_emitter *e, const qn_product *p, qn_id y) {
    return p->addend == NONE ? qn_recoded(e, y, p->result)
                             : qn_combine(e, "Add", y, p->addend, p->result);
}
