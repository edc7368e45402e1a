// Pools, and the ops that undo them.
#include "frontends/onnxruntime/ops/window.h"

static ox_window pool_window(fe_builder *b, const fe_tensor *x) {
    return ox_window_fit(b, ox_spatial(x), ox_int_list(b, "kernel_shape"));
}

static fe_tensor pooled(fe_builder *b, hl_reduction kind, fe_tensor x, const ox_window *window) {
    x = ox_channels_last(b, x);
    fe_tensor y = ox_window_result(b, window, x.type, x.dims[0], fe_dim(&x, -1));
    if (fe_needs_value(b, &y))
        y = fe_finish(b, y, hl_graph_pool(b->graph, kind, x.value, &window->slide));
    return ox_channels_first(b, y);
}

fe_tensor ox_average_pool(fe_builder *b, fe_tensor x) {
    const ox_window window = pool_window(b, &x);
    if (!ox_int(b, "count_include_pad", 0))
        return pooled(b, HL_MEAN, x, &window);
    x = ox_channels_last(b, x);
    fe_tensor y = ox_window_result(b, &window, x.type, x.dims[0], fe_dim(&x, -1));
    if (fe_needs_value(b, &y))
        y = fe_finish(b, y,
                      hl_graph_pool_padded_mean(b->graph, x.value, &window.slide, window.overhang));
    return ox_channels_first(b, y);
}

static fe_tensor average_pool(fe_builder *b) {
    return ox_average_pool(b, ox_input(b, 0));
}

// A table of [output, tap], with all spatial axes merged in each, of the pixel that the tap falls
// on, or -1 for padding. With `by_column`, the first axis of the image counts fastest.
static fe_tensor tap_positions(fe_builder *b, const ox_window *window, bool by_column) {
    const hl_window *slide = &window->slide;
    const int rank = 2 * window->axes;
    fe_tensor positions = fe_scalar(b, HL_I32, 0), inside = fe_scalar(b, HL_U8, 1);
    for (int i = 0; i < window->axes; i++) {
        const int axis = by_column ? window->axes - 1 - i : i;
        const double size = (double)window->inputs[axis];
        const fe_tensor outputs = fe_iota(b, HL_I32, window->outputs[axis], axis, rank);
        const fe_tensor taps = fe_iota(b, HL_I32, slide->sizes[axis], window->axes + axis, rank);
        fe_tensor at = fe_scale(b, outputs, slide->strides[axis]);
        at = fe_add(b, at, fe_scale(b, taps, slide->dilations[axis]));
        at = fe_with(b, HL_SUB, at, slide->before[axis]);
        inside = fe_binary(b, HL_AND, inside, fe_from(b, HL_LESS_EQUAL, 0, at));
        inside = fe_binary(b, HL_AND, inside, fe_with(b, HL_LESS, at, size));
        positions = fe_add(b, fe_scale(b, positions, size), at);
    }
    positions = fe_select(b, inside, positions, fe_scalar(b, HL_I32, -1));
    return fe_merge_axes(b, fe_merge_axes(b, positions, window->axes, rank), 0, window->axes);
}

// The first tap that is on the image and equals the greatest, as an index into all of x.
static fe_tensor winners(fe_builder *b, fe_tensor x, fe_tensor greatest, const ox_window *window) {
    const int64_t images = fe_product(&x, 0, 2), pixels = fe_product(&x, 2, x.rank);
    const fe_tensor taps = tap_positions(b, window, false);
    const fe_tensor named = ox_int(b, "storage_order", 0) ? tap_positions(b, window, true) : taps;
    const fe_tensor flat = fe_reshape(b, x, FE_DIMS(images, pixels));
    const fe_tensor seen = fe_gather(b, flat, fe_with(b, HL_MAX, taps, 0), 1);
    const fe_tensor best = fe_reshape(b, greatest, FE_DIMS(images, taps.dims[0], 1));
    const fe_tensor beaten = fe_binary(b, HL_LESS, seen, best);
    const fe_tensor out = fe_binary(b, HL_OR, beaten, fe_with(b, HL_LESS, taps, 0));
    const fe_tensor first = fe_reduce(b, HL_ARG_LEAST, out, 1U << 2);
    const fe_tensor rows =
        fe_scale(b, fe_iota(b, HL_I32, taps.dims[0], 1, 3), (double)taps.dims[1]);
    fe_tensor found = fe_gather(b, fe_merge_axes(b, named, 0, 2), fe_add(b, rows, first), 0);
    found = fe_add(b, found, fe_scale(b, fe_iota(b, HL_I32, images, 0, 3), (double)pixels));
    return fe_reshape_like(b, found, greatest);
}

static fe_tensor max_pool(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const ox_window window = pool_window(b, &x);
    const fe_tensor y = pooled(b, HL_GREATEST, x, &window);
    if (ox_wants_output(b, 1))
        ox_set_output(b, 1, winners(b, x, y, &window));
    return y;
}

static fe_tensor global_pool(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    return fe_reduce(b, (hl_reduction)b->node->op->kind, x, fe_axes_from(2, x.rank));
}

enum { SLIDING, GLOBAL };

static fe_tensor lp_pool(fe_builder *b) {
    const double p = ox_float(b, "p", (float)ox_int(b, "p", 2));
    fe_tensor x = ox_input(b, 0);
    x = p == 2 ? fe_mul(b, x, x) : fe_with(b, HL_POW, fe_unary(b, HL_ABS, x), p);
    if (b->node->op->kind == GLOBAL) {
        x = fe_reduce(b, HL_SUM, x, fe_axes_from(2, x.rank));
    } else {
        const ox_window window = pool_window(b, &x);
        x = pooled(b, HL_SUM, x, &window);
    }
    return p == 2 ? fe_unary(b, HL_SQRT, x) : fe_with(b, HL_POW, x, 1 / p);
}

static fe_tensor max_unpool(fe_builder *b) {
    if (ox_input(b, 2).present)
        return fe_decline(b, "it has an output_shape, which ONNX and the CPU read differently; "
                             "leave that out, and pad the result");
    const fe_tensor x = ox_input(b, 0);
    const ox_window window = ox_window_read(b, ox_spatial(&x), ox_int_list(b, "kernel_shape"));
    const hl_window *slide = &window.slide;
    fe_tensor y = x;
    for (int axis = 0; axis < window.axes; axis++)
        y = fe_resized(b, y, 2 + axis,
                       (window.inputs[axis] - 1) * slide->strides[axis] + slide->sizes[axis] -
                           slide->before[axis] - slide->after[axis]);
    const fe_tensor zeros = fe_along(b, fe_filled(b, y, 0), 0, 1);
    const fe_tensor indices = fe_along(b, ox_input(b, 1), 0, 1), updates = fe_along(b, x, 0, 1);
    return fe_reshape_like(b, fe_scatter(b, HL_SCATTER_REPLACE, zeros, indices, updates, 0), y);
}

// Taps on the padding are summed into one more pixel, in front, which is then cut off.
static fe_tensor columns_to_image(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_ints image = fe_read_ints(b, ox_input(b, 1));
    const ox_window window = ox_window_fit(b, image, fe_read_ints(b, ox_input(b, 2)));
    fe_tensor targets = fe_swap_last(b, tap_positions(b, &window, false));
    if (!fe_ok(b))
        return targets;
    int64_t dims[2 + HL_MAX_SPATIAL] = {x.dims[0], fe_dim(&x, 1) / targets.dims[0]};
    for (int axis = 0; axis < window.axes; axis++)
        dims[2 + axis] = window.inputs[axis];
    const fe_tensor y = fe_shaped(b, x.type, 2 + window.axes, dims);
    const int64_t images = fe_product(&y, 0, 2), pixels = fe_product(&y, 2, y.rank);
    const fe_tensor updates = fe_reshape(b, x, FE_DIMS(images, fe_count(&targets)));
    targets = fe_along(b, fe_with(b, HL_ADD, targets, 1), 1, 2);
    targets = fe_expand(b, targets, updates.rank, updates.dims);
    fe_tensor sums = fe_filled(b, fe_shaped(b, x.type, FE_DIMS(images, pixels + 1)), 0);
    sums = fe_scatter(b, HL_SCATTER_ADD, sums, targets, updates, 1);
    return fe_reshape_like(b, fe_slice(b, sums, 1, 1, pixels), y);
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
