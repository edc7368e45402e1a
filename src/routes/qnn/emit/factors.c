// Finding the integers and the scales that quantised weights were made of.
#include "src/rewrite/match.h"
#include "src/routes/qnn/emit/weights.h"

#define NONE HL_NO_VALUE

enum { LONGEST_CHAIN = 24 };

static qn_spread repeated(hl_graph *graph, double number, const hl_shape *shape) {
    const int64_t count = hl_shape_elements(shape);
    return (qn_spread){hl_graph_scalar(graph, HL_F32, 1, number), 0, count > 1, {{count, 0}}};
}

static float number_of(const hl_graph *graph, hl_value value) {
    return hl_number_of(graph, &graph->nodes.items[qn_spread_of(graph, value).base]);
}

// The input that leads to the integers, or -1. A transposed convolution pads its weights.
static int main_input(const hl_graph *graph, const hl_node *node) {
    switch (node->op) {
    case HL_OP_VIEW:
    case HL_OP_GATHER:
        return 0;
    case HL_OP_CAST:
        return hl_is_integer(node->shape.type) ? -1 : 0;
    case HL_OP_BINARY:
        return node->kind == HL_SUB || node->kind == HL_MUL ? 0 : -1;
    case HL_OP_CONCAT: {
        const int64_t added = hl_graph_shape(graph, node->inputs[0])->dims[node->axis];
        return added == 1 && node->inputs[2] == NONE ? 1 : -1;
    }
    default:
        return -1;
    }
}

// What has been found on the way up from the integers.
typedef struct chain {
    qn_factors f;
    bool has_zeros, has_scales;
} chain;

static bool take_operand(qn_emitter *e, const hl_node *node, chain *c) {
    const hl_shape x = qn_node_at(e, node->inputs[0]).shape;
    const hl_shape other = qn_node_at(e, node->inputs[1]).shape;
    if (!hl_same_dims(&x, &node->shape))
        return false;
    if (c->has_scales) {
        c->f.factor *= number_of(e->graph, node->inputs[1]);
        return node->kind == HL_MUL && isfinite(c->f.factor);
    }
    if (node->kind == HL_SUB && c->has_zeros)
        return false;
    qn_spread *s = node->kind == HL_SUB ? &c->f.zeros : &c->f.scales;
    *(node->kind == HL_SUB ? &c->has_zeros : &c->has_scales) = true;
    *s = qn_spread_of(e->graph, node->inputs[1]);
    return qn_spread_broadcast(s, &other, &x);
}

// Gives an axis another size, if nothing changes along it.
static bool resize_axis(qn_spread *s, const hl_shape *from, const hl_shape *to, uint32_t axis) {
    int64_t strides[HL_MAX_RANK];
    hl_dense_strides(from, strides);
    strides[axis] = 0;
    qn_spread first = *s;
    return qn_spread_view(&first, from, strides, 0) && first.count == s->count &&
           memcmp(first.runs, s->runs, s->count * sizeof *s->runs) == 0 &&
           qn_spread_view(s, to, strides, 0);
}

// A gather or a padding with zeros does the same to the integers.
static bool take_rearrangement(qn_emitter *e, hl_node node, int input, qn_factors *f) {
    const hl_shape x = qn_node_at(e, node.inputs[input]).shape;
    if (!resize_axis(&f->zeros, &x, &node.shape, node.axis) ||
        !resize_axis(&f->scales, &x, &node.shape, node.axis))
        return false;
    hl_value codes =
        hl_graph_reshape(e->graph, qn_spread_value(e->graph, &f->codes), x.rank, x.dims);
    if (node.op == HL_OP_GATHER) {
        codes = hl_graph_gather(e->graph, codes, node.inputs[1], node.axis);
    } else {
        const qn_range fill = qn_constant_range(e, node.inputs[0]);
        const qn_range zero = qn_constant_range(e, f->zeros.base);
        if (fill.low != 0 || fill.high != 0 || zero.low != zero.high)
            return false;
        const hl_type type = qn_node_at(e, f->codes.base).shape.type;
        codes = hl_graph_pad(e->graph, codes, node.axis, 1, 0,
                             hl_graph_scalar(e->graph, type, x.rank, zero.low));
    }
    f->codes = qn_spread_of(e->graph, codes);
    return codes != NONE;
}

static bool take_node(qn_emitter *e, const hl_node *node, chain *c) {
    switch (node->op) {
    case HL_OP_VIEW:
        qn_spread_move(e->graph, &c->f.codes, node);
        return qn_spread_view(&c->f.zeros, &node->shape, node->strides, node->offset) &&
               qn_spread_view(&c->f.scales, &node->shape, node->strides, node->offset);
    case HL_OP_BINARY:
        return take_operand(e, node, c);
    case HL_OP_CAST:
        return true;
    default:
        return take_rearrangement(e, *node, main_input(e->graph, node), &c->f);
    }
}

bool qn_factorize(qn_emitter *e, hl_value value, qn_factors *out) {
    hl_node path[LONGEST_CHAIN];
    int length = 0;
    while (!hl_is_narrow(qn_node_at(e, value).shape.type)) {
        const hl_node node = qn_node_at(e, value);
        const int input = main_input(e->graph, &node);
        if (input < 0 || length == LONGEST_CHAIN)
            return false;
        path[length++] = node;
        value = node.inputs[input];
    }
    if (length == 0)
        return false;
    const hl_node *cast = &path[--length];
    const bool dequantizes = cast->quants[0].scale != 0;
    chain c = {{.codes = qn_spread_of(e->graph, value), .factor = 1}, dequantizes, dequantizes};
    c.f.zeros = repeated(e->graph, cast->quants[0].zero, &cast->shape);
    c.f.scales = repeated(e->graph, dequantizes ? cast->quants[0].scale : 1, &cast->shape);
    while (length-- > 0)
        if (e->graph->status != HL_OK || !take_node(e, &path[length], &c))
            return false;
    *out = c.f;
    return e->graph->status == HL_OK;
}

hl_value qn_shared_scales(qn_emitter *e, const qn_factors *f, int64_t count) {
    qn_spread thinned = f->scales;
    hl_shape shape;
    if (!qn_spread_thin(&thinned, count))
        return NONE;
    hl_value scales = hl_graph_cast(e->graph, qn_spread_value(e->graph, &thinned), HL_F32);
    if (!hl_graph_operand(e->graph, scales, &shape))
        return NONE;
    scales = HL_RESHAPE(e->graph, scales, hl_shape_elements(&shape));
    return f->factor == 1 ? scales
                          : hl_graph_binary(e->graph, HL_MUL, scales,
                                            hl_graph_scalar(e->graph, HL_F32, 1, f->factor));
}

// Weights of 8 bits end the search at once.
static bool holds_nibbles(const hl_tensor *tensor, int least) {
    const size_t count = (size_t)hl_shape_elements(&tensor->shape);
    bool all = true;
    if (tensor->shape.type == HL_F32) {
        for (const float *x = (const float *)tensor->data, *end = x + count; all && x < end; x++)
            all = *x >= (float)least && *x < (float)least + 16 && *x == rintf(*x);
        return all;
    }
    if (tensor->shape.type != HL_I8 && (tensor->shape.type != HL_U8 || least < 0))
        return false;
    for (size_t i = 0; all && i < count; i++)
        all = (uint8_t)(tensor->data[i] - least) < 16;
    return all;
}

bool qn_are_nibbles(qn_emitter *e, hl_value value, int least) {
    hl_node node = qn_node_at(e, value);
    while (node.op == HL_OP_VIEW ||
           (node.op == HL_OP_CAST && node.shape.type == HL_F32 && !hl_is_quantized(&node))) {
        value = node.inputs[0];
        node = qn_node_at(e, value);
    }
    if (node.op == HL_OP_BINARY && node.kind == HL_AND)
        return least == 0 && qn_constant_range(e, node.inputs[1]).low >= 0 &&
               qn_constant_range(e, node.inputs[1]).high < 16;
    return node.op == HL_OP_CONSTANT && holds_nibbles(hl_constant_tensor(e->graph, value), least);
}

void qn_fill_nibbles(const hl_tensor *source, const qn_form *form, void *data) {
    for (size_t i = 0; i < source->bytes; i++)
        ((uint8_t *)data)[i / 2] |= (uint8_t)((source->data[i] & 15) << (i % 2 * 4));
}
