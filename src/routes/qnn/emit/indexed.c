// Gathers and scatters.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

// The most pairs of an element and an update that a scatter compares, where QNN has no op for it.
enum { MAX_PAIRS = 1 << 22 };

static int64_t size_along(const qn_emitter *e, const hl_node *node) {
    return qn_node_at(e, node->inputs[0]).shape.dims[node->axis];
}

// Tables that differ along the leading axes are laid end to end.
qn_id qn_emit_gather_rows(qn_emitter *e, const hl_node *node) {
    const hl_shape table = qn_node_at(e, node->inputs[0]).shape;
    if (!hl_wire_has_encoder(table.type)) // The rows could not be made blocks again.
        return qn_decline(e, "QNN takes %s only as the weights of a matmul; use f16",
                          hl_type_name(table.type));
    const int64_t rows = hl_dim(&table, -2), width = hl_dim(&table, -1);
    const int64_t tables = hl_shape_elements(&table) / rows / width;
    qn_id indices = qn_indices(e, node->inputs[1], rows);
    if (tables > 1) {
        const uint32_t rank = table.rank - 1;
        int64_t dims[HL_MAX_RANK];
        memcpy(dims, table.dims, sizeof dims);
        dims[rank - 1] = 1;
        indices =
            qn_apply(e, "Add", indices, qn_reshape(e, qn_iota(e, 1, 0, tables, rows), rank, dims));
    }
    indices = qn_reshape(e, indices, 1, (int64_t[]){hl_shape_elements(&node->shape) / width});
    const qn_id x =
        qn_reshape(e, qn_held(e, node->inputs[0]), 2, (int64_t[]){tables * rows, width});
    return qn_reshape(e, qn_take(e, x, indices, 0), node->shape.rank, node->shape.dims);
}

// By indices that vary, QNN gathers rows of FP16 from only the first of several matrices, and
// gives zeros for the rest. It gets them right if they are planes.
qn_id qn_emit_gather(qn_emitter *e, const hl_node *node) {
    const hl_shape *shape = &node->shape;
    const qn_id indices = qn_indices(e, node->inputs[1], size_along(e, node));
    qn_id x = qn_held(e, node->inputs[0]);
    const int64_t matrices = hl_axes_size(shape, 0, node->axis);
    if (matrices == 1 || node->axis + 2 != shape->rank || qn_form_of(e, x).type != QN_F16 ||
        qn_node_at(e, node->inputs[1]).is_constant)
        return qn_take(e, x, indices, node->axis);
    x = qn_reshape(e, x, 4, (int64_t[]){matrices, size_along(e, node), 1, hl_dim(shape, -1)});
    return qn_reshape(e, qn_take(e, x, indices, 1), shape->rank, shape->dims);
}

qn_id qn_emit_gather_elements(qn_emitter *e, const hl_node *node) {
    const qn_id indices = qn_indices(e, node->inputs[1], size_along(e, node));
    const qn_id x = qn_held(e, node->inputs[0]);
    return QN_ADD(e, qn_like(e, x, node->shape.rank, node->shape.dims), "GatherElements",
                  {x, indices}, {qn_int("axis", node->axis)});
}

// Each element is combined with every update, of which those for other elements are made neutral.
static qn_id scatter_by_pairs(qn_emitter *e, const hl_node *node, qn_id indices) {
    static const struct {
        hl_binary kind;
        double neutral;
    } ways[] = {[HL_SCATTER_ADD] = {HL_ADD, 0},
                [HL_SCATTER_MUL] = {HL_MUL, 1},
                [HL_SCATTER_MIN] = {HL_MIN, INFINITY},
                [HL_SCATTER_MAX] = {HL_MAX, -INFINITY}};
    const hl_shape *shape = &node->shape;
    const int64_t outer = hl_axes_size(shape, 0, node->axis), size = size_along(e, node),
                  inner = hl_axes_size(shape, node->axis + 1, shape->rank),
                  count = qn_node_at(e, node->inputs[1]).shape.dims[node->axis];
    if (count > MAX_PAIRS / hl_shape_elements(shape))
        return qn_decline(e, "QNN has no scatter that combines, and this one is too large to "
                             "compose; use fallback=hvx");
    const bool whole = hl_is_integer(shape->type);
    qn_id (*const operand)(qn_emitter *, hl_value) = whole ? qn_integers : qn_floats;
    const int64_t spread[] = {outer, count, 1, inner};
    const qn_id places = qn_iota(e, 4, 2, size, 1);
    const qn_id hits = qn_apply(e, "Equal", qn_reshape(e, indices, 4, spread), places);
    const qn_id updates = qn_reshape(e, operand(e, node->inputs[2]), 4, spread);
    const qn_range all = qn_range_of_type(shape->type);
    const double neutral = fmin(fmax(ways[node->kind].neutral, all.low), all.high);
    qn_id terms = qn_where(e, hits, updates, qn_number(e, updates, neutral));
    const qn_id x =
        qn_reshape(e, operand(e, node->inputs[0]), 4, (int64_t[]){outer, 1, size, inner});
    terms = qn_concat(e, x, terms, 1);
    const hl_binary kind = ways[node->kind].kind;
    const qn_id y = whole ? qn_reduce_wholes(e, kind, (qn_whole){terms, shape->type, all}, 1).tensor
                          : qn_reduce_floats(e, kind, terms, 1);
    return qn_reshape(e, y, shape->rank, shape->dims);
}

qn_id qn_emit_scatter_elements(qn_emitter *e, const hl_node *node) {
    const qn_id indices = qn_indices(e, node->inputs[1], size_along(e, node));
    if (node->kind != HL_SCATTER_REPLACE)
        return scatter_by_pairs(e, node, indices);
    qn_id (*const operand)(qn_emitter *, hl_value) =
        hl_is_integer(node->shape.type) ? qn_integers : qn_floats;
    const qn_id x = operand(e, node->inputs[0]), updates = operand(e, node->inputs[2]);
    return QN_ADD(e, qn_form_of(e, x), "ScatterElements", {x, indices, updates},
                  {qn_int("axis", node->axis)});
}
