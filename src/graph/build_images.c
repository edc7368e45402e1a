// The public builder's ops on images. Nodes have two spatial axes, and the rest is composed here.
#include <math.h>
#include <stdlib.h>

#include "src/graph/build.h"

#define NONE HL_NO_VALUE

// Axes `first` and `first` + 1 of a window. One that is not among its `count` does nothing.
static hl_wire_window plane_of(const hl_window *window, int count, int first) {
    hl_wire_window plane = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
    for (int i = 0; i < 2; i++) {
        if (first + i < 0 || first + i >= count)
            continue;
        plane.sizes[i] = window->sizes[first + i];
        plane.strides[i] = window->strides[first + i];
        plane.dilations[i] = window->dilations[first + i];
        plane.before[i] = window->before[first + i];
        plane.after[i] = window->after[first + i];
    }
    return plane;
}

static bool is_image(hl_graph *graph, hl_value x, hl_shape *out_shape) {
    if (hl_graph_operand(graph, x, out_shape) &&
        (out_shape->rank < 3 || out_shape->rank > 2 + HL_MAX_SPATIAL))
        hl_graph_refuse(graph, "%s must have a batch, 1 to 3 spatial axes and channels",
                        hl_shape_describe(out_shape).text);
    return graph->status == HL_OK;
}

// To two spatial axes: a missing one has size 1, and a third joins the batch.
static hl_value flatten(hl_graph *graph, hl_value x) {
    hl_shape s;
    if (!hl_graph_operand(graph, x, &s))
        return NONE;
    return s.rank == 3 ? HL_RESHAPE(graph, x, s.dims[0], 1, s.dims[1], s.dims[2])
                       : HL_RESHAPE(graph, x, hl_axes_size(&s, 0, s.rank - 3), hl_dim(&s, -3),
                                    hl_dim(&s, -2), hl_dim(&s, -1));
}

// Back to the rank and the batch of `model`.
static hl_value unflatten(hl_graph *graph, hl_value y, const hl_shape *model) {
    hl_shape s;
    if (!hl_graph_operand(graph, y, &s) || model->rank == 4)
        return y;
    return model->rank == 3 ? HL_RESHAPE(graph, y, s.dims[0], s.dims[2], s.dims[3])
                            : HL_RESHAPE(graph, y, model->dims[0], s.dims[0] / model->dims[0],
                                         s.dims[1], s.dims[2], s.dims[3]);
}

// Gives the window the sizes of the weights.
static bool check_conv(hl_graph *graph, hl_value x, hl_value w, hl_shape *out_x, hl_shape *out_w,
                       hl_window *window) {
    if (!is_image(graph, x, out_x) || !hl_graph_operand(graph, w, out_w))
        return false;
    if (out_w->rank != out_x->rank)
        hl_graph_refuse(graph, "%s and the weights %s must have one rank",
                        hl_shape_describe(out_x).text, hl_shape_describe(out_w).text);
    for (uint32_t axis = 0; graph->status == HL_OK && axis + 2 < out_w->rank; axis++)
        window->sizes[axis] = (int32_t)hl_saturate((double)out_w->dims[1 + axis], HL_I32);
    return graph->status == HL_OK;
}

static hl_value conv_plane(hl_graph *graph, hl_value x, hl_value w, hl_value bias,
                           hl_wire_window window, int64_t groups) {
    x = flatten(graph, x);
    return hl_graph_add(graph, (hl_node){.op = HL_OP_CONV,
                                         .inputs = {x, flatten(graph, w), bias, NONE},
                                         .offset = groups,
                                         .low = -INFINITY,
                                         .high = INFINITY,
                                         .window = window});
}

hl_value hl_graph_conv(hl_graph *graph, hl_value x, hl_value w, hl_value bias,
                       const hl_window *window, int64_t groups) {
    hl_shape shape, filter;
    hl_window sized = *window;
    if (!check_conv(graph, x, w, &shape, &filter, &sized))
        return NONE;
    const int spatial = (int)shape.rank - 2;
    const hl_wire_window plane = plane_of(&sized, spatial, spatial - 2);
    if (spatial < 3)
        return unflatten(graph, conv_plane(graph, x, w, bias, plane, groups), &shape);

    // Each layer of the filter works on the layers of x that it meets, and the results add up.
    const hl_wire_window depth = plane_of(&sized, spatial, 0);
    const int64_t layers = hl_window_outputs(&depth, 0, shape.dims[1]);
    if (layers == 0)
        return hl_graph_refuse(graph, "the window is not valid, or does not fit in %s",
                               hl_shape_describe(&shape).text);
    x = hl_graph_pad(graph, x, 1, depth.before[0], depth.after[0],
                     hl_graph_scalar(graph, shape.type, shape.rank, 0));
    hl_value sum = NONE;
    for (int64_t tap = 0; graph->status == HL_OK && tap < filter.dims[1]; tap++) {
        const hl_value met =
            hl_graph_slice(graph, x, 1, tap * depth.dilations[0], layers, depth.strides[0]);
        const hl_value y = conv_plane(graph, met, hl_graph_slice(graph, w, 1, tap, 1, 1),
                                      tap == 0 ? bias : NONE, plane, groups);
        sum = tap == 0 ? y : hl_graph_binary(graph, HL_ADD, sum, y);
    }
    return unflatten(graph, sum, &shape);
}

// A transposed convolution is a plain one with an output channel for each phase of the stride,
// whose phases are then interleaved. So no multiplication is spent on inserted zeros.
typedef struct phases {
    uint32_t spatial;
    hl_window given, plain;
    int64_t count, taps;                                 // Over all axes.
    int64_t first[HL_MAX_SPATIAL], size[HL_MAX_SPATIAL]; // Of the result, among the interleaved.
} phases;

static int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static bool find_phases(phases *p, const hl_shape *x) {
    const hl_window *w = &p->given;
    for (uint32_t i = 0; i < p->spatial; i++) {
        const int64_t stride = w->strides[i],
                      span = (w->sizes[i] - 1) * (int64_t)w->dilations[i] + 1;
        if (stride < 1 || w->dilations[i] < 1 || span > HL_WINDOW_LIMIT ||
            x->dims[1 + i] > HL_WINDOW_LIMIT / stride)
            return false;
        const int64_t taps = (span + stride - 1) / stride, last = x->dims[1 + i] - 1;
        const int64_t end = last * stride + span - w->after[i];
        const int64_t skipped = floor_div(w->before[i], stride),
                      extra = floor_div(end - 1, stride) - last;
        const int64_t before = skipped < taps ? taps - 1 - skipped : 0;
        p->first[i] = w->before[i] - (taps - 1 - before) * stride;
        p->size[i] = end - w->before[i];
        p->count *= stride;
        p->taps *= taps;
        if (p->size[i] < 1 || p->size[i] > HL_WINDOW_LIMIT || before > HL_WINDOW_LIMIT ||
            extra > HL_WINDOW_LIMIT || p->count > HL_WINDOW_LIMIT / p->taps)
            return false;
        p->plain.sizes[i] = (int32_t)taps;
        p->plain.strides[i] = p->plain.dilations[i] = 1;
        p->plain.before[i] = (int32_t)before;
        p->plain.after[i] = (int32_t)(extra > 0 ? extra : 0);
    }
    return true;
}

// Which of the given filter's taps a plain tap of a phase is, or -1 for none.
static int32_t source_tap(const phases *p, int64_t phase, int64_t tap) {
    int64_t source = 0, step = 1;
    for (uint32_t i = p->spatial; i-- > 0;) {
        const int64_t stride = p->given.strides[i], taps = p->plain.sizes[i];
        const int64_t reach = phase % stride + (taps - 1 - tap % taps) * stride;
        if (reach % p->given.dilations[i] != 0 ||
            reach / p->given.dilations[i] >= p->given.sizes[i])
            return -1;
        source += reach / p->given.dilations[i] * step;
        step *= p->given.sizes[i];
        phase /= stride;
        tap /= taps;
    }
    return (int32_t)source;
}

static hl_value swap_middle(hl_graph *graph, hl_value x, int64_t a, int64_t b, int64_t c,
                            int64_t d) {
    return hl_graph_transpose(graph, HL_RESHAPE(graph, x, a, b, c, d), (uint32_t[]){0, 2, 1, 3});
}

// Its output channels are in the order [group, phase, channel].
static hl_value phase_weights(hl_graph *graph, const phases *p, hl_value w, hl_shape filter,
                              int64_t groups) {
    const int64_t count = p->count * p->taps, outputs = filter.dims[0],
                  inputs = hl_dim(&filter, -1);
    int32_t *sources = hl_zeroed((size_t)count, sizeof *sources);
    if (!sources)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    for (int64_t i = 0; i < count; i++)
        sources[i] = 1 + source_tap(p, i / p->taps, i % p->taps);
    const hl_value indices = hl_graph_constant(graph, &(hl_shape){HL_I32, 1, {count}}, sources);
    free(sources);
    w = HL_RESHAPE(graph, w, outputs, hl_axes_size(&filter, 1, filter.rank - 1), inputs);
    w = hl_graph_pad(graph, w, 1, 1, 0, hl_graph_scalar(graph, filter.type, 3, 0));
    w = hl_graph_gather(graph, w, indices, 1);
    if (graph->status != HL_OK)
        return NONE;
    w = swap_middle(graph, w, groups, outputs / groups, p->count, p->taps * inputs);
    filter.dims[0] *= p->count;
    for (uint32_t i = 0; i < p->spatial; i++)
        filter.dims[1 + i] = p->plain.sizes[i];
    return hl_graph_reshape(graph, w, filter.rank, filter.dims);
}

static hl_value interleave(hl_graph *graph, const phases *p, hl_value y, int64_t groups) {
    hl_shape shape;
    if (!hl_graph_operand(graph, y, &shape))
        return NONE;
    const int64_t channels = hl_dim(&shape, -1) / p->count;
    y = swap_middle(graph, y, hl_axes_size(&shape, 0, shape.rank - 1), groups, p->count,
                    channels / groups);
    int64_t dense[HL_MAX_RANK], dims[HL_MAX_RANK], strides[HL_MAX_RANK], phase_stride = channels;
    const uint32_t rank = 2 + 2 * p->spatial;
    hl_dense_strides(&shape, dense);
    dims[0] = shape.dims[0];
    strides[0] = dense[0];
    dims[rank - 1] = shape.dims[shape.rank - 1] = channels;
    strides[rank - 1] = 1;
    for (uint32_t i = p->spatial; i-- > 0; phase_stride *= p->given.strides[i]) {
        dims[1 + 2 * i] = shape.dims[1 + i];
        strides[1 + 2 * i] = dense[1 + i];
        dims[2 + 2 * i] = p->given.strides[i];
        strides[2 + 2 * i] = phase_stride;
        shape.dims[1 + i] *= p->given.strides[i];
    }
    y = hl_graph_reshape(graph, hl_graph_view(graph, y, rank, dims, strides, 0), shape.rank,
                         shape.dims);
    for (uint32_t i = 0; i < p->spatial; i++)
        y = hl_graph_slice(graph, y, 1 + i, p->first[i], p->size[i], 1);
    return y;
}

hl_value hl_graph_conv_transposed(hl_graph *graph, hl_value x, hl_value w, hl_value bias,
                                  const hl_window *window, int64_t groups) {
    hl_shape shape, filter;
    phases p = {.given = *window, .count = 1, .taps = 1};
    if (!check_conv(graph, x, w, &shape, &filter, &p.given))
        return NONE;
    p.spatial = shape.rank - 2;
    if (groups < 1 || filter.dims[0] % groups != 0 || !find_phases(&p, &shape))
        return hl_graph_refuse(graph, "the window or the groups do not suit %s and the weights %s",
                               hl_shape_describe(&shape).text, hl_shape_describe(&filter).text);
    w = phase_weights(graph, &p, w, filter, groups);
    if (bias != NONE && graph->status == HL_OK) {
        const int64_t each = filter.dims[0] / groups;
        bias = hl_graph_expand(graph, HL_RESHAPE(graph, bias, groups, 1, each),
                               (int64_t[]){groups, p.count, each});
        bias = HL_RESHAPE(graph, bias, filter.dims[0] * p.count);
    }
    return interleave(graph, &p, hl_graph_conv(graph, x, w, bias, &p.plain, groups), groups);
}

static hl_value pool_plane(hl_graph *graph, hl_reduction kind, hl_value x, hl_wire_window window) {
    return hl_graph_add(graph, (hl_node){.op = HL_OP_POOL,
                                         .kind = kind,
                                         .inputs = {x, NONE, NONE, NONE},
                                         .window = window});
}

hl_value hl_graph_pool(hl_graph *graph, hl_reduction kind, hl_value x, const hl_window *window) {
    hl_shape shape, s;
    if (!is_image(graph, x, &shape))
        return NONE;
    const int spatial = (int)shape.rank - 2;
    hl_value y = pool_plane(graph, kind, flatten(graph, x), plane_of(window, spatial, spatial - 2));
    if (spatial < 3 || !hl_graph_operand(graph, y, &s))
        return unflatten(graph, y, &shape);
    y = HL_RESHAPE(graph, y, shape.dims[0], shape.dims[1], s.dims[1] * s.dims[2], s.dims[3]);
    y = pool_plane(graph, kind, y, plane_of(window, 1, 0));
    return hl_graph_operand(graph, y, &shape)
               ? HL_RESHAPE(graph, y, shape.dims[0], shape.dims[1], s.dims[1], s.dims[2], s.dims[3])
               : NONE;
}

// For each output along a spatial axis, the taps that fall before `end` of the padded image.
static hl_value taps_before(hl_graph *graph, const hl_window *window, uint32_t axis,
                            const hl_shape *pooled, int64_t end) {
    const int64_t count = pooled->dims[1 + axis], dilation = window->dilations[axis];
    float *taps = hl_zeroed((size_t)count, sizeof *taps);
    if (!taps)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    for (int64_t i = 0; i < count; i++) {
        const int64_t reached = (end - i * window->strides[axis] + dilation - 1) / dilation;
        taps[i] = (float)fmax(fmin(window->sizes[axis], (double)reached), 1);
    }
    hl_shape along = {HL_F32, pooled->rank, {1, 1, 1, 1, 1}};
    along.dims[1 + axis] = count;
    const hl_value value = hl_graph_constant(graph, &along, taps);
    free(taps);
    return value;
}

hl_value hl_graph_pool_padded_mean(hl_graph *graph, hl_value x, const hl_window *window,
                                   const int32_t *overhang) {
    hl_shape shape, pooled;
    if (!is_image(graph, x, &shape))
        return NONE;
    bool padded = false;
    for (uint32_t axis = 0; axis + 2 < shape.rank; axis++) {
        if (overhang[axis] < 0 || overhang[axis] > window->after[axis])
            return hl_graph_refuse(graph, "an overhang must be a part of the padding");
        padded |= window->before[axis] > 0 || window->after[axis] > overhang[axis];
    }
    const hl_value y = hl_graph_pool(graph, padded ? HL_SUM : HL_MEAN, x, window);
    if (!padded || !hl_graph_operand(graph, y, &pooled))
        return y;
    hl_value share = hl_graph_scalar(graph, HL_F32, shape.rank, 1);
    for (uint32_t axis = 0; axis + 2 < shape.rank; axis++) {
        const int64_t end =
            shape.dims[1 + axis] + window->before[axis] + window->after[axis] - overhang[axis];
        const hl_value taps = overhang[axis] > 0
                                  ? taps_before(graph, window, axis, &pooled, end)
                                  : hl_graph_scalar(graph, HL_F32, shape.rank, window->sizes[axis]);
        share = hl_graph_binary(graph, HL_DIV, share, taps);
    }
    return hl_graph_binary(graph, HL_MUL, y, share);
}

hl_value hl_graph_resample(hl_graph *graph, hl_value x, uint32_t axis, int64_t count, int64_t taps,
                           const int32_t *indices, const float *weights) {
    hl_shape shape;
    const hl_value where = hl_graph_constant(graph, &(hl_shape){HL_I32, 2, {count, taps}}, indices);
    const hl_value how = hl_graph_constant(graph, &(hl_shape){HL_F32, 2, {count, taps}}, weights);
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    for (int64_t i = 0; axis < shape.rank && i < count * taps; i++)
        if (indices[i] < 0 || indices[i] >= shape.dims[axis] || !isfinite(weights[i]))
            return hl_graph_refuse(
                graph, "the index %d must lie on axis %u of %s, and its weight be finite",
                indices[i], axis, hl_shape_describe(&shape).text);
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_RESAMPLE, .inputs = {x, where, how, NONE}, .axis = axis});
}
