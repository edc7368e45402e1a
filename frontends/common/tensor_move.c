#include <inttypes.h>
#include <string.h>

#include "frontends/common/tensor.h"

fe_tensor fe_reshape(fe_builder *b, fe_tensor x, int rank, const int64_t *dims) {
    const fe_tensor y = fe_shaped(b, x.type, rank, dims);
    if (fe_count(&y) != fe_count(&x))
        return fe_invalid(b, "%s cannot be reshaped to %s", fe_describe(&x).text,
                          fe_describe(&y).text);
    if (!fe_needs_value(b, &y))
        return y;
    if (fe_same_dims(&x, &y) || x.rank + y.rank == 1)
        return fe_finish(b, y, x.value);
    const hl_shape shape = fe_graph_shape(&y);
    return fe_finish(b, y, hl_graph_reshape(b->graph, x.value, shape.rank, shape.dims));
}

fe_tensor fe_reshape_like(fe_builder *b, fe_tensor x, fe_tensor like) {
    return fe_reshape(b, x, like.rank, like.dims);
}

fe_tensor fe_with_rank(fe_builder *b, fe_tensor x, int rank) {
    if (rank < x.rank)
        return fe_invalid(b, "%s has more than %d axes", fe_describe(&x).text, rank);
    int64_t dims[HL_MAX_RANK] = {0};
    for (int axis = 0; axis < rank && axis < HL_MAX_RANK; axis++)
        dims[axis] = fe_dim(&x, axis - rank);
    return fe_reshape(b, x, rank, dims);
}

fe_tensor fe_insert_axis(fe_builder *b, fe_tensor x, int axis) {
    return fe_merge_axes(b, x, axis, axis);
}

fe_tensor fe_remove_axes(fe_builder *b, fe_tensor x, uint32_t axes) {
    int64_t dims[HL_MAX_RANK] = {0};
    int rank = 0;
    for (int axis = 0; axis < x.rank; axis++)
        if (!(axes >> axis & 1))
            dims[rank++] = x.dims[axis];
    return fe_reshape(b, x, rank, dims);
}

fe_tensor fe_merge_axes(fe_builder *b, fe_tensor x, int first, int end) {
    if (first < 0 || first > end || end > x.rank)
        return fe_invalid(b, "%s has too few axes", fe_describe(&x).text);
    int64_t dims[HL_MAX_RANK + 1];
    memcpy(dims, x.dims, (size_t)first * sizeof *dims);
    dims[first] = fe_product(&x, first, end);
    memcpy(dims + first + 1, x.dims + end, (size_t)(x.rank - end) * sizeof *dims);
    return fe_reshape(b, x, x.rank - (end - first) + 1, dims);
}

fe_tensor fe_along(fe_builder *b, fe_tensor x, int axis, int rank) {
    if (!x.present)
        return x;
    int64_t dims[HL_MAX_RANK] = {0};
    axis = fe_axis(b, axis, rank);
    for (int i = 0; i < HL_MAX_RANK; i++)
        dims[i] = i == axis ? fe_count(&x) : 1;
    return fe_reshape(b, x, rank, dims);
}

fe_tensor fe_transpose(fe_builder *b, fe_tensor x, int rank, const int *order) {
    if (rank != x.rank)
        return fe_invalid(b, "%s should have %d axes", fe_describe(&x).text, rank);
    uint32_t axes[HL_MAX_RANK], seen = 0;
    int64_t dims[HL_MAX_RANK] = {0};
    bool moves = false;
    for (int i = 0; i < rank; i++) {
        axes[i] = (uint32_t)fe_axis(b, order[i], rank);
        dims[i] = x.dims[axes[i]];
        seen |= 1U << axes[i];
        moves |= axes[i] != (uint32_t)i;
    }
    if (seen != fe_axes_from(0, rank))
        return fe_invalid(b, "its order names an axis twice");
    const fe_tensor y = fe_shaped(b, x.type, rank, dims);
    if (!fe_needs_value(b, &y))
        return y;
    return fe_finish(b, y, moves ? hl_graph_transpose(b->graph, x.value, axes) : x.value);
}

fe_tensor fe_move_axis(fe_builder *b, fe_tensor x, int from, int to) {
    int order[HL_MAX_RANK];
    from = fe_axis(b, from, x.rank);
    to = fe_axis(b, to, x.rank);
    for (int i = 0, next = 0; i < x.rank; i++) {
        next += i != to && next == from;
        order[i] = i == to ? from : next++;
    }
    return fe_transpose(b, x, x.rank, order);
}

fe_tensor fe_swap_last(fe_builder *b, fe_tensor x) {
    return fe_move_axis(b, x, -1, -2);
}

fe_tensor fe_expand(fe_builder *b, fe_tensor x, int rank, const int64_t *dims) {
    const fe_tensor y = fe_shaped(b, x.type, rank, dims);
    x = fe_with_rank(b, x, y.rank);
    for (int axis = 0; axis < x.rank; axis++)
        if (x.dims[axis] != 1 && x.dims[axis] != y.dims[axis])
            return fe_invalid(b, "%s does not broadcast to %s", fe_describe(&x).text,
                              fe_describe(&y).text);
    if (!fe_needs_value(b, &y))
        return y;
    return fe_finish(b, y,
                     fe_same_dims(&x, &y) ? x.value : hl_graph_expand(b->graph, x.value, y.dims));
}

fe_tensor fe_stride(fe_builder *b, fe_tensor x, int axis, int64_t first, int64_t count,
                    int64_t step) {
    const fe_tensor y = fe_resized(b, x, axis, count);
    if (!fe_needs_value(b, &y))
        return y;
    if (count == 1)
        step = 1;
    if (first == 0 && step == 1 && count == x.dims[axis])
        return fe_finish(b, y, x.value);
    if (step > 0)
        return fe_finish(b, y,
                         hl_graph_slice(b->graph, x.value, (uint32_t)axis, first, count, step));
    const fe_tensor steps = fe_scale(b, fe_iota(b, HL_I32, count, 0, 1), (double)step);
    return fe_gather(b, x, fe_with(b, HL_ADD, steps, (double)first), axis);
}

fe_tensor fe_slice(fe_builder *b, fe_tensor x, int axis, int64_t first, int64_t count) {
    return fe_stride(b, x, axis, first, count, 1);
}

fe_tensor fe_slice_range(fe_builder *b, fe_tensor x, int axis, int64_t first, int64_t end,
                         int64_t step) {
    const int64_t size = fe_dim(&x, axis);
    if (step == 0)
        return fe_invalid(b, "its step is 0");
    if (size == 0)
        return x;
    step = fe_limit(step, -size, size);
    first = fe_limit(first < 0 ? first + size : first, 0, step > 0 ? size : size - 1);
    end = fe_limit(end < 0 ? end + size : end, step > 0 ? 0 : -1, step > 0 ? size : size - 1);
    const int64_t span = fe_max(step > 0 ? end - first : first - end, 0);
    return fe_stride(b, x, axis, first, fe_divide_up(span, step > 0 ? step : -step), step);
}

fe_tensor fe_reverse(fe_builder *b, fe_tensor x, int axis) {
    return fe_stride(b, x, axis, fe_dim(&x, axis) - 1, fe_dim(&x, axis), -1);
}

fe_tensor fe_tile(fe_builder *b, fe_tensor x, fe_ints repeats) {
    if (repeats.count != x.rank)
        return fe_invalid(b, "it has %d repeats for %d axes", repeats.count, x.rank);
    for (int axis = x.rank - 1; axis >= 0 && fe_ok(b); axis--) {
        if (repeats.items[axis] == 1)
            continue;
        const int64_t outer = fe_product(&x, 0, axis), inner = fe_product(&x, axis, x.rank);
        const fe_tensor once = fe_reshape(b, x, FE_DIMS(outer, 1, inner));
        const fe_tensor many = fe_expand(b, once, FE_DIMS(outer, repeats.items[axis], inner));
        x = fe_reshape_like(b, many, fe_resized(b, x, axis, x.dims[axis] * fe_dim(&many, 1)));
    }
    return x;
}

// As on the CPU, an empty part is passed over, whatever its other axes.
fe_tensor fe_concat(fe_builder *b, const fe_tensor *parts, int count, int axis) {
    hl_value *values = fe_scratch(b, count, sizeof *values);
    if (!values || count == 0)
        return fe_invalid(b, "it has nothing to join");
    uint32_t kept = 0;
    int64_t size = 0, declared = 0;
    fe_tensor like = parts[0];
    for (int i = 0; i < count; i++) {
        declared += fe_dim(&parts[i], axis);
        if (fe_count(&parts[i]) == 0)
            continue;
        like = parts[i];
        size += fe_dim(&like, axis);
        values[kept++] = like.value;
    }
    const fe_tensor y = fe_resized(b, like, axis, kept ? size : declared);
    if (!fe_needs_value(b, &y))
        return y;
    return fe_finish(
        b, y, kept == 1 ? like.value : hl_graph_concat(b->graph, values, kept, (uint32_t)axis));
}

fe_tensor fe_join(fe_builder *b, fe_tensor first, fe_tensor second, int axis) {
    return first.present ? fe_concat(b, (fe_tensor[]){first, second}, 2, axis) : second;
}

fe_tensor fe_pad(fe_builder *b, fe_tensor x, int axis, int64_t before, int64_t after,
                 fe_tensor fill) {
    const int64_t size = fe_dim(&x, axis);
    const fe_tensor y = fe_resized(b, x, axis, size + before + after);
    const int64_t first = fe_max(-before, 0), kept = size - first + fe_min(after, 0);
    if (!fe_needs_value(b, &y))
        return y;
    fill = fe_with_rank(b, fe_reshape(b, fill, 0, NULL), x.rank);
    if (kept <= 0)
        return fe_expand(b, fill, y.rank, y.dims);
    x = fe_slice(b, x, axis, first, kept);
    if (before <= 0 && after <= 0)
        return x;
    return fe_finish(b, y,
                     hl_graph_pad(b->graph, x.value, (uint32_t)axis, fe_max(before, 0),
                                  fe_max(after, 0), fill.value));
}

fe_tensor fe_pad_edges(fe_builder *b, fe_tensor x, int axis, int64_t before, int64_t after,
                       hl_edge kind) {
    const fe_tensor y = fe_resized(b, x, axis, fe_dim(&x, axis) + before + after);
    if (!fe_needs_value(b, &y))
        return y;
    if (before == 0 && after == 0)
        return x;
    return fe_finish(b, y,
                     hl_graph_pad_edges(b->graph, x.value, (uint32_t)axis, before, after, kind));
}

static fe_tensor fail_on_empty_axis(fe_builder *b, const fe_tensor *x) {
    return fe_invalid(b, "every index is out of range, as %s is empty", fe_describe(x).text);
}

fe_tensor fe_gather(fe_builder *b, fe_tensor x, fe_tensor indices, int axis) {
    const fe_tensor list = fe_merge_axes(b, indices, 0, indices.rank);
    fe_tensor y = fe_resized(b, x, axis, fe_count(&list));
    if (!fe_ok(b))
        return y;
    if (fe_count(&y) > 0 && fe_count(&x) == 0)
        return fail_on_empty_axis(b, &x);
    if (fe_needs_value(b, &y))
        y = fe_finish(b, y, hl_graph_gather(b->graph, x.value, list.value, (uint32_t)axis));
    int64_t dims[2 * HL_MAX_RANK];
    memcpy(dims, x.dims, (size_t)axis * sizeof *dims);
    memcpy(dims + axis, indices.dims, (size_t)indices.rank * sizeof *dims);
    memcpy(dims + axis + indices.rank, x.dims + axis + 1,
           (size_t)(x.rank - axis - 1) * sizeof *dims);
    return fe_reshape(b, y, x.rank - 1 + indices.rank, dims);
}

fe_tensor fe_gather_elements(fe_builder *b, fe_tensor x, fe_tensor indices, int axis) {
    const fe_tensor y = fe_shaped(b, x.type, indices.rank, indices.dims);
    if (!fe_needs_value(b, &y))
        return y;
    if (fe_count(&x) == 0)
        return fail_on_empty_axis(b, &x);
    return fe_finish(b, y,
                     hl_graph_gather_elements(b->graph, x.value, indices.value, (uint32_t)axis));
}

fe_tensor fe_scatter(fe_builder *b, hl_scatter kind, fe_tensor x, fe_tensor indices,
                     fe_tensor updates, int axis) {
    if (!fe_needs_value(b, &updates))
        return x;
    if (fe_count(&x) == 0)
        return fail_on_empty_axis(b, &x);
    return fe_finish(b, x,
                     hl_graph_scatter_elements(b->graph, kind, x.value, indices.value,
                                               updates.value, (uint32_t)axis));
}
