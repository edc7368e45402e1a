// Ops that rearrange or repeat whole tensors.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

static fe_tensor identity(fe_builder *b) {
    return ox_input(b, 0);
}

static fe_tensor reshape(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_ints wanted = ox_argument(b, "shape", 1);
    int64_t dims[HL_MAX_RANK];
    int open = -1;
    for (int axis = 0; axis < wanted.count && axis < HL_MAX_RANK; axis++) {
        dims[axis] = wanted.items[axis];
        if (dims[axis] == 0 && !ox_int(b, "allowzero", 0))
            dims[axis] = x.dims[fe_axis(b, axis, x.rank)];
        if (dims[axis] == -1 && open < 0)
            dims[open = axis] = 1;
    }
    const fe_tensor fixed = fe_shaped(b, x.type, wanted.count, dims);
    if (open >= 0 && fe_count(&fixed) > 0) {
        dims[open] = fe_count(&x) / fe_count(&fixed);
    } else if (open >= 0) { // As on the CPU, the axes that are not empty settle it.
        fe_tensor from = x, to = fixed;
        for (int axis = 0; axis < HL_MAX_RANK; axis++) {
            from.dims[axis] = fe_max(from.dims[axis], 1);
            to.dims[axis] = fe_max(to.dims[axis], 1);
        }
        dims[open] = fe_count(&from) / fe_count(&to);
    }
    return fe_reshape(b, x, wanted.count, dims);
}

static fe_tensor flatten(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int axis = ox_int(b, "axis", 1) == x.rank ? x.rank : ox_axis_attribute(b, 1, x.rank);
    return fe_reshape(b, x, FE_DIMS(fe_product(&x, 0, axis), fe_product(&x, axis, x.rank)));
}

static fe_tensor squeeze(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_ints listed = ox_argument(b, "axes", 1);
    uint32_t axes = fe_axis_set(b, listed, x.rank);
    for (int axis = 0; listed.count == 0 && axis < x.rank && axis < HL_MAX_RANK; axis++)
        axes |= (uint32_t)(x.dims[axis] == 1) << axis;
    return fe_remove_axes(b, x, axes);
}

static fe_tensor unsqueeze(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_ints listed = ox_argument(b, "axes", 1);
    const int rank = x.rank + listed.count;
    int64_t dims[HL_MAX_RANK] = {0};
    if (rank <= HL_MAX_RANK) {
        const uint32_t axes = fe_axis_set(b, listed, rank);
        if (__builtin_popcount(axes) != listed.count)
            return fe_invalid(b, "it names an axis twice");
        for (int axis = 0, next = 0; axis < rank; axis++)
            dims[axis] = axes >> axis & 1 ? 1 : x.dims[next++];
    }
    return fe_reshape(b, x, rank, dims);
}

static fe_tensor transpose(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_ints listed = ox_int_list(b, "perm");
    int order[HL_MAX_RANK];
    for (int axis = 0; axis < x.rank; axis++)
        order[axis] = fe_axis(b, fe_at(listed, axis, x.rank - 1 - axis), x.rank);
    return fe_transpose(b, x, listed.count ? listed.count : x.rank, order);
}

static fe_tensor expand(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const fe_ints wanted = fe_read_ints(b, ox_input(b, 1));
    const int rank = x.rank > wanted.count ? x.rank : wanted.count;
    int64_t dims[HL_MAX_RANK];
    for (int axis = 0; axis < rank && axis < HL_MAX_RANK; axis++) {
        const int64_t size = fe_at(wanted, axis - (rank - wanted.count), 1);
        dims[axis] = size == 1 ? fe_dim(&x, axis - rank) : size;
    }
    return fe_expand(b, x, rank, dims);
}

static fe_tensor tile(fe_builder *b) {
    if (b->node->version < 6)
        return fe_decline(b, "it is the Tile of before opset 6; use a later opset");
    return fe_tile(b, ox_input(b, 0), fe_read_ints(b, ox_input(b, 1)));
}

static fe_tensor concat(fe_builder *b) {
    const int axis = ox_axis_attribute(b, 1, ox_input(b, 0).rank);
    return fe_concat(b, b->inputs, b->node->input_count, axis);
}

static int64_t block_size(fe_builder *b, const fe_tensor *x) {
    const int64_t size = ox_int(b, "blocksize", 0);
    const bool fits = fe_require(b, x->rank == 4 && size > 0 && size <= INT16_MAX,
                                 "%s has no blocks of %" PRId64, fe_describe(x).text, size);
    return fits ? size : 1;
}

static fe_tensor depth_to_space(fe_builder *b) {
    const bool channel_first = ox_choice(b, "mode", "DCR|CRD");
    const fe_tensor x = ox_input(b, 0);
    const int64_t k = block_size(b, &x);
    const int64_t n = x.dims[0], c = x.dims[1] / (k * k), h = x.dims[2], w = x.dims[3];
    const fe_tensor spread = channel_first
                                 ? fe_transpose(b, fe_reshape(b, x, FE_DIMS(n, c, k, k, h, w)),
                                                FE_ORDER(0, 1, 4, 2, 5, 3))
                                 : fe_transpose(b, fe_reshape(b, x, FE_DIMS(n, k, k, c, h, w)),
                                                FE_ORDER(0, 3, 4, 1, 5, 2));
    return fe_reshape(b, spread, FE_DIMS(n, c, h * k, w * k));
}

static fe_tensor space_to_depth(fe_builder *b) {
    const bool channel_first = ox_choice(b, "mode", "DCR|CRD");
    fe_tensor x = ox_input(b, 0);
    const int64_t k = block_size(b, &x);
    const int64_t n = x.dims[0], c = x.dims[1], h = x.dims[2] / k, w = x.dims[3] / k;
    x = fe_reshape(b, x, FE_DIMS(n, c, h, k, w, k));
    x = channel_first ? fe_transpose(b, x, FE_ORDER(0, 1, 3, 5, 2, 4))
                      : fe_transpose(b, x, FE_ORDER(0, 3, 5, 1, 2, 4));
    return fe_reshape(b, x, FE_DIMS(n, c * k * k, h, w));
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
