// Pools, and the ops that undo them.
#include "frontends/onnxruntime/ops/window.h"

static ox_window pool_window(ox_builder *b, const ox_tensor *x) {
    return ox_window_fit(b, ox_spatial(x), ox_int_list(b, "kernel_shape"));
}

static ox_tensor pooled(ox_builder *b, hl_reduction kind, ox_tensor x, const ox_window *window) {
    x = ox_channels_last(b, x);
    ox_tensor y = ox_window_result(b, window, x.type, x.dims[0], ox_dim(&x, -1));
    if (ox_needs_value(b, &y))
        y = ox_finish(b, y, hl_graph_pool(b->graph, kind, x.value, &window->slide));
    return ox_channels_first(b, y);
}

ox_tensor ox_average_pool(ox_builder *b, ox_tensor x) {
    const ox_window window = pool_window(b, &x);
    if (!ox_int(b, "count_include_pad", 0))
        return pooled(b, HL_MEAN, x, &window);
    x = ox_channels_last(b, x);
    ox_tensor y = ox_window_result(b, &window, x.type, x.dims[0], ox_dim(&x, -1));
    if (ox_needs_value(b, &y))
        y = ox_finish(b, y,
                      hl_graph_pool_padded_mean(b->graph, x.value, &window.slide, window.overhang));
    return ox_channels_first(b, y);
}

static ox_tensor average_pool(ox_builder *b) {
    return ox_average_pool(b, ox_input(b, 0));
}

// A table of [output, tap], with all spatial axes merged in each, of the pixel that the tap falls
// on, or -1 for padding. With `by_column`, the first axis of the image counts fastest.
static ox_tensor tap_positions(ox_builder *b, const ox_window *window, bool by_column) {
    const hl_window *slide = &window->slide;
    const int rank = 2 * window->axes;
    ox_tensor positions = ox_scalar(b, HL_I32, 0), inside = ox_scalar(b, HL_U8, 1);
    for (int i = 0; i < window->axes; i++) {
        const int axis = by_column ? window->axes - 1 - i : i;
        const double size = (double)window->inputs[axis];
        const ox_tensor outputs = ox_iota(b, HL_I32, window->outputs[axis], axis, rank);
        const ox_tensor taps = ox_iota(b, HL_I32, slide->sizes[axis], window->axes + axis, rank);
        ox_tensor at = ox_scale(b, outputs, slide->strides[axis]);
        at = ox_add(b, at, ox_scale(b, taps, slide->dilations[axis]));
        at = ox_with(b, HL_SUB, at, slide->before[axis]);
        inside = ox_binary(b, HL_AND, inside, ox_from(b, HL_LESS_EQUAL, 0, at));
        inside = ox_binary(b, HL_AND, inside, ox_with(b, HL_LESS, at, size));
        positions = ox_add(b, ox_scale(b, positions, size), at);
    }
    positions = ox_select(b, inside, positions, ox_scalar(b, HL_I32, -1));
    return ox_merge_axes(b, ox_merge_axes(b, positions, window->axes, rank), 0, window->axes);
}

// The first tap that is on the image and equals the greatest, as an index into all of x.
static ox_tensor winners(ox_builder *b, ox_tensor x, ox_tensor greatest, const ox_window *window) {
    const int64_t images = ox_product(&x, 0, 2), pixels = ox_product(&x, 2, x.rank);
    const ox_tensor taps = tap_positions(b, window, false);
    const ox_tensor named = ox_int(b, "storage_order", 0) ? tap_positions(b, window, true) : taps;
    const ox_tensor flat = ox_reshape(b, x, OX_DIMS(images, pixels));
    const ox_tensor seen = ox_gather(b, flat, ox_with(b, HL_MAX, taps, 0), 1);
    const ox_tensor best = ox_reshape(b, greatest, OX_DIMS(images, taps.dims[0], 1));
    const ox_tensor beaten = ox_binary(b, HL_LESS, seen, best);
    const ox_tensor out = ox_binary(b, HL_OR, beaten, ox_with(b, HL_LESS, taps, 0));
    const ox_tensor first = ox_reduce(b, HL_ARG_LEAST, out, 1U << 2);
    const ox_tensor rows =
        ox_scale(b, ox_iota(b, HL_I32, taps.dims[0], 1, 3), (double)taps.dims[1]);
    ox_tensor found = ox_gather(b, ox_merge_axes(b, named, 0, 2), ox_add(b, rows, first), 0);
    found = ox_add(b, found, ox_scale(b, ox_iota(b, HL_I32, images, 0, 3), (double)pixels));
    return ox_reshape_like(b, found, greatest);
}

static ox_tensor max_pool(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_window window = pool_window(b, &x);
    const ox_tensor y = pooled(b, HL_GREATEST, x, &window);
    if (ox_wants_output(b, 1))
        ox_set_output(b, 1, winners(b, x, y, &window));
    return y;
}

static ox_tensor global_pool(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    return ox_reduce(b, (hl_reduction)b->node->op->kind, x, ox_axes_from(2, x.rank));
}

enum { SLIDING, GLOBAL };

static ox_tensor lp_pool(ox_builder *b) {
    const double p = ox_float(b, "p", (float)ox_int(b, "p", 2));
    ox_tensor x = ox_input(b, 0);
    x = p == 2 ? ox_mul(b, x, x) : ox_with(b, HL_POW, ox_unary(b, HL_ABS, x), p);
    if (b->node->op->kind == GLOBAL) {
        x = ox_reduce(b, HL_SUM, x, ox_axes_from(2, x.rank));
    } else {
        const ox_window window = pool_window(b, &x);
        x = pooled(b, HL_SUM, x, &window);
    }
    return p == 2 ? ox_unary(b, HL_SQRT, x) : ox_with(b, HL_POW, x, 1 / p);
}

static ox_tensor max_unpool(ox_builder *b) {
    if (ox_input(b, 2).present)
        return ox_decline(b, "it has an output_shape, which ONNX and the CPU read differently; "
                             "leave that out, and pad the result");
    const ox_tensor x = ox_input(b, 0);
    const ox_window window = ox_window_read(b, ox_spatial(&x), ox_int_list(b, "kernel_shape"));
    const hl_window *slide = &window.slide;
    ox_tensor y = x;
    for (int axis = 0; axis < window.axes; axis++)
        y = ox_resized(b, y, 2 + axis,
                       (window.inputs[axis] - 1) * slide->strides[axis] + slide->sizes[axis] -
                           slide->before[axis] - slide->after[axis]);
    const ox_tensor zeros = ox_along(b, ox_filled(b, y, 0), 0, 1);
    const ox_tensor indices = ox_along(b, ox_input(b, 1), 0, 1), updates = ox_along(b, x, 0, 1);
    return ox_reshape_like(b, ox_scatter(b, HL_SCATTER_REPLACE, zeros, indices, updates, 0), y);
}

// Taps on the padding are summed into one more pixel, in front, which is then cut off.
static ox_tensor columns_to_image(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_ints image = ox_read_ints(b, ox_input(b, 1));
    const ox_window window = ox_window_fit(b, image, ox_read_ints(b, ox_input(b, 2)));
    ox_tensor targets = ox_swap_last(b, tap_positions(b, &window, false));
    if (!ox_ok(b))
        return targets;
    int64_t dims[2 + HL_MAX_SPATIAL] = {x.dims[0], ox_dim(&x, 1) / targets.dims[0]};
    for (int axis = 0; axis < window.axes; axis++)
        dims[2 + axis] = window.inputs[axis];
    const ox_tensor y = ox_shaped(b, x.type, 2 + window.axes, dims);
    const int64_t images = ox_product(&y, 0, 2), pixels = ox_product(&y, 2, y.rank);
    const ox_tensor updates = ox_reshape(b, x, OX_DIMS(images, ox_count(&targets)));
    targets = ox_along(b, ox_with(b, HL_ADD, targets, 1), 1, 2);
    targets = ox_expand(b, targets, updates.rank, updates.dims);
    ox_tensor sums = ox_filled(b, ox_shaped(b, x.type, OX_DIMS(images, pixels + 1)), 0);
    sums = ox_scatter(b, HL_SCATTER_ADD, sums, targets, updates, 1);
    return ox_reshape_like(b, ox_slice(b, sums, 1, 1, pixels), y);
}

const ox_op ox_pool_ops[] = {
    {"AveragePool", .translate = average_pool},
    {"Col2Im", columns_to_image, .arguments = OX_INPUT(1) | OX_INPUT(2)},
    {"GlobalAveragePool", global_pool, .kind = HL_MEAN},
    {"GlobalLpPool", lp_pool, .kind = GLOBAL},
    {"GlobalMaxPool", global_pool, .kind = HL_GREATEST},
    {"LpPool", lp_pool, .kind = SLIDING},
    {"MaxPool", .translate = max_pool},
    {"MaxUnpool", .translate = max_unpool},
    {0},
};
