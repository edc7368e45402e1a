// Fits convolutions to their kernel, whose lanes are output channels, and whose weights are
// integers.
#include <math.h>
#include <stdlib.h>

#include "src/rewrite/rebuild.h"
#include "wire/filters.h"

#define NONE HL_NO_VALUE

enum { MOST_PIXELS = 8, BAND_ELEMENTS = 8 << 20 };

// Copies the windows of some rows of outputs into rows of a matrix for each group, and multiplies.
static hl_value multiply_band(hl_graph *graph, const hl_node *conv, hl_value padded, hl_value w,
                              int64_t first, int64_t rows) {
    const hl_wire_window *window = &conv->window;
    const hl_shape x = hl_shape_of(graph, padded);
    const int64_t *y = conv->shape.dims, groups = conv->offset, channels = x.dims[3] / groups;
    int64_t step[HL_MAX_RANK];
    hl_dense_strides(&x, step);
    hl_value band = hl_graph_view(
        graph, padded, 7,
        (int64_t[]){groups, y[0], rows, y[2], window->sizes[0], window->sizes[1], channels},
        (int64_t[]){channels, step[0], step[1] * window->strides[0], step[2] * window->strides[1],
                    step[1] * window->dilations[0], step[2] * window->dilations[1], 1},
        first * step[1] * window->strides[0]);
    band = hl_graph_matmul(
        graph, HL_RESHAPE(graph, band, groups, y[0] * rows * y[2], hl_shape_of(graph, w).dims[2]),
        w);
    return HL_RESHAPE(graph, hl_graph_transpose(graph, band, (uint32_t[]){1, 0, 2}), y[0], rows,
                      y[2], y[3]);
}

// Without its bias and clamp. The copies are much larger than x, so they are made a band at a time.
static hl_value as_matmuls(hl_graph *graph, const hl_node *conv) {
    const hl_shape filter = hl_shape_of(graph, conv->inputs[1]);
    const int64_t *y = conv->shape.dims, groups = conv->offset, depth = hl_axes_size(&filter, 1, 4);
    const int64_t fitting = BAND_ELEMENTS / (depth + HL_VECTOR_BYTES) / groups / y[0] / y[2],
                  rows = fitting > 1 ? fitting : 1;
    const hl_value w = HL_RESHAPE(graph, hl_graph_cast(graph, conv->inputs[1], HL_F32), groups,
                                  y[3] / groups, depth);
    hl_value x = hl_graph_cast(graph, conv->inputs[0], HL_F32);
    for (uint32_t axis = 0; axis < 2; axis++)
        x = hl_graph_pad(graph, x, 1 + axis, conv->window.before[axis], conv->window.after[axis],
                         hl_graph_scalar(graph, HL_F32, 4, 0));
    hl_value *bands = hl_zeroed((size_t)(y[1] / rows + 1), sizeof *bands);
    if (!bands)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    uint32_t count = 0;
    for (int64_t first = 0; first < y[1] && graph->status == HL_OK; first += rows)
        bands[count++] =
            multiply_band(graph, conv, x, w, first, rows < y[1] - first ? rows : y[1] - first);
    x = hl_graph_concat(graph, bands, count, 1);
    free(bands);
    return x;
}

static hl_value with_bias_and_clamp(hl_graph *graph, const hl_node *conv, hl_value y) {
    if (conv->inputs[2] != NONE)
        y = hl_graph_binary(graph, HL_ADD, y,
                            HL_RESHAPE(graph, hl_graph_cast(graph, conv->inputs[2], HL_F32), 1, 1,
                                       1, conv->shape.dims[3]));
    return conv->low == -INFINITY && conv->high == INFINITY
               ? y
               : hl_graph_clamp(graph, y, conv->low, conv->high);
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
        hl_axes_size(&w, 1, 4) > hl_filter_most_depth(HL_WIRE_F32))
        return with_bias_and_clamp(graph, &node, as_matmuls(graph, &node));
    if (node.inputs[2] != NONE && !graph->nodes.items[node.inputs[2]].is_constant) {
        hl_node bare = node;
        bare.inputs[2] = NONE;
        bare.low = -INFINITY;
        bare.high = INFINITY;
        return with_bias_and_clamp(graph, &node, hl_graph_add(graph, bare));
    }
    const int64_t pixels =
        node.offset == 1 && node.window.dilations[1] == 1 ? best_pixels(&node, &w) : 1;
    return pixels > 1 ? widened(graph, node, pixels) : hl_graph_add(graph, node);
}

hl_status hl_adapt_convs(hl_graph *graph, hl_error *err) {
    return hl_graph_rebuild(graph, visit, NULL, err);
}
