// Convolutions, pools and resizing. LiteRT has channels last, as the graph does.
#include <math.h>
#include <string.h>

#include "frontends/litert/ops/op.h"

static fe_tensor image(fe_builder *b, size_t input) {
    const fe_tensor x = lr_input(b, input);
    if (x.rank == 4 && x.type == HL_F32 && fe_count(&x) > 0)
        return x;
    return fe_invalid(b, "input %zu must be floats or quantised, with 4 axes", input + 1);
}

// Two options, of which the first is across and the second down.
static void read_pair(const fe_builder *b, int first, int32_t *out_pair) {
    out_pair[1] = lr_int(b, (lr_option)first);
    out_pair[0] = lr_int(b, (lr_option)(first + 1));
}

static hl_window start_window(const fe_builder *b, lr_option padding) {
    hl_window window = {.dilations = {1, 1}};
    read_pair(b, (int)padding + 1, window.strides);
    return window;
}

// Pads `wide` for a filter that gives `narrow`, with the odd pixel at the end. The padding that the
// op names has had its say in those sizes. It is negative where the filter leaves pixels over.
static int64_t pad_axis(fe_builder *b, hl_window *window, int axis, int64_t wide, int64_t narrow) {
    const int64_t span = ((int64_t)window->sizes[axis] - 1) * window->dilations[axis] + 1;
    const int64_t total = (narrow - 1) * window->strides[axis] + span - wide;
    if (!fe_require(b, total > INT32_MIN && total < INT32_MAX, "its window is out of range"))
        return 0;
    window->before[axis] = (int32_t)(fe_max(total, 0) / 2);
    window->after[axis] = (int32_t)fe_max(total, 0) - window->before[axis];
    return total;
}

// Gives the result, as yet with no value.
static fe_tensor fit_window(fe_builder *b, lr_option padding, hl_window *window, const fe_tensor *x,
                            int64_t channels) {
    enum { SAME, VALID };
    int64_t dims[] = {x->dims[0], 0, 0, channels};
    for (int axis = 0; axis < 2; axis++) {
        const int64_t size = x->dims[1 + axis], stride = window->strides[axis];
        const int64_t span = ((int64_t)window->sizes[axis] - 1) * window->dilations[axis] + 1;
        if (stride < 1 || span < 1)
            return fe_invalid(b, "a stride, size or dilation is below 1");
        const int64_t starts = lr_int(b, padding) == SAME ? size : fe_max(size - span + 1, 0);
        dims[1 + axis] = fe_divide_up(starts, stride);
        pad_axis(b, window, axis, size, dims[1 + axis]);
    }
    return fe_shaped(b, HL_F32, 4, dims);
}

static void take_sizes(hl_window *window, const fe_tensor *w) {
    window->sizes[0] = (int32_t)w->dims[1];
    window->sizes[1] = (int32_t)w->dims[2];
}

static fe_tensor convolve(fe_builder *b, fe_tensor w, lr_option padding, lr_option dilations) {
    const fe_tensor x = image(b, 0), bias = lr_bias(b, 0, 2);
    lr_refuse_old_weights(b);
    if (fe_ok(b) && b->node->inputs[0]->coding == LR_PLAIN && !lr_is_symmetric(b->node->inputs[1]))
        return fe_decline(b, "it has floats, and weights with a zero point; make them symmetric");
    hl_window window = start_window(b, padding);
    read_pair(b, (int)dilations, window.dilations);
    take_sizes(&window, &w);
    const fe_tensor y = fit_window(b, padding, &window, &x, w.dims[0]);
    if (!fe_needs_value(b, &y))
        return y;
    const int64_t groups = x.dims[3] / w.dims[3];
    return fe_finish(b, y, hl_graph_conv(b->graph, x.value, w.value, bias.value, &window, groups));
}

static fe_tensor conv(fe_builder *b) {
    return convolve(b, image(b, 1), LR_CONV_PADDING, LR_CONV_DILATIONS);
}

static fe_tensor depthwise_conv(fe_builder *b) {
    const fe_tensor w = fe_transpose(b, image(b, 1), FE_ORDER(3, 1, 2, 0));
    return convolve(b, w, LR_DEPTHWISE_PADDING, LR_DEPTHWISE_DILATIONS);
}

static const char open_result[] =
    "the model does not give its result's height and width; export it with fixed sizes";

static fe_tensor spread(fe_builder *b, fe_tensor x, fe_tensor bias, hl_window window,
                        bool is_same) {
    const fe_tensor w = image(b, 1), y = lr_result(b, 0);
    take_sizes(&window, &w);
    for (int axis = 0; axis < 2 && fe_ok(b); axis++) {
        const int64_t total = pad_axis(b, &window, axis, fe_dim(&y, 1 + axis), x.dims[1 + axis]);
        window.before[axis] *= is_same;
        window.after[axis] = (int32_t)total - window.before[axis];
    }
    if (!fe_needs_value(b, &y))
        return y;
    return fe_finish(b, y,
                     hl_graph_conv_transposed(b->graph, x.value, w.value, bias.value, &window, 1));
}

static fe_tensor transpose_conv(fe_builder *b) {
    const fe_ints dims = lr_arguments(b, 0, 4);
    const fe_tensor x = image(b, 2), y = lr_result(b, 0);
    if (fe_at(dims, 1, 1) != fe_dim(&y, 1) || fe_at(dims, 2, 1) != fe_dim(&y, 2))
        return fe_decline(b, "%s", open_result);
    return spread(b, x, lr_bias(b, 2, 3), start_window(b, LR_TRANSPOSE_CONV_PADDING),
                  lr_int(b, LR_TRANSPOSE_CONV_PADDING) == 0);
}

// MediaPipe's op, whose options are the bytes of the struct that LiteRT's kernels take.
static fe_tensor mediapipe_transpose_conv(fe_builder *b) {
    enum { SAME = 1 };
    struct {
        int32_t padding, across, down;
    } options;
    const uint8_t *data;
    int32_t bytes;
    if (b->node->services->custom_options(b->node->source, &data, &bytes) != LR_OK ||
        bytes < (int32_t)sizeof options)
        return fe_invalid(b, "it lacks its padding and strides");
    memcpy(&options, data, sizeof options);
    const hl_window window = {.strides = {options.down, options.across}, .dilations = {1, 1}};
    const fe_tensor x = image(b, 0), y = lr_result(b, 0);
    if (b->node->outputs[0]->is_open && (fe_dim(&y, 1) == 1 || fe_dim(&y, 2) == 1))
        return fe_decline(b, "%s", open_result);
    return spread(b, x, lr_input(b, 2), window, options.padding == SAME);
}

static fe_tensor pool(fe_builder *b) {
    const hl_reduction kind = (hl_reduction)b->node->op->kind;
    const lr_option padding = kind == HL_MEAN ? LR_AVERAGE_POOL_PADDING : LR_MAX_POOL_PADDING;
    const fe_tensor x = image(b, 0);
    hl_window window = start_window(b, padding);
    read_pair(b, (int)padding + 3, window.sizes);
    const fe_tensor y = fit_window(b, padding, &window, &x, x.dims[3]);
    return fe_needs_value(b, &y) ? fe_finish(b, y, hl_graph_pool(b->graph, kind, x.value, &window))
                                 : y;
}

// The CPU finds the nearest pixel in floats, which at a few sizes fall just short of a boundary.
// For those it resizes the axis with a gather, and else it leaves x alone.
static fe_tensor pick_as_cpu(fe_builder *b, fe_tensor x, int axis, int64_t size, bool corners,
                             bool centers) {
    enum { MOST_PIXELS = 1 << 20 };
    const int64_t given = fe_dim(&x, axis), from = given - corners, to = size - corners;
    int32_t *picks = to > 0 && size <= MOST_PIXELS ? fe_scratch(b, size, sizeof *picks) : NULL;
    bool differs = false;
    for (int64_t i = 0; picks && i < size; i++) {
        const float at = ((float)i + (centers ? 0.5F : 0)) * ((float)from / (float)to);
        picks[i] = (int32_t)fe_min((int64_t)(corners ? roundf(at) : at), given - 1);
        differs |= picks[i] != ((2 * i + centers) * from + corners * to) / (2 * to);
    }
    return differs ? fe_gather(b, x, fe_constant(b, HL_I32, FE_DIMS(size), picks), axis) : x;
}

static fe_tensor resize(fe_builder *b) {
    const bool nearest = b->node->op->kind == HL_RESIZE_NEAREST;
    const bool corners = lr_flag(b, nearest ? LR_NEAREST_CORNERS : LR_BILINEAR_CORNERS);
    const bool centers = lr_flag(b, nearest ? LR_NEAREST_HALF_PIXEL : LR_BILINEAR_HALF_PIXEL);
    if (corners && centers)
        return fe_decline(b, "it has both align_corners and half_pixel_centers; use one");
    const hl_resize how = {.filter = (hl_resize_filter)b->node->op->kind,
                           .mapping = corners    ? HL_MAP_ALIGN_CORNERS
                                      : !centers ? HL_MAP_ASYMMETRIC
                                      : nearest  ? HL_MAP_PIXEL_CENTER
                                                 : HL_MAP_HALF_PIXEL,
                           .rounding = corners ? HL_HALF_UP : HL_DOWN};
    fe_tensor x = nearest ? lr_input(b, 0) : image(b, 0);
    const fe_ints size = lr_arguments(b, 1, 2);
    if (x.rank != 4)
        return fe_invalid(b, "it needs 4 axes");
    for (int i = 0; nearest && i < size.count; i++)
        x = pick_as_cpu(b, x, 1 + i, size.items[i], corners, centers);
    const fe_tensor y = fe_resized(b, fe_resized(b, x, 1, fe_at(size, 0, 1)), 2, fe_at(size, 1, 1));
    return fe_needs_value(b, &y) ? fe_finish(b, y, hl_graph_resize(b->graph, x.value, y.dims, &how))
                                 : y;
}

const lr_op lr_image_ops[] = {
    {1, "AVERAGE_POOL_2D", pool, HL_MEAN, LR_AVERAGE_POOL_ACTIVATION},
    {3, "CONV_2D", conv, .activation = LR_CONV_ACTIVATION},
    {LR_CUSTOM, "Convolution2DTransposeBias", mediapipe_transpose_conv},
    {4, "DEPTHWISE_CONV_2D", depthwise_conv, .activation = LR_DEPTHWISE_ACTIVATION},
    {17, "MAX_POOL_2D", pool, HL_GREATEST, LR_MAX_POOL_ACTIVATION},
    {23, "RESIZE_BILINEAR", resize, HL_RESIZE_LINEAR},
    {97, "RESIZE_NEAREST_NEIGHBOR", resize, HL_RESIZE_NEAREST},
    {67, "TRANSPOSE_CONV", transpose_conv, .activation = LR_TRANSPOSE_CONV_ACTIVATION},
    {0},
};
