#include <inttypes.h>
#include <string.h>

#include "frontends/onnxruntime/tensor.h"

ox_tensor ox_reshape(ox_builder *b, ox_tensor x, int rank, const int64_t *dims) {
    const ox_tensor y = ox_shaped(b, x.type, rank, dims);
    if (ox_count(&y) != ox_count(&x))
        return ox_invalid(b, "%s cannot be reshaped to %s", ox_describe(&x).text,
                          ox_describe(&y).text);
    if (!ox_needs_value(b, &y))
        return y;
    if (ox_same_dims(&x, &y) || x.rank + y.rank == 1)
        return ox_finish(b, y, x.value);
    const hl_shape shape = ox_graph_shape(&y);
    return ox_finish(b, y, hl_graph_reshape(b->graph, x.value, shape.rank, shape.dims));
}

ox_tensor ox_reshape_like(ox_builder *b, ox_tensor x, ox_tensor like) {
    return ox_reshape(b, x, like.rank, like.dims);
}

ox_tensor ox_with_rank(ox_builder *b, ox_tensor x, int rank) {
    if (rank < x.rank)
        return ox_invalid(b, "%s has more than %d axes", ox_describe(&x).text, rank);
    int64_t dims[HL_MAX_RANK] = {0};
    for (int axis = 0; axis < rank && axis < HL_MAX_RANK; axis++)
        dims[axis] = ox_dim(&x, axis - rank);
    return ox_reshape(b, x, rank, dims);
}

ox_tensor ox_insert_axis(ox_builder *b, ox_tensor x, int axis) {
    return ox_merge_axes(b, x, axis, axis);
}

ox_tensor ox_remove_axes(ox_builder *b, ox_tensor x, uint32_t axes) {
    int64_t dims[HL_MAX_RANK] = {0};
    int rank = 0;
    for (int axis = 0; axis < x.rank; axis++)
        if (!(axes >> axis & 1))
            dims[rank++] = x.dims[axis];
    return ox_reshape(b, x, rank, dims);
}

ox_tensor ox_merge_axes(ox_builder *b, ox_tensor x, int first, int end) {
    if (first < 0 || first > end || end > x.rank)
        return ox_invalid(b, "%s has too few axes", ox_describe(&x).text);
    int64_t dims[HL_MAX_RANK + 1];
    memcpy(dims, x.dims, (size_t)first * sizeof *dims);
    dims[first] = ox_product(&x, first, end);
    memcpy(dims + first + 1, x.dims + end, (size_t)(x.rank - end) * sizeof *dims);
    return ox_reshape(b, x, x.rank - (end - first) + 1, dims);
}

ox_tensor ox_along(ox_builder *b, ox_tensor x, int axis, int rank) {
    if (!x.present)
        return x;
    int64_t dims[HL_MAX_RANK] = {0};
    axis = ox_axis(b, axis, rank);
    for (int i = 0; i < HL_MAX_RANK; i++)
        dims[i] = i == axis ? ox_count(&x) : 1;
    return ox_reshape(b, x, rank, dims);
}

ox_tensor ox_transpose(ox_builder *b, ox_tensor x, int rank, const int *order) {
    if (rank != x.rank)
        return ox_invalid(b, "%s should have %d axes", ox_describe(&x).text, rank);
    uint32_t axes[HL_MAX_RANK], seen = 0;
    int64_t dims[HL_MAX_RANK] = {0};
    bool moves = false;
    for (int i = 0; i < rank; i++) {
        axes[i] = (uint32_t)ox_axis(b, order[i], rank);
        dims[i] = x.dims[axes[i]];
        seen |= 1U << axes[i];
        moves |= axes[i] != (uint32_t)i;
    }
    if (seen != ox_axes_from(0, rank))
        return ox_invalid(b, "its order names an axis twice");
    const ox_tensor y = ox_shaped(b, x.type, rank, dims);
    if (!ox_needs_value(b, &y))
        return y;
    return ox_finish(b, y, moves ? hl_graph_transpose(b->graph, x.value, axes) : x.value);
}

ox_tensor ox_move_axis(ox_builder *b, ox_tensor x, int from, int to) {
    int order[HL_MAX_RANK];
    from = ox_axis(b, from, x.rank);
    to = ox_axis(b, to, x.rank);
    for (int i = 0, next = 0; i < x.rank; i++) {
        next += i != to && next == from;
        order[i] = i == to ? from : next++;
    }
    return ox_transpose(b, x, x.rank, order);
}

ox_tensor ox_swap_last(ox_builder *b, ox_tensor x) {
    return ox_move_axis(b, x, -1, -2);
}

ox_tensor ox_expand(ox_builder *b, ox_tensor x, int rank, const int64_t *dims) {
    const ox_tensor y = ox_shaped(b, x.type, rank, dims);
    x = ox_with_rank(b, x, y.rank);
    for (int axis = 0; axis < x.rank; axis++)
        if (x.dims[axis] != 1 && x.dims[axis] != y.dims[axis])
            return ox_invalid(b, "%s does not broadcast to %s", ox_describe(&x).text,
                              ox_describe(&y).text);
    if (!ox_needs_value(b, &y))
        return y;
    return ox_finish(b, y,
                     ox_same_dims(&x, &y) ? x.value : hl_graph_expand(b->graph, x.value, y.dims));
}

ox_tensor ox_stride(ox_builder *b, ox_tensor x, int axis, int64_t first, int64_t count,
                    int64_t step) {
    const ox_tensor y = ox_resized(b, x, axis, count);
    if (!ox_needs_value(b, &y))
        return y;
    if (count == 1)
        step = 1;
    if (first == 0 && step == 1 && count == x.dims[axis])
        return ox_finish(b, y, x.value);
    if (step > 0)
        return ox_finish(b, y,
                         hl_graph_slice(b->graph, x.value, (uint32_t)axis, first, count, step));
    const ox_tensor steps = ox_scale(b, ox_iota(b, HL_I32, count, 0, 1), (double)step);
    return ox_gather(b, x, ox_with(b, HL_ADD, steps, (double)first), axis);
}

ox_tensor ox_slice(ox_builder *b, ox_tensor x, int axis, int64_t first, int64_t count) {
    return ox_stride(b, x, axis, first, count, 1);
}

ox_tensor ox_reverse(ox_builder *b, ox_tensor x, int axis) {
    return ox_stride(b, x, axis, ox_dim(&x, axis) - 1, ox_dim(&x, axis), -1);
}

// As on the CPU, an empty part is passed over, whatever its other axes.
ox_tensor ox_concat(ox_builder *b, const ox_tensor *parts, int count, int axis) {
    hl_value *values = ox_scratch(b, count, sizeof *values);
    if (!values || count == 0)
        return ox_invalid(b, "it has nothing to join");
    uint32_t kept = 0;
    int64_t size = 0, declared = 0;
    ox_tensor like = parts[0];
    for (int i = 0; i < count; i++) {
        declared += ox_dim(&parts[i], axis);
        if (ox_count(&parts[i]) == 0)
            continue;
        like = parts[i];
        size += ox_dim(&like, axis);
        values[kept++] = like.value;
    }
    const ox_tensor y = ox_resized(b, like, axis, kept ? size : declared);
    if (!ox_needs_value(b, &y))
        return y;
    return ox_finish(
        b, y, kept == 1 ? like.value : hl_graph_concat(b->graph, values, kept, (uint32_t)axis));
}

ox_tensor ox_join(ox_builder *b, ox_tensor first, ox_tensor second, int axis) {
    return first.present ? ox_concat(b, (ox_tensor[]){first, second}, 2, axis) : second;
}

ox_tensor ox_pad(ox_builder *b, ox_tensor x, int axis, int64_t before, int64_t after,
                 ox_tensor fill) {
    const int64_t size = ox_dim(&x, axis);
    const ox_tensor y = ox_resized(b, x, axis, size + before + after);
    const int64_t first = ox_max(-before, 0), kept = size - first + ox_min(after, 0);
    if (!ox_needs_value(b, &y))
        return y;
    fill = ox_with_rank(b, ox_reshape(b, fill, 0, NULL), x.rank);
    if (kept <= 0)
        return ox_expand(b, fill, y.rank, y.dims);
    x = ox_slice(b, x, axis, first, kept);
    if (before <= 0 && after <= 0)
        return x;
    return ox_finish(b, y,
                     hl_graph_pad(b->graph, x.value, (uint32_t)axis, ox_max(before, 0),
                                  ox_max(after, 0), fill.value));
}

static ox_tensor fail_on_empty_axis(ox_builder *b, const ox_tensor *x) {
    return ox_invalid(b, "every index is out of range, as %s is empty", ox_describe(x).text);
}

ox_tensor ox_gather(ox_builder *b, ox_tensor x, ox_tensor indices, int axis) {
    const ox_tensor list = ox_merge_axes(b, indices, 0, indices.rank);
    ox_tensor y = ox_resized(b, x, axis, ox_count(&list));
    if (!ox_ok(b))
        return y;
    if (ox_count(&y) > 0 && ox_count(&x) == 0)
        return fail_on_empty_axis(b, &x);
    if (ox_needs_value(b, &y))
        y = ox_finish(b, y, hl_graph_gather(b->graph, x.value, list.value, (uint32_t)axis));
    int64_t dims[2 * HL_MAX_RANK];
    memcpy(dims, x.dims, (size_t)axis * sizeof *dims);
    memcpy(dims + axis, indices.dims, (size_t)indices.rank * sizeof *dims);
    memcpy(dims + axis + indices.rank, x.dims + axis + 1,
           (size_t)(x.rank - axis - 1) * sizeof *dims);
    return ox_reshape(b, y, x.rank - 1 + indices.rank, dims);
}

ox_tensor ox_gather_elements(ox_builder *b, ox_tensor x, ox_tensor indices, int axis) {
    const ox_tensor y = ox_shaped(b, x.type, indices.rank, indices.dims);
    if (!ox_needs_value(b, &y))
        return y;
    if (ox_count(&x) == 0)
        return fail_on_empty_axis(b, &x);
    return ox_finish(b, y,
                     hl_graph_gather_elements(b->graph, x.value, indices.value, (uint32_t)axis));
}

ox_tensor ox_scatter(ox_builder *b, hl_scatter kind, ox_tensor x, ox_tensor indices,
                     ox_tensor updates, int axis) {
    if (!ox_needs_value(b, &updates))
        return x;
    if (ox_count(&x) == 0)
        return fail_on_empty_axis(b, &x);
    return ox_finish(b, x,
                     hl_graph_scatter_elements(b->graph, kind, x.value, indices.value,
                                               updates.value, (uint32_t)axis));
}
