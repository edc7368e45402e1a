// Functions of one coded tensor.
#include "src/rewrite/match.h"
#include "src/routes/qnn/emit/coded.h"

static const char *const unary_ops[] = {
    [HL_SIN] = "Sin",         [HL_COS] = "Cos",   [HL_ABS] = "Abs",   [HL_NEG] = "Neg",
    [HL_SQRT] = "Sqrt",       [HL_EXP] = "Exp",   [HL_LOG] = "Log",   [HL_ATAN] = "Atan",
    [HL_SIGMOID] = "Sigmoid", [HL_TANH] = "Tanh", [HL_GELU] = "Gelu", [HL_HARD_SWISH] = "HardSwish",
};

bool qn_has_coded_unary(hl_unary kind) {
    return kind == HL_SILU || kind == HL_LOG1P || (kind < HL_COUNT(unary_ops) && unary_ops[kind]);
}

// As QN_OF_SIGMOID.
static const qn_coding of_tanh = {QN_U16, {0x1p-15f, 32768}};

// QNN's logarithm gives zeros for a result with finer steps.
static const qn_coding of_log = {QN_U16, {0x1p-13f, 32768}};

static qn_id add_unary(qn_emitter *e, hl_unary kind, qn_id x, qn_coding result) {
    const qn_form form = qn_form_of(e, x);
    qn_coding made = result;
    if (qn_wider(form.type, result.type) == QN_U16 && (kind == HL_SIGMOID || kind == HL_TANH))
        made = kind == HL_SIGMOID ? QN_OF_SIGMOID : of_tanh;
    if (qn_wider(form.type, result.type) == QN_U16 && kind == HL_LOG &&
        qn_widened(result, QN_U16).quant.scale < of_log.quant.scale)
        made = of_log;
    x = qn_add_uniform(e, qn_coded_form(e, made, form.rank, form.dims),
                       (qn_node){.op = unary_ops[kind], .inputs = {x}});
    return qn_recoded(e, x, result);
}

qn_id qn_add_coded_unary(qn_emitter *e, hl_unary kind, qn_id x, qn_coding result) {
    const qn_form form = qn_form_of(e, x);
    const qn_coding has = qn_tensor_coding(e, x);
    if (kind == HL_SILU) {
        x = qn_recoded(e, x, qn_widened(has, QN_U16));
        const qn_id gate = add_unary(e, HL_SIGMOID, x, QN_OF_SIGMOID);
        return qn_add_uniform(e, qn_coded_form(e, result, form.rank, form.dims),
                              (qn_node){.op = "Mul", .inputs = {x, gate}});
    }
    if (kind == HL_LOG1P) {
        const qn_coding sum = qn_fitting((qn_range){0, qn_coding_range(has).high + 1});
        x = qn_combine(e, "Add", x, hl_graph_scalar(e->graph, HL_F32, form.rank, 1), sum);
        kind = HL_LOG;
    }
    return add_unary(e, kind, x, result);
}

// Gives the other operand of a product with a number, or the node itself and a factor of 1.
static const hl_node *unscaled(const hl_graph *graph, const hl_node *node, float *out_factor) {
    const hl_node *x = hl_match_number(graph, node, HL_MUL, out_factor);
    *out_factor = x ? *out_factor : 1;
    return x ? x : node;
}

// clamp(alpha * x + beta, 0, 1)
static const hl_node *match_hard_sigmoid(const hl_graph *graph, const hl_node *clamp,
                                         qn_activation *out) {
    if (clamp->low != 0 || clamp->high != 1)
        return NULL;
    out->op = "HardSigmoid";
    return unscaled(graph, hl_match_number(graph, hl_input(graph, clamp, 0), HL_ADD, &out->beta),
                    &out->alpha);
}

// x < 0 ? f(x) : x, where f(x) is slope * x or alpha * expm1(x).
static const hl_node *match_rectifier(const hl_graph *graph, const hl_node *select,
                                      qn_activation *out) {
    const hl_node *test = hl_input(graph, select, 0), *below = hl_input(graph, select, 1),
                  *x = hl_input(graph, select, 2);
    if (test->op != HL_OP_BINARY || test->kind != HL_LESS || hl_input(graph, test, 0) != x ||
        hl_number_of(graph, hl_input(graph, test, 1)) != 0 ||
        !hl_same_dims(&x->shape, &select->shape))
        return NULL;
    const hl_node *inner = unscaled(graph, below, &out->alpha);
    if (inner == x || hl_input(graph, hl_match(inner, HL_OP_UNARY, HL_EXPM1), 0) == x) {
        out->op = inner == x ? "LeakyRelu" : "Elu";
        return out->alpha > 0 ? x : NULL;
    }
    const hl_node *slope = hl_input(graph, hl_match(below, HL_OP_BINARY, HL_MUL), 1);
    if (!slope || hl_input(graph, below, 0) != x || !slope->is_constant ||
        hl_shape_elements(&slope->shape) != hl_dim(&slope->shape, -1))
        return NULL;
    out->op = "PRelu";
    out->slope = below->inputs[1];
    return x;
}

qn_activation qn_match_activation(const qn_emitter *e, const hl_node *node) {
    qn_activation found = {.slope = HL_NO_VALUE};
    const hl_node *x = node->op == HL_OP_CLAMP    ? match_hard_sigmoid(e->graph, node, &found)
                       : node->op == HL_OP_SELECT ? match_rectifier(e->graph, node, &found)
                                                  : NULL;
    found.x = x ? hl_value_of(e->graph, x) : HL_NO_VALUE;
    return x && qn_has_codes(e->codings[found.x].exact) ? found : (qn_activation){0};
}

qn_id qn_add_activation(qn_emitter *e, const qn_activation *activation, qn_coding result) {
    qn_id x = qn_value_as(e, activation->x, e->codings[activation->x].exact);
    if (activation->slope != HL_NO_VALUE)
        return qn_combine(e, activation->op, x, activation->slope, result);
    x = qn_unshaped(e, x);
    const qn_form form = qn_form_of(e, x);
    qn_node node = {activation->op, .inputs = {x}, {qn_real("alpha", activation->alpha)}};
    qn_coding made = result;
    if (strcmp(activation->op, "HardSigmoid") == 0) {
        node.attributes[1] = qn_real("beta", activation->beta);
        made = qn_wider(form.type, result.type) == QN_U16 ? QN_OF_SIGMOID : result;
    }
    x = qn_add_uniform(e, qn_coded_form(e, made, form.rank, form.dims), node);
    return qn_recoded(e, x, result);
}
