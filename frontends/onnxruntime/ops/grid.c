// Sampling an image at positions that are only known at run time.
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

typedef enum filter { LINEAR, NEAREST, CUBIC } filter;
typedef enum outside { ZEROS, BORDER, REFLECTION } outside;

typedef struct sampling {
    filter filter;
    outside outside;
    bool align_corners;
} sampling;

// The pixels that each position reads, and their weights, both as [batch, position, tap].
typedef struct taps {
    ox_tensor pixels, weights;
} taps;

static ox_tensor reflected(ox_builder *b, const sampling *s, ox_tensor at, double size) {
    const double low = s->align_corners ? 0 : -0.5, span = s->align_corners ? size - 1 : size;
    if (span == 0)
        return ox_filled(b, at, 0);
    at = ox_with(b, HL_REMAINDER, ox_unary(b, HL_ABS, ox_with(b, HL_SUB, at, low)), 2 * span);
    return ox_from(b, HL_SUB, low + span, ox_unary(b, HL_ABS, ox_with(b, HL_SUB, at, span)));
}

// Keys' cubic, with a = -0.75, for distances from 0 to 2. As products, its parts do not cancel.
static ox_tensor cubic(ox_builder *b, ox_tensor d) {
    const ox_tensor slope = ox_with(b, HL_SUB, ox_scale(b, d, 1.25), 1);
    const ox_tensor near = ox_with(b, HL_SUB, ox_mul(b, slope, d), 1);
    const ox_tensor rest = ox_with(b, HL_SUB, d, 2);
    const ox_tensor far = ox_scale(b, ox_mul(b, rest, rest), -0.75);
    const ox_tensor factor = ox_select(b, ox_with(b, HL_LESS_EQUAL, d, 1), near, far);
    return ox_mul(b, factor, ox_with(b, HL_SUB, d, 1));
}

static taps axis_taps(ox_builder *b, const sampling *s, ox_tensor grid, double size) {
    ox_tensor at = ox_scale(b, ox_with(b, HL_ADD, grid, 1), (size - s->align_corners) / 2);
    if (!s->align_corners)
        at = ox_with(b, HL_SUB, at, 0.5);
    taps t;
    if (s->filter == NEAREST) {
        t.pixels = ox_unary(b, HL_ROUND, s->outside == REFLECTION ? reflected(b, s, at, size) : at);
        t.weights = ox_filled(b, at, 1);
    } else {
        const ox_tensor steps = ox_iota(b, HL_F32, s->filter == CUBIC ? 4 : 2, 2, 3);
        const ox_tensor offsets = ox_with(b, HL_SUB, steps, s->filter == CUBIC);
        t.pixels = ox_add(b, ox_unary(b, HL_FLOOR, at), offsets);
        const ox_tensor distance = ox_unary(b, HL_ABS, ox_sub(b, t.pixels, at));
        t.weights = s->filter == CUBIC ? cubic(b, distance) : ox_from(b, HL_SUB, 1, distance);
        if (s->outside == REFLECTION)
            t.pixels = reflected(b, s, t.pixels, size);
    }
    const ox_tensor inside = ox_clamp(b, t.pixels, 0, (float)size - 1);
    if (s->outside == ZEROS) {
        const ox_tensor unmoved = ox_binary(b, HL_EQUAL, inside, t.pixels);
        t.weights = ox_select(b, unmoved, t.weights, ox_scalar(b, HL_F32, 0));
    }
    t.pixels = ox_cast(b, inside, HL_I32);
    return t;
}

// Pairs each tap of `outer` with each of `inner`.
static ox_tensor crossed(ox_builder *b, hl_binary kind, ox_tensor outer, ox_tensor inner) {
    outer = ox_insert_axis(b, outer, 3);
    return ox_merge_axes(b, ox_binary(b, kind, outer, ox_insert_axis(b, inner, 2)), 2, 4);
}

static ox_tensor grid_sample(ox_builder *b) {
    sampling s = {.align_corners = ox_int(b, "align_corners", 0)};
    s.filter = (filter)ox_choice(
        b, "mode", b->node->version < 20 ? "bilinear|nearest|bicubic" : "linear|nearest|cubic");
    s.outside = (outside)ox_choice(b, "padding_mode", "zeros|border|reflection");
    const ox_tensor x = ox_cast(b, ox_input(b, 0), HL_F32), grid = ox_input(b, 1);
    const int axes = x.rank - 2;
    if (axes < 1 || grid.rank != x.rank || ox_dim(&grid, -1) != axes)
        return ox_invalid(b, "a grid of %s does not fit an image of %s", ox_describe(&grid).text,
                          ox_describe(&x).text);
    const ox_tensor points = ox_merge_axes(b, grid, 1, grid.rank - 1);
    // All images are rows of one table, which has a column for each channel.
    taps all = {ox_iota(b, HL_I32, x.dims[0], 0, 3), ox_with_rank(b, ox_scalar(b, HL_F32, 1), 3)};
    for (int axis = 0; axis < axes; axis++) {
        const double size = (double)x.dims[2 + axis];
        const taps t = axis_taps(b, &s, ox_slice(b, points, 2, axes - 1 - axis, 1), size);
        all.pixels = crossed(b, HL_ADD, ox_scale(b, all.pixels, size), t.pixels);
        all.weights = crossed(b, HL_MUL, all.weights, t.weights);
    }
    const ox_tensor table = ox_merge_axes(b, ox_move_axis(b, x, 1, -1), 0, x.rank - 1);
    ox_tensor y = ox_gather(b, table, all.pixels, 0);
    y = ox_reduce(b, HL_SUM, ox_mul(b, y, ox_insert_axis(b, all.weights, 3)), 1U << 2);
    return ox_move_axis(b, ox_reshape_like(b, y, ox_resized(b, grid, -1, x.dims[1])), -1, 1);
}

static ox_tensor affine_grid(ox_builder *b) {
    const ox_tensor theta = ox_input(b, 0);
    const ox_ints sizes = ox_read_ints(b, ox_input(b, 1));
    const int axes = sizes.count - 2, rank = sizes.count;
    if (axes != 2 && axes != 3)
        return ox_invalid(b, "its size has %d numbers, and not 4 or 5", sizes.count);
    int64_t dims[HL_MAX_RANK] = {theta.dims[0], 1, 1, 1};
    dims[rank - 1] = axes;
    ox_tensor grid = ox_reshape(b, ox_slice(b, theta, 2, axes, 1), rank, dims);
    for (int axis = 0; axis < axes; axis++) {
        const int64_t size = sizes.items[2 + axis];
        const double span = (double)size - (ox_int(b, "align_corners", 0) != 0);
        ox_tensor line = ox_iota(b, HL_F32, size, 1 + axis, rank);
        line = span > 0 ? ox_scale(b, ox_with(b, HL_SUB, line, ((double)size - 1) / 2), 2 / span)
                        : ox_with(b, HL_SUB, line, 1);
        const ox_tensor column = ox_slice(b, theta, 2, axes - 1 - axis, 1);
        grid = ox_add(b, grid, ox_mul(b, line, ox_reshape(b, column, rank, dims)));
    }
    return grid;
}

const ox_op ox_grid_ops[] = {
    {"AffineGrid", affine_grid, .arguments = OX_INPUT(1)},
    {"GridSample", .translate = grid_sample},
    {0},
};
