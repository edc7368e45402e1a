// A mixture of experts sorts all of its scores, and then looks at the first few. Finding only those
// costs a fraction.
#include <stdlib.h>

#include "src/rewrite/rewrite.h"

// How many of the first columns of rows of `length` a node reads.
static int64_t columns_read(const hl_node *user, int64_t length) {
    if (user->op != HL_OP_VIEW)
        return length;
    int64_t last = user->offset % length;
    for (uint32_t axis = 0; axis < user->shape.rank; axis++)
        last += user->strides[axis] % length * (user->shape.dims[axis] - 1);
    return last < length ? last + 1 : length;
}

static int64_t in_shorter_rows(int64_t place, int64_t length, int64_t shorter) {
    return place / length * shorter + place % length;
}

hl_status hl_narrow_top_k(hl_graph *graph, hl_error *err) {
    hl_node *const nodes = graph->nodes.items;
    int64_t *needed = hl_zeroed(graph->nodes.count, sizeof *needed);
    if (!needed)
        return hl_fail_memory(err);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        for (int j = 0; j < HL_MAX_INPUTS; j++) {
            const hl_value x = nodes[i].inputs[j];
            if (x == HL_NO_VALUE || nodes[x].op != HL_OP_TOP_K)
                continue;
            const int64_t columns = columns_read(&nodes[i], nodes[x].offset);
            needed[x] = columns > needed[x] ? columns : needed[x];
        }
    }
    for (size_t i = graph->nodes.count; i-- > 0;) { // Backwards, so that views see the old k.
        hl_node *node = &nodes[i];
        const hl_value x = node->inputs[0];
        if (needed[i] > 0) {
            node->offset = node->shape.dims[node->shape.rank - 1] = needed[i];
        } else if (node->op == HL_OP_VIEW && needed[x] > 0) {
            node->offset = in_shorter_rows(node->offset, nodes[x].offset, needed[x]);
            for (uint32_t axis = 0; axis < node->shape.rank; axis++)
                node->strides[axis] =
                    in_shorter_rows(node->strides[axis], nodes[x].offset, needed[x]);
        }
    }
    free(needed);
    return HL_OK;
}
