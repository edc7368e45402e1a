// The ops that work on coded tensors, but for products, pools and resampling, whose files write
// both forms. Each function gives 0, having done nothing, where floats have to do the work.
#include <stdlib.h>

#include "src/rewrite/match.h"
#include "src/routes/qnn/emit/coded.h"

#define NONE HL_NO_VALUE

static qn_form result_form(const qn_emitter *e, const hl_node *node, qn_coding c) {
    return qn_coded_form(e, c, node->shape.rank, node->shape.dims);
}

// How a value is held, where it is neither a constant nor a load that no one wants coded.
static qn_coding held_coding(qn_emitter *e, hl_value value) {
    const hl_node node = qn_node_at(e, value);
    if (node.is_constant || (node.op == HL_OP_LOAD && e->codings[value].demand != QN_WANTS_ONE))
        return QN_FLOATS;
    return qn_tensor_coding(e, node.op == HL_OP_LOAD ? qn_held(e, value) : e->values[value].held);
}

// The coding in which the inputs from `first` on are all held, or as constants, can be exactly.
static qn_coding shared_coding(qn_emitter *e, const hl_node *node, int first) {
    qn_coding shared = QN_FLOATS;
    for (int i = first; i < HL_MAX_INPUTS && node->inputs[i] != NONE; i++)
        shared = qn_has_codes(shared) ? shared : held_coding(e, node->inputs[i]);
    for (int i = first; qn_has_codes(shared) && i < HL_MAX_INPUTS && node->inputs[i] != NONE; i++) {
        const hl_node x = qn_node_at(e, node->inputs[i]);
        if (x.shape.type != HL_F32)
            return QN_FLOATS;
        const bool is_zero = x.is_constant && qn_constant_range(e, node->inputs[i]).low == 0 &&
                             qn_constant_range(e, node->inputs[i]).high == 0;
        const qn_coding has =
            x.is_constant ? e->codings[node->inputs[i]].exact : held_coding(e, node->inputs[i]);
        if (!is_zero && !qn_same_coding(has, shared))
            return QN_FLOATS;
    }
    return shared;
}

static qn_id emit_cast(qn_emitter *e, const hl_node *node) {
    const hl_value x = node->inputs[0];
    const hl_type from = qn_node_at(e, x).shape.type;
    if (node->result.scale != 0)
        return qn_value_as(e, x, qn_coding_of(node->shape.type, node->result));
    if (node->quants[0].scale != 0)
        return qn_codes_as(e, x, qn_coding_of(from, node->quants[0]));
    return from == HL_F16 && node->shape.type == HL_F32 && qn_has_codes(held_coding(e, x))
               ? qn_held(e, x)
               : 0;
}

// Concat, select, min and max. Their operands from `first` on are given the result's coding, as
// QNN's Concat leaves out the change of scale after a reshape.
static qn_id emit_choice(qn_emitter *e, const hl_node *node, int first, qn_node choice) {
    const qn_coding shared = shared_coding(e, node, first);
    const bool wants_one = e->codings[e->at].demand == QN_WANTS_ONE;
    const qn_coding c = qn_has_codes(shared) && !wants_one ? shared : qn_planned(e, node);
    if (!qn_has_codes(c))
        return 0;
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != NONE; i++)
        choice.inputs[i] =
            i < first ? qn_truths(e, node->inputs[i]) : qn_value_as(e, node->inputs[i], c);
    return qn_add(e, result_form(e, node, c), choice);
}

// Padding that follows a convolution's channels becomes 0 in QNN, whatever its number. So that goes
// first, and a gather moves it back. QNN would see through slices.
static qn_id emit_concat(qn_emitter *e, const hl_node *node) {
    const qn_node concat = {"Concat", .attributes = {qn_int("axis", node->axis)}};
    const hl_value tail = node->inputs[1];
    double fill;
    if (tail == NONE || node->inputs[2] != NONE || !qn_is_uniform(e, tail, &fill) || fill == 0)
        return emit_choice(e, node, 0, concat);
    hl_node swapped = *node;
    swapped.inputs[0] = tail;
    swapped.inputs[1] = node->inputs[0];
    const qn_id y = emit_choice(e, &swapped, 0, concat);
    if (!y)
        return 0;
    const int64_t count = node->shape.dims[node->axis];
    const int64_t padding = qn_node_at(e, tail).shape.dims[node->axis];
    int32_t *sources = hl_zeroed((size_t)count, sizeof *sources);
    if (!sources)
        return qn_out_of_memory(e);
    for (int64_t i = 0; i < count; i++)
        sources[i] = (int32_t)((i + padding) % count);
    const qn_id indices = qn_small_constant(e, (qn_form){QN_I32, 1, {count}, {0, 0}}, sources);
    free(sources);
    return qn_take(e, y, indices, node->axis);
}

static qn_id emit_comparison(qn_emitter *e, const hl_node *node, const char *op) {
    const qn_coding c = shared_coding(e, node, 0);
    if (!qn_has_codes(c))
        return 0;
    const qn_id a = qn_value_as(e, node->inputs[0], c), b = qn_value_as(e, node->inputs[1], c);
    return QN_ADD(e, qn_shaped(QN_BOOL, &node->shape), op, {a, b});
}

static qn_id emit_swiglu(qn_emitter *e, const hl_node *node, qn_coding result) {
    const qn_id x = qn_value_in(e, node->inputs[0], QN_U16);
    const qn_range range = qn_coding_range(qn_tensor_coding(e, x));
    const qn_coding between =
        qn_fitting(qn_result_range(e, &(hl_node){.op = HL_OP_UNARY, .kind = HL_SILU}, &range));
    const qn_id gated = qn_add_coded_unary(e, HL_SILU, x, between);
    const qn_id other = qn_value_in(e, node->inputs[1], QN_U16);
    return qn_add_uniform(e, result_form(e, node, result),
                          (qn_node){.op = "Mul", .inputs = {gated, other}});
}

static qn_id emit_binary(qn_emitter *e, const hl_node *node) {
    static const char *const ops[] = {[HL_ADD] = "Add",   [HL_SUB] = "Sub",
                                      [HL_MUL] = "Mul",   [HL_DIV] = "Div",
                                      [HL_MIN] = "Min",   [HL_MAX] = "Max",
                                      [HL_POW] = "Pow",   [HL_EQUAL] = "Equal",
                                      [HL_LESS] = "Less", [HL_LESS_EQUAL] = "LessOrEqual"};
    if (node->kind >= HL_EQUAL && node->kind <= HL_LESS_EQUAL)
        return emit_comparison(e, node, ops[node->kind]);
    if (node->kind == HL_MIN || node->kind == HL_MAX)
        return emit_choice(e, node, 0, (qn_node){.op = ops[node->kind]});
    const qn_coding result = qn_planned(e, node);
    if (!qn_has_codes(result))
        return 0;
    if (node->kind == HL_SWIGLU)
        return emit_swiglu(e, node, result);
    float share;
    const hl_node *sums =
        hl_match(hl_match_number(e->graph, node, HL_MUL, &share), HL_OP_POOL, HL_SUM);
    if (sums) {
        const hl_node pool = *sums;
        const double taps = (double)pool.window.sizes[0] * pool.window.sizes[1];
        return qn_add_mean_pool(e, &pool, share * taps, result);
    }
    qn_type type = result.type;
    for (int i = 0; i < 2; i++)
        type = qn_wider(type, qn_value_coding(e, node->inputs[i]).type);
    const qn_id a = qn_value_in(e, node->inputs[0], type);
    const qn_id b = qn_value_in(e, node->inputs[1], type);
    return qn_add_uniform(e, result_form(e, node, result),
                          (qn_node){.op = ops[node->kind], .inputs = {a, b}});
}

// The builder merges neighbouring axes, as of a global pool, and this takes them as they were.
static qn_id add_reduction(qn_emitter *e, const char *op, qn_id x, uint32_t axis,
                           qn_coding result) {
    qn_form merged = qn_form_of(e, x), form = qn_form_of(e, qn_unshaped(e, x));
    int64_t outer = 1, size = 1, axes[HL_MAX_RANK];
    uint32_t count = 0, i = 0;
    for (uint32_t j = 0; j < axis; j++)
        outer *= merged.dims[j];
    for (; i < form.rank && form.dims[i] <= outer && outer % form.dims[i] == 0; i++)
        outer /= form.dims[i];
    for (; i < form.rank && size < merged.dims[axis]; i++) {
        size *= form.dims[i];
        form.dims[i] = 1;
        axes[count++] = i;
    }
    if (outer == 1 && size == merged.dims[axis] && count > 0 && form.rank < QN_MAX_RANK) {
        x = qn_unshaped(e, x);
    } else {
        form = merged;
        form.dims[axis] = count = 1;
        axes[0] = axis;
    }
    return qn_add_uniform(e, qn_coded_form(e, result, form.rank, form.dims),
                          (qn_node){.op = op, .inputs = {x, qn_list(e, count, axes)}});
}

static qn_id emit_reduce(qn_emitter *e, const hl_node *node) {
    static const char *const ops[] = {[HL_SUM] = "ReduceSum",       [HL_MEAN] = "ReduceMean",
                                      [HL_GREATEST] = "ReduceMax",  [HL_LEAST] = "ReduceMin",
                                      [HL_ARG_GREATEST] = "ArgMax", [HL_ARG_LEAST] = "ArgMin"};
    const qn_coding has = held_coding(e, node->inputs[0]);
    const qn_coding result = node->kind >= HL_GREATEST ? has : qn_planned(e, node);
    if (!qn_has_codes(result))
        return 0;
    const qn_id x = qn_held(e, node->inputs[0]);
    if (node->kind < HL_ARG_GREATEST)
        return add_reduction(e, ops[node->kind], x, node->axis, result);
    const qn_id found = QN_ADD(e, qn_shaped(QN_I64, &node->shape), ops[node->kind], {x},
                               {qn_int("axis", node->axis)});
    return QN_ADD(e, qn_shaped(QN_I32, &node->shape), "Cast", {found}, {qn_int("to", QN_I32)});
}

// QNN's softmax takes its result's zero to be 0, and at 8 bits resolves no finer than 1/256.
static qn_id emit_softmax(qn_emitter *e, const hl_node *node, qn_coding result) {
    qn_id x = qn_held(e, node->inputs[0]);
    if (node->real != 1) {
        const qn_range r = qn_coding_range(qn_tensor_coding(e, x));
        const double a = r.low * node->real, b = r.high * node->real;
        x = qn_combine(e, "Mul", x, hl_graph_scalar(e->graph, HL_F32, node->shape.rank, node->real),
                       qn_fitting((qn_range){fmin(a, b), fmax(a, b)}));
    }
    const bool suits =
        result.quant.zero == 0 && (result.type == QN_U16 || result.quant.scale > 0.0038f);
    const qn_coding made = suits ? result : qn_fitting((qn_range){0, 1});
    x = qn_add_uniform(e, result_form(e, node, made),
                       (qn_node){"Softmax", .inputs = {x}, {qn_int("axis", -1)}});
    return qn_recoded(e, x, result);
}

static bool is_row(const qn_emitter *e, hl_value value, int64_t length) {
    const hl_node node = qn_node_at(e, value);
    return node.is_constant && hl_shape_elements(&node.shape) == length &&
           hl_dim(&node.shape, -1) == length;
}

// QNN's norms take a row of weights of 8 bits. Any other is applied afterwards.
static qn_id emit_norm(qn_emitter *e, const hl_node *node, qn_coding result) {
    const int64_t length = hl_dim(&node->shape, -1);
    const hl_value weight = node->inputs[1], addend = node->inputs[2];
    const qn_coding of_weight = qn_value_coding(e, weight);
    const bool takes_weight =
        weight != NONE && is_row(e, weight, length) && of_weight.type == QN_U8;
    const hl_value row =
        takes_weight ? HL_RESHAPE(e->graph, weight, length)
                     : hl_graph_expand(e->graph, hl_graph_scalar(e->graph, HL_F32, 1, 1), &length);
    const qn_coding scaled = qn_coding_before(e, addend, result);
    qn_coding normed = scaled;
    if (weight != NONE && !takes_weight)
        normed = qn_fitting((qn_range){-sqrt((double)length), sqrt((double)length)});
    const qn_type type = qn_wider(normed.type, qn_value_coding(e, node->inputs[0]).type);
    const qn_id x = qn_value_in(e, node->inputs[0], type), w = qn_value_in(e, row, QN_U8);
    qn_id y = QN_ADD(e, result_form(e, node, qn_widened(normed, type)),
                     node->op == HL_OP_RMS_NORM ? "RMSNormalization" : "LayerNormalization", {x, w},
                     {qn_int("axis", -1), qn_real("epsilon", node->real)});
    if (weight != NONE && !takes_weight)
        y = qn_combine(e, "Mul", y, weight, scaled);
    return addend != NONE ? qn_combine(e, "Add", y, addend, result) : qn_recoded(e, y, result);
}

static qn_id emit_planned(qn_emitter *e, const hl_node *node) {
    const qn_coding result = qn_planned(e, node);
    if (!qn_has_codes(result))
        return 0;
    switch (node->op) {
    case HL_OP_UNARY:
        return qn_add_coded_unary(e, (hl_unary)node->kind,
                                  qn_unshaped(e, qn_held(e, node->inputs[0])), result);
    case HL_OP_CLAMP:
        return qn_clipped(e, qn_unshaped(e, qn_held(e, node->inputs[0])), node->low, node->high,
                          result);
    case HL_OP_SOFTMAX:
        return emit_softmax(e, node, result);
    default:
        return emit_norm(e, node, result);
    }
}

// Rows of a quantised table are picked as they are, as those of any coded tensor.
static void hold_table(qn_emitter *e, hl_value table) {
    const qn_coding exact = e->codings[table].exact;
    if (qn_node_at(e, table).is_constant && qn_has_codes(exact) && !e->values[table].held)
        e->values[table].held = qn_value_as(e, table, exact);
}

static qn_id emit(qn_emitter *e, const hl_node *node) {
    const qn_coding planned = e->codings[e->at].planned;
    const qn_activation activation = qn_match_activation(e, node);
    if (activation.op && qn_has_codes(planned))
        return qn_add_activation(e, &activation, planned);
    switch (node->op) {
    case HL_OP_CAST:
        return emit_cast(e, node);
    case HL_OP_BINARY:
        return emit_binary(e, node);
    case HL_OP_CONCAT:
        return emit_concat(e, node);
    case HL_OP_SELECT:
        return emit_choice(e, node, 1, (qn_node){.op = "Where"});
    case HL_OP_REDUCE:
        return node->kind == HL_PRODUCT ? 0 : emit_reduce(e, node);
    case HL_OP_GATHER:
    case HL_OP_GATHER_ROWS:
    case HL_OP_GATHER_ELEMENTS:
        hold_table(e, node->inputs[0]);
        return qn_emit_enlargement(e, node);
    case HL_OP_UNARY:
    case HL_OP_CLAMP:
    case HL_OP_SOFTMAX:
    case HL_OP_LAYER_NORM:
    case HL_OP_RMS_NORM:
        return emit_planned(e, node);
    default:
        return 0;
    }
}

bool qn_emit_quantized(qn_emitter *e, const hl_node *node, qn_id *out_result) {
    // A node that only spells part of an activation has no user left.
    const bool unused = e->codings[e->at].demand == QN_UNUSED;
    const qn_id y = unused ? 0 : emit(e, node);
    const qn_form form = qn_shaped(QN_U8, &node->shape);
    *out_result = y ? qn_reshape(e, y, form.rank, form.dims) : 0;
    return unused || y || e->status != HL_OK;
}
