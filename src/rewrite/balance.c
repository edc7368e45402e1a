// Weights in fixed point lose those that are tiny beside the largest of their row, though they
// matter if their channel of x is huge. Powers of two move that size from x to them, exactly.
#include "src/graph/balance.h"

#include <math.h>
#include <stdlib.h>

#include "src/rewrite/rebuild.h"

enum { LEAST_OFFSET = 5 }; // A smaller one costs too few bits to be worth a pass over x.

// `w` is a copy, and is changed.
static void balance(hl_graph *graph, hl_node *matmul, hl_tensor *w, int32_t *offsets,
                    float *factors) {
    const uint32_t depth = (uint32_t)hl_dim(&w->shape, -1),
                   rows = (uint32_t)(hl_shape_elements(&w->shape) / depth);
    hl_balance_channels((float *)w->data, 1, rows, depth, depth, offsets);
    bool needed = false;
    for (uint32_t k = 0; k < depth; k++) {
        needed |= offsets[k] >= LEAST_OFFSET;
        factors[k] = ldexpf(1, -offsets[k]);
    }
    if (!needed)
        return;
    hl_shape row = {HL_F32, w->shape.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
    row.dims[row.rank - 1] = depth;
    hl_tensor_seal(w);
    matmul->inputs[0] =
        hl_graph_binary(graph, HL_MUL, matmul->inputs[0], hl_graph_constant(graph, &row, factors));
    matmul->inputs[1] = hl_graph_tensor(graph, w);
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    hl_graph *graph = r->graph;
    hl_node node = hl_renewed(r, old);
    const hl_tensor *w = node.op == HL_OP_MATMUL ? hl_constant_tensor(graph, node.inputs[1]) : NULL;
    if (w && w->shape.type == HL_F32 && hl_shape_of(graph, node.inputs[0]).type == HL_F32) {
        const size_t depth = (size_t)hl_dim(&w->shape, -1);
        hl_tensor *copy = hl_tensor_allocate(&w->shape);
        int32_t *offsets = hl_zeroed(depth, sizeof *offsets);
        float *factors = hl_zeroed(depth, sizeof *factors);
        if (copy && offsets && factors) {
            memcpy(copy->data, w->data, w->bytes);
            balance(graph, &node, copy, offsets, factors);
        } else {
            hl_graph_settle(graph, hl_fail_memory(&graph->error), HL_NO_VALUE);
        }
        hl_tensor_destroy(copy);
        free(offsets);
        free(factors);
    }
    return hl_graph_add(graph, node);
}

hl_status hl_balance_matmuls(hl_graph *graph, hl_error *err) {
    return hl_graph_rebuild(graph, visit, NULL, err);
}
