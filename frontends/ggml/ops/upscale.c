// UPSCALE. Rows and columns are interpolated one after the other, and planes take the nearest.
// Places are computed in float32, as on ggml's CPU, so that they round the same way.
#include <math.h>
#include <stdlib.h>

#include "frontends/ggml/ops/op.h"

enum { MODE_BITS = 0xff, FIRST_INTERPOLATED = 2 };

static bool has_flag(hl_ggml_tensor node, int32_t flag) {
    return ggml_get_op_params_i32(node, 0) & flag;
}

static float factor_of(hl_ggml_tensor node, int axis) {
    const int64_t to = node->ne[RANK - 1 - axis], from = node->src[0]->ne[RANK - 1 - axis];
    const bool aligned = has_flag(node, GGML_SCALE_FLAG_ALIGN_CORNERS) &&
                         axis >= FIRST_INTERPOLATED && to > 1 && from > 1;
    return (float)(to - aligned) / (float)(from - aligned);
}

static int64_t nearest(hl_ggml_tensor node, int axis, int64_t place) {
    return MIN((int64_t)((float)place / factor_of(node, axis)),
               node->src[0]->ne[RANK - 1 - axis] - 1);
}

static float triangle(float distance) {
    return fmaxf(1 - distance, 0);
}

// Keys's cubic, with PyTorch's parameter.
static float cubic(float d) {
    const float a = -0.75f;
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

typedef struct filter {
    float (*weight)(float distance);
    float stretch;
    int64_t taps;
    bool repeats_edges; // Otherwise taps beyond the image count for nothing.
} filter;

static filter filter_for(hl_ggml_tensor node, int axis) {
    if ((ggml_get_op_params_i32(node, 0) & MODE_BITS) == GGML_SCALE_MODE_BICUBIC)
        return (filter){cubic, 1, 4, true};
    if (!has_flag(node, GGML_SCALE_FLAG_ANTIALIAS))
        return (filter){triangle, 1, 2, true};
    const float stretch = fmaxf(1, 1 / factor_of(node, axis));
    return (filter){triangle, stretch, 2 * (int64_t)ceilf(stretch), false};
}

static void place_taps(const filter *f, float centre, int64_t size, int32_t *indices,
                       float *weights) {
    const int64_t first = (int64_t)floorf(centre) + 1 - f->taps / 2;
    float total = 0;
    for (int64_t tap = 0; tap < f->taps; tap++) {
        const int64_t i = first + tap;
        indices[tap] = (int32_t)MIN(MAX(i, 0), size - 1);
        if (f->repeats_edges || indices[tap] == i)
            weights[tap] = f->weight(fabsf((float)i - centre) / f->stretch);
        total += weights[tap];
    }
    for (int64_t tap = 0; total > 0 && tap < f->taps; tap++)
        weights[tap] /= total;
}

static hl_value interpolate(hl_translation *t, hl_ggml_tensor node, hl_value x, int axis) {
    const filter f = filter_for(node, axis);
    const int64_t count = node->ne[RANK - 1 - axis], size = node->src[0]->ne[RANK - 1 - axis];
    const float offset = has_flag(node, GGML_SCALE_FLAG_ALIGN_CORNERS) ? 0 : 0.5f;
    int32_t *indices = calloc((size_t)(count * f.taps), sizeof *indices);
    float *weights = calloc((size_t)(count * f.taps), sizeof *weights);
    if (indices && weights) {
        for (int64_t i = 0; i < count; i++)
            place_taps(&f, ((float)i + offset) / factor_of(node, axis) - offset, size,
                       indices + i * f.taps, weights + i * f.taps);
        x = hl_graph_resample(t->graph, x, (uint32_t)axis, count, f.taps, indices, weights);
    } else {
        x = hl_ggml_decline(t, "the host is out of memory");
    }
    free(indices);
    free(weights);
    return x;
}

hl_value hl_ggml_upscale(hl_translation *t, hl_ggml_tensor node) {
    const int32_t mode = ggml_get_op_params_i32(node, 0) & MODE_BITS;
    if (mode > GGML_SCALE_MODE_BICUBIC)
        return hl_ggml_no_kernel(t);
    if (has_flag(node, GGML_SCALE_FLAG_ANTIALIAS) && has_flag(node, GGML_SCALE_FLAG_ALIGN_CORNERS))
        return hl_ggml_decline(
            t, "there is no kernel for antialiasing with aligned corners; drop one of the flags");
    hl_value x = hl_ggml_value(t, node->src[0]);
    for (int axis = RANK - 1; axis >= 0; axis--)
        x = mode == GGML_SCALE_MODE_NEAREST || axis < FIRST_INTERPOLATED
                ? hl_ggml_pick(t, node, x, axis, node->ne[RANK - 1 - axis], nearest)
                : interpolate(t, node, x, axis);
    return x;
}
