#include "src/bundle/limits.h"

#include <inttypes.h>
#include <math.h>

hl_allowance hl_allowance_for(uint64_t weight_bytes) {
    return (hl_allowance){.bytes = ((uint64_t)1 << 29) + 128 * weight_bytes,
                          .steps = ((uint64_t)1 << 30) + 256 * weight_bytes,
                          .indices = ((uint64_t)1 << 24) + 16 * weight_bytes};
}

static bool spend(uint64_t *left, uint64_t cost) {
    if (cost > *left)
        return false;
    *left -= cost;
    return true;
}

static uint64_t product(int64_t a, int64_t b) {
    uint64_t result;
    return __builtin_mul_overflow(a, b, &result) ? UINT64_MAX : result;
}

uint64_t hl_node_steps(const hl_graph *graph, const hl_node *node) {
    const hl_shape *first = hl_graph_shape(graph, node->inputs[0]);
    const hl_shape *second = hl_graph_shape(graph, node->inputs[1]);
    const int64_t results = hl_shape_elements(&node->shape);
    int64_t touched = results;
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++)
        touched += hl_shape_elements(hl_graph_shape(graph, node->inputs[i]));
    uint64_t terms = 0;
    if (hl_is_matmul(node) || node->op == HL_OP_RESAMPLE)
        terms = product(results, hl_dim(second, -1));
    else if (node->op == HL_OP_CONV)
        terms = product(results, hl_axes_size(second, 1, second->rank));
    else if (node->op == HL_OP_DELTA_RULE)
        terms = product(4 * hl_shape_elements(second), hl_dim(second, -1));
    else if (node->op == HL_OP_POOL)
        terms = product(results, (int64_t)node->window.sizes[0] * node->window.sizes[1]);
    else if (node->op == HL_OP_ATTENTION)
        terms = product(results + hl_shape_elements(first), hl_dim(second, -2));
    else if (node->op == HL_OP_VIEW || node->op == HL_OP_GATHER || node->op == HL_OP_GATHER_ROWS)
        touched = 2 * results; // These read only what they give.
    return terms > (uint64_t)touched ? terms : (uint64_t)touched;
}

static hl_status check_indices(const hl_tensor *table, int64_t size, hl_allowance *allowance,
                               hl_error *err) {
    const int64_t count = hl_shape_elements(&table->shape);
    if (!spend(&allowance->indices, (uint64_t)count))
        return hl_fail(err, HL_INVALID, "its tables of indices are past a bundle's limit");
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = table->shape.type == HL_I32 ? ((const int32_t *)table->data)[i]
                                                          : ((const int64_t *)table->data)[i];
        if (index < 0 || index >= size)
            return hl_fail(err, HL_INVALID,
                           "the index %" PRId64 " is out of range for %" PRId64 " rows", index,
                           size);
    }
    return HL_OK;
}

// Other ops check their indices as they run. This one trusts its builder.
static hl_status check_resample(const hl_graph *graph, const hl_node *node, hl_error *err) {
    const hl_tensor *where = hl_constant_tensor(graph, node->inputs[1]);
    const hl_tensor *how = hl_constant_tensor(graph, node->inputs[2]);
    if (!where || !how || where->shape.type != HL_I32 || how->shape.type != HL_F32 ||
        where->shape.rank != 2 || !hl_same_dims(&where->shape, &how->shape))
        return hl_fail(err, HL_INVALID,
                       "resample takes constant i32 indices and f32 weights, both [count, taps]");
    for (int64_t i = hl_shape_elements(&how->shape); i-- > 0;)
        if (!isfinite(((const float *)how->data)[i]))
            return hl_fail(err, HL_INVALID, "a weight of resample is not finite");
    return HL_OK;
}

// The size that a node's second input indexes, or 0 if that holds no indices.
static int64_t indexed_size(const hl_node *node, const hl_shape *x) {
    if (node->op == HL_OP_GATHER_ROWS)
        return hl_dim(x, -2);
    return node->op == HL_OP_GATHER || node->op == HL_OP_GATHER_ELEMENTS ||
                   node->op == HL_OP_SCATTER_ELEMENTS || node->op == HL_OP_RESAMPLE
               ? x->dims[node->axis]
               : 0;
}

static hl_status check_node(const hl_graph *graph, const hl_node *node, hl_allowance *allowance,
                            hl_error *err) {
    if (hl_shape_elements(&node->shape) > HL_MOST_ELEMENTS)
        return hl_fail(err, HL_INVALID, "%s is past a bundle's limit of 2^31 - 1 elements",
                       hl_shape_describe(&node->shape).text);
    const hl_shape *x = hl_graph_shape(graph, node->inputs[0]);
    if (!x)
        return HL_OK;
    // The builder puts a cast before these.
    if ((node->result.scale != 0 && x->type != HL_F32) ||
        (node->op == HL_OP_REDUCE && x->type != HL_F32 && !hl_is_integer(x->type)))
        return hl_fail(err, HL_INVALID, "%s must be cast to f32 first", hl_shape_describe(x).text);
    if (node->op == HL_OP_RESAMPLE)
        HL_TRY(check_resample(graph, node, err));
    const hl_tensor *table = hl_constant_tensor(graph, node->inputs[1]);
    if (table && indexed_size(node, x) > 0)
        HL_TRY(check_indices(table, indexed_size(node, x), allowance, err));
    if (node->is_constant && !(spend(&allowance->bytes, hl_shape_bytes(&node->shape)) &&
                               spend(&allowance->steps, hl_node_steps(graph, node))))
        return hl_fail(err, HL_INVALID,
                       "with %s, what is computed from constants alone is past a bundle's limit; "
                       "store the result in the model, or make it an input",
                       hl_shape_describe(&node->shape).text);
    return HL_OK;
}

hl_status hl_check_portable(const hl_graph *graph, hl_allowance *allowance, hl_error *err) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const hl_status status = check_node(graph, &graph->nodes.items[i], allowance, err);
        if (status != HL_OK) {
            hl_blame(graph, graph->nodes.items[i].origin, err);
            return status;
        }
    }
    return HL_OK;
}
