// Ops that slide a window over images. ggml keeps an image as planes, one for each channel.
#include <float.h>
#include <math.h>

#include "frontends/ggml/ops/op.h"

enum { SPATIAL = HL_MAX_SPATIAL };

// Along one axis.
typedef struct slide {
    int64_t inputs, outputs, taps, stride, padding, dilation;
} slide;

typedef struct geometry {
    int64_t images, channels;
    slide axes[SPATIAL]; // Outermost first.
} geometry;

static const slide still = {1, 1, 1, 1, 0, 1};

// For the ops whose operands are a filter and an image, and whose parameters are `listed` strides,
// as many paddings, and as many dilations. `outputs` are innermost first.
static geometry geometry_of(hl_ggml_tensor node, int used, int listed, const int64_t *outputs) {
    const int32_t *p = node->op_params;
    geometry g = {.axes = {still, still, still}};
    for (int i = 0; i < used; i++)
        g.axes[SPATIAL - 1 - i] =
            (slide){node->src[1]->ne[i], outputs[i],       node->src[0]->ne[i], p[i],
                    p[listed + i],       p[2 * listed + i]};
    return g;
}

static int64_t window_elements(const geometry *g) {
    int64_t count = g->images * g->channels;
    for (int i = 0; i < SPATIAL; i++)
        count *= g->axes[i].outputs * g->axes[i].taps;
    return count;
}

// Gives [plane, depth, height, width], as far as the windows reach.
static hl_value padded(hl_translation *t, hl_value x, const geometry *g, float fill) {
    x = hl_ggml_reshape(t, x, g->images * g->channels, g->axes[0].inputs, g->axes[1].inputs,
                        g->axes[2].inputs);
    const hl_value filler = hl_graph_scalar(t->graph, hl_ggml_shape_of(t, x).type, RANK, fill);
    for (uint32_t i = SPATIAL; i-- > 0;) {
        const slide *s = &g->axes[i];
        const int64_t beyond =
            (s->outputs - 1) * s->stride + (s->taps - 1) * s->dilation + 1 - s->padding - s->inputs;
        x = hl_graph_pad(t->graph, x, 1 + i, s->padding, beyond > 0 ? beyond : 0, filler);
    }
    return x;
}

// Gives [image, 3 axes of outputs, channel, 3 axes of taps].
static hl_value windows(hl_translation *t, hl_value x, const geometry *g, float fill) {
    enum { OUTPUTS = 1, CHANNEL = OUTPUTS + SPATIAL, TAPS, AXES = TAPS + SPATIAL };
    x = padded(t, x, g, fill);
    const hl_shape shape = hl_ggml_shape_of(t, x);
    int64_t dims[AXES] = {g->images, [CHANNEL] = g->channels}, strides[AXES], step = 1;
    for (int i = SPATIAL - 1; i >= 0; step *= shape.dims[1 + i--]) {
        dims[OUTPUTS + i] = g->axes[i].outputs;
        dims[TAPS + i] = g->axes[i].taps;
        strides[OUTPUTS + i] = step * g->axes[i].stride;
        strides[TAPS + i] = step * g->axes[i].dilation;
    }
    strides[CHANNEL] = step;
    strides[0] = step * g->channels;
    return hl_graph_view(t->graph, x, AXES, dims, strides, 0);
}

// The image is converted first, while it is small.
static hl_value columns(hl_translation *t, hl_ggml_tensor node, hl_value x, const geometry *g) {
    x = hl_graph_cast(t->graph, x, hl_ggml_memory(t, node).shape.type);
    return hl_ggml_shaped_as(t, windows(t, x, g, 0), node);
}

hl_value hl_ggml_im2col(hl_translation *t, hl_ggml_tensor node) {
    enum { IS_2D = 6 };
    const int spatial = ggml_get_op_params_i32(node, IS_2D) == 1 ? 2 : 1;
    geometry g = geometry_of(node, spatial, 2, node->ne + 1);
    g.channels = node->src[1]->ne[spatial];
    g.images = node->src[1]->ne[spatial + 1];
    return columns(t, node, hl_ggml_value(t, node->src[1]), &g);
}

hl_value hl_ggml_im2col_3d(hl_translation *t, hl_ggml_tensor node) {
    const int64_t channels = ggml_get_op_params_i32(node, 3 * SPATIAL),
                  images = node->src[1]->ne[3] / channels;
    geometry g = geometry_of(node, SPATIAL, SPATIAL,
                             (int64_t[]){node->ne[1], node->ne[2], node->ne[3] / images});
    g.channels = channels;
    g.images = images;
    return columns(t, node,
                   hl_ggml_slice(t, hl_ggml_value(t, node->src[1]), 0, 0, images * channels), &g);
}

// The parameters are the kind, and then `spatial` each of sizes, strides and paddings.
static hl_value pool(hl_translation *t, hl_ggml_tensor node, int spatial, hl_reduction kind) {
    const int32_t *p = node->op_params + 1;
    geometry g = {ggml_nelements(node), 1, {still, still, still}};
    for (int i = 0; i < spatial; i++) {
        g.axes[SPATIAL - 1 - i] =
            (slide){node->src[0]->ne[i], node->ne[i], p[i], p[spatial + i], p[2 * spatial + i], 1};
        g.images /= node->ne[i];
    }
    if (!hl_ggml_affords(t, window_elements(&g)))
        return HL_NO_VALUE;
    const hl_value x = hl_graph_cast(t->graph, hl_ggml_value(t, node->src[0]), HL_F32);
    const hl_value rows =
        hl_ggml_reshape(t, windows(t, x, &g, kind == HL_GREATEST ? -FLT_MAX : 0), 1, 1,
                        ggml_nelements(node), g.axes[1].taps * g.axes[2].taps);
    return hl_ggml_shaped_as(t, hl_graph_reduce(t->graph, kind, rows, 1 << 3), node);
}

static bool takes_greatest(hl_ggml_tensor node) {
    return ggml_get_op_params_i32(node, 0) == GGML_OP_POOL_MAX;
}

// A mean leaves the padding out in one dimension, and counts it in two.
static void mean_weights(hl_ggml_tensor node, float *weights) {
    const int64_t size = node->op_params[1], stride = node->op_params[2],
                  padding = node->op_params[3];
    for (int64_t i = 0; i < node->ne[0]; i++) {
        const int64_t first = i * stride - padding;
        const int64_t count = MIN(first + size, node->src[0]->ne[0]) - MAX(first, 0);
        weights[i] = count > 0 ? 1 / (float)count : 0;
    }
}

hl_value hl_ggml_pool_1d(hl_translation *t, hl_ggml_tensor node) {
    if (takes_greatest(node))
        return pool(t, node, 1, HL_GREATEST);
    const hl_value sums = pool(t, node, 1, HL_SUM);
    return hl_graph_binary(t->graph, HL_MUL, sums,
                           hl_ggml_series(t, node, 3, node->ne[0], mean_weights));
}

hl_value hl_ggml_pool_2d(hl_translation *t, hl_ggml_tensor node) {
    return pool(t, node, 2, takes_greatest(node) ? HL_GREATEST : HL_MEAN);
}

// In floats, as ggml allows this op less error than fixed point would leave.
hl_value hl_ggml_conv_depthwise(hl_translation *t, hl_ggml_tensor node) {
    geometry g = geometry_of(node, 2, 2, node->ne);
    g.channels = node->ne[2];
    g.images = node->ne[3];
    if (!hl_ggml_affords(t, window_elements(&g)))
        return HL_NO_VALUE;
    const int64_t taps = g.axes[1].taps * g.axes[2].taps, pixels = node->ne[0] * node->ne[1];
    const hl_value x = hl_ggml_reshape(t, windows(t, hl_ggml_value(t, node->src[1]), &g, 0),
                                       g.images, pixels, g.channels, taps);
    const hl_value w = hl_ggml_reshape(t, hl_ggml_value(t, node->src[0]), 1, 1, g.channels, taps);
    const hl_value y =
        hl_graph_reduce(t->graph, HL_SUM, hl_graph_binary(t->graph, HL_MUL, x, w), 1 << 3);
    return hl_ggml_shaped_as(t, hl_graph_transpose(t->graph, y, (uint32_t[]){0, 2, 1, 3}), node);
}

// Windows times filters. A few outputs could all be small by chance, and then the error of fixed
// point would be large beside them, so small convolutions are done in floats.
static hl_value convolve(hl_translation *t, hl_ggml_tensor node, const geometry *g) {
    enum { MOST_FLOAT_PRODUCTS = 1 << 16 };
    if (!hl_ggml_affords(t, window_elements(g)))
        return HL_NO_VALUE;
    const int64_t pixels = g->axes[0].outputs * g->axes[1].outputs * g->axes[2].outputs;
    const int64_t depth = window_elements(g) / g->images / pixels;
    const int64_t filters = ggml_nelements(node->src[0]) / depth;
    hl_value x = windows(t, hl_ggml_value(t, node->src[1]), g, 0);
    const hl_value w = hl_ggml_reshape(t, hl_ggml_value(t, node->src[0]), 1, 1, filters, depth);
    if (window_elements(g) * filters <= MOST_FLOAT_PRODUCTS) {
        x = hl_ggml_reshape(t, x, g->images, pixels, 1, depth);
        x = hl_graph_reduce(t->graph, HL_SUM, hl_graph_binary(t->graph, HL_MUL, x, w), 1 << 3);
    } else {
        x = hl_graph_matmul(t->graph, hl_ggml_reshape(t, x, 1, 1, g->images * pixels, depth), w);
    }
    x = hl_ggml_reshape(t, x, 1, g->images, pixels, filters);
    return hl_ggml_shaped_as(t, hl_graph_transpose(t->graph, x, (uint32_t[]){0, 1, 3, 2}), node);
}

hl_value hl_ggml_conv_2d(hl_translation *t, hl_ggml_tensor node) {
    geometry g = geometry_of(node, 2, 2, node->ne);
    g.channels = node->src[1]->ne[2];
    g.images = node->src[1]->ne[3];
    return convolve(t, node, &g);
}

hl_value hl_ggml_conv_3d(hl_translation *t, hl_ggml_tensor node) {
    geometry g = geometry_of(node, SPATIAL, SPATIAL, node->ne);
    g.channels = ggml_get_op_params_i32(node, 3 * SPATIAL);
    g.images = ggml_get_op_params_i32(node, 3 * SPATIAL + 1);
    return convolve(t, node, &g);
}
