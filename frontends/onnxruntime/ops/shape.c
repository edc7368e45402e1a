// Ops that rearrange or repeat whole tensors.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

static ox_tensor identity(ox_builder *b) {
    return ox_input(b, 0);
}

static ox_tensor reshape(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_ints wanted = ox_argument(b, "shape", 1);
    int64_t dims[HL_MAX_RANK];
    int open = -1;
    for (int axis = 0; axis < wanted.count && axis < HL_MAX_RANK; axis++) {
        dims[axis] = wanted.items[axis];
        if (dims[axis] == 0 && !ox_int(b, "allowzero", 0))
            dims[axis] = x.dims[ox_axis(b, axis, x.rank)];
        if (dims[axis] == -1 && open < 0)
            dims[open = axis] = 1;
    }
    const ox_tensor fixed = ox_shaped(b, x.type, wanted.count, dims);
    if (open >= 0 && ox_count(&fixed) > 0) {
        dims[open] = ox_count(&x) / ox_count(&fixed);
    } else if (open >= 0) { // As on the CPU, the axes that are not empty settle it.
        ox_tensor from = x, to = fixed;
        for (int axis = 0; axis < HL_MAX_RANK; axis++) {
            from.dims[axis] = ox_max(from.dims[axis], 1);
            to.dims[axis] = ox_max(to.dims[axis], 1);
        }
        dims[open] = ox_count(&from) / ox_count(&to);
    }
    return ox_reshape(b, x, wanted.count, dims);
}

static ox_tensor flatten(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int axis = ox_int(b, "axis", 1) == x.rank ? x.rank : ox_axis_attribute(b, 1, x.rank);
    return ox_reshape(b, x, OX_DIMS(ox_product(&x, 0, axis), ox_product(&x, axis, x.rank)));
}

static ox_tensor squeeze(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_ints listed = ox_argument(b, "axes", 1);
    uint32_t axes = ox_axis_set(b, listed, x.rank);
    for (int axis = 0; listed.count == 0 && axis < x.rank && axis < HL_MAX_RANK; axis++)
        axes |= (uint32_t)(x.dims[axis] == 1) << axis;
    return ox_remove_axes(b, x, axes);
}

static ox_tensor unsqueeze(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_ints listed = ox_argument(b, "axes", 1);
    const int rank = x.rank + listed.count;
    int64_t dims[HL_MAX_RANK] = {0};
    if (rank <= HL_MAX_RANK) {
        const uint32_t axes = ox_axis_set(b, listed, rank);
        if (__builtin_popcount(axes) != listed.count)
            return ox_invalid(b, "it names an axis twice");
        for (int axis = 0, next = 0; axis < rank; axis++)
            dims[axis] = axes >> axis & 1 ? 1 : x.dims[next++];
    }
    return ox_reshape(b, x, rank, dims);
}

static ox_tensor transpose(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_ints listed = ox_int_list(b, "perm");
    int order[HL_MAX_RANK];
    for (int axis = 0; axis < x.rank; axis++)
        order[axis] = ox_axis(b, ox_at(listed, axis, x.rank - 1 - axis), x.rank);
    return ox_transpose(b, x, listed.count ? listed.count : x.rank, order);
}

static ox_tensor expand(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const ox_ints wanted = ox_read_ints(b, ox_input(b, 1));
    const int rank = x.rank > wanted.count ? x.rank : wanted.count;
    int64_t dims[HL_MAX_RANK];
    for (int axis = 0; axis < rank && axis < HL_MAX_RANK; axis++) {
        const int64_t size = ox_at(wanted, axis - (rank - wanted.count), 1);
        dims[axis] = size == 1 ? ox_dim(&x, axis - rank) : size;
    }
    return ox_expand(b, x, rank, dims);
}

static ox_tensor tile(ox_builder *b) {
    if (b->node->version < 6)
        return ox_decline(b, "it is the Tile of before opset 6; use a later opset");
    ox_tensor x = ox_input(b, 0);
    const ox_ints repeats = ox_read_ints(b, ox_input(b, 1));
    if (repeats.count != x.rank)
        return ox_invalid(b, "it has %d repeats for %d axes", repeats.count, x.rank);
    for (int axis = x.rank - 1; axis >= 0 && ox_ok(b); axis--) {
        if (repeats.items[axis] == 1)
            continue;
        const int64_t outer = ox_product(&x, 0, axis), inner = ox_product(&x, axis, x.rank);
        const ox_tensor once = ox_reshape(b, x, OX_DIMS(outer, 1, inner));
        const ox_tensor many = ox_expand(b, once, OX_DIMS(outer, repeats.items[axis], inner));
        x = ox_reshape_like(b, many, ox_resized(b, x, axis, x.dims[axis] * ox_dim(&many, 1)));
    }
    return x;
}

static ox_tensor concat(ox_builder *b) {
    const int axis = ox_axis_attribute(b, 1, ox_input(b, 0).rank);
    return ox_concat(b, b->inputs, b->node->input_count, axis);
}

static int64_t block_size(ox_builder *b, const ox_tensor *x) {
    const int64_t size = ox_int(b, "blocksize", 0);
    const bool fits = ox_require(b, x->rank == 4 && size > 0 && size <= INT16_MAX,
                                 "%s has no blocks of %" PRId64, ox_describe(x).text, size);
    return fits ? size : 1;
}

static ox_tensor depth_to_space(ox_builder *b) {
    const bool channel_first = ox_choice(b, "mode", "DCR|CRD");
    const ox_tensor x = ox_input(b, 0);
    const int64_t k = block_size(b, &x);
    const int64_t n = x.dims[0], c = x.dims[1] / (k * k), h = x.dims[2], w = x.dims[3];
    const ox_tensor spread = channel_first
                                 ? ox_transpose(b, ox_reshape(b, x, OX_DIMS(n, c, k, k, h, w)),
                                                OX_ORDER(0, 1, 4, 2, 5, 3))
                                 : ox_transpose(b, ox_reshape(b, x, OX_DIMS(n, k, k, c, h, w)),
                                                OX_ORDER(0, 3, 4, 1, 5, 2));
    return ox_reshape(b, spread, OX_DIMS(n, c, h * k, w * k));
}

static ox_tensor space_to_depth(ox_builder *b) {
    const bool channel_first = ox_choice(b, "mode", "DCR|CRD");
    ox_tensor x = ox_input(b, 0);
    const int64_t k = block_size(b, &x);
    const int64_t n = x.dims[0], c = x.dims[1], h = x.dims[2] / k, w = x.dims[3] / k;
    x = ox_reshape(b, x, OX_DIMS(n, c, h, k, w, k));
    x = channel_first ? ox_transpose(b, x, OX_ORDER(0, 1, 3, 5, 2, 4))
                      : ox_transpose(b, x, OX_ORDER(0, 3, 5, 1, 2, 4));
    return ox_reshape(b, x, OX_DIMS(n, c * k * k, h, w));
}

const ox_op ox_shape_ops[] = {
    {"Concat", .translate = concat},
    {"DepthToSpace", .translate = depth_to_space},
    {"Expand", expand, .arguments = OX_INPUT(1)},
    {"Flatten", .translate = flatten},
    {"Identity", .translate = identity},
    {"Reshape", reshape, .arguments = OX_INPUT(1)},
    {"SpaceToDepth", .translate = space_to_depth},
    {"Squeeze", squeeze, .arguments = OX_INPUT(1)},
    {"Tile", tile, .arguments = OX_INPUT(1)},
    {"Transpose", .translate = transpose},
    {"Unsqueeze", unsqueeze, .arguments = OX_INPUT(1)},
    {0},
};
