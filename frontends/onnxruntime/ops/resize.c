// Resize, and its older forms.
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

typedef struct stretch {
    int64_t from, to;
    hl_stretch how;
} stretch;

// Upsample, or the Resize of opset 10.
static bool is_legacy(const fe_builder *b) {
    return b->node->version < 11;
}

static hl_resize read_method(fe_builder *b) {
    hl_resize how = {.mapping = HL_MAP_ASYMMETRIC,
                     .antialias = ox_int(b, "antialias", 0),
                     .exclude_outside = ox_int(b, "exclude_outside", 0),
                     .cubic_a = ox_float(b, "cubic_coeff_a", -0.75F),
                     .outside = ox_float(b, "extrapolation_value", 0)};
    how.filter = (hl_resize_filter)ox_choice(b, "mode", "nearest|linear|cubic");
    how.rounding = (hl_resize_rounding)ox_choice(b, "nearest_mode",
                                                 "round_prefer_floor|round_prefer_ceil|floor|ceil");
    if (!is_legacy(b))
        how.mapping = (hl_resize_mapping)ox_choice(
            b, "coordinate_transformation_mode",
            "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
            "tf_half_pixel_for_nn|tf_crop_and_resize");
    return how;
}

static double scale_of(const stretch *s) {
    return s->how.numerator / s->how.denominator;
}

static void set_scale(fe_builder *b, stretch *s, double numerator, double denominator, double to) {
    if (!fe_require(b, numerator >= 0 && to <= INT32_MAX, "a scale or size is out of range"))
        return;
    s->how.numerator = numerator;
    s->how.denominator = denominator;
    s->to = (int64_t)to;
}

static void set_sizes(fe_builder *b, stretch *const *listed, int count, fe_ints sizes) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    const int policy = ox_choice(b, "keep_aspect_ratio_policy", "stretch|not_larger|not_smaller");
    int lead = 0;
    for (int i = 0; i < count; i++) {
        const double size = (double)sizes.items[i];
        set_scale(b, listed[i], size, (double)fe_max(listed[i]->from, 1), size);
        if ((scale_of(listed[i]) < scale_of(listed[lead])) == (policy == NOT_LARGER))
            lead = i;
    }
    for (int i = 0; policy != STRETCH && i < count; i++) {
        const double numerator = listed[lead]->how.numerator,
                     denominator = listed[lead]->how.denominator;
        set_scale(b, listed[i], numerator, denominator,
                  floor((double)listed[i]->from * numerator / denominator + 0.5));
    }
}

static void read_stretches(fe_builder *b, bool crops, const fe_tensor *x, stretch *stretches) {
    const fe_ints axes = ox_int_list(b, "axes"), sizes = fe_read_ints(b, ox_input(b, 3));
    const fe_tensor given = ox_input(b, is_legacy(b) ? 1 : 2);
    const fe_floats scales = given.present ? fe_read_floats(b, given) : ox_float_list(b, "scales");
    const fe_floats roi = fe_read_floats(b, crops ? ox_input(b, 1) : FE_ABSENT);
    const int count = axes.count ? axes.count : x->rank;
    for (int axis = 0; axis < x->rank; axis++)
        stretches[axis] = (stretch){x->dims[axis], x->dims[axis], {1, 1, 0, 1}};
    if (!fe_require(b, count <= x->rank && (sizes.count ? sizes.count : scales.count) == count,
                    "it needs a scale or a size for each of %d axes", count))
        return;
    stretch *listed[HL_MAX_RANK];
    for (int i = 0; i < count; i++) {
        stretch *s = listed[i] = &stretches[fe_axis(b, fe_at(axes, i, i), x->rank)];
        if (roi.count == 2 * count) {
            s->how.start = roi.items[i];
            s->how.end = roi.items[count + i];
        }
        if (sizes.count == 0)
            set_scale(b, s, scales.items[i], 1, floorf(scales.items[i] * (float)s->from));
    }
    if (sizes.count > 0)
        set_sizes(b, listed, count, sizes);
}

// With `only_shrinks`, the other axes stay as they are.
static fe_tensor resized(fe_builder *b, fe_tensor x, hl_resize how, const stretch *stretches,
                         bool only_shrinks) {
    int64_t dims[HL_MAX_RANK] = {0};
    for (int axis = 0; axis < x.rank; axis++) {
        const stretch *s = &stretches[axis];
        const bool stays = only_shrinks ? s->to >= s->from : x.dims[axis] != s->from;
        if (s->from == 0 && s->to > 0)
            return fe_invalid(b, "axis %d is empty, so it cannot be enlarged", axis);
        dims[axis] = stays ? x.dims[axis] : s->to;
        how.axes[axis] = stays ? (hl_stretch){.end = 1} : s->how;
    }
    const fe_tensor y = fe_shaped(b, x.type, x.rank, dims);
    if (x.rank == 0 || !fe_needs_value(b, &y))
        return x.rank == 0 ? x : y;
    return fe_finish(b, y, hl_graph_resize(b->graph, x.value, y.dims, &how));
}

static fe_tensor resize(fe_builder *b) {
    hl_resize how = read_method(b);
    fe_tensor x = ox_input(b, 0);
    const bool rounds = x.type != HL_F32 && how.filter != HL_RESIZE_NEAREST;
    stretch stretches[HL_MAX_RANK] = {0};
    read_stretches(b, how.mapping == HL_MAP_CROP, &x, stretches);
    if (rounds)
        x = fe_cast(b, x, HL_F32);
    if (is_legacy(b)) { // It rounds up where it shrinks, and down where it grows.
        how.rounding = HL_UP;
        x = resized(b, x, how, stretches, true);
        how.rounding = HL_DOWN;
    }
    x = resized(b, x, how, stretches, false);
    return rounds ? fe_unary(b, HL_ROUND, x) : x;
}

const ox_op ox_resize_ops[] = {
    {"Resize", resize, .arguments = OX_INPUT(1) | OX_INPUT(2) | OX_INPUT(3)},
    {"Upsample", resize, .arguments = OX_INPUT(1)},
    {0},
};
