// UPSCALE. Rows and columns may be interpolated, and planes take the nearest.
#include "frontends/ggml/ops/op.h"

enum { MODE_BITS = 0xff, ROWS = 2, COLUMNS = 3 };

static bool has_flag(hl_ggml_tensor node, int32_t flag) {
    return ggml_get_op_params_i32(node, 0) & flag;
}

// This is computed in float32, as on ggml's CPU, so that it rounds the same way.
static int64_t nearest(hl_ggml_tensor node, int axis, int64_t place) {
    const int64_t to = node->ne[RANK - 1 - axis], from = node->src[0]->ne[RANK - 1 - axis];
    const bool aligned =
        has_flag(node, GGML_SCALE_FLAG_ALIGN_CORNERS) && axis >= ROWS && to > 1 && from > 1;
    const float factor = (float)(to - aligned) / (float)(from - aligned);
    return MIN((int64_t)((float)place / factor), from - 1);
}

static hl_value interpolate(hl_translation *t, hl_ggml_tensor node, hl_value x, bool cubic) {
    const bool antialias = !cubic && has_flag(node, GGML_SCALE_FLAG_ANTIALIAS);
    const hl_resize how = {
        .filter = cubic ? HL_RESIZE_CUBIC : HL_RESIZE_LINEAR,
        .mapping = has_flag(node, GGML_SCALE_FLAG_ALIGN_CORNERS) ? HL_MAP_ALIGN_CORNERS
                                                                 : HL_MAP_HALF_PIXEL,
        .antialias = antialias,
        .exclude_outside = antialias,
        .cubic_a = -0.75f,
    };
    hl_shape shape = hl_ggml_shape_of(t, x);
    shape.dims[ROWS] = node->ne[1];
    shape.dims[COLUMNS] = node->ne[0];
    return hl_graph_resize(t->graph, x, shape.dims, &how);
}

hl_value hl_ggml_upscale(hl_translation *t, hl_ggml_tensor node) {
    const int32_t mode = ggml_get_op_params_i32(node, 0) & MODE_BITS;
    if (mode > GGML_SCALE_MODE_BICUBIC)
        return hl_ggml_no_kernel(t);
    if (has_flag(node, GGML_SCALE_FLAG_ANTIALIAS) && has_flag(node, GGML_SCALE_FLAG_ALIGN_CORNERS))
        return hl_ggml_decline(
            t, "there is no kernel for antialiasing with aligned corners; drop one of the flags");
    hl_value x = hl_ggml_value(t, node->src[0]);
    if (mode != GGML_SCALE_MODE_NEAREST)
        x = interpolate(t, node, x, mode == GGML_SCALE_MODE_BICUBIC);
    for (int axis = mode == GGML_SCALE_MODE_NEAREST ? COLUMNS : ROWS - 1; axis >= 0; axis--)
        x = hl_ggml_pick(t, node, x, axis, node->ne[RANK - 1 - axis], nearest);
    return x;
}
