// Decides which ops work on integers, and how their results are coded.
//
// An op does so if its operands are coded and all that happens to its result is a quantisation,
// at once or after more such ops. A result on the way gets 16 bits over the range that matters.
#include <stdlib.h>

#include "src/routes/qnn/emit/coded.h"

static const qn_range unbounded = {-INFINITY, INFINITY};

bool qn_only_picks(const hl_node *node) {
    switch (node->op) {
    case HL_OP_VIEW:
    case HL_OP_GATHER:
    case HL_OP_GATHER_ROWS:
    case HL_OP_GATHER_ELEMENTS:
        return true;
    case HL_OP_POOL:
    case HL_OP_REDUCE:
        return node->kind == HL_GREATEST || node->kind == HL_LEAST;
    default:
        return false;
    }
}

// Quantising keeps the order of numbers, so it may come before these.
static bool only_chooses(const hl_node *node) {
    return qn_only_picks(node) || node->op == HL_OP_CONCAT || node->op == HL_OP_SELECT ||
           node->op == HL_OP_CLAMP ||
           (node->op == HL_OP_BINARY && (node->kind == HL_MIN || node->kind == HL_MAX));
}

static bool has_integer_form(const hl_node *node) {
    switch (node->op) {
    case HL_OP_UNARY:
        return qn_has_coded_unary((hl_unary)node->kind);
    case HL_OP_BINARY:
        return node->kind <= HL_POW;
    case HL_OP_REDUCE:
        return node->kind != HL_PRODUCT;
    case HL_OP_SOFTMAX:
        return node->inputs[1] == HL_NO_VALUE;
    case HL_OP_MATMUL:
    case HL_OP_CONV:
    case HL_OP_POOL:
    case HL_OP_RESAMPLE:
    case HL_OP_LAYER_NORM:
    case HL_OP_RMS_NORM:
        return true;
    default:
        return only_chooses(node);
    }
}

static bool is_product(const hl_node *node) {
    return node->op == HL_OP_MATMUL || node->op == HL_OP_CONV;
}

// Whether an input holds floats that the op computes with, as opposed to indices or a table.
static bool is_operand(const qn_emitter *e, const hl_node *node, int input) {
    return node->inputs[input] != HL_NO_VALUE && (node->op != HL_OP_RESAMPLE || input == 0) &&
           !hl_is_integer(qn_node_at(e, node->inputs[input]).shape.type);
}

// Constants are read only beside coded operands, and the weights of products never are.
static bool find_operands(const qn_emitter *e, const hl_node *node, qn_range *out_ranges) {
    bool any = false, all = true;
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        out_ranges[i] = unbounded;
        if (!is_operand(e, node, i))
            continue;
        const qn_codings *x = &e->codings[node->inputs[i]];
        out_ranges[i] = x->range;
        any |= x->from_codes;
        all &= x->from_codes || qn_node_at(e, node->inputs[i]).is_constant;
    }
    for (int i = 0; any && all && i < HL_MAX_INPUTS; i++) {
        if (!is_operand(e, node, i) || !qn_node_at(e, node->inputs[i]).is_constant ||
            (is_product(node) && i == 1) || (qn_only_picks(node) && i == 0))
            continue;
        out_ranges[i] = qn_constant_range(e, node->inputs[i]);
        all = only_chooses(node) || qn_has_codes(qn_fitting(out_ranges[i]));
    }
    return any && all;
}

static void look_forward(const qn_emitter *e, hl_value value) {
    const hl_node node = qn_node_at(e, value);
    qn_codings *y = &e->codings[value];
    qn_range operands[HL_MAX_INPUTS];
    y->range = unbounded;
    if (node.op == HL_OP_CAST && node.quants[0].scale != 0)
        y->exact = qn_coding_of(qn_node_at(e, node.inputs[0]).shape.type, node.quants[0]);
    else if (qn_only_picks(&node) && node.shape.type == HL_F32)
        y->exact = e->codings[node.inputs[0]].exact;
    if (node.is_constant || node.shape.type != HL_F32 || hl_is_access(&node))
        return;
    if (qn_has_codes(y->exact)) {
        y->from_codes = true;
        y->range = qn_coding_range(y->exact);
    } else if (qn_match_activation(e, &node).op && node.op == HL_OP_SELECT) {
        y->from_codes = true;
    } else if (has_integer_form(&node) && find_operands(e, &node, operands)) {
        y->from_codes = true;
        y->range = qn_result_range(e, &node, operands);
    }
}

static void demand(const qn_emitter *e, hl_value value, const qn_codings *asked) {
    qn_codings *x = &e->codings[value];
    if (x->demand == QN_UNUSED) {
        x->wanted = asked->wanted;
        x->matters = asked->matters;
    } else if (x->demand == QN_WANTS_ONE && !qn_same_coding(x->wanted, asked->wanted)) {
        x->demand = QN_WANTS_ANY;
    }
    x->demand = asked->demand > x->demand ? asked->demand : x->demand;
    x->matters = (qn_range){fmin(x->matters.low, asked->matters.low),
                            fmax(x->matters.high, asked->matters.high)};
}

static qn_coding plan(const qn_codings *y) {
    if (y->demand == QN_WANTS_ONE)
        return y->wanted;
    if (y->demand != QN_WANTS_ANY)
        return QN_FLOATS;
    return qn_fitting((qn_range){fmin(fmax(y->range.low, y->matters.low), y->matters.high),
                                 fmax(fmin(y->range.high, y->matters.high), y->matters.low)});
}

// Whether an error of a step in an operand may be many steps of the result, as in a square root.
static bool magnifies(const hl_node *node, const qn_codings *y) {
    return (node->op == HL_OP_UNARY || (node->op == HL_OP_BINARY && node->kind > HL_MUL)) &&
           !isfinite(y->range.high - y->range.low);
}

static qn_codings ask_of(const qn_emitter *e, const hl_node *node, int input, const qn_codings *y) {
    const qn_codings floats = {.demand = QN_WANTS_FLOATS, .matters = unbounded};
    const hl_type type = qn_node_at(e, node->inputs[input]).shape.type;
    if (node->op == HL_OP_CAST && hl_is_quantized(node)) {
        const qn_coding c = hl_is_integer(type) ? qn_coding_of(type, node->quants[0])
                                                : qn_coding_of(node->shape.type, node->result);
        return (qn_codings){.demand = QN_WANTS_ONE, .wanted = c, .matters = qn_coding_range(c)};
    }
    if ((qn_only_picks(node) && input == 0) ||
        (node->op == HL_OP_CAST && node->shape.type == HL_F32 && type == HL_F16))
        return *y;
    if (!is_operand(e, node, input))
        return floats;
    qn_codings asked = *y;
    if (only_chooses(node) && node->op != HL_OP_CLAMP)
        return asked;
    if (node->op != HL_OP_CLAMP && (!qn_has_codes(y->planned) || magnifies(node, y)))
        return floats;
    qn_range operands[HL_MAX_INPUTS] = {unbounded, unbounded};
    if (node->op == HL_OP_BINARY)
        find_operands(e, node, operands);
    asked.demand = node->op == HL_OP_CLAMP ? y->demand : QN_WANTS_ANY;
    asked.matters = qn_operand_range(node, input, y->matters, operands);
    return asked;
}

static void look_back(const qn_emitter *e, hl_value value) {
    const hl_node node = qn_node_at(e, value);
    qn_codings *y = &e->codings[value];
    if (node.is_constant || (y->demand == QN_UNUSED && !hl_is_store(&node)))
        return;
    if (node.shape.type == HL_F32 && (y->from_codes || only_chooses(&node)))
        y->planned = plan(y);
    const qn_activation activation = qn_match_activation(e, &node);
    if (activation.op && qn_has_codes(y->planned)) {
        demand(e, activation.x, &(qn_codings){.demand = QN_WANTS_ANY, .matters = unbounded});
        return;
    }
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        if (node.inputs[i] == HL_NO_VALUE)
            continue;
        const qn_codings asked = ask_of(e, &node, i, y);
        demand(e, node.inputs[i], &asked);
    }
}

struct qn_codings *qn_find_codings(const qn_emitter *emitter) {
    qn_emitter e = *emitter;
    e.codings = hl_zeroed(e.count, sizeof *e.codings);
    for (hl_value i = 0; e.codings && i < e.count; i++)
        look_forward(&e, i);
    for (size_t i = e.count; e.codings && i-- > 0;)
        look_back(&e, (hl_value)i);
    return e.codings;
}

qn_form qn_form_of_load(const qn_emitter *e, hl_value load) {
    const hl_shape shape = qn_node_at(e, load).shape;
    const qn_codings *x = &e->codings[load];
    if (x->demand == QN_WANTS_ONE)
        return qn_coded_form(e, x->wanted, shape.rank, shape.dims);
    return qn_shaped(hl_is_integer(shape.type) ? QN_I32 : e->target->floats, &shape);
}
