// Attention is cut into one block for each head, which Qualcomm's tools call mha2sha. Walking
// backwards, a node that is cut asks for its operands in pieces, as far up as the weights of the
// projections. A value that is also needed whole is its pieces joined, so no work is done twice.
#include <stdlib.h>

#include "src/rewrite/match.h"
#include "src/rewrite/rebuild.h"

#define NONE HL_NO_VALUE

// With more, the first of three axes is taken for a batch.
enum { MOST_HEADS = 256 };

// Equal pieces along an axis. Fewer than two stand for the whole.
typedef struct cut {
    uint32_t axis;
    int64_t pieces;
} cut;

typedef struct plan {
    cut cut;
    cut inputs[HL_MAX_INPUTS];
    hl_value *pieces;
} plan;

// The pieces of an operand whose axis is that of the result, or is shared among neighbours.
static bool follow(const hl_node *x, cut c, cut *out) {
    const int64_t size = x ? x->shape.dims[c.axis] : 1;
    *out = (cut){c.axis, size < c.pieces ? size : c.pieces};
    return size % c.pieces == 0 || c.pieces % size == 0;
}

static bool follow_all(const hl_graph *graph, const hl_node *node, cut c, cut *out) {
    bool ok = true;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        ok &= follow(hl_input(graph, node, i), c, &out[i]);
    return ok;
}

// The axis must run once through one of the source, and the others stay inside or outside that.
static bool cut_view(const hl_node *view, const hl_shape *x, cut c, cut *out) {
    const int64_t step = view->strides[c.axis], span = step * view->shape.dims[c.axis];
    int64_t inner = 0;
    if (step == 0)
        return true;
    for (uint32_t axis = 0; axis < view->shape.rank; axis++)
        if (axis != c.axis && view->strides[axis] % span != 0)
            inner += view->strides[axis] * (view->shape.dims[axis] - 1);
    for (uint32_t axis = 0; inner < step && view->offset % span == 0 && axis < x->rank; axis++) {
        *out = (cut){axis, c.pieces};
        if (hl_axes_size(x, axis, x->rank) == span && x->dims[axis] % c.pieces == 0)
            return true;
    }
    return false;
}

// Whether a node can be computed in pieces, and from which pieces of its inputs.
static bool cut_node(const hl_graph *graph, const hl_node *node, cut c, cut *out) {
    const uint32_t last = node->shape.rank - 1;
    switch (node->op) {
    case HL_OP_CONSTANT:
        return !hl_is_blocked(node->shape.type) || c.axis + 1 == last;
    case HL_OP_VIEW:
        return cut_view(node, &hl_input(graph, node, 0)->shape, c, out);
    case HL_OP_CAST:
    case HL_OP_UNARY:
    case HL_OP_BINARY:
    case HL_OP_CLAMP:
    case HL_OP_SELECT:
        return follow_all(graph, node, c, out);
    case HL_OP_RMS_NORM:
    case HL_OP_LAYER_NORM:
    case HL_OP_SOFTMAX:
    case HL_OP_ROPE:
        return c.axis != last && follow_all(graph, node, c, out);
    case HL_OP_CONCAT:
    case HL_OP_SCATTER_ELEMENTS:
        return c.axis != node->axis && follow_all(graph, node, c, out);
    case HL_OP_MATMUL:
        if (c.axis != last)
            return c.axis + 1 != last && follow_all(graph, node, c, out);
        out[1] = (cut){last - 1, c.pieces};
        return follow(hl_input(graph, node, 2), c, &out[2]);
    case HL_OP_ATTENTION:
        return c.axis == 2 && follow_all(graph, node, (cut){1, c.pieces}, out);
    default:
        return false;
    }
}

static bool is_quantization(const hl_node *node) {
    return node->op == HL_OP_CAST && node->result.scale != 0;
}

// Blocks have no views, so only constant ones can be cut. And nothing may come between an op and
// the quantisation of its result, or the op would work on floats.
static bool can_cut(const hl_graph *graph, const hl_node *node, cut c, cut *out) {
    cut unused[HL_MAX_INPUTS] = {{0}};
    bool ok = (node->op == HL_OP_CONSTANT || !hl_is_blocked(node->shape.type)) &&
              cut_node(graph, node, c, out);
    for (int i = 0; ok && i < HL_MAX_INPUTS; i++) {
        const hl_node *x = hl_input(graph, node, i);
        if (out[i].pieces > 1 && hl_is_blocked(x->shape.type))
            ok = x->op == HL_OP_CONSTANT && cut_node(graph, x, out[i], unused);
    }
    return ok && (!is_quantization(node) || cut_node(graph, hl_input(graph, node, 0), c, unused));
}

// The heads of a node that ends attention, or that quantises its result.
static cut heads_of(const hl_graph *graph, const hl_node *node) {
    if (is_quantization(node))
        node = hl_input(graph, node, 0);
    if (node->op == HL_OP_ATTENTION)
        return (cut){2, node->shape.dims[2]};
    if (node->op != HL_OP_MATMUL || node->shape.rank < 3 || hl_input(graph, node, 1)->is_constant)
        return (cut){0};
    const hl_node *weights = hl_input(graph, node, 0);
    while (weights->op == HL_OP_CAST || weights->op == HL_OP_VIEW || weights->op == HL_OP_SELECT)
        weights = hl_input(graph, weights, weights->op == HL_OP_SELECT ? 2 : 0);
    return (cut){node->shape.rank - 3, weights->op == HL_OP_SOFTMAX ? hl_dim(&node->shape, -3) : 0};
}

// Of several users, the last has its way, and the others slice the whole.
static void make_plans(const hl_graph *graph, plan *plans) {
    for (size_t i = graph->nodes.count; i-- > 0;) {
        const hl_node *node = &graph->nodes.items[i];
        plan *p = &plans[i];
        const cut heads = heads_of(graph, node);
        if (heads.pieces > 1 && heads.pieces <= MOST_HEADS)
            p->cut = heads;
        if (p->cut.pieces < 2 || !can_cut(graph, node, p->cut, p->inputs)) {
            *p = (plan){0};
            continue;
        }
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (p->inputs[j].pieces > 1 && plans[node->inputs[j]].cut.pieces < 2)
                plans[node->inputs[j]].cut = p->inputs[j];
    }
}

static hl_value take_rows(hl_graph *graph, hl_value x, int64_t first, int64_t count) {
    hl_shape shape = hl_shape_of(graph, x);
    const int64_t matrices = hl_axes_size(&shape, 0, shape.rank - 2);
    int64_t *rows = hl_zeroed((size_t)(matrices * count), sizeof *rows);
    if (!rows)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    for (int64_t i = 0; i < matrices * count; i++)
        rows[i] = first + i % count;
    shape.type = HL_I64;
    shape.dims[--shape.rank - 1] = count;
    const hl_value y = hl_graph_gather_rows(graph, x, hl_graph_constant(graph, &shape, rows));
    free(rows);
    return y;
}

// A piece of a constant is a constant at once, so weights look to a route as they did before.
static hl_value slice(hl_graph *graph, hl_value x, cut c, int64_t piece) {
    const hl_shape shape = hl_shape_of(graph, x);
    const int64_t count = shape.dims[c.axis] / c.pieces;
    const hl_value y = hl_is_blocked(shape.type)
                           ? take_rows(graph, x, piece * count, count)
                           : hl_graph_slice(graph, x, c.axis, piece * count, count, 1);
    if (hl_constant_tensor(graph, x))
        hl_graph_read(graph, y);
    return y;
}

static hl_value piece_of(hl_rebuild *r, hl_value old, cut c, int64_t piece) {
    const plan *p = (plan *)r->context + old;
    return p->cut.axis == c.axis && p->cut.pieces == c.pieces
               ? p->pieces[piece]
               : slice(r->graph, r->values[old], c, piece);
}

static hl_value build_piece(hl_rebuild *r, hl_value old, int64_t piece) {
    const plan *p = (plan *)r->context + old;
    hl_node node = hl_renewed(r, old);
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (p->inputs[i].pieces > 1)
            node.inputs[i] = piece_of(r, r->old[old].inputs[i], p->inputs[i],
                                      piece * p->inputs[i].pieces / p->cut.pieces);
    const int64_t span = node.strides[p->cut.axis] * node.shape.dims[p->cut.axis];
    if (node.op == HL_OP_VIEW && span > 0) {
        for (uint32_t axis = 0; axis < node.shape.rank; axis++)
            if (node.strides[axis] % span == 0)
                node.strides[axis] /= p->cut.pieces;
        node.offset /= p->cut.pieces;
    }
    node.shape.dims[p->cut.axis] /= p->cut.pieces;
    return hl_graph_add(r->graph, node);
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    plan *p = (plan *)r->context + old;
    const hl_node *node = &r->old[old];
    const bool is_dequantization = node->op == HL_OP_CAST && node->quants[0].scale != 0;
    const bool is_joined =
        p->cut.pieces > 1 && !node->is_constant && node->op != HL_OP_VIEW && !is_dequantization;
    const hl_value whole = is_joined ? NONE : hl_graph_add(r->graph, hl_renewed(r, old));
    p->pieces = p->cut.pieces > 1 ? hl_zeroed((size_t)p->cut.pieces, sizeof *p->pieces) : NULL;
    if (p->cut.pieces > 1 && !p->pieces)
        return hl_graph_settle(r->graph, hl_fail_memory(&r->graph->error), NONE);
    for (int64_t i = 0; p->pieces && i < p->cut.pieces; i++)
        p->pieces[i] =
            node->op == HL_OP_CONSTANT ? slice(r->graph, whole, p->cut, i) : build_piece(r, old, i);
    return is_joined ? hl_graph_concat(r->graph, p->pieces, (uint32_t)p->cut.pieces, p->cut.axis)
                     : whole;
}

hl_status hl_split_heads(hl_graph *graph, hl_error *err) {
    const size_t count = graph->nodes.count;
    plan *plans = hl_zeroed(count, sizeof *plans);
    if (!plans)
        return hl_fail_memory(err);
    make_plans(graph, plans);
    const hl_status status = hl_graph_rebuild(graph, visit, plans, err);
    for (size_t i = 0; i < count; i++)
        free(plans[i].pieces);
    free(plans);
    return status;
}
