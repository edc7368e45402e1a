// Fits convolutions to their kernel, whose lanes are output channels, and whose weights are
// integers.
#include <math.h>

#include "src/rewrite/rebuild.h"
#include "wire/filters.h"

#define NONE HL_NO_VALUE

enum { MOST_PIXELS = 8 };

// Copies each window into a row, and multiplies those by the weights of their group.
static hl_value as_matmul(hl_graph *graph, const hl_node *conv) {
    const hl_wire_window *window = &conv->window;
    const hl_shape w = hl_shape_of(graph, conv->inputs[1]);
    const int64_t *y = conv->shape.dims, groups = conv->offset, depth = hl_axes_size(&w, 1, 4);
    hl_value x = hl_graph_cast(graph, conv->inputs[0], HL_F32);
    for (uint32_t axis = 0; axis < 2; axis++)
        x = hl_graph_pad(graph, x, 1 + axis, window->before[axis], window->after[axis],
                         hl_graph_scalar(graph, HL_F32, 4, 0));
    const hl_shape padded = hl_shape_of(graph, x);
    int64_t step[HL_MAX_RANK];
    hl_dense_strides(&padded, step);
    x = hl_graph_view(
        graph, x, 7, (int64_t[]){groups, y[0], y[1], y[2], w.dims[1], w.dims[2], w.dims[3]},
        (int64_t[]){w.dims[3], step[0], step[1] * window->strides[0], step[2] * window->strides[1],
                    step[1] * window->dilations[0], step[2] * window->dilations[1], 1},
        0);
    x = HL_RESHAPE(graph, x, groups, y[0] * y[1] * y[2], depth);
    x = hl_graph_matmul(graph, x,
                        HL_RESHAPE(graph, hl_graph_cast(graph, conv->inputs[1], HL_F32), groups,
                                   y[3] / groups, depth));
    x = hl_graph_reshape(graph, hl_graph_transpose(graph, x, (uint32_t[]){1, 0, 2}), 4, y);
    if (conv->inputs[2] != NONE)
        x = hl_graph_binary(
            graph, HL_ADD, x,
            HL_RESHAPE(graph, hl_graph_cast(graph, conv->inputs[2], HL_F32), 1, 1, 1, y[3]));
    return conv->low == -INFINITY && conv->high == INFINITY
               ? x
               : hl_graph_clamp(graph, x, conv->low, conv->high);
}

// Roughly the kernel's packets for `pixels` neighbouring outputs as one.
static int64_t cost(const hl_node *conv, const hl_shape *w, int64_t pixels) {
    enum { PER_PIXEL = 5, PER_RUN = 3, PER_TILE = 3, PER_RAGGED_STORE = 4 };
    const int64_t run = (w->dims[2] + (pixels - 1) * conv->window.strides[1]) * w->dims[3];
    const int64_t channels = w->dims[0] * pixels,
                  tiles = (channels + HL_FILTER_COLUMNS - 1) / HL_FILTER_COLUMNS;
    const int64_t rest = channels % (4 * HL_FILTER_COLUMNS),
                  steps = (w->dims[1] * run + HL_FILTER_STEP - 1) / HL_FILTER_STEP;
    const bool ragged =
        rest != 0 && channels != HL_FILTER_COLUMNS && channels != 2 * HL_FILTER_COLUMNS;
    return PER_PIXEL + w->dims[1] * (PER_RUN + run / HL_VECTOR_BYTES) + tiles * (steps + PER_TILE) +
           (ragged ? PER_RAGGED_STORE : 0);
}

static int64_t best_pixels(const hl_node *conv, const hl_shape *w) {
    int64_t best = 1;
    for (int64_t pixels = 2; pixels <= MOST_PIXELS; pixels++) {
        const int64_t reach = (pixels - 1) * conv->window.strides[1];
        if (conv->shape.dims[2] % pixels == 0 &&
            w->dims[1] * (w->dims[2] + reach) * w->dims[3] <= hl_filter_most_depth(HL_WIRE_U16) &&
            cost(conv, w, pixels) * best < cost(conv, w, best) * pixels)
            best = pixels;
    }
    return best;
}

// Few channels leave lanes idle, and a short filter is mostly overhead. So neighbouring outputs
// become more channels of one, under a wider filter with a copy of the weights for each.
static hl_value widened(hl_graph *graph, hl_node conv, int64_t pixels) {
    const hl_shape y = conv.shape;
    const int32_t stride = conv.window.strides[1];
    const hl_value w = hl_graph_cast(graph, conv.inputs[1], HL_F32),
                   zero = hl_graph_scalar(graph, HL_F32, 4, 0);
    hl_value weights[MOST_PIXELS], biases[MOST_PIXELS];
    for (int64_t i = 0; i < pixels; i++) {
        weights[i] = hl_graph_pad(graph, w, 2, i * stride, (pixels - 1 - i) * stride, zero);
        biases[i] = conv.inputs[2] == NONE ? NONE : hl_graph_cast(graph, conv.inputs[2], HL_F32);
    }
    conv.inputs[1] = hl_graph_concat(graph, weights, (uint32_t)pixels, 0);
    if (conv.inputs[2] != NONE)
        conv.inputs[2] = hl_graph_concat(graph, biases, (uint32_t)pixels, 0);
    conv.window.sizes[1] += (int32_t)(pixels - 1) * stride;
    conv.window.strides[1] *= (int32_t)pixels;
    return hl_graph_reshape(graph, hl_graph_add(graph, conv), 4, y.dims);
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    hl_graph *graph = r->graph;
    const hl_node node = hl_renewed(r, old);
    if (node.op != HL_OP_CONV || node.is_constant ||
        hl_is_integer(hl_shape_of(graph, node.inputs[1]).type))
        return hl_graph_add(graph, node);
    const hl_shape w = hl_shape_of(graph, node.inputs[1]);
    if (!graph->nodes.items[node.inputs[1]].is_constant ||
        hl_axes_size(&w, 1, 4) > hl_filter_most_depth(HL_WIRE_F32) ||
        (node.inputs[2] != NONE && !graph->nodes.items[node.inputs[2]].is_constant))
        return as_matmul(graph, &node);
    const int64_t pixels =
        node.offset == 1 && node.window.dilations[1] == 1 ? best_pixels(&node, &w) : 1;
    return pixels > 1 ? widened(graph, node, pixels) : hl_graph_add(graph, node);
}

hl_status hl_adapt_convs(hl_graph *graph, hl_error *err) {
    return hl_graph_rebuild(graph, visit, NULL, err);
}
