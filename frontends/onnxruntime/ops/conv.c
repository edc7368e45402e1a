#include <inttypes.h>

#include "frontends/onnxruntime/ops/window.h"

fe_tensor ox_convolve(fe_builder *b, fe_tensor x, fe_tensor w, fe_tensor bias,
                      const ox_window *window, int64_t groups) {
    const hl_type type = x.type == HL_F32 ? HL_F32 : HL_I32;
    const fe_tensor y = ox_window_result(b, window, type, x.dims[0], w.dims[0]);
    if (!fe_needs_value(b, &y))
        return y;
    return fe_finish(b, y,
                     hl_graph_conv(b->graph, x.value, w.value, bias.value, &window->slide, groups));
}

fe_tensor ox_conv(fe_builder *b, fe_tensor x, fe_tensor w, fe_tensor bias) {
    const ox_window window = ox_window_fit(b, ox_spatial(&x), ox_spatial(&w));
    x = ox_channels_last(b, x);
    w = ox_channels_last(b, w);
    return ox_channels_first(b, ox_convolve(b, x, w, bias, &window, ox_int(b, "group", 1)));
}

static fe_tensor conv(fe_builder *b) {
    return ox_conv(b, ox_input(b, 0), ox_input(b, 1), ox_input(b, 2));
}

// Works out the outputs, and how much of the full result is cropped on each side.
static void fit_transposed(fe_builder *b, ox_window *window, int axis) {
    hl_window *slide = &window->slide;
    const fe_ints shape = ox_int_list(b, "output_shape");
    const int64_t size = window->inputs[axis], stride = slide->strides[axis];
    const int64_t full = (size - 1) * stride + ox_window_span(window, axis);
    const int64_t extra = fe_limit(fe_at(ox_int_list(b, "output_padding"), axis, 0), 0, INT32_MAX);
    if (!fe_require(b, size > 0 && full <= INT32_MAX, "its result is empty or too large"))
        return;
    int64_t wanted = full + extra - slide->before[axis] - slide->after[axis];
    if (shape.count > 0 || window->padding == OX_SAME_UPPER || window->padding == OX_SAME_LOWER) {
        const int64_t same = fe_min(size * stride, wanted);
        wanted = fe_limit(fe_at(shape, shape.count - window->axes + axis, same), 0, INT32_MAX);
        const int64_t total = fe_max(full + extra - wanted, 0);
        slide->before[axis] = (int32_t)((total + (window->padding != OX_SAME_UPPER)) / 2);
    }
    slide->after[axis] = (int32_t)(full - slide->before[axis] - wanted);
    window->outputs[axis] = wanted;
}

// From [input channel, output channel / groups, taps] to [output channel, taps, input / groups].
static fe_tensor transposed_weights(fe_builder *b, fe_tensor w, int64_t groups) {
    if (groups < 1 || w.dims[0] % groups != 0)
        return fe_invalid(b, "weights of %s do not have %" PRId64 " equal groups",
                          fe_describe(&w).text, groups);
    int64_t dims[HL_MAX_RANK + 1] = {groups, w.dims[0] / groups};
    for (int axis = 1; axis < w.rank; axis++)
        dims[1 + axis] = w.dims[axis];
    return fe_merge_axes(b, fe_move_axis(b, fe_reshape(b, w, w.rank + 1, dims), 1, -1), 0, 2);
}

static fe_tensor conv_transpose(fe_builder *b) {
    fe_tensor x = ox_input(b, 0), w = ox_input(b, 1);
    const int64_t groups = ox_int(b, "group", 1);
    ox_window window = ox_window_read(b, ox_spatial(&x), ox_spatial(&w));
    for (int axis = 0; axis < window.axes; axis++)
        fit_transposed(b, &window, axis);
    x = ox_channels_last(b, x);
    w = transposed_weights(b, w, groups);
    fe_tensor y = ox_window_result(b, &window, HL_F32, x.dims[0], w.dims[0]);
    if (fe_needs_value(b, &y))
        y = fe_finish(b, y,
                      hl_graph_conv_transposed(b->graph, x.value, w.value, ox_input(b, 2).value,
                                               &window.slide, groups));
    return ox_channels_first(b, y);
}

static fe_tensor causal_conv(fe_builder *b) {
    const bool gated = ox_choice(b, "activation", "none|silu|swish");
    const fe_tensor input = ox_input(b, 0), w = ox_input(b, 1), past = ox_input(b, 3);
    const int64_t history = fe_dim(&w, 2) - 1;
    const fe_tensor x = past.present ? fe_join(b, past, input, 2)
                                     : fe_pad(b, input, 2, history, 0, fe_scalar(b, HL_F32, 0));
    ox_set_output(b, 1, fe_slice(b, x, 2, fe_dim(&input, 2), history));
    const ox_window window = ox_window_fit(b, ox_spatial(&x), ox_spatial(&w));
    const fe_tensor taps = ox_channels_last(b, w);
    const fe_tensor y =
        ox_convolve(b, ox_channels_last(b, x), taps, ox_input(b, 2), &window, fe_dim(&x, 1));
    return ox_channels_first(b, gated ? fe_unary(b, HL_SILU, y) : y);
}

const ox_op ox_conv_ops[] = {
    {"CausalConvWithState", .translate = causal_conv},
    {"Conv", .translate = conv},
    {"ConvTranspose", .translate = conv_transpose},
    {0},
};
