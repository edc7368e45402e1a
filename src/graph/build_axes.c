// The public builder's ops that rearrange or merge axes.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/graph/build.h"

#define NONE HL_NO_VALUE

hl_value hl_graph_view(hl_graph *graph, hl_value x, uint32_t rank, const int64_t *dims,
                       const int64_t *strides, int64_t offset) {
    hl_node node = {
        .op = HL_OP_VIEW, .inputs = {x, NONE, NONE, NONE}, .shape.rank = rank, .offset = offset};
    const hl_shape *source = hl_graph_shape(graph, x);
    bool identity = graph->status == HL_OK && source && rank == source->rank && offset == 0;
    int64_t dense = 1;
    for (uint32_t axis = hl_min_u32(rank, HL_MAX_RANK); axis-- > 0;) {
        node.shape.dims[axis] = dims[axis];
        node.strides[axis] = strides[axis];
        identity = identity && dims[axis] == source->dims[axis] &&
                   (dims[axis] == 1 || strides[axis] == dense);
        dense *= identity ? dims[axis] : 1;
    }
    return identity ? x : hl_graph_add(graph, node);
}

hl_value hl_graph_reshape(hl_graph *graph, hl_value x, uint32_t rank, const int64_t *dims) {
    hl_shape shape = {.type = HL_F32, .rank = rank};
    memcpy(shape.dims, dims, hl_min_u32(rank, HL_MAX_RANK) * sizeof *dims);
    hl_memory dense = hl_dense_memory(NULL, 0, &shape);
    for (uint32_t axis = 0; axis < HL_MAX_RANK; axis++)
        dense.strides[axis] /= (int64_t)sizeof(float);
    const hl_value y = hl_graph_view(graph, x, rank, dims, dense.strides, 0);
    if (y != NONE && hl_shape_elements(&shape) != hl_shape_elements(hl_graph_shape(graph, x)))
        return hl_graph_settle(graph,
                               hl_fail(&graph->error, HL_INVALID, "cannot reshape %s to %s",
                                       hl_shape_describe(hl_graph_shape(graph, x)).text,
                                       hl_shape_describe(hl_graph_shape(graph, y)).text),
                               NONE);
    return y;
}

hl_value hl_graph_transpose(hl_graph *graph, hl_value x, const uint32_t *order) {
    hl_shape shape;
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    int64_t dense[HL_MAX_RANK], dims[HL_MAX_RANK], strides[HL_MAX_RANK];
    hl_dense_strides(&shape, dense);
    for (uint32_t axis = 0, seen = 0; axis < shape.rank; axis++) {
        if (order[axis] >= shape.rank || seen >> order[axis] & 1)
            return hl_graph_refuse(graph, "an order must name each axis of %s once",
                                   hl_shape_describe(&shape).text);
        seen |= 1u << order[axis];
        dims[axis] = shape.dims[order[axis]];
        strides[axis] = dense[order[axis]];
    }
    return hl_graph_view(graph, x, shape.rank, dims, strides, 0);
}

hl_value hl_graph_slice(hl_graph *graph, hl_value x, uint32_t axis, int64_t first, int64_t count,
                        int64_t step) {
    hl_shape shape;
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    if (axis >= shape.rank || first < 0 || first >= shape.dims[axis] || count < 1 || step < 1 ||
        count - 1 > (shape.dims[axis] - 1 - first) / step)
        return hl_graph_refuse(graph,
                               "axis %u of %s has no %" PRId64 " elements from %" PRId64
                               " on, %" PRId64 " apart",
                               axis, hl_shape_describe(&shape).text, count, first, step);
    int64_t strides[HL_MAX_RANK];
    hl_dense_strides(&shape, strides);
    const int64_t offset = first * strides[axis];
    strides[axis] *= count > 1 ? step : 1;
    shape.dims[axis] = count;
    return hl_graph_view(graph, x, shape.rank, shape.dims, strides, offset);
}

hl_value hl_graph_expand(hl_graph *graph, hl_value x, const int64_t *dims) {
    hl_shape shape;
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    int64_t strides[HL_MAX_RANK];
    hl_dense_strides(&shape, strides);
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == 1)
            strides[axis] = 0;
        else if (shape.dims[axis] != dims[axis])
            return hl_graph_refuse(graph, "axis %u of %s cannot be repeated to %" PRId64, axis,
                                   hl_shape_describe(&shape).text, dims[axis]);
    }
    return hl_graph_view(graph, x, shape.rank, dims, strides, 0);
}

// A node has few inputs, so many values make a tree, which is 16 deep at most.
// NOLINTNEXTLINE(misc-no-recursion)
hl_value hl_graph_concat(hl_graph *graph, const hl_value *values, uint32_t count, uint32_t axis) {
    hl_shape shape;
    if (count == 0)
        return hl_graph_refuse(graph, "there is nothing to join");
    if (count == 1)
        return hl_graph_operand(graph, values[0], &shape) ? values[0] : NONE;
    hl_node node = {.op = HL_OP_CONCAT, .inputs = {NONE, NONE, NONE, NONE}, .axis = axis};
    const uint32_t each = hl_ceil_div(count, HL_MAX_INPUTS);
    for (uint32_t i = 0; i < hl_ceil_div(count, each); i++)
        node.inputs[i] = hl_graph_concat(graph, values + (size_t)i * each,
                                         hl_min_u32(each, count - i * each), axis);
    return hl_graph_add(graph, node);
}

hl_value hl_graph_pad(hl_graph *graph, hl_value x, uint32_t axis, int64_t before, int64_t after,
                      hl_value fill) {
    hl_shape shape, fill_shape;
    if (!hl_graph_operand(graph, x, &shape) || !hl_graph_operand(graph, fill, &fill_shape))
        return NONE;
    if (axis >= shape.rank || before < 0 || after < 0 || hl_shape_elements(&fill_shape) != 1)
        return hl_graph_refuse(
            graph,
            "padding %s takes one of its axes, counts from 0 up, and one element to fill with",
            hl_shape_describe(&shape).text);
    static const int64_t repeated[HL_MAX_RANK];
    hl_value parts[3];
    uint32_t count = 0;
    shape.dims[axis] = before;
    if (before > 0)
        parts[count++] = hl_graph_view(graph, fill, shape.rank, shape.dims, repeated, 0);
    parts[count++] = x;
    shape.dims[axis] = after;
    if (after > 0)
        parts[count++] = hl_graph_view(graph, fill, shape.rank, shape.dims, repeated, 0);
    return hl_graph_concat(graph, parts, count, axis);
}

hl_value hl_graph_pick(hl_graph *graph, hl_value x, uint32_t axis, int64_t count,
                       hl_source_fn *source, const void *context) {
    if (graph->status != HL_OK)
        return NONE;
    int32_t *sources = hl_zeroed((size_t)count, sizeof *sources);
    if (!sources)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    for (int64_t i = 0; i < count; i++)
        sources[i] = source(context, i);
    const hl_value indices = hl_graph_constant(graph, &(hl_shape){HL_I32, 1, {count}}, sources);
    free(sources);
    return hl_graph_gather(graph, x, indices, axis);
}

typedef struct edges {
    hl_edge kind;
    int64_t before, size;
} edges;

static int32_t edge_source(const void *context, int64_t position) {
    const edges *e = context;
    position -= e->before;
    if (e->kind == HL_EDGE_REPEAT || e->size == 1)
        return (int32_t)(position < 0 ? 0 : position < e->size ? position : e->size - 1);
    const bool doubles_ends = e->kind == HL_EDGE_SYMMETRIC;
    const int64_t period = e->kind == HL_EDGE_WRAP ? e->size : 2 * (e->size - !doubles_ends);
    position = (position % period + period) % period;
    return (int32_t)(position < e->size ? position : period - position - doubles_ends);
}

hl_value hl_graph_pad_edges(hl_graph *graph, hl_value x, uint32_t axis, int64_t before,
                            int64_t after, hl_edge kind) {
    hl_shape shape;
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    if (axis >= shape.rank || (unsigned)kind > HL_EDGE_WRAP || before < 0 || after < 0 ||
        (double)before + (double)shape.dims[axis] + (double)after > INT32_MAX)
        return hl_graph_refuse(graph,
                               "padding %s takes one of its axes, a kind of edge, and counts from "
                               "0 up that leave it under 2^31 elements",
                               hl_shape_describe(&shape).text);
    if (before + after == 0)
        return x;
    return hl_graph_pick(graph, x, axis, before + shape.dims[axis] + after, edge_source,
                         &(edges){kind, before, shape.dims[axis]});
}

// Reduces the axes from `first` to `end` - 1 as one.
static hl_value reduce_run(hl_graph *graph, hl_reduction kind, hl_value x, hl_shape shape,
                           uint32_t first, uint32_t end) {
    const int64_t size = hl_axes_size(&shape, first, end);
    for (uint32_t axis = first; axis < end; axis++)
        shape.dims[axis] = axis == first ? size : 1;
    x = hl_graph_reshape(graph, x, shape.rank, shape.dims);
    return hl_graph_add(graph, (hl_node){.op = HL_OP_REDUCE,
                                         .kind = kind,
                                         .inputs = {x, NONE, NONE, NONE},
                                         .axis = first});
}

hl_value hl_graph_reduce(hl_graph *graph, hl_reduction kind, hl_value x, uint32_t axes) {
    hl_shape shape;
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    if (axes >> shape.rank != 0 || (kind >= HL_ARG_GREATEST && __builtin_popcount(axes) != 1))
        return hl_graph_refuse(graph, "0x%x is not a set of axes of %s for this reduction", axes,
                               hl_shape_describe(&shape).text);
    if (hl_is_blocked(shape.type) || shape.type == HL_F16 || shape.type == HL_BF16)
        x = hl_graph_cast(graph, x, HL_F32);
    for (uint32_t first = 0, end; first < shape.rank; first = end + 1) {
        for (end = first; axes >> end & 1;)
            end++;
        if (end > first && hl_graph_operand(graph, x, &shape))
            x = reduce_run(graph, kind, x, shape, first, end);
    }
    return x;
}

// A node has few inputs, so two values are joined along their channels.
static hl_value joined(hl_graph *graph, hl_value a, hl_value b) {
    a = hl_graph_cast(graph, a, HL_F32);
    b = hl_graph_cast(graph, b, HL_F32);
    return hl_graph_concat(graph, (hl_value[]){a, b}, 2, 3);
}

hl_value hl_graph_delta_rule(hl_graph *graph, hl_value q, hl_value k, hl_value v, hl_value decay,
                             hl_value beta, hl_value state, float scale) {
    hl_shape queries, keys, betas;
    if (!hl_graph_operand(graph, q, &queries) || !hl_graph_operand(graph, k, &keys) ||
        !hl_graph_operand(graph, beta, &betas))
        return NONE;
    if (!hl_same_dims(&queries, &keys) || queries.rank != 4 || hl_dim(&betas, -1) != 1)
        return hl_graph_refuse(graph,
                               "q is %s, k is %s and beta is %s; q and k must have the same 4 "
                               "axes, and beta one channel",
                               hl_shape_describe(&queries).text, hl_shape_describe(&keys).text,
                               hl_shape_describe(&betas).text);
    const hl_value qk = joined(graph, q, k), gates = joined(graph, beta, decay);
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_DELTA_RULE, .inputs = {qk, v, gates, state}, .real = scale});
}
