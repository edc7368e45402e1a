// An op of a high rank becomes the same op between reshapes, which cost nothing. Views, loads and
// stores keep their rank, as their strides say all that a route needs.
#include "src/rewrite/rebuild.h"

// Ops along an axis need only what lies before it, and what lies after.
static void merge_around_axis(hl_graph *graph, hl_node *node) {
    const int inputs = node->op == HL_OP_GATHER || node->op == HL_OP_RESAMPLE ? 1 : HL_MAX_INPUTS;
    for (int i = 0; i < inputs && node->inputs[i] != HL_NO_VALUE; i++) {
        const hl_shape x = hl_shape_of(graph, node->inputs[i]);
        node->inputs[i] = HL_RESHAPE(graph, node->inputs[i], hl_axes_size(&x, 0, node->axis),
                                     x.dims[node->axis], hl_axes_size(&x, node->axis + 1, x.rank));
    }
    node->axis = 1;
}

// Finds the runs of leading axes along which the same inputs are repeated. Gives their number, and
// for each the axis that follows it.
static uint32_t find_runs(const hl_graph *graph, const hl_node *node, uint32_t leading,
                          uint32_t *ends) {
    uint32_t runs = 0, pattern = 0;
    for (uint32_t axis = 0; axis < leading; axis++) {
        uint32_t repeated = 0;
        for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++)
            repeated |= (uint32_t)(hl_shape_of(graph, node->inputs[i]).dims[axis] == 1) << i;
        if (runs == 0 || (node->shape.dims[axis] > 1 && repeated != pattern)) {
            runs++;
            pattern = repeated;
        }
        ends[runs - 1] = axis + 1;
    }
    return runs;
}

// The last `kept` axes stay as they are. If inputs alternate too often, they are expanded first.
static void merge_leading_axes(hl_graph *graph, hl_node *node, uint32_t kept) {
    const uint32_t leading = node->shape.rank - kept;
    uint32_t ends[HL_MAX_RANK], runs = find_runs(graph, node, leading, ends);
    const bool expands = runs + kept > HL_MERGED_RANK;
    if (expands) {
        runs = 1;
        ends[0] = leading;
    }
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++) {
        hl_shape x = hl_shape_of(graph, node->inputs[i]);
        if (expands) {
            memcpy(x.dims, node->shape.dims, leading * sizeof *x.dims);
            node->inputs[i] = hl_graph_expand(graph, node->inputs[i], x.dims);
        }
        int64_t dims[HL_MAX_RANK];
        for (uint32_t run = 0; run < runs; run++)
            dims[run] = hl_axes_size(&x, run > 0 ? ends[run - 1] : 0, ends[run]);
        memcpy(dims + runs, x.dims + leading, kept * sizeof *dims);
        node->inputs[i] = hl_graph_reshape(graph, node->inputs[i], runs + kept, dims);
    }
}

// The context is the number of last axes that an elementwise op keeps.
static hl_value visit(hl_rebuild *r, hl_value old) {
    hl_node node = hl_renewed(r, old);
    const hl_shape y = node.shape;
    if (y.rank <= HL_MERGED_RANK || node.is_constant || node.op == HL_OP_VIEW ||
        hl_is_access(&node))
        return hl_graph_add(r->graph, node);
    switch (node.op) {
    case HL_OP_CONCAT:
    case HL_OP_GATHER:
    case HL_OP_GATHER_ELEMENTS:
    case HL_OP_SCATTER_ELEMENTS:
    case HL_OP_REDUCE:
    case HL_OP_SCAN:
    case HL_OP_RESAMPLE:
        merge_around_axis(r->graph, &node);
        break;
    case HL_OP_TABLE:
        node.inputs[0] = HL_RESHAPE(r->graph, node.inputs[0], hl_shape_elements(&y));
        break;
    case HL_OP_CAST:
    case HL_OP_UNARY:
    case HL_OP_BINARY:
    case HL_OP_CLAMP:
    case HL_OP_SELECT:
        merge_leading_axes(r->graph, &node, *(const uint32_t *)r->context);
        break;
    default:
        merge_leading_axes(r->graph, &node, node.op == HL_OP_MATMUL ? 2 : 1);
    }
    return hl_graph_reshape(r->graph, hl_graph_add(r->graph, node), y.rank, y.dims);
}

hl_status hl_merge_axes(hl_graph *graph, hl_error *err) {
    return hl_graph_rebuild(graph, visit, &(uint32_t){0}, err);
}

hl_status hl_merge_outer_axes(hl_graph *graph, hl_error *err) {
    return hl_graph_rebuild(graph, visit, &(uint32_t){1}, err);
}
