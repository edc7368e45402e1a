// RoPE and attention, for which QNN has no ops of its own.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

static void fill_neighbours(const hl_tensor *source, const qn_form *form, void *data) {
    for (int32_t i = 0; i < form->dims[0]; i++)
        ((int32_t *)data)[i] = i ^ 1;
}

static qn_id partners(qn_emitter *e, hl_rope_pairs pairs, qn_id x, uint32_t axis, int64_t width) {
    if (pairs == HL_ROPE_HALVES) {
        const qn_id low = qn_slice(e, x, axis, 0, width / 2, 1);
        return qn_concat(e, qn_slice(e, x, axis, width / 2, width / 2, 1), low, axis);
    }
    const qn_form order = {.type = QN_I32, .rank = 1, .dims = {width}};
    const hl_value unread = hl_graph_scalar(e->graph, HL_I32, 1, 0);
    return qn_take(e, x, qn_constant(e, order, unread, fill_neighbours), axis);
}

qn_id qn_emit_rope(qn_emitter *e, const hl_node *node) {
    const uint32_t axis = node->shape.rank - 1;
    const int64_t first = node->offset, width = qn_node_at(e, node->inputs[1]).shape.dims[axis],
                  rest = node->shape.dims[axis] - first - width;
    const qn_id x = qn_floats(e, node->inputs[0]), cos = qn_floats(e, node->inputs[1]),
                sin = qn_floats(e, node->inputs[2]);
    const qn_id turning = qn_slice(e, x, axis, first, width, 1);
    const qn_id own = qn_apply(e, "Mul", turning, cos);
    const qn_id other = qn_apply(e, "Mul", partners(e, node->kind, turning, axis, width), sin);
    qn_id y = qn_apply(e, "Add", own, other);
    if (first > 0)
        y = qn_concat(e, qn_slice(e, x, axis, 0, first, 1), y, axis);
    return rest > 0 ? qn_concat(e, y, qn_slice(e, x, axis, first + width, rest, 1), axis) : y;
}

// x * y for each matrix of x, with y's shared among neighbours. The heads that share one become
// more rows of one product, so no key or value is repeated.
static qn_id shared_product(qn_emitter *e, qn_id x, qn_id y) {
    const qn_form a = qn_form_of(e, x), b = qn_form_of(e, y);
    if (e->status != HL_OK)
        return 0;
    const int64_t rows = a.dims[1] / b.dims[1] * a.dims[2];
    x = qn_reshape(e, x, 4, (int64_t[]){a.dims[0], b.dims[1], rows, a.dims[3]});
    const qn_id product = QN_ADD(
        e, qn_like(e, x, 4, (int64_t[]){a.dims[0], b.dims[1], rows, b.dims[3]}), "MatMul", {x, y});
    return qn_reshape(e, product, 4, (int64_t[]){a.dims[0], a.dims[1], a.dims[2], b.dims[3]});
}

// Keys or values, with as many batches as the queries have.
static qn_id for_each_batch(qn_emitter *e, hl_value value, int64_t batches) {
    const hl_shape shape = qn_node_at(e, value).shape;
    const int64_t *d = shape.dims, each = d[1] * d[2] * d[3];
    qn_id x = qn_floats(e, value);
    if (d[0] == batches)
        return x;
    x = qn_reshape(e, x, 3, (int64_t[]){d[0], 1, each});
    x = qn_repeat(e, x, (int64_t[]){d[0], batches / d[0], each});
    return qn_reshape(e, x, 4, (int64_t[]){batches, d[1], d[2], d[3]});
}

// Whether any is true along the last axis.
static qn_id any_in_row(qn_emitter *e, qn_id truths) {
    const qn_id ones = qn_convert(e, truths, e->target->floats);
    return qn_with(e, "Greater", qn_reduce_floats(e, HL_MAX, ones, 3), 0);
}

// A sink takes its share of the weights as one more score, which is then dropped.
static qn_id softmax_with_sinks(qn_emitter *e, qn_id scores, qn_id sinks, int64_t keys) {
    return qn_slice(e, qn_softmax(e, qn_concat(e, scores, sinks, 3), 3), 3, 0, keys, 1);
}

// The HTP computes with minus infinity as with -65536. So adding the mask does not hide a key whose
// score is huge, and a token that sees no key would get the mean of the values.
qn_id qn_emit_attention(qn_emitter *e, const hl_node *node) {
    const hl_shape keys = qn_node_at(e, node->inputs[1]).shape;
    const int64_t batches = node->shape.dims[0], depth = keys.dims[3];
    const bool has_terms = node->kind == HL_QUERY_WITH_TERMS;
    const double cap = node->high;
    const qn_id q = qn_floats(e, node->inputs[0]), k = for_each_batch(e, node->inputs[1], batches),
                v = for_each_batch(e, node->inputs[2], batches),
                mask = qn_floats(e, node->inputs[3]);
    // The scores could overflow before they are scaled.
    const qn_id scaled = qn_with(e, "Mul", has_terms ? qn_slice(e, q, 3, 0, depth, 1) : q,
                                 cap == 0 ? node->real : node->real / cap);
    qn_id scores = shared_product(e, scaled, qn_transpose(e, k, (int64_t[]){0, 1, 3, 2}));
    if (cap != 0)
        scores = qn_with(e, "Mul", qn_function(e, HL_TANH, scores), cap);
    const qn_id is_seen = mask ? qn_with(e, "Greater", mask, -INFINITY) : 0;
    if (mask) {
        const qn_id bias =
            has_terms ? qn_apply(e, "Mul", mask, qn_slice(e, q, 3, depth + HL_TERM_SLOPE, 1, 1))
                      : mask;
        scores = qn_where(e, is_seen, qn_apply(e, "Add", scores, bias), mask);
    }
    const qn_id weights =
        has_terms ? softmax_with_sinks(e, scores, qn_slice(e, q, 3, depth + HL_TERM_SINK, 1, 1),
                                       keys.dims[2])
                  : qn_softmax(e, scores, 3);
    qn_id y = shared_product(e, weights, v);
    if (mask)
        y = qn_where(e, any_in_row(e, is_seen), y, qn_number(e, y, 0));
    return qn_transpose(e, y, (int64_t[]){0, 2, 1, 3});
}
