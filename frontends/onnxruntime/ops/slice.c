// Ops that cut and pad.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

static fe_tensor slice(fe_builder *b) {
    fe_tensor x = ox_input(b, 0);
    const fe_ints firsts = ox_argument(b, "starts", 1), ends = ox_argument(b, "ends", 2);
    const fe_ints axes = ox_argument(b, "axes", 3), steps = fe_read_ints(b, ox_input(b, 4));
    if (firsts.count != ends.count)
        return fe_invalid(b, "it has %d starts and %d ends", firsts.count, ends.count);
    for (int i = 0; i < firsts.count; i++)
        x = fe_slice_range(b, x, fe_axis(b, fe_at(axes, i, i), x.rank), firsts.items[i],
                           ends.items[i], fe_at(steps, i, 1));
    return x;
}

static fe_tensor split(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int axis = ox_axis_attribute(b, 0, x.rank), parts = b->node->output_count;
    const fe_ints sizes = ox_argument(b, "split", 1);
    const int64_t total = fe_dim(&x, axis), share = fe_divide_up(total, parts);
    int64_t first = 0;
    for (int i = 0; i < parts; i++) {
        const int64_t size = fe_at(sizes, i, fe_min(share, total - first));
        if (size < 0 || size > total - first || (i == parts - 1 && size != total - first))
            return fe_invalid(b, "its parts do not add up to the %" PRId64 " of axis %d", total,
                              axis);
        ox_set_output(b, i, fe_slice(b, x, axis, first, size));
        first += size;
    }
    return b->outputs[0];
}

typedef enum pad_mode { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;

static fe_tensor pad_from_itself(fe_builder *b, pad_mode mode, fe_tensor x, int axis,
                                 int64_t before, int64_t after) {
    static const hl_edge edges[] = {
        [REFLECT] = HL_EDGE_REFLECT, [EDGE] = HL_EDGE_REPEAT, [WRAP] = HL_EDGE_WRAP};
    const int64_t first = fe_max(-before, 0), size = fe_dim(&x, axis) - first + fe_min(after, 0);
    if (before <= 0 && after <= 0)
        return fe_slice(b, x, axis, first, size);
    if (size <= 0)
        return fe_invalid(b, "axis %d has no elements to pad with", axis);
    return fe_pad_edges(b, fe_slice(b, x, axis, first, size), axis, fe_max(before, 0),
                        fe_max(after, 0), edges[mode]);
}

// No tensor is this large, so the limit changes no result, and sums of amounts cannot overflow.
static int64_t bounded(int64_t amount) {
    return fe_limit(amount, -(INT64_C(1) << 40), INT64_C(1) << 40);
}

static fe_tensor pad(fe_builder *b) {
    const pad_mode mode = (pad_mode)ox_choice(b, "mode", "constant|reflect|edge|wrap");
    fe_tensor x = ox_input(b, 0), fill = ox_input(b, 2);
    const fe_ints amounts = ox_argument(b, "pads", 1), axes = fe_read_ints(b, ox_input(b, 3));
    const int count = ox_input(b, 3).present ? axes.count : x.rank;
    if (amounts.count != 2 * count)
        return fe_invalid(b, "it has %d pads for %d axes", amounts.count, count);
    if (!fill.present || fe_count(&fill) == 0)
        fill = fe_scalar(b, x.type, ox_float(b, "value", 0));
    for (int i = 0; i < count; i++) {
        const int axis = fe_axis(b, fe_at(axes, i, i), x.rank);
        const int64_t before = bounded(amounts.items[i]), after = bounded(amounts.items[count + i]);
        if (before != 0 || after != 0)
            x = mode == CONSTANT ? fe_pad(b, x, axis, before, after, fill)
                                 : pad_from_itself(b, mode, x, axis, before, after);
    }
    return x;
}

static fe_tensor center_crop_pad(fe_builder *b) {
    fe_tensor x = ox_input(b, 0);
    const fe_ints sizes = fe_read_ints(b, ox_input(b, 1)), axes = ox_int_list(b, "axes");
    for (int i = 0; i < sizes.count; i++) {
        const int axis = fe_axis(b, fe_at(axes, i, i), x.rank);
        const int64_t added = bounded(sizes.items[i]) - fe_dim(&x, axis);
        x = fe_pad(b, x, axis, added / 2, added - added / 2, fe_scalar(b, x.type, 0));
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
