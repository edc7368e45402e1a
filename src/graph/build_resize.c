// Resizing, one axis at a time. The host works out each output's source pixels and their weights.
#include <math.h>
#include <stdlib.h>

#include "src/graph/build.h"

#define NONE HL_NO_VALUE

// The work along one axis.
typedef struct line {
    const hl_resize *how;
    uint32_t axis;
    int64_t from, to;
    hl_stretch stretch;
} line;

static line line_of(const hl_resize *how, uint32_t axis, int64_t from, int64_t to) {
    line l = {how, axis, from, to, how->axes[axis]};
    if (l.stretch.denominator == 0) {
        l.stretch.numerator = (double)to;
        l.stretch.denominator = (double)from;
    }
    if (how->mapping != HL_MAP_CROP) {
        l.stretch.start = 0;
        l.stretch.end = 1;
    }
    return l;
}

static double scale_of(const line *l) {
    return l->stretch.numerator / l->stretch.denominator;
}

// A scale such as 0.6 arrives as a float that is a little off, which rounding to float undoes.
static double unscaled(const line *l, double position) {
    const double exact = position * l->stretch.denominator / l->stretch.numerator;
    return l->how->filter == HL_RESIZE_NEAREST ? (float)exact : exact;
}

static double source_of(const line *l, int64_t output) {
    const hl_stretch *s = &l->stretch;
    const double i = (double)output, last = (double)l->from - 1;
    const double length = (double)l->from * s->numerator / s->denominator;
    switch (l->how->mapping) {
    case HL_MAP_HALF_PIXEL_SYMMETRIC:
        return (double)l->from / 2 * (1 - (double)l->to / length) + unscaled(l, i + 0.5) - 0.5;
    case HL_MAP_HALF_PIXEL_OR_FIRST:
        return l->to > 1 ? unscaled(l, i + 0.5) - 0.5 : 0;
    case HL_MAP_ALIGN_CORNERS:
        return l->to > 1 ? i * last / (length - 1) : 0;
    case HL_MAP_ASYMMETRIC:
        return unscaled(l, i);
    case HL_MAP_PIXEL_CENTER:
        return unscaled(l, i + 0.5);
    case HL_MAP_CROP:
        return l->to > 1 ? s->start * last + i * (s->end - s->start) * last / (length - 1)
                         : (s->start + s->end) * last / 2;
    default:
        return unscaled(l, i + 0.5) - 0.5;
    }
}

static int32_t on_image(const line *l, double pixel) {
    return (int32_t)fmin(fmax(pixel, 0), (double)l->from - 1);
}

static int32_t nearest_source(const void *context, int64_t output) {
    const line *l = context;
    const hl_resize_rounding how = l->how->rounding;
    const double at = source_of(l, output);
    return on_image(l, how == HL_HALF_DOWN ? ceil(at - 0.5)
                       : how == HL_HALF_UP ? floor(at + 0.5)
                       : how == HL_DOWN    ? floor(at)
                                           : ceil(at));
}

static double weight_at(const hl_resize *how, double distance) {
    const double d = fabs(distance), a = how->cubic_a;
    if (how->filter == HL_RESIZE_LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

// Against aliasing, the filter is widened by as much as the image shrinks.
static double narrowing(const line *l) {
    return l->how->antialias ? fmin(scale_of(l), 1) : 1;
}

static void fill_taps(const line *l, int64_t output, int64_t reach, int32_t *sources,
                      float *weights) {
    const double at = source_of(l, output), first = floor(at) - (double)reach + 1;
    double sum = 0;
    for (int64_t t = 0; t < 2 * reach; t++) {
        const double pixel = first + (double)t;
        sources[t] = on_image(l, pixel);
        if (!l->how->exclude_outside || pixel == sources[t])
            weights[t] = (float)weight_at(l->how, (pixel - at) * narrowing(l));
        sum += weights[t];
    }
    for (int64_t t = 0; sum != 0 && t < 2 * reach; t++)
        weights[t] = (float)(weights[t] / sum);
}

static hl_value interpolated(hl_graph *graph, const line *l, hl_value x) {
    const double reach = ceil((l->how->filter == HL_RESIZE_LINEAR ? 1 : 2) / narrowing(l));
    if (2 * reach * (double)l->to > INT32_MAX)
        return hl_graph_refuse(graph, "resizing axis %u needs over 2^31 taps; use smaller tensors",
                               l->axis);
    const int64_t taps = 2 * (int64_t)reach;
    int32_t *sources = hl_zeroed((size_t)(l->to * taps), sizeof *sources);
    float *weights = hl_zeroed((size_t)(l->to * taps), sizeof *weights);
    for (int64_t i = 0; sources && weights && i < l->to; i++)
        fill_taps(l, i, taps / 2, sources + i * taps, weights + i * taps);
    x = sources && weights ? hl_graph_resample(graph, x, l->axis, l->to, taps, sources, weights)
                           : hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    free(sources);
    free(weights);
    return x;
}

static hl_value resized(hl_graph *graph, const line *l, hl_value x) {
    if (l->from == l->to && scale_of(l) == 1 && l->stretch.start == 0 && l->stretch.end == 1)
        return x;
    return l->how->filter == HL_RESIZE_NEAREST
               ? hl_graph_pick(graph, x, l->axis, l->to, nearest_source, l)
               : interpolated(graph, l, x);
}

// Fills the outputs whose source lies outside the image.
static hl_value extrapolated(hl_graph *graph, const line *l, hl_value x) {
    hl_shape shape;
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    uint8_t *outside = hl_zeroed((size_t)l->to, sizeof *outside);
    if (!outside)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    bool any = false;
    for (int64_t i = 0; i < l->to; i++) {
        const float at = (float)source_of(l, i);
        outside[i] = at < 0 || at > (float)(l->from - 1);
        any |= outside[i];
    }
    if (any) {
        hl_shape along = {HL_U8, shape.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
        along.dims[l->axis] = l->to;
        const hl_value mask = hl_graph_constant(graph, &along, outside);
        const hl_value fill = hl_graph_scalar(graph, shape.type, shape.rank, l->how->outside);
        x = hl_graph_select(graph, mask, fill, x);
    }
    free(outside);
    return x;
}

static bool is_sound(const line *l) {
    return l->to >= 1 && l->to <= INT32_MAX && l->from <= INT32_MAX && scale_of(l) > 0 &&
           isfinite(scale_of(l));
}

// Work is least if the tensor shrinks first and grows last, and an inner axis, which is the harder
// to resample, is done while the tensor is small.
hl_value hl_graph_resize(hl_graph *graph, hl_value x, const int64_t *dims, const hl_resize *how) {
    hl_shape shape;
    if (!hl_graph_operand(graph, x, &shape))
        return NONE;
    if ((unsigned)how->filter > HL_RESIZE_CUBIC || (unsigned)how->mapping > HL_MAP_CROP ||
        (unsigned)how->rounding > HL_UP)
        return hl_graph_refuse(graph, "the filter, mapping or rounding of a resize is unknown");
    line lines[HL_MAX_RANK];
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        lines[axis] = line_of(how, axis, shape.dims[axis], dims[axis]);
        if (!is_sound(&lines[axis]))
            return hl_graph_refuse(graph, "the size or scale for axis %u of %s is out of range",
                                   axis, hl_shape_describe(&shape).text);
    }
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        if (dims[axis] < shape.dims[axis])
            x = resized(graph, &lines[axis], x);
    for (uint32_t axis = shape.rank; axis-- > 0;)
        if (dims[axis] >= shape.dims[axis])
            x = resized(graph, &lines[axis], x);
    for (uint32_t axis = 0; how->mapping == HL_MAP_CROP && axis < shape.rank; axis++)
        x = extrapolated(graph, &lines[axis], x);
    return x;
}
