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
    fe_tensor pixels, weights;
} taps;

static fe_tensor reflected(fe_builder *b, const sampling *s, fe_tensor at, double size) {
    const double low = s->align_corners ? 0 : -0.5, span = s->align_corners ? size - 1 : size;
    if (span == 0)
        return fe_filled(b, at, 0);
    at = fe_with(b, HL_REMAINDER, fe_unary(b, HL_ABS, fe_with(b, HL_SUB, at, low)), 2 * span);
    return fe_from(b, HL_SUB, low + span, fe_unary(b, HL_ABS, fe_with(b, HL_SUB, at, span)));
}

// Keys' cubic, with a = -0.75, for distances from 0 to 2. As products, its parts do not cancel.
static fe_tensor cubic(fe_builder *b, fe_tensor d) {
    const fe_tensor slope = fe_with(b, HL_SUB, fe_scale(b, d, 1.25), 1);
    const fe_tensor near = fe_with(b, HL_SUB, fe_mul(b, slope, d), 1);
    const fe_tensor rest = fe_with(b, HL_SUB, d, 2);
    const fe_tensor far = fe_scale(b, fe_mul(b, rest, rest), -0.75);
    const fe_tensor factor = fe_select(b, fe_with(b, HL_LESS_EQUAL, d, 1), near, far);
    return fe_mul(b, factor, fe_with(b, HL_SUB, d, 1));
}

static taps axis_taps(fe_builder *b, const sampling *s, fe_tensor grid, double size) {
    fe_tensor at = fe_scale(b, fe_with(b, HL_ADD, grid, 1), (size - s->align_corners) / 2);
    if (!s->align_corners)
        at = fe_with(b, HL_SUB, at, 0.5);
    taps t;
    if (s->filter == NEAREST) {
        t.pixels = fe_unary(b, HL_ROUND, s->outside == REFLECTION ? reflected(b, s, at, size) : at);
        t.weights = fe_filled(b, at, 1);
    } else {
        const fe_tensor steps = fe_iota(b, HL_F32, s->filter == CUBIC ? 4 : 2, 2, 3);
        const fe_tensor offsets = fe_with(b, HL_SUB, steps, s->filter == CUBIC);
        t.pixels = fe_add(b, fe_unary(b, HL_FLOOR, at), offsets);
        const fe_tensor distance = fe_unary(b, HL_ABS, fe_sub(b, t.pixels, at));
        t.weights = s->filter == CUBIC ? cubic(b, distance) : fe_from(b, HL_SUB, 1, distance);
        if (s->outside == REFLECTION)
            t.pixels = reflected(b, s, t.pixels, size);
    }
    const fe_tensor inside = fe_clamp(b, t.pixels, 0, (float)size - 1);
    if (s->outside == ZEROS) {
        const fe_tensor unmoved = fe_binary(b, HL_EQUAL, inside, t.pixels);
        t.weights = fe_select(b, unmoved, t.weights, fe_scalar(b, HL_F32, 0));
    }
    t.pixels = fe_cast(b, inside, HL_I32);
    return t;
}

// Pairs each tap of `outer` with each of `inner`.
static fe_tensor crossed(fe_builder *b, hl_binary kind, fe_tensor outer, fe_tensor inner) {
    outer = fe_insert_axis(b, outer, 3);
    return fe_merge_axes(b, fe_binary(b, kind, outer, fe_insert_axis(b, inner, 2)), 2, 4);
}

static fe_tensor grid_sample(fe_builder *b) {
    sampling s = {.align_corners = ox_int(b, "align_corners", 0)};
    s.filter = (filter)ox_choice(
        b, "mode", b->node->version < 20 ? "bilinear|nearest|bicubic" : "linear|nearest|cubic");
    s.outside = (outside)ox_choice(b, "padding_mode", "zeros|border|reflection");
    const fe_tensor x = fe_cast(b, ox_input(b, 0), HL_F32), grid = ox_input(b, 1);
    const int axes = x.rank - 2;
    if (axes < 1 || grid.rank != x.rank || fe_dim(&grid, -1) != axes)
        return fe_invalid(b, "a grid of %s does not fit an image of %s", fe_describe(&grid).text,
                          fe_describe(&x).text);
    const fe_tensor points = fe_merge_axes(b, grid, 1, grid.rank - 1);
    // All images are rows of one table, which has a column for each channel.
    taps all = {fe_iota(b, HL_I32, x.dims[0], 0, 3), fe_with_rank(b, fe_scalar(b, HL_F32, 1), 3)};
    for (int axis = 0; axis < axes; axis++) {
        const double size = (double)x.dims[2 + axis];
        const taps t = axis_taps(b, &s, fe_slice(b, points, 2, axes - 1 - axis, 1), size);
        all.pixels = crossed(b, HL_ADD, fe_scale(b, all.pixels, size), t.pixels);
        all.weights = crossed(b, HL_MUL, all.weights, t.weights);
    }
    const fe_tensor table = fe_merge_axes(b, fe_move_axis(b, x, 1, -1), 0, x.rank - 1);
    fe_tensor y = fe_gather(b, table, all.pixels, 0);
    y = fe_reduce(b, HL_SUM, fe_mul(b, y, fe_insert_axis(b, all.weights, 3)), 1U << 2);
    return fe_move_axis(b, fe_reshape_like(b, y, fe_resized(b, grid, -1, x.dims[1])), -1, 1);
}

static fe_tensor affine_grid(fe_builder *b) {
    const fe_tensor theta = ox_input(b, 0);
    const fe_ints sizes = fe_read_ints(b, ox_input(b, 1));
    const int axes = sizes.count - 2, rank = sizes.count;
    if (axes != 2 && axes != 3)
        return fe_invalid(b, "its size has %d numbers, and not 4 or 5", sizes.count);
    int64_t dims[HL_MAX_RANK] = {theta.dims[0], 1, 1, 1};
    dims[rank - 1] = axes;
    fe_tensor grid = fe_reshape(b, fe_slice(b, theta, 2, axes, 1), rank, dims);
    for (int axis = 0; axis < axes; axis++) {
        const int64_t size = sizes.items[2 + axis];
        const double span = (double)size - (ox_int(b, "align_corners", 0) != 0);
        fe_tensor line = fe_iota(b, HL_F32, size, 1 + axis, rank);
        line = span > 0 ? fe_scale(b, fe_with(b, HL_SUB, line, ((double)size - 1) / 2), 2 / span)
                        : fe_with(b, HL_SUB, line, 1);
        const fe_tensor column = fe_slice(b, theta, 2, axes - 1 - axis, 1);
        grid = fe_add(b, grid, fe_mul(b, line, fe_reshape(b, column, rank, dims)));
    }
    return grid;
}

const ox_op ox_grid_ops[] = {
    {"AffineGrid", affine_grid, .arguments = OX_INPUT(1)},
    {"GridSample", .translate = grid_sample},
    {0},
};
