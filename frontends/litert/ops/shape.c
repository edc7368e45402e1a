// Ops that move data in a way that is fixed.
#include "frontends/litert/ops/op.h"

// The model gives the result's sizes, which an input or an option only repeats.
static fe_tensor given_result(fe_builder *b, size_t sizes) {
    if (lr_has_input(b, sizes) && b->node->outputs[0]->is_open)
        lr_argument(b, sizes);
    return lr_result(b, 0);
}

static fe_tensor reshape(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_reshape_like(b, x, given_result(b, 1));
}

static fe_tensor broadcast_to(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    const fe_ints dims = lr_argument(b, 1);
    return fe_expand(b, x, dims.count, dims.items);
}

static fe_tensor fill(fe_builder *b) {
    const fe_ints dims = lr_argument(b, 0);
    return fe_expand(b, lr_input(b, 1), dims.count, dims.items);
}

static fe_tensor zeros_like(fe_builder *b) {
    return fe_filled(b, lr_input(b, 0), 0);
}

static fe_tensor transpose(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    const fe_ints given = lr_arguments(b, 1, x.rank);
    int order[HL_MAX_RANK] = {0};
    for (int i = 0; i < given.count; i++)
        order[i] = fe_axis(b, given.items[i], x.rank);
    return fe_transpose(b, x, x.rank, order);
}

static fe_tensor reverse(fe_builder *b) {
    fe_tensor x = lr_input(b, 0);
    const uint32_t axes = lr_axes_argument(b, 1, x.rank);
    for (int axis = 0; axis < x.rank; axis++)
        if (axes >> axis & 1)
            x = fe_reverse(b, x, axis);
    return x;
}

static fe_tensor tile(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return fe_tile(b, x, lr_arguments(b, 1, x.rank));
}

// --- Joining and cutting ---

static fe_tensor join(fe_builder *b) {
    const lr_option option = (lr_option)b->node->op->kind;
    const int count = (int)b->node->input_count;
    const int axis = fe_axis(b, lr_int(b, option), lr_result(b, 0).rank);
    fe_tensor *parts = fe_scratch(b, count, sizeof *parts);
    for (int i = 0; parts && i < count; i++) {
        parts[i] = lr_input(b, (size_t)i);
        if (option == LR_PACK_AXIS)
            parts[i] = fe_insert_axis(b, parts[i], axis);
    }
    return fe_concat(b, parts, count, axis);
}

// Into consecutive parts with the sizes of the outputs, which may lack the axis.
static fe_tensor cut(fe_builder *b, fe_tensor x, int axis) {
    fe_tensor first_part = x;
    int64_t first = 0;
    for (size_t i = 0; i < b->node->output_count; i++) {
        const fe_tensor result = lr_result(b, i);
        const int64_t size = result.rank == x.rank ? fe_dim(&result, axis) : 1;
        const fe_tensor part = fe_reshape_like(b, fe_slice(b, x, axis, first, size), result);
        if (i == 0)
            first_part = part;
        else
            lr_set_output(b, i, part);
        first += size;
    }
    return first == fe_dim(&x, axis) ? first_part
                                     : fe_invalid(b, "its parts do not add up to axis %d", axis);
}

static fe_tensor split(fe_builder *b) {
    const fe_tensor x = lr_input(b, 1);
    return cut(b, x, lr_axis_argument(b, 0, x.rank));
}

static fe_tensor split_v(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    lr_argument(b, 1);
    return cut(b, x, lr_axis_argument(b, 2, x.rank));
}

static fe_tensor unpack(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    return cut(b, x, fe_axis(b, lr_int(b, LR_UNPACK_AXIS), x.rank));
}

// The CPU refuses a start that is out of range, and here the gather does.
static fe_tensor slice_from(fe_builder *b, fe_tensor x, fe_tensor starts, fe_ints sizes) {
    for (int axis = 0; axis < sizes.count; axis++) {
        if (sizes.items[axis] < 0)
            return fe_decline(b, "its sizes depend on its starts; export them as constants");
        if (sizes.items[axis] == fe_dim(&x, axis))
            continue;
        const fe_tensor steps = fe_iota(b, starts.type, sizes.items[axis], 0, 1);
        x = fe_gather(b, x, fe_add(b, steps, fe_slice(b, starts, 0, axis, 1)), axis);
    }
    return x;
}

static fe_tensor slice(fe_builder *b) {
    fe_tensor x = lr_input(b, 0);
    const fe_ints sizes = lr_arguments(b, 2, x.rank);
    if (fe_ok(b) && !lr_is_constant(b->node->inputs[1]))
        return slice_from(b, x, lr_input(b, 1), sizes);
    const fe_ints starts = lr_arguments(b, 1, x.rank);
    for (int axis = 0; axis < starts.count; axis++) {
        const int64_t first = fe_limit(starts.items[axis], -1, INT32_MAX), size = sizes.items[axis];
        x = fe_slice(b, x, axis, first, size == -1 ? fe_dim(&x, axis) - first : size);
    }
    return x;
}

// Entry i of the lists, for an axis of x.
static fe_tensor stride_axis(fe_builder *b, fe_tensor x, int axis, const fe_ints *lists, int i) {
    int64_t first = lists[0].items[i], end = lists[1].items[i];
    const int64_t step = lists[2].items[i];
    if (lr_int(b, LR_SLICE_BEGIN_MASK) >> i & 1)
        first = step > 0 ? 0 : INT64_MAX;
    if (lr_int(b, LR_SLICE_SHRINK_MASK) >> i & 1)
        return fe_slice(b, x, axis, first < 0 ? first + fe_dim(&x, axis) : first, 1);
    if (lr_int(b, LR_SLICE_END_MASK) >> i & 1)
        end = step > 0 ? INT64_MAX : INT32_MIN;
    return fe_slice_range(b, x, axis, first, end, step);
}

// New axes and those that shrink have size 1, so a last reshape sees to both.
static fe_tensor strided_slice(fe_builder *b) {
    fe_tensor x = lr_input(b, 0);
    const fe_ints firsts = lr_argument(b, 1), ends = lr_arguments(b, 2, firsts.count);
    const fe_ints lists[] = {firsts, ends, lr_arguments(b, 3, firsts.count)};
    if (lr_flag(b, LR_SLICE_OFFSET) || firsts.count > 2 * HL_MAX_RANK)
        return fe_decline(b, "its ends are offsets, or too many; export it as a SLICE");
    const uint32_t ellipses = (uint32_t)lr_int(b, LR_SLICE_ELLIPSIS_MASK);
    const uint32_t added = (uint32_t)lr_int(b, LR_SLICE_NEW_AXIS_MASK) & ~ellipses;
    for (int i = 0, axis = 0; i < firsts.count && fe_ok(b); i++) {
        if (ellipses >> i & 1)
            axis = x.rank - __builtin_popcount(~added & fe_axes_from(i + 1, firsts.count));
        else if (!(added >> i & 1))
            x = stride_axis(b, x, fe_axis(b, axis++, x.rank), lists, i);
    }
    return fe_reshape_like(b, x, lr_result(b, 0));
}

// --- Padding ---

static int64_t amount(fe_builder *b, fe_ints amounts, int index) {
    const int64_t number = fe_at(amounts, index, 0);
    return fe_require(b, number >= 0 && number <= INT32_MAX, "a pad is out of range") ? number : 0;
}

static fe_tensor pad(fe_builder *b) {
    fe_tensor x = lr_input(b, 0);
    const fe_ints amounts = lr_arguments(b, 1, 2 * x.rank);
    const fe_tensor fill = lr_has_input(b, 2) ? lr_input(b, 2) : fe_scalar(b, x.type, 0);
    for (int axis = 0; axis < x.rank; axis++)
        x = fe_pad(b, x, axis, amount(b, amounts, 2 * axis), amount(b, amounts, 2 * axis + 1),
                   fill);
    return x;
}

static fe_tensor mirror_pad(fe_builder *b) {
    const hl_edge edge = lr_int(b, LR_MIRROR_PAD_MODE) ? HL_EDGE_SYMMETRIC : HL_EDGE_REFLECT;
    fe_tensor x = lr_input(b, 0);
    const fe_ints amounts = lr_arguments(b, 1, 2 * x.rank);
    for (int axis = 0; axis < x.rank; axis++)
        x = fe_pad_edges(b, x, axis, amount(b, amounts, 2 * axis), amount(b, amounts, 2 * axis + 1),
                         edge);
    return x;
}

// --- Moving blocks of pixels to and from the channels or the batch ---

static fe_tensor depth_to_space(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    const int64_t block = fe_max(lr_int(b, LR_DEPTH_TO_SPACE_BLOCK), 1), *d = x.dims;
    const fe_tensor y = fe_reshape(b, x, FE_DIMS(d[0] * d[1], d[2], block, d[3] / block));
    return fe_reshape_like(b, fe_move_axis(b, y, 2, 1), lr_result(b, 0));
}

static fe_tensor space_to_depth(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    const int64_t block = fe_max(lr_int(b, LR_SPACE_TO_DEPTH_BLOCK), 1), *d = x.dims;
    const fe_tensor y =
        fe_reshape(b, x, FE_DIMS(d[0] * d[1] / block, block, d[2] / block, block * d[3]));
    return fe_reshape_like(b, fe_move_axis(b, y, 2, 1), lr_result(b, 0));
}

// An input of three axes is an image of one column. `sign` is -1 to crop.
static fe_tensor frame(fe_builder *b, fe_tensor x, int spatial, int sign) {
    const fe_ints amounts = lr_arguments(b, 2, 2 * spatial);
    for (int i = 0; i < spatial; i++)
        x = fe_pad(b, x, 1 + i, sign * amount(b, amounts, 2 * i),
                   sign * amount(b, amounts, 2 * i + 1), fe_scalar(b, x.type, 0));
    return x;
}

static fe_tensor move_batch(fe_builder *b) {
    const bool to_batch = b->node->op->kind;
    fe_tensor x = lr_input(b, 0);
    const int spatial = x.rank - 2;
    if (spatial != 1 && spatial != 2)
        return fe_invalid(b, "it needs 3 or 4 axes");
    const fe_ints block = lr_arguments(b, 1, spatial);
    const int64_t down = fe_limit(fe_at(block, 0, 1), 1, INT32_MAX);
    const int64_t across = fe_limit(fe_at(block, 1, 1), 1, INT32_MAX);
    x = to_batch ? frame(b, x, spatial, 1) : x;
    const int64_t n = x.dims[0], h = x.dims[1], w = spatial == 2 ? x.dims[2] : 1,
                  c = fe_dim(&x, -1);
    if (to_batch) {
        x = fe_reshape(b, x, FE_DIMS(n, h / down, down, w / across, across, c));
        return fe_reshape_like(b, fe_transpose(b, x, FE_ORDER(2, 4, 0, 1, 3, 5)), lr_result(b, 0));
    }
    x = fe_reshape(b, x, FE_DIMS(down, across, n / down / across, h, w, c));
    x = fe_merge_axes(b, fe_transpose(b, x, FE_ORDER(2, 3, 0, 4, 1, 5)), 3, 5);
    x = fe_remove_axes(b, fe_merge_axes(b, x, 1, 3), spatial == 1 ? 1U << 2 : 0);
    return frame(b, x, spatial, -1);
}

const lr_op lr_shape_ops[] = {
    {37, "BATCH_TO_SPACE_ND", move_batch, false},
    {130, "BROADCAST_TO", broadcast_to},
    {2, "CONCATENATION", join, LR_CONCAT_AXIS, LR_CONCAT_ACTIVATION},
    {5, "DEPTH_TO_SPACE", depth_to_space},
    {70, "EXPAND_DIMS", reshape},
    {94, "FILL", fill},
    {100, "MIRROR_PAD", mirror_pad},
    {83, "PACK", join, LR_PACK_AXIS},
    {34, "PAD", pad},
    {60, "PADV2", pad},
    {22, "RESHAPE", reshape},
    {105, "REVERSE_V2", reverse},
    {65, "SLICE", slice},
    {38, "SPACE_TO_BATCH_ND", move_batch, true},
    {26, "SPACE_TO_DEPTH", space_to_depth},
    {49, "SPLIT", split},
    {102, "SPLIT_V", split_v},
    {43, "SQUEEZE", reshape},
    {45, "STRIDED_SLICE", strided_slice},
    {69, "TILE", tile},
    {39, "TRANSPOSE", transpose},
    {88, "UNPACK", unpack},
    {93, "ZEROS_LIKE", zeros_like},
    {0},
};
