// Resize, one axis at a time. The host works out each output's source pixels and their weights.
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

typedef enum filter { NEAREST, LINEAR, CUBIC } filter;
typedef enum rounding { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL } rounding;
typedef enum mapping {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    TF_CROP
} mapping;

typedef struct method {
    filter filter;
    rounding rounding;
    mapping mapping;
    bool legacy; // Upsample, or the Resize of opset 10.
    bool antialias, exclude_outside;
    double cubic_a;
} method;

typedef struct stretch {
    int64_t from, to;
    // The scale is kept as a fraction, so that a position that is whole comes out whole.
    double numerator, denominator;
    double roi_start, roi_end;
} stretch;

static method read_method(ox_builder *b) {
    const bool legacy = b->node->version < 11;
    method m = {.legacy = legacy,
                .antialias = ox_int(b, "antialias", 0),
                .exclude_outside = ox_int(b, "exclude_outside", 0),
                .cubic_a = ox_float(b, "cubic_coeff_a", -0.75F)};
    m.filter = (filter)ox_choice(b, "mode", "nearest|linear|cubic");
    m.rounding =
        (rounding)ox_choice(b, "nearest_mode", "round_prefer_floor|round_prefer_ceil|floor|ceil");
    m.mapping = legacy ? ASYMMETRIC
                       : (mapping)ox_choice(b, "coordinate_transformation_mode",
                                            "half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
                                            "align_corners|asymmetric|tf_half_pixel_for_nn|"
                                            "tf_crop_and_resize");
    return m;
}

static double scale_of(const stretch *s) {
    return s->numerator / s->denominator;
}

// A scale such as 0.6 arrives as a float that is a little off, which rounding to float undoes.
static double unscaled(const method *m, const stretch *s, double position) {
    const double exact = position * s->denominator / s->numerator;
    return m->filter == NEAREST ? (float)exact : exact;
}

static double source_of(const method *m, const stretch *s, int64_t output) {
    const double i = (double)output, last = (double)s->from - 1;
    const double length = (double)s->from * s->numerator / s->denominator;
    switch (m->mapping) {
    case HALF_PIXEL_SYMMETRIC:
        return (double)s->from / 2 * (1 - (double)s->to / length) + unscaled(m, s, i + 0.5) - 0.5;
    case PYTORCH_HALF_PIXEL:
        return s->to > 1 ? unscaled(m, s, i + 0.5) - 0.5 : 0;
    case ALIGN_CORNERS:
        return s->to > 1 ? i * last / (length - 1) : 0;
    case ASYMMETRIC:
        return unscaled(m, s, i);
    case TF_HALF_PIXEL:
        return unscaled(m, s, i + 0.5);
    case TF_CROP:
        return s->to > 1
                   ? s->roi_start * last + i * (s->roi_end - s->roi_start) * last / (length - 1)
                   : (s->roi_start + s->roi_end) * last / 2;
    default:
        return unscaled(m, s, i + 0.5) - 0.5;
    }
}

static int32_t on_image(const stretch *s, double pixel) {
    return (int32_t)fmin(fmax(pixel, 0), (double)s->from - 1);
}

static ox_tensor nearest(ox_builder *b, const method *m, const stretch *s, ox_tensor x, int axis) {
    const rounding how = !m->legacy ? m->rounding : s->to < s->from ? CEIL : FLOOR;
    int32_t *sources = ox_scratch(b, s->to, sizeof *sources);
    for (int64_t i = 0; sources && i < s->to; i++) {
        const double at = source_of(m, s, i);
        sources[i] = on_image(s, how == PREFER_FLOOR  ? ceil(at - 0.5)
                                 : how == PREFER_CEIL ? floor(at + 0.5)
                                 : how == FLOOR       ? floor(at)
                                                      : ceil(at));
    }
    return ox_gather(b, x, ox_constant(b, HL_I32, OX_DIMS(s->to), sources), axis);
}

static double weight_at(const method *m, double distance) {
    const double d = fabs(distance), a = m->cubic_a;
    if (m->filter == LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static ox_tensor interpolated(ox_builder *b, const method *m, const stretch *s, ox_tensor x,
                              int axis) {
    const ox_tensor y = ox_resized(b, x, axis, s->to);
    if (!ox_needs_value(b, &y))
        return y;
    // Against aliasing, the filter is widened by as much as the image shrinks.
    const double narrowing = m->antialias ? fmin(scale_of(s), 1) : 1;
    const int64_t reach = (int64_t)ceil((m->filter == LINEAR ? 1 : 2) / narrowing),
                  taps = 2 * reach;
    int32_t *sources = ox_scratch(b, s->to * taps, sizeof *sources);
    float *weights = ox_scratch(b, s->to * taps, sizeof *weights);
    if (!sources || !weights)
        return y;
    for (int64_t i = 0; i < s->to; i++) {
        const double at = source_of(m, s, i), first = floor(at) - (double)reach + 1;
        double sum = 0;
        for (int64_t t = 0; t < taps; t++) {
            const double pixel = first + (double)t;
            sources[i * taps + t] = on_image(s, pixel);
            if (!m->exclude_outside || pixel == on_image(s, pixel))
                weights[i * taps + t] = (float)weight_at(m, (pixel - at) * narrowing);
            sum += weights[i * taps + t];
        }
        for (int64_t t = 0; sum != 0 && t < taps; t++)
            weights[i * taps + t] = (float)(weights[i * taps + t] / sum);
    }
    return ox_finish(
        b, y, hl_graph_resample(b->graph, x.value, (uint32_t)axis, s->to, taps, sources, weights));
}

static ox_tensor resize_axis(ox_builder *b, const method *m, const stretch *s, ox_tensor x,
                             int axis) {
    if (s->from == s->to && scale_of(s) == 1 && s->roi_start == 0 && s->roi_end == 1)
        return x;
    if (s->from == 0 && s->to > 0)
        return ox_invalid(b, "axis %d is empty, so it cannot be enlarged", axis);
    return m->filter == NEAREST ? nearest(b, m, s, x, axis) : interpolated(b, m, s, x, axis);
}

// Fills the outputs whose source lies outside the image.
static ox_tensor extrapolated(ox_builder *b, const method *m, const stretch *s, ox_tensor x,
                              int axis) {
    uint8_t *outside = ox_scratch(b, s->to, sizeof *outside);
    bool any = false;
    for (int64_t i = 0; outside && i < s->to; i++) {
        const float at = (float)source_of(m, s, i);
        outside[i] = at < 0 || at > (float)(s->from - 1);
        any |= outside[i];
    }
    if (!any)
        return x;
    const ox_tensor mask =
        ox_along(b, ox_constant(b, HL_U8, OX_DIMS(s->to), outside), axis, x.rank);
    return ox_select(b, mask, ox_scalar(b, x.type, ox_float(b, "extrapolation_value", 0)), x);
}

static void set_scale(ox_builder *b, stretch *s, double numerator, double denominator, double to) {
    if (!ox_require(b, numerator >= 0 && to <= INT32_MAX, "a scale or size is out of range"))
        return;
    s->numerator = numerator;
    s->denominator = denominator;
    s->to = (int64_t)to;
}

static void set_sizes(ox_builder *b, stretch *const *listed, int count, ox_ints sizes) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    const int policy = ox_choice(b, "keep_aspect_ratio_policy", "stretch|not_larger|not_smaller");
    int lead = 0;
    for (int i = 0; i < count; i++) {
        const double size = (double)sizes.items[i];
        set_scale(b, listed[i], size, (double)ox_max(listed[i]->from, 1), size);
        if ((scale_of(listed[i]) < scale_of(listed[lead])) == (policy == NOT_LARGER))
            lead = i;
    }
    for (int i = 0; policy != STRETCH && i < count; i++) {
        const double numerator = listed[lead]->numerator, denominator = listed[lead]->denominator;
        set_scale(b, listed[i], numerator, denominator,
                  floor((double)listed[i]->from * numerator / denominator + 0.5));
    }
}

static void read_stretches(ox_builder *b, const method *m, const ox_tensor *x, stretch *stretches) {
    const ox_ints axes = ox_int_list(b, "axes"), sizes = ox_read_ints(b, ox_input(b, 3));
    const ox_tensor given = ox_input(b, m->legacy ? 1 : 2);
    const ox_floats scales = given.present ? ox_read_floats(b, given) : ox_float_list(b, "scales");
    const ox_floats roi = ox_read_floats(b, m->mapping == TF_CROP ? ox_input(b, 1) : OX_ABSENT);
    const int count = axes.count ? axes.count : x->rank;
    for (int axis = 0; axis < x->rank; axis++)
        stretches[axis] = (stretch){x->dims[axis], x->dims[axis], 1, 1, 0, 1};
    if (!ox_require(b, count <= x->rank && (sizes.count ? sizes.count : scales.count) == count,
                    "it needs a scale or a size for each of %d axes", count))
        return;
    stretch *listed[HL_MAX_RANK];
    for (int i = 0; i < count; i++) {
        stretch *s = listed[i] = &stretches[ox_axis(b, ox_at(axes, i, i), x->rank)];
        if (roi.count == 2 * count) {
            s->roi_start = roi.items[i];
            s->roi_end = roi.items[count + i];
        }
        if (sizes.count == 0)
            set_scale(b, s, scales.items[i], 1, floorf(scales.items[i] * (float)s->from));
    }
    if (sizes.count > 0)
        set_sizes(b, listed, count, sizes);
}

// Work is least if the tensor shrinks first and grows last, and an inner axis, which is the harder
// to resample, is done while the tensor is small.
static ox_tensor resize(ox_builder *b) {
    const method m = read_method(b);
    ox_tensor x = ox_input(b, 0);
    const int rank = x.rank;
    const bool rounds = x.type != HL_F32 && m.filter != NEAREST;
    stretch stretches[HL_MAX_RANK] = {0};
    read_stretches(b, &m, &x, stretches);
    if (rounds)
        x = ox_cast(b, x, HL_F32);
    for (int axis = 0; axis < rank && ox_ok(b); axis++)
        if (stretches[axis].to < stretches[axis].from)
            x = resize_axis(b, &m, &stretches[axis], x, axis);
    for (int axis = rank - 1; axis >= 0 && ox_ok(b); axis--)
        if (stretches[axis].to >= stretches[axis].from)
            x = resize_axis(b, &m, &stretches[axis], x, axis);
    for (int axis = 0; m.mapping == TF_CROP && axis < rank; axis++)
        x = extrapolated(b, &m, &stretches[axis], x, axis);
    return rounds ? ox_unary(b, HL_ROUND, x) : x;
}

const ox_op ox_resize_ops[] = {
    {"Resize", resize, .arguments = OX_INPUT(1) | OX_INPUT(2) | OX_INPUT(3)},
    {"Upsample", resize, .arguments = OX_INPUT(1)},
    {0},
};
