#include "src/routes/hvx/draft.h"
#include "src/routes/hvx/storage.h"
#include "wire/delta_rule.h"
#include "wire/filters.h"
#include "wire/tasks.h"

// One node must leave most of the DSP's addresses to the model.
enum { MOST_PACKED_BYTES = 512 << 20 };

static hl_status within(int64_t size, int64_t limit, const char *what, hl_error *err) {
    if (size > limit)
        return hl_fail(err, HL_UNSUPPORTED,
                       "%s of %lld is beyond the DSP's limit of %lld; split the node", what,
                       (long long)size, (long long)limit);
    return HL_OK;
}

// Whoever runs a model cannot split its nodes, but chooses what these sizes grow with.
static hl_status fits(uint64_t bytes, uint64_t limit, const char *what, hl_error *err) {
    if (bytes > limit)
        return hl_fail(err, HL_UNSUPPORTED,
                       "%s would take %.1f MiB, and the DSP's limit is %.1f; use a smaller batch, "
                       "context or type of weights",
                       what, (double)bytes / (1 << 20), (double)limit / (1 << 20));
    return HL_OK;
}

// Packed operands pad short rows and thin matrices, so they can be far larger than the plain ones.
static hl_status accepts_matmul(const hl_graph *graph, const hl_node *node, hl_error *err) {
    const hl_shape *x = hl_graph_shape(graph, node->inputs[0]);
    const hl_node *w = &graph->nodes.items[node->inputs[1]];
    if (hl_is_integer(x->type))
        return within(hl_dim(x, -1), hl_filter_most_depth(x->type), "a depth", err);
    HL_TRY(within(hl_dim(x, -1), HL_MAX_DEPTH, "a depth", err));
    const uint32_t k = (uint32_t)hl_dim(x, -1), n = (uint32_t)hl_dim(&w->shape, -2);
    const bool prepacked = w->op == HL_OP_LOAD && w->kind == 1;
    int64_t bytes =
        hl_shape_elements(&node->shape) / n *
        hl_packed_row_bytes(prepacked ? hl_weights_layout(w->shape.type) : HL_LAYOUT_W16, k);
    if (!prepacked)
        bytes += hl_shape_elements(&w->shape) / k / n * (int64_t)hl_tiles_bytes(HL_F16, n, k);
    return fits((uint64_t)bytes, MOST_PACKED_BYTES, "its packed operands", err);
}

// Whether the node can have any rank: hl_merge_axes takes it, or it needs no kernel.
static bool can_merge_axes(const hl_graph *graph, const hl_node *node) {
    if (hl_is_blocked(node->shape.type) || node->op == HL_OP_STORE_ROWS ||
        node->op == HL_OP_GATHER_ROWS)
        return false;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (node->inputs[i] != HL_NO_VALUE &&
            hl_is_blocked(hl_graph_shape(graph, node->inputs[i])->type))
            return false;
    const hl_shape *w = node->op == HL_OP_MATMUL ? hl_graph_shape(graph, node->inputs[1]) : NULL;
    if (hl_is_access(node) && !hl_is_dense_access(node))
        return false;
    return !(node->op == HL_OP_LOAD && node->kind == 1) &&
           (!w || hl_broadcasts(w, &node->shape, w->rank - 2));
}

hl_status hl_hvx_accepts(const hl_graph *graph, const hl_node *node, hl_error *err) {
    const hl_shape *y = &node->shape, *x = hl_graph_shape(graph, node->inputs[0]);
    if (node->is_constant)
        return HL_OK;
    if (!can_merge_axes(graph, node))
        HL_TRY(within(y->rank, HL_WIRE_RANK, "a rank", err));
    HL_TRY(fits(hl_shape_bytes(y), HL_MAX_TENSOR_BYTES, "a tensor", err));
    if (hl_is_access(node))
        HL_TRY(fits(graph->accesses.items[node->access].bytes, HL_MAX_TENSOR_BYTES,
                    "a tensor, from its first byte to its last,", err));
    if (node->op == HL_OP_RMS_NORM || node->op == HL_OP_LAYER_NORM || node->op == HL_OP_SOFTMAX)
        return within(hl_dim(y, -1), HL_WIRE_MAX_REDUCED, "a row", err);
    if (hl_is_matmul(node))
        return accepts_matmul(graph, node, err);
    if (node->op == HL_OP_DELTA_RULE)
        return within(hl_dim(y, -1), HL_DELTA_MOST_CHANNELS, "a head size", err);
    if (node->op == HL_OP_CONV)
        HL_TRY(within(hl_dim(x, -1), HL_FIXED_MOST_ROW, "a number of channels", err));
    if (node->op == HL_OP_CONV)
        return within(hl_axes_size(hl_graph_shape(graph, node->inputs[1]), 1, 4),
                      hl_is_integer(x->type) ? hl_filter_most_depth(x->type) : HL_MAX_DEPTH,
                      "a filter's size", err);
    if (node->op != HL_OP_ATTENTION)
        return HL_OK;
    const hl_shape *mask = hl_graph_shape(graph, node->inputs[3]);
    if (mask && mask->type != HL_F16)
        return hl_fail(err, HL_UNSUPPORTED, "attention's mask is %s; make it f16",
                       hl_type_name(mask->type));
    if (node->high > (float)HL_ATTENTION_MAX_CAP)
        return hl_fail(err, HL_UNSUPPORTED, "attention's cap is %g; make it %d at most, or 0",
                       (double)node->high, HL_ATTENTION_MAX_CAP);
    HL_TRY(within(hl_dim(x, -1), HL_ATTENTION_MAX_CHANNELS, "a head size", err));
    return within(hl_dim(y, -1), HL_ATTENTION_MAX_CHANNELS, "a head size", err);
}
