// Exact products of bytes. Over k terms, the sum of (x - zx) * (w - zw) is
// sum(x * w) - zw * sum(x) - zx * (sum(w) - k * zw), so the product itself needs no zero point.
#include "frontends/onnxruntime/ops/window.h"

// As HL_I32, with many of them along `axis`. Absent if all are known to be 0.
static ox_tensor zero_point(ox_builder *b, int input, int axis, int rank) {
    const ox_tensor zero = ox_cast(b, ox_input(b, input), HL_I32);
    if (!zero.present || !ox_needs_value(b, &zero))
        return OX_ABSENT;
    const int32_t *numbers = hl_graph_read(b->graph, zero.value);
    int64_t zeros = 0;
    while (numbers && zeros < ox_count(&zero) && numbers[zeros] == 0)
        zeros++;
    if (zeros == ox_count(&zero))
        return OX_ABSENT;
    return zero.rank <= 1 ? ox_along(b, zero, axis, rank) : zero;
}

static ox_tensor sum_of(ox_builder *b, ox_tensor x, uint32_t axes) {
    return ox_reduce(b, HL_SUM, ox_cast(b, x, HL_I32), axes);
}

static ox_tensor less_input_zero(ox_builder *b, ox_tensor y, ox_tensor x_zero, ox_tensor w_sums,
                                 ox_tensor w_zero, int64_t terms) {
    return ox_sub(b, y, ox_mul(b, ox_sub(b, w_sums, ox_scale(b, w_zero, (double)terms)), x_zero));
}

static ox_tensor matmul_integer(ox_builder *b) {
    const bool x_is_vector = ox_input(b, 0).rank == 1, w_is_vector = ox_input(b, 1).rank == 1;
    const ox_tensor x = x_is_vector ? ox_with_rank(b, ox_input(b, 0), 2) : ox_input(b, 0);
    const ox_tensor w = w_is_vector ? ox_insert_axis(b, ox_input(b, 1), 1) : ox_input(b, 1);
    const ox_tensor x_zero = zero_point(b, 2, 0, 2), w_zero = zero_point(b, 3, 1, 2);
    ox_tensor y = ox_matmul(b, x, w);
    if (!ox_ok(b))
        return y;
    const uint32_t added = ((x_is_vector ? 1U : 0) | (w_is_vector ? 2U : 0)) << (y.rank - 2);
    if (w_zero.present)
        y = ox_sub(b, y, ox_mul(b, sum_of(b, x, 1U << (x.rank - 1)), w_zero));
    if (x_zero.present)
        y = less_input_zero(b, y, x_zero, sum_of(b, w, 1U << (w.rank - 2)), w_zero, ox_dim(&x, -1));
    return ox_remove_axes(b, y, added);
}

// For each output, the sum of the inputs that its filter covers.
static ox_tensor covered_sums(ox_builder *b, ox_tensor x, ox_tensor w, const ox_window *window,
                              int64_t groups) {
    const ox_tensor ones = ox_filled(b, ox_resized(b, w, 0, groups), 1);
    const ox_tensor sums = ox_convolve(b, x, ones, OX_ABSENT, window, groups);
    if (groups == 1 || !ox_ok(b))
        return sums;
    const int64_t per_group = w.dims[0] / groups;
    const ox_tensor outputs = ox_iota(b, HL_I32, w.dims[0], 0, 1);
    return ox_gather(b, sums, ox_with(b, HL_DIV, outputs, (double)per_group), sums.rank - 1);
}

static ox_tensor conv_integer(ox_builder *b) {
    ox_tensor x = ox_input(b, 0), w = ox_input(b, 1);
    const int64_t groups = ox_int(b, "group", 1);
    ox_window window = ox_window_fit(b, ox_spatial(&x), ox_spatial(&w));
    const ox_tensor x_zero = zero_point(b, 2, 0, 1), w_zero = zero_point(b, 3, 0, 1);
    x = ox_channels_last(b, x);
    w = ox_channels_last(b, w);
    for (int axis = 0; x_zero.present && axis < window.axes; axis++) {
        hl_window *slide = &window.slide;
        x = ox_pad(b, x, 1 + axis, slide->before[axis], slide->after[axis], ox_input(b, 2));
        slide->before[axis] = slide->after[axis] = 0;
    }
    ox_tensor y = ox_convolve(b, x, w, OX_ABSENT, &window, groups);
    if (w_zero.present)
        y = ox_sub(b, y, ox_mul(b, covered_sums(b, x, w, &window, groups), w_zero));
    if (x_zero.present) {
        const ox_tensor w_sums = ox_along(b, sum_of(b, w, ox_axes_from(1, w.rank)), 0, 1);
        y = less_input_zero(b, y, x_zero, w_sums, w_zero, ox_product(&w, 1, w.rank));
    }
    return ox_channels_first(b, y);
}

const ox_op ox_integer_ops[] = {
    {"ConvInteger", .translate = conv_integer},
    {"MatMulInteger", .translate = matmul_integer},
    {0},
};
