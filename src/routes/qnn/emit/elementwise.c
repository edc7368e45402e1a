// Casts, and the ops that treat each element on its own.
#include <math.h>

#include "src/routes/qnn/edge.h"
#include "src/routes/qnn/emit/compose.h"

static hl_type type_of(const qn_emitter *e, hl_value value) {
    return qn_node_at(e, value).shape.type;
}

static bool is_truth(const qn_emitter *e, hl_value value) {
    return type_of(e, value) == HL_U8 && qn_is_within(qn_range_of(e, value), 0, 1);
}

static bool is_scalar(const qn_emitter *e, hl_value value, double *out_number) {
    const hl_shape shape = qn_node_at(e, value).shape;
    return hl_shape_elements(&shape) == 1 && qn_is_uniform(e, value, out_number);
}

static bool is_number(const qn_emitter *e, hl_value value, double number) {
    double found;
    return is_scalar(e, value, &found) && found == number;
}

// QNN reads an infinity as 65536, and a NaN as more.
static qn_id integers_of_floats(qn_emitter *e, qn_id x, hl_type type) {
    const qn_range all = qn_range_of_type(type);
    if (hl_is_narrow(type)) {
        x = qn_where(e, qn_apply(e, "Equal", x, x), x, qn_number(e, x, 0));
        return qn_clip(e, qn_convert(e, x, QN_I32), all.low, all.high);
    }
    // Either may stand for a number that FP16 could not hold, and this type could.
    const qn_id y = qn_convert(e, x, QN_I32);
    qn_require_below(e, y, e->target->floats == QN_F16 ? 65536 : INT32_MAX);
    return y;
}

static qn_id floats_of_integers(qn_emitter *e, hl_value value, hl_type type) {
    const qn_type floats = e->target->floats;
    if (e->target->no_floats)
        return qn_decline(e, "%s", e->target->no_floats);
    if (is_truth(e, value))
        return qn_convert(e, qn_truths(e, value), floats);
    const qn_whole x = qn_whole_of(e, value);
    // Just 65536 gives the bits of an infinity, and all above it those of a NaN.
    const bool fits = floats == QN_F32 || qn_is_within(x.range, -65536, 65536);
    if (!fits && type != HL_F16)
        qn_require_below(e, x.tensor, (int64_t)QN_GREATEST_HALF + 1);
    return qn_convert(e, fits ? x.tensor : qn_clip(e, x.tensor, -65536, 65536), floats);
}

static bool has_16_bits(hl_type type) {
    return type == HL_U16 || type == HL_I16;
}

// Whether the node is the step of a spelled-out quantisation, or dequantisation, at which codes of
// 16 bits are floats. Front ends spell one out if it has many scales, or one that is an input.
static bool has_codes_as_floats(const qn_emitter *e, const hl_node *node) {
    hl_node x = qn_node_at(e, node->inputs[0]);
    if (node->op == HL_OP_BINARY)
        return node->kind == HL_SUB && x.op == HL_OP_CAST && !x.is_constant &&
               !hl_is_quantized(&x) && has_16_bits(type_of(e, x.inputs[0]));
    if (x.op == HL_OP_BINARY && x.kind == HL_ADD)
        x = qn_node_at(e, x.inputs[0]);
    return has_16_bits(node->shape.type) && x.op == HL_OP_UNARY && x.kind == HL_ROUND;
}

static void check_codes(qn_emitter *e, const hl_node *node) {
    if (e->target->floats == QN_F16 && has_codes_as_floats(e, node))
        qn_decline(e, "FP16 cannot hold codes of 16 bits; give the tensor one constant scale");
}

qn_id qn_emit_cast(qn_emitter *e, const hl_node *node) {
    const hl_value x = node->inputs[0];
    const hl_type from = type_of(e, x), to = node->shape.type;
    check_codes(e, node);
    if (hl_is_blocked(to))
        return qn_decline(e, "QNN cannot make blocks of %s; keep this tensor in f16",
                          hl_type_name(to));
    if (to == HL_BF16)
        return qn_decline(e, "QNN cannot round to bf16; keep this tensor in f16");
    if (hl_is_integer(to) && !hl_is_integer(from))
        return integers_of_floats(e, qn_floats(e, x), to);
    if (hl_is_integer(to)) {
        qn_whole y = qn_whole_of(e, x);
        y.type = to;
        return qn_settle(e, y).tensor;
    }
    const qn_id y = hl_is_integer(from) ? floats_of_integers(e, x, to) : qn_floats(e, x);
    return to == HL_F16 ? qn_convert(e, qn_convert(e, y, QN_F16), e->target->floats) : y;
}

// Whether it rounds a quotient by a scale that the graph works out, as DynamicQuantizeLinear does.
static bool quantizes_dynamically(const qn_emitter *e, const hl_node *node) {
    const hl_node quotient = qn_node_at(e, node->inputs[0]);
    if (node->kind != HL_ROUND || quotient.op != HL_OP_BINARY || quotient.kind != HL_DIV)
        return false;
    hl_node scale = qn_node_at(e, quotient.inputs[1]);
    while (scale.op == HL_OP_VIEW || scale.op == HL_OP_CAST || scale.op == HL_OP_GATHER)
        scale = qn_node_at(e, scale.inputs[0]);
    return !scale.is_constant && scale.op != HL_OP_LOAD;
}

qn_id qn_emit_unary(qn_emitter *e, const hl_node *node) {
    if (e->target->floats == QN_F16 && quantizes_dynamically(e, node))
        return qn_decline(e, "a scale that is worked out in FP16 would put quantised numbers a "
                             "step off; quantise the model with fixed scales");
    if (!hl_is_integer(node->shape.type))
        return qn_function(e, (hl_unary)node->kind, qn_floats(e, node->inputs[0]));
    const qn_whole x = qn_whole_of(e, node->inputs[0]);
    if (node->kind == HL_SIGN)
        return qn_clip(e, x.tensor, -1, 1);
    const qn_whole zero = {qn_number(e, x.tensor, 0), x.type, {0, 0}};
    const qn_id negated = qn_combine_wholes(e, HL_SUB, zero, x).tensor;
    return node->kind == HL_NEG ? negated
                                : qn_where(e, qn_with(e, "Less", x.tensor, 0), negated, x.tensor);
}

// An epsilon is there to keep a divisor above 0, so it must not be rounded to that.
static double kept_positive(const qn_emitter *e, double number) {
    return number > 0 && e->target->floats == QN_F16 ? fmax(number, 0x1p-24) : number;
}

qn_id qn_emit_clamp(qn_emitter *e, const hl_node *node) {
    const qn_id x = qn_floats(e, node->inputs[0]);
    if (node->low == 0 && node->high == INFINITY)
        return qn_map(e, "Relu", x);
    return qn_clip(e, x, kept_positive(e, fminf(node->low, node->high)), node->high);
}

static const char *const plain_ops[] = {
    [HL_ADD] = "Add", [HL_SUB] = "Sub",     [HL_MUL] = "Mul",   [HL_MIN] = "Min",
    [HL_MAX] = "Max", [HL_EQUAL] = "Equal", [HL_LESS] = "Less", [HL_LESS_EQUAL] = "LessOrEqual",
};

// Whether a value comes, through a little arithmetic, from a function that makes infinities and
// NaNs of everyday numbers. To guard all arithmetic against those would cost too much.
// NOLINTNEXTLINE(misc-no-recursion): it is `steps` deep at most.
static bool may_be_unbounded(const qn_emitter *e, hl_value value, int steps) {
    const hl_node node = qn_node_at(e, value);
    if (node.is_constant)
        return false;
    if (node.op == HL_OP_UNARY && node.kind >= HL_EXP && node.kind <= HL_LOG1P)
        return true;
    const bool is_sum = node.op == HL_OP_BINARY && node.kind <= HL_MUL;
    if (steps == 0 ||
        !(is_sum || node.op == HL_OP_VIEW || (node.op == HL_OP_UNARY && node.kind == HL_NEG)))
        return false;
    return may_be_unbounded(e, node.inputs[0], steps - 1) ||
           (is_sum && may_be_unbounded(e, node.inputs[1], steps - 1));
}

// HL_ADD, HL_SUB or HL_MUL.
static qn_id arithmetic(qn_emitter *e, const hl_node *node, qn_id a, qn_id b) {
    const qn_id y = qn_apply(e, plain_ops[node->kind], a, b);
    if (e->target->floats == QN_F32 ||
        !(may_be_unbounded(e, node->inputs[0], 2) || may_be_unbounded(e, node->inputs[1], 2)))
        return y;
    if (qn_is_within(qn_range_of(e, node->inputs[1]), node->kind == HL_MUL ? 0x1p-24 : -65504,
                     65504))
        return qn_unless_unbounded(e, a, y);
    if (node->kind == HL_MUL)
        return qn_multiply_unbounded(e, a, b);
    return qn_add_unbounded(e, a, node->kind == HL_SUB ? qn_map(e, "Neg", b) : b);
}

static qn_id operand_of(qn_emitter *e, const hl_node *node, int input) {
    double number;
    if ((node->kind == HL_ADD || node->kind == HL_MAX) &&
        is_scalar(e, node->inputs[input], &number) && kept_positive(e, number) != number)
        return qn_scalar(e, QN_F16, node->shape.rank, kept_positive(e, number));
    return qn_floats(e, node->inputs[input]);
}

// A huge negative factor makes a mask, and may stand for an infinity. Any other huge or tiny number
// is a scale, which FP16 would change by more than 3%.
static void check_scale(qn_emitter *e, const hl_node *node, int input) {
    double scale;
    if (e->target->floats != QN_F16 || (node->kind != HL_MUL && node->kind != HL_DIV) ||
        !is_scalar(e, node->inputs[input], &scale) || scale == 0 || isinf(scale))
        return;
    if (fabs(scale) < 0x1p-20 || (node->kind == HL_DIV ? fabs(scale) : scale) > QN_GREATEST_HALF)
        qn_decline(e, "QNN's floats are FP16, which cannot hold the scale %g; use fallback=hvx",
                   scale);
}

static qn_id combine_floats(qn_emitter *e, const hl_node *node) {
    const qn_id a = operand_of(e, node, 0), b = operand_of(e, node, 1);
    double exponent;
    check_codes(e, node);
    check_scale(e, node, 0);
    check_scale(e, node, 1);
    switch (node->kind) {
    case HL_ADD:
    case HL_SUB:
    case HL_MUL:
        return arithmetic(e, node, a, b);
    case HL_DIV:
        if (!may_be_unbounded(e, node->inputs[0], 2) &&
            qn_least_magnitude(e, node->inputs[1]) >= 0x1p-13 &&
            qn_is_within(qn_range_of(e, node->inputs[1]), -0x1p13, 0x1p13))
            return qn_apply(e, "Div", a, b);
        return qn_divide(e, a, b);
    case HL_SWIGLU:
        return qn_apply(e, "Mul", qn_function(e, HL_SILU, a), b);
    case HL_MIN:
    case HL_MAX:
        return qn_keep_nan(e, a, qn_keep_nan(e, b, qn_apply(e, plain_ops[node->kind], a, b)));
    case HL_POW:
        return is_scalar(e, node->inputs[1], &exponent) && fabs(exponent) >= 0x1p-4 &&
                       fabs(exponent) <= 64
                   ? qn_fixed_power(e, a, exponent)
                   : qn_power(e, a, b);
    case HL_REMAINDER:
        return qn_remainder(e, a, b, qn_least_magnitude(e, node->inputs[1]));
    default:
        return node->kind < HL_COUNT(plain_ops) && plain_ops[node->kind]
                   ? qn_apply(e, plain_ops[node->kind], a, b)
                   : qn_decline(e, "QNN lacks this function; use fallback=hvx");
    }
}

// NULL if truths have no such op.
static const char *logical_op(hl_binary kind) {
    return kind == HL_AND || kind == HL_MIN || kind == HL_MUL ? "And"
           : kind == HL_OR || kind == HL_MAX                  ? "Or"
           : kind == HL_XOR                                   ? "Xor"
                                                              : NULL;
}

qn_id qn_emit_binary(qn_emitter *e, const hl_node *node) {
    const hl_binary kind = (hl_binary)node->kind;
    const hl_value left = node->inputs[0], right = node->inputs[1];
    if (!hl_is_integer(type_of(e, left)))
        return combine_floats(e, node);
    if (kind == HL_EQUAL && is_truth(e, left) && is_number(e, right, 0))
        return qn_map(e, "Not", qn_truths(e, left));
    if (logical_op(kind) && is_truth(e, left) && is_truth(e, right)) {
        const qn_id a = qn_truths(e, left);
        return qn_apply(e, logical_op(kind), a, qn_truths(e, right));
    }
    const qn_whole a = qn_whole_of(e, left), b = qn_whole_of(e, right);
    if (kind >= HL_EQUAL && kind <= HL_LESS_EQUAL)
        return qn_apply(e, plain_ops[kind], a.tensor, b.tensor);
    return qn_combine_wholes(e, kind, a, b).tensor;
}

// Whether it is x < 0 ? x * slope : x, with one constant slope.
static bool is_leaky_relu(const qn_emitter *e, const hl_node *node, double *out_slope) {
    const hl_node test = qn_node_at(e, node->inputs[0]), scaled = qn_node_at(e, node->inputs[1]);
    const hl_value x = node->inputs[2];
    const hl_shape shape = qn_node_at(e, x).shape;
    return test.op == HL_OP_BINARY && test.kind == HL_LESS && test.inputs[0] == x &&
           is_number(e, test.inputs[1], 0) && scaled.op == HL_OP_BINARY && scaled.kind == HL_MUL &&
           scaled.inputs[0] == x && qn_is_uniform(e, scaled.inputs[1], out_slope) &&
           hl_same_dims(&shape, &node->shape);
}

qn_id qn_emit_select(qn_emitter *e, const hl_node *node) {
    const bool whole = hl_is_integer(node->shape.type);
    double slope;
    if (!whole && is_leaky_relu(e, node, &slope)) {
        const qn_id x = qn_floats(e, node->inputs[2]);
        return QN_ADD(e, qn_form_of(e, x), "LeakyRelu", {x}, {qn_real("alpha", (float)slope)});
    }
    qn_id (*const operand)(qn_emitter *, hl_value) = whole ? qn_integers : qn_floats;
    const qn_id condition = qn_truths(e, node->inputs[0]), a = operand(e, node->inputs[1]);
    return qn_where(e, condition, a, operand(e, node->inputs[2]));
}
