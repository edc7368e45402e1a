// RoPE and attention, for which QNN has no ops of its own.
#include <math.h>

#include "src/routes/qnn/emit/emitter.h"

static qn_id combine(qn_emitter *e, const char *op, qn_id a, qn_id b) {
    return QN_ADD(e, qn_form_of(e, a), op, {a, b});
}

static qn_id slice_channels(qn_emitter *e, qn_id x, int64_t first, int64_t end) {
    qn_form form = qn_form_of(e, x);
    const int64_t axis = form.rank - 1;
    if (first == 0 && end == form.dims[axis])
        return x;
    form.dims[axis] = end - first;
    return QN_ADD(e, form, "Slice",
                  {x, qn_list(e, 1, &first), qn_list(e, 1, &end), qn_list(e, 1, &axis)});
}

static void fill_neighbours(const hl_tensor *source, const qn_form *form, void *data) {
    for (int32_t i = 0; i < form->dims[0]; i++)
        ((int32_t *)data)[i] = i ^ 1;
}

static qn_id partners(qn_emitter *e, hl_rope_pairs pairs, qn_id x) {
    const qn_form form = qn_form_of(e, x);
    const int64_t width = form.dims[form.rank - 1];
    const qn_attribute axis = qn_int("axis", form.rank - 1);
    if (pairs == HL_ROPE_HALVES) {
        const qn_id low = slice_channels(e, x, 0, width / 2);
        const qn_id high = slice_channels(e, x, width / 2, width);
        return QN_ADD(e, form, "Concat", {high, low}, {axis});
    }
    const qn_id order = qn_constant(e, (qn_form){.type = QN_I32, .rank = 1, .dims = {width}},
                                    hl_graph_scalar(e->graph, HL_I32, 1, 0), fill_neighbours);
    return QN_ADD(e, form, "Gather", {x, order}, {axis});
}

qn_id qn_emit_rope(qn_emitter *e, const hl_node *node) {
    const hl_shape table = qn_node_at(e, node->inputs[1]).shape;
    const int64_t first = node->offset, end = first + hl_dim(&table, -1),
                  length = hl_dim(&node->shape, -1);
    if (node->shape.rank > QN_MAX_RANK)
        return qn_decline(e, "QNN takes at most %d axes; merge some", QN_MAX_RANK);
    const qn_id x = qn_floats(e, node->inputs[0]), cos = qn_floats(e, node->inputs[1]),
                sin = qn_floats(e, node->inputs[2]);
    const qn_id turning = slice_channels(e, x, first, end);
    const qn_id own = combine(e, "Mul", turning, cos);
    const qn_id other = combine(e, "Mul", partners(e, node->kind, turning), sin);
    const qn_id turned = combine(e, "Add", own, other);
    if (turning == x)
        return turned;
    qn_node join = {.op = "Concat", .attributes = {qn_int("axis", node->shape.rank - 1)}};
    qn_id *piece = join.inputs;
    if (first > 0)
        *piece++ = slice_channels(e, x, 0, first);
    *piece++ = turned;
    if (end < length)
        *piece = slice_channels(e, x, end, length);
    return qn_add(e, qn_form_of(e, x), join);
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
    const int64_t repeated[] = {d[0], batches / d[0], each};
    x = qn_reshape(e, x, 3, (int64_t[]){d[0], 1, each});
    x = QN_ADD(e, qn_like(e, x, 3, repeated), "Tile",
               {x, qn_list(e, 3, (int64_t[]){1, repeated[1], 1})});
    return qn_reshape(e, x, 4, (int64_t[]){batches, d[1], d[2], d[3]});
}

// The NPU has no infinity, and takes FP16's for -65536. That is still below every number.
static qn_id is_seen(qn_emitter *e, qn_id mask) {
    return QN_ADD(e, qn_retyped(e, mask, QN_BOOL), "Greater",
                  {mask, qn_scalar(e, e->target->floats, 4, -INFINITY)});
}

static qn_id keep_seen(qn_emitter *e, qn_id mask, qn_id x, double otherwise) {
    const qn_id seen = is_seen(e, mask);
    return QN_ADD(e, qn_form_of(e, x), "Where",
                  {seen, x, qn_scalar(e, e->target->floats, 4, otherwise)});
}

static qn_id greatest_of_rows(qn_emitter *e, qn_id x) {
    qn_form form = qn_form_of(e, x);
    if (form.dims[3] == 1)
        return x;
    form.dims[3] = 1;
    return QN_ADD(e, form, "ReduceMax", {x, qn_list(e, 1, (int64_t[]){3})});
}

qn_id qn_emit_attention(qn_emitter *e, const hl_node *node) {
    const int64_t batches = node->shape.dims[0];
    const qn_id q = qn_floats(e, node->inputs[0]), k = for_each_batch(e, node->inputs[1], batches),
                v = for_each_batch(e, node->inputs[2], batches),
                mask = qn_floats(e, node->inputs[3]);
    // Scores that are scaled afterwards could overflow first.
    const qn_id scaled = combine(e, "Mul", q, qn_scalar(e, e->target->floats, 4, node->real));
    qn_id scores = shared_product(e, scaled, qn_transpose(e, k, (int64_t[]){0, 1, 3, 2}));
    // Adding the mask alone would not hide a key with a huge score, such as a stale one.
    if (mask)
        scores = keep_seen(e, mask, combine(e, "Add", scores, mask), -INFINITY);
    const qn_id weights = QN_ADD(e, qn_form_of(e, scores), "Softmax", {scores}, {qn_int("axis", 3)});
    qn_id y = shared_product(e, weights, v);
    if (mask)
        y = keep_seen(e, greatest_of_rows(e, mask), y, 0);
    return qn_transpose(e, y, (int64_t[]){0, 2, 1, 3});
}
