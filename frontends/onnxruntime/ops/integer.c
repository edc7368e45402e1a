// Exact products of bytes. Over k terms, the sum of (x - zx) * (w - zw) is
// sum(x * w) - zw * sum(x) - zx * (sum(w) - k * zw), so the product itself needs no zero point.
#include "frontends/onnxruntime/ops/window.h"

// As HL_I32, with many of them along `axis`. Absent if all are known to be 0.
static fe_tensor zero_point(fe_builder *b, int input, int axis, int rank) {
    const fe_tensor zero = fe_cast(b, ox_input(b, input), HL_I32);
    if (!zero.present || !fe_needs_value(b, &zero))
        return FE_ABSENT;
    const int32_t *numbers = hl_graph_read(b->graph, zero.value);
    int64_t zeros = 0;
    while (numbers && zeros < fe_count(&zero) && numbers[zeros] == 0)
        zeros++;
    if (zeros == fe_count(&zero))
        return FE_ABSENT;
    return zero.rank <= 1 ? fe_along(b, zero, axis, rank) : zero;
}

static fe_tensor sum_of(fe_builder *b, fe_tensor x, uint32_t axes) {
    return fe_reduce(b, HL_SUM, fe_cast(b, x, HL_I32), axes);
}

static fe_tensor less_input_zero(fe_builder *b, fe_tensor y, fe_tensor x_zero, fe_tensor w_sums,
                                 fe_tensor w_zero, int64_t terms) {
    return fe_sub(b, y, fe_mul(b, fe_sub(b, w_sums, fe_scale(b, w_zero, (double)terms)), x_zero));
}

static fe_tensor matmul_integer(fe_builder *b) {
    const bool x_is_vector = ox_input(b, 0).rank == 1, w_is_vector = ox_input(b, 1).rank == 1;
    const fe_tensor x = x_is_vector ? fe_with_rank(b, ox_input(b, 0), 2) : ox_input(b, 0);
    const fe_tensor w = w_is_vector ? fe_insert_axis(b, ox_input(b, 1), 1) : ox_input(b, 1);
    const fe_tensor x_zero = zero_point(b, 2, 0, 2), w_zero = zero_point(b, 3, 1, 2);
    fe_tensor y = fe_matmul(b, x, w);
    if (!fe_ok(b))
        return y;
    const uint32_t added = ((x_is_vector ? 1U : 0) | (w_is_vector ? 2U : 0)) << (y.rank - 2);
    if (w_zero.present)
        y = fe_sub(b, y, fe_mul(b, sum_of(b, x, 1U << (x.rank - 1)), w_zero));
    if (x_zero.present)
        y = less_input_zero(b, y, x_zero, sum_of(b, w, 1U << (w.rank - 2)), w_zero, fe_dim(&x, -1));
    return fe_remove_axes(b, y, added);
}

// For each output, the sum of the inputs that its filter covers.
static fe_tensor covered_sums(fe_builder *b, fe_tensor x, fe_tensor w, const ox_window *window,
                              int64_t groups) {
    const fe_tensor ones = fe_filled(b, fe_resized(b, w, 0, groups), 1);
    const fe_tensor sums = ox_convolve(b, x, ones, FE_ABSENT, window, groups);
    if (groups == 1 || !fe_ok(b))
        return sums;
    const int64_t per_group = w.dims[0] / groups;
    const fe_tensor outputs = fe_iota(b, HL_I32, w.dims[0], 0, 1);
    return fe_gather(b, sums, fe_with(b, HL_DIV, outputs, (double)per_group), sums.rank - 1);
}

static fe_tensor conv_integer(fe_builder *b) {
    fe_tensor x = ox_input(b, 0), w = ox_input(b, 1);
    const int64_t groups = ox_int(b, "group", 1);
    ox_window window = ox_window_fit(b, ox_spatial(&x), ox_spatial(&w));
    const fe_tensor x_zero = zero_point(b, 2, 0, 1), w_zero = zero_point(b, 3, 0, 1);
    x = ox_channels_last(b, x);
    w = ox_channels_last(b, w);
    for (int axis = 0; x_zero.present && axis < window.axes; axis++) {
        hl_window *slide = &window.slide;
        x = fe_pad(b, x, 1 + axis, slide->before[axis], slide->after[axis], ox_input(b, 2));
        slide->before[axis] = slide->after[axis] = 0;
    }
    fe_tensor y = ox_convolve(b, x, w, FE_ABSENT, &window, groups);
    if (w_zero.present)
        y = fe_sub(b, y, fe_mul(b, covered_sums(b, x, w, &window, groups), w_zero));
    if (x_zero.present) {
        const fe_tensor w_sums = fe_along(b, sum_of(b, w, fe_axes_from(1, w.rank)), 0, 1);
        y = less_input_zero(b, y, x_zero, w_sums, w_zero, fe_product(&w, 1, w.rank));
    }
    return ox_channels_first(b, y);
}

const ox_op ox_integer_ops[] = {
    {"ConvInteger", .translate = conv_integer},
    {"MatMulInteger", .translate = matmul_integer},
    {0},
};
