// Bounds on values. A front end makes several ops of one, and the model has no scale for what lies
// between them, so these give it one.
#include "src/routes/qnn/emit/coded.h"

static const qn_range unbounded = {-INFINITY, INFINITY};

static qn_range between(double a, double b) {
    return isnan(a) || isnan(b) ? unbounded : (qn_range){fmin(a, b), fmax(a, b)};
}

static qn_range hull(qn_range a, qn_range b) {
    return (qn_range){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static qn_range scaled(qn_range x, double factor) {
    return between(x.low * factor, x.high * factor);
}

static qn_range sum(qn_range a, qn_range b) {
    return between(a.low + b.low, a.high + b.high);
}

static qn_range product(qn_range a, qn_range b) {
    return hull(scaled(a, b.low), scaled(a, b.high));
}

static qn_range clamped(qn_range x, double low, double high) {
    return (qn_range){fmin(fmax(x.low, low), high), fmin(fmax(x.high, low), high)};
}

qn_range qn_coding_range(qn_coding c) {
    const double top = c.type == QN_U8 ? UINT8_MAX : UINT16_MAX;
    return scaled((qn_range){-c.quant.zero, top - c.quant.zero}, c.quant.scale);
}

qn_coding qn_fitting(qn_range range) {
    range = hull(range, (qn_range){0, 0});
    // One step is spare, as the zero must be a whole number of them.
    const float scale =
        range.high > range.low ? (float)((range.high - range.low) / (UINT16_MAX - 1)) : 1;
    return isnormal(scale) ? (qn_coding){QN_U16, {scale, (int32_t)ceil(-range.low / scale)}}
                           : QN_FLOATS;
}

static hl_value under_views(const qn_emitter *e, hl_value value) {
    while (qn_node_at(e, value).op == HL_OP_VIEW)
        value = qn_node_at(e, value).inputs[0];
    return value;
}

static qn_coding own_coding(const qn_emitter *e, hl_value constant) {
    const hl_node node = qn_node_at(e, under_views(e, constant));
    return node.op == HL_OP_CAST && node.quants[0].scale != 0
               ? qn_coding_of(qn_node_at(e, node.inputs[0]).shape.type, node.quants[0])
               : QN_FLOATS;
}

qn_range qn_constant_range(const qn_emitter *e, hl_value constant) {
    const hl_value base = under_views(e, constant);
    const hl_shape shape = qn_node_at(e, base).shape;
    const qn_coding own = own_coding(e, base);
    if (qn_has_codes(own) && hl_shape_elements(&shape) > 1)
        return qn_coding_range(own);
    const float *numbers = hl_graph_read(e->graph, hl_graph_cast(e->graph, base, HL_F32));
    qn_range range = numbers ? between(numbers[0], numbers[0]) : unbounded;
    for (int64_t i = hl_shape_elements(&shape); numbers && i-- > 1;)
        range = hull(range, between(numbers[i], numbers[i]));
    return range;
}

// A single number is exact in 8 bits.
qn_coding qn_constant_coding(const qn_emitter *e, hl_value constant) {
    const qn_range range = qn_constant_range(e, constant);
    const float step = (float)(fabs(range.low) / UINT8_MAX);
    if (range.low == range.high && isnormal(step / 256))
        return (qn_coding){QN_U8, {step, range.low < 0 ? UINT8_MAX : 0}};
    const qn_coding own = own_coding(e, constant);
    return qn_has_codes(own) ? own : qn_fitting(range);
}

qn_coding qn_product_coding(const qn_emitter *e, qn_id a, qn_id b) {
    const qn_coding first = qn_tensor_coding(e, a), second = qn_tensor_coding(e, b);
    return qn_has_codes(first) && qn_has_codes(second)
               ? qn_fitting(product(qn_coding_range(first), qn_coding_range(second)))
               : QN_FLOATS;
}

// The gated functions lie between a small dip and max(x, 0).
static qn_range gated(qn_range x) {
    return (qn_range){-0.375, fmax(x.high, 0)};
}

// Functions that spread their results widely have no bounds here, as 16 bits would lose the small.
static qn_range unary_range(hl_unary kind, qn_range x) {
    switch (kind) {
    case HL_SILU:
    case HL_GELU:
    case HL_HARD_SWISH:
        return gated(x);
    case HL_ABS:
        return (qn_range){0, fmax(-x.low, x.high)};
    case HL_NEG:
        return scaled(x, -1);
    case HL_SIGMOID:
        return (qn_range){0, 1};
    case HL_TANH:
    case HL_SIN:
    case HL_COS:
        return (qn_range){-1, 1};
    case HL_EXP:
        return x.high <= 0 ? (qn_range){0, 1} : unbounded;
    case HL_LOG1P:
        return x.low >= 0 ? (qn_range){0, log1p(x.high)} : unbounded;
    default:
        return unbounded;
    }
}

static qn_range binary_range(hl_binary kind, qn_range a, qn_range b) {
    switch (kind) {
    case HL_ADD:
        return sum(a, b);
    case HL_SUB:
        return sum(a, scaled(b, -1));
    case HL_MUL:
        return product(a, b);
    case HL_DIV:
        return b.low == b.high ? scaled(a, 1 / b.low) : unbounded;
    case HL_SWIGLU:
        return product(gated(a), b);
    case HL_MIN:
        return (qn_range){fmin(a.low, b.low), fmin(a.high, b.high)};
    case HL_MAX:
        return (qn_range){fmax(a.low, b.low), fmax(a.high, b.high)};
    default:
        return unbounded;
    }
}

static qn_range resampled_range(const qn_emitter *e, const hl_node *node, qn_range x) {
    const hl_tensor *table = hl_constant_tensor(e->graph, node->inputs[2]);
    const float *weights = (const float *)table->data;
    const int64_t taps = table->shape.dims[1];
    qn_range all = {0, 0}, row = all;
    for (int64_t i = 0; i < hl_shape_elements(&table->shape); i++) {
        row = i % taps == 0 ? scaled(x, weights[i]) : sum(row, scaled(x, weights[i]));
        all = hull(all, row);
    }
    return all;
}

qn_range qn_result_range(const qn_emitter *e, const hl_node *node, const qn_range *operands) {
    qn_range x = operands[0];
    if (qn_only_picks(node))
        return x;
    switch (node->op) {
    case HL_OP_UNARY:
        return unary_range((hl_unary)node->kind, x);
    case HL_OP_BINARY:
        return binary_range((hl_binary)node->kind, x, operands[1]);
    case HL_OP_CLAMP:
        return clamped(x, node->low, node->high);
    case HL_OP_CONV:
        return clamped(unbounded, node->low, node->high);
    case HL_OP_SELECT:
        return hull(operands[1], operands[2]);
    case HL_OP_CONCAT:
        for (int i = 1; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++)
            x = hull(x, operands[i]);
        return x;
    case HL_OP_REDUCE:
        return node->kind == HL_MEAN
                   ? x
                   : scaled(x, (double)qn_node_at(e, node->inputs[0]).shape.dims[node->axis]);
    case HL_OP_POOL:
        x = hull(x, (qn_range){0, 0});
        return node->kind == HL_MEAN
                   ? x
                   : scaled(x, (double)node->window.sizes[0] * node->window.sizes[1]);
    case HL_OP_RESAMPLE:
        return resampled_range(e, node, x);
    case HL_OP_SOFTMAX:
        return (qn_range){0, 1};
    default:
        return unbounded;
    }
}

qn_range qn_operand_range(const hl_node *node, int input, qn_range result,
                          const qn_range *operands) {
    if (node->op == HL_OP_CLAMP)
        return clamped(result, node->low, node->high);
    if (node->op != HL_OP_BINARY)
        return unbounded;
    const qn_range other = operands[1 - input];
    switch (node->kind) {
    case HL_ADD:
        return sum(result, scaled(other, -1));
    case HL_SUB:
        return sum(input == 0 ? result : scaled(result, -1), other);
    case HL_MUL:
        return other.low == other.high && other.low != 0 ? scaled(result, 1 / other.low)
                                                         : unbounded;
    case HL_DIV:
        return input == 0 && other.low == other.high ? scaled(result, other.low) : unbounded;
    default:
        return unbounded;
    }
}
