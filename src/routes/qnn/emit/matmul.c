// Matrix multiplications, on floats or on coded tensors.
#include <stdlib.h>

#include "src/routes/qnn/emit/weights.h"

enum { TILE_MACS = 1024 };

static qn_id add_dense_layer(qn_emitter *e, const hl_node *node, const qn_product *p) {
    const int64_t outputs = hl_dim(&node->shape, -1);
    const int64_t rows = hl_shape_elements(&node->shape) / outputs;
    const qn_id x = qn_reshape(e, p->x, 2, (int64_t[]){rows, qn_form_of(e, p->w).dims[1]});
    return QN_ADD(e, qn_coded_form(e, p->made, 2, (int64_t[]){rows, outputs}), "Gemm",
                  {x, p->w, p->bias}, {qn_int("transB", 1)});
}

// The second operand as [..., k, n]. It often was so, before the front end transposed it.
static qn_id columns_of(qn_emitter *e, hl_value w, bool coded) {
    hl_node node = qn_node_at(e, w);
    const uint32_t rank = node.shape.rank;
    const qn_coding c = coded ? qn_value_coding(e, w) : QN_FLOATS;
    int64_t order[HL_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    order[rank - 2] = rank - 1;
    order[rank - 1] = rank - 2;
    if (node.op != HL_OP_VIEW && !node.is_constant)
        return qn_transpose(e, qn_value_as(e, w, c), order);
    if (node.is_constant) {
        node = (hl_node){.op = HL_OP_VIEW, .inputs = {w}, .shape = node.shape};
        hl_dense_strides(&node.shape, node.strides);
    }
    hl_node swapped = node;
    for (uint32_t axis = rank - 2; axis < rank; axis++) {
        swapped.shape.dims[axis] = node.shape.dims[order[axis]];
        swapped.strides[axis] = node.strides[order[axis]];
    }
    if (!qn_node_at(e, w).is_constant)
        return qn_recoded(e, qn_emit_view(e, &swapped), c);
    const hl_value floats = hl_graph_cast(e->graph, w, HL_F32);
    return qn_value_as(
        e, hl_graph_view(e->graph, floats, rank, swapped.shape.dims, swapped.strides, 0), c);
}

static qn_id repeat_outermost(qn_emitter *e, qn_id w, int64_t count) {
    const qn_form form = qn_form_of(e, w);
    int32_t *sources = hl_zeroed((size_t)count, sizeof *sources);
    if (!sources)
        return qn_out_of_memory(e);
    for (int64_t i = 0; i < count; i++)
        sources[i] = (int32_t)(i / (count / form.dims[0]));
    const qn_id indices = qn_small_constant(e, (qn_form){QN_I32, 1, {count}, {0, 0}}, sources);
    free(sources);
    return qn_take(e, w, indices, 0);
}

// Neighbouring matrices of x that share one of w are one taller matrix.
static qn_id add_batched(qn_emitter *e, const hl_node *node, const qn_product *p) {
    hl_shape x = qn_node_at(e, node->inputs[0]).shape;
    const hl_shape shape = qn_node_at(e, node->inputs[1]).shape;
    qn_id w = columns_of(e, node->inputs[1], qn_has_codes(p->made));
    for (uint32_t axis = x.rank - 2; axis-- > 0;) {
        x.dims[x.rank - 2] *= x.dims[axis] / shape.dims[axis];
        x.dims[axis] = shape.dims[axis];
        if (shape.dims[axis] > 1)
            break;
    }
    if (x.rank > 2 && shape.dims[0] > 1 && shape.dims[0] < x.dims[0])
        w = repeat_outermost(e, w, x.dims[0]);
    const qn_id rows = qn_reshape(e, p->x, x.rank, x.dims);
    x.dims[x.rank - 1] = hl_dim(&node->shape, -1);
    return QN_ADD(e, qn_coded_form(e, p->made, x.rank, x.dims), "MatMul", {rows, w});
}

// The matrix unit applies the zero of an operand that varies only roughly, so a tenth of its
// results are a step off. A product that would not fill one of its tiles can afford to be exact.
static bool is_tiny(const qn_emitter *e, const hl_node *node, const qn_product *p) {
    const hl_shape w = qn_node_at(e, node->inputs[1]).shape;
    const int64_t matrices = hl_axes_size(&w, 0, w.rank - 2);
    return qn_has_codes(p->made) && hl_node_macs(e->graph, node) <= TILE_MACS &&
           (matrices == 1 || matrices == hl_axes_size(&node->shape, 0, node->shape.rank - 2));
}

static qn_id add_summed_terms(qn_emitter *e, const hl_node *node, const qn_product *p) {
    const hl_shape shape = qn_node_at(e, node->inputs[1]).shape;
    const int64_t matrices = hl_axes_size(&shape, 0, shape.rank - 2), n = hl_dim(&shape, -2),
                  k = hl_dim(&shape, -1), m = hl_shape_elements(&node->shape) / matrices / n;
    const qn_id x = qn_reshape(e, p->x, 4, (int64_t[]){matrices, m, 1, k});
    const qn_id w =
        qn_reshape(e, qn_value_in(e, node->inputs[1], QN_U16), 4, (int64_t[]){matrices, 1, n, k});
    const qn_id terms = qn_add_uniform(
        e, qn_coded_form(e, qn_product_coding(e, x, w), 4, (int64_t[]){matrices, m, n, k}),
        (qn_node){.op = "Mul", .inputs = {x, w}});
    const qn_id axes = qn_list(e, 1, &(int64_t){3});
    return qn_add_uniform(e, qn_coded_form(e, p->made, 4, (int64_t[]){matrices, m, n, 1}),
                          (qn_node){.op = "ReduceSum", .inputs = {terms, axes}});
}

qn_id qn_emit_matmul(qn_emitter *e, const hl_node *node) {
    if (hl_is_integer(node->shape.type))
        return qn_decline(e, QN_INEXACT_SUMS);
    const hl_node w = qn_node_at(e, node->inputs[1]);
    qn_product p = {.addend = node->inputs[2]};
    qn_blocks blocks;
    qn_id y;
    if (w.is_constant && hl_is_blocked(w.shape.type) &&
        hl_axes_size(&w.shape, 0, w.shape.rank - 2) == 1) {
        hl_node bare = *node;
        bare.inputs[2] = HL_NO_VALUE;
        y = qn_emit_block_matmul(e, &bare);
    } else {
        p = qn_prepare_product(e, node);
        if (!qn_has_codes(p.made) && qn_find_blocks(e, node->inputs[1], &blocks)) {
            p.addend = node->inputs[2];
            y = qn_add_block_matmul(e, p.x, &blocks);
        } else {
            y = p.w                    ? add_dense_layer(e, node, &p)
                : is_tiny(e, node, &p) ? add_summed_terms(e, node, &p)
                                       : add_batched(e, node, &p);
        }
    }
    return qn_finish_product(e, &p, qn_reshape(e, y, node->shape.rank, node->shape.dims));
}
