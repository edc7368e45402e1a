// The builder's attention. A query's slope and sink travel with it, as two more channels.
#include <math.h>

#include "src/graph/build.h"
#include "src/graph/op.h"

// One number for each query, as float32.
static hl_value term(hl_graph *graph, const hl_shape *q, hl_value x, double absent) {
    const hl_shape each = {HL_F32, 4, {q->dims[0], q->dims[1], q->dims[2], 1}};
    hl_shape shape;
    if (x == HL_NO_VALUE)
        x = hl_graph_scalar(graph, HL_F32, 4, absent);
    if (!hl_graph_operand(graph, x, &shape))
        return HL_NO_VALUE;
    if (shape.rank != 4 || !hl_broadcasts(&shape, &each, 4) || hl_is_integer(shape.type))
        return hl_graph_refuse(graph,
                               "attention: slopes and sinks are floats that broadcast to %s, "
                               "which %s is not",
                               hl_shape_describe(&each).text, hl_shape_describe(&shape).text);
    int64_t strides[4];
    for (uint32_t axis = 0; axis < 4; axis++)
        strides[axis] = shape.dims[axis] > 1 ? hl_axes_size(&shape, axis + 1, 4) : 0;
    return hl_graph_view(graph, hl_graph_cast(graph, x, HL_F32), 4, each.dims, strides, 0);
}

hl_value hl_graph_attention_extended(hl_graph *graph, hl_value q, hl_value k, hl_value v,
                                     hl_value mask, hl_value slopes, hl_value sinks, float scale,
                                     float cap) {
    hl_node node = {.op = HL_OP_ATTENTION, .inputs = {q, k, v, mask}, .real = scale, .high = cap};
    hl_shape shape;
    // The op's own rule refuses any other query.
    if ((slopes != HL_NO_VALUE || sinks != HL_NO_VALUE) && hl_graph_operand(graph, q, &shape) &&
        shape.rank == 4 && !hl_is_integer(shape.type)) {
        hl_value parts[1 + HL_TERM_COUNT] = {hl_graph_cast(graph, q, HL_F32)};
        parts[1 + HL_TERM_SLOPE] = term(graph, &shape, slopes, 1);
        parts[1 + HL_TERM_SINK] = term(graph, &shape, sinks, -INFINITY);
        node.inputs[0] = hl_graph_concat(graph, parts, HL_COUNT(parts), 3);
        node.kind = HL_QUERY_WITH_TERMS;
    }
    return hl_graph_add(graph, node);
}

hl_value hl_graph_attention(hl_graph *graph, hl_value q, hl_value k, hl_value v, hl_value mask,
                            float scale) {
    return hl_graph_attention_extended(graph, q, k, v, mask, HL_NO_VALUE, HL_NO_VALUE, scale, 0);
}
