// Ops that cut and pad.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

static ox_tensor slice_axis(ox_builder *b, ox_tensor x, int axis, int64_t first, int64_t end,
                            int64_t step) {
    const int64_t size = ox_dim(&x, axis);
    if (step == 0)
        return ox_invalid(b, "its step is 0");
    if (size == 0)
        return x;
    step = ox_limit(step, -size, size);
    first = ox_limit(first < 0 ? first + size : first, 0, step > 0 ? size : size - 1);
    end = ox_limit(end < 0 ? end + size : end, step > 0 ? 0 : -1, step > 0 ? size : size - 1);
    const int64_t span = ox_max(step > 0 ? end - first : first - end, 0);
    return ox_stride(b, x, axis, first, ox_divide_up(span, step > 0 ? step : -step), step);
}

static ox_tensor slice(ox_builder *b) {
    ox_tensor x = ox_input(b, 0);
    const ox_ints firsts = ox_argument(b, "starts", 1), ends = ox_argument(b, "ends", 2);
    const ox_ints axes = ox_argument(b, "axes", 3), steps = ox_read_ints(b, ox_input(b, 4));
    if (firsts.count != ends.count)
        return ox_invalid(b, "it has %d starts and %d ends", firsts.count, ends.count);
    for (int i = 0; i < firsts.count; i++)
        x = slice_axis(b, x, ox_axis(b, ox_at(axes, i, i), x.rank), firsts.items[i], ends.items[i],
                       ox_at(steps, i, 1));
    return x;
}

static ox_tensor split(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int axis = ox_axis_attribute(b, 0, x.rank), parts = b->node->output_count;
    const ox_ints sizes = ox_argument(b, "split", 1);
    const int64_t total = ox_dim(&x, axis), share = ox_divide_up(total, parts);
    int64_t first = 0;
    for (int i = 0; i < parts; i++) {
        const int64_t size = ox_at(sizes, i, ox_min(share, total - first));
        if (size < 0 || size > total - first || (i == parts - 1 && size != total - first))
            return ox_invalid(b, "its parts do not add up to the %" PRId64 " of axis %d", total,
                              axis);
        ox_set_output(b, i, ox_slice(b, x, axis, first, size));
        first += size;
    }
    return b->outputs[0];
}

typedef enum pad_mode { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;

static ox_tensor pad_from_itself(ox_builder *b, pad_mode mode, ox_tensor x, int axis,
                                 int64_t before, int64_t after) {
    static const hl_edge edges[] = {
        [REFLECT] = HL_EDGE_REFLECT, [EDGE] = HL_EDGE_REPEAT, [WRAP] = HL_EDGE_WRAP};
    const int64_t first = ox_max(-before, 0), size = ox_dim(&x, axis) - first + ox_min(after, 0);
    if (before <= 0 && after <= 0)
        return ox_slice(b, x, axis, first, size);
    if (size <= 0)
        return ox_invalid(b, "axis %d has no elements to pad with", axis);
    const ox_tensor y = ox_resized(b, x, axis, ox_dim(&x, axis) + before + after);
    x = ox_slice(b, x, axis, first, size);
    if (!ox_needs_value(b, &y))
        return y;
    return ox_finish(b, y,
                     hl_graph_pad_edges(b->graph, x.value, (uint32_t)axis, ox_max(before, 0),
                                        ox_max(after, 0), edges[mode]));
}

// No tensor is this large, so the limit changes no result, and sums of amounts cannot overflow.
static int64_t bounded(int64_t amount) {
    return ox_limit(amount, -(INT64_C(1) << 40), INT64_C(1) << 40);
}

static ox_tensor pad(ox_builder *b) {
    const pad_mode mode = (pad_mode)ox_choice(b, "mode", "constant|reflect|edge|wrap");
    ox_tensor x = ox_input(b, 0), fill = ox_input(b, 2);
    const ox_ints amounts = ox_argument(b, "pads", 1), axes = ox_read_ints(b, ox_input(b, 3));
    const int count = ox_input(b, 3).present ? axes.count : x.rank;
    if (amounts.count != 2 * count)
        return ox_invalid(b, "it has %d pads for %d axes", amounts.count, count);
    if (!fill.present || ox_count(&fill) == 0)
        fill = ox_scalar(b, x.type, ox_float(b, "value", 0));
    for (int i = 0; i < count; i++) {
        const int axis = ox_axis(b, ox_at(axes, i, i), x.rank);
        const int64_t before = bounded(amounts.items[i]), after = bounded(amounts.items[count + i]);
        if (before != 0 || after != 0)
            x = mode == CONSTANT ? ox_pad(b, x, axis, before, after, fill)
                                 : pad_from_itself(b, mode, x, axis, before, after);
    }
    return x;
}

static ox_tensor center_crop_pad(ox_builder *b) {
    ox_tensor x = ox_input(b, 0);
    const ox_ints sizes = ox_read_ints(b, ox_input(b, 1)), axes = ox_int_list(b, "axes");
    for (int i = 0; i < sizes.count; i++) {
        const int axis = ox_axis(b, ox_at(axes, i, i), x.rank);
        const int64_t added = bounded(sizes.items[i]) - ox_dim(&x, axis);
        x = ox_pad(b, x, axis, added / 2, added - added / 2, ox_scalar(b, x.type, 0));
    }
    return x;
}

const ox_op ox_slice_ops[] = {
    {"CenterCropPad", center_crop_pad, .arguments = OX_INPUT(1)},
    {"Pad", pad, .arguments = OX_INPUT(1) | OX_INPUT(3)},
    {"Slice", slice, .arguments = OX_INPUT(1) | OX_INPUT(2) | OX_INPUT(3) | OX_INPUT(4)},
    {"Split", split, .arguments = OX_INPUT(1)},
    {0},
};
