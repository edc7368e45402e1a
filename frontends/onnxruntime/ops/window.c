#include "frontends/onnxruntime/ops/window.h"

#include <inttypes.h>

static int32_t checked(fe_builder *b, const char *what, int64_t number, int32_t least) {
    const bool fits = fe_require(b, number >= least && number <= INT32_MAX,
                                 "%" PRId64 " is out of range for its %s", number, what);
    return fits ? (int32_t)number : least;
}

static int32_t listed(fe_builder *b, const char *name, int index, int32_t least) {
    return checked(b, name, fe_at(ox_int_list(b, name), index, least), least);
}

ox_window ox_window_read(fe_builder *b, fe_ints inputs, fe_ints sizes) {
    ox_window window = {
        .padding = (ox_padding)ox_choice(b, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER")};
    if (sizes.count > HL_MAX_SPATIAL)
        fe_decline(b, "it has %d spatial axes; use %d at most", sizes.count, HL_MAX_SPATIAL);
    if (!fe_require(b, sizes.count > 0 && sizes.count == inputs.count,
                    "its filter has %d spatial axes, and its image %d", sizes.count, inputs.count))
        return window;
    window.axes = sizes.count;
    for (int axis = 0; axis < window.axes; axis++) {
        window.inputs[axis] = checked(b, "image", inputs.items[axis], 0);
        window.slide.sizes[axis] = checked(b, "kernel", sizes.items[axis], 1);
        window.slide.strides[axis] = listed(b, "strides", axis, 1);
        window.slide.dilations[axis] = listed(b, "dilations", axis, 1);
        if (window.padding != OX_EXPLICIT)
            continue;
        window.slide.before[axis] = listed(b, "pads", axis, 0);
        window.slide.after[axis] = listed(b, "pads", window.axes + axis, 0);
    }
    return window;
}

int64_t ox_window_span(const ox_window *window, int axis) {
    return (int64_t)(window->slide.sizes[axis] - 1) * window->slide.dilations[axis] + 1;
}

static void fit_axis(fe_builder *b, ox_window *window, int axis) {
    hl_window *slide = &window->slide;
    const int64_t size = window->inputs[axis], stride = slide->strides[axis];
    const int64_t span = ox_window_span(window, axis);
    if (window->padding == OX_SAME_UPPER || window->padding == OX_SAME_LOWER) {
        const int64_t total = fe_max((fe_divide_up(size, stride) - 1) * stride + span - size, 0);
        const int64_t before = (total + (window->padding == OX_SAME_LOWER)) / 2;
        slide->before[axis] = checked(b, "padding", before, 0);
        slide->after[axis] = checked(b, "padding", total - before, 0);
    }
    int64_t room = size + slide->before[axis] + slide->after[axis] - span;
    const int64_t over = (stride - room % stride) % stride;
    // ceil_mode adds a window that hangs over the end, unless it would start past the image.
    if (ox_int(b, "ceil_mode", 0) && room + over < size + slide->before[axis]) {
        window->overhang[axis] = (int32_t)over;
        slide->after[axis] = checked(b, "padding", slide->after[axis] + over, 0);
        room += over;
    }
    if (fe_require(b, room >= 0 && size > 0,
                   "its filter spans %" PRId64 ", which does not fit an image of %" PRId64, span,
                   size))
        window->outputs[axis] = room / stride + 1;
}

ox_window ox_window_fit(fe_builder *b, fe_ints inputs, fe_ints sizes) {
    ox_window window = ox_window_read(b, inputs, sizes);
    for (int axis = 0; axis < window.axes; axis++)
        fit_axis(b, &window, axis);
    return window;
}

fe_tensor ox_window_result(fe_builder *b, const ox_window *window, hl_type type, int64_t batch,
                           int64_t channels) {
    int64_t dims[HL_MAX_SPATIAL + 2] = {batch};
    for (int axis = 0; axis < window->axes; axis++)
        dims[1 + axis] = window->outputs[axis];
    dims[1 + window->axes] = channels;
    return fe_shaped(b, type, window->axes + 2, dims);
}
