// Matrix multiplication, and the ops that slide a window over an image.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/host/kernels.h"
#include "src/quantize/host/matmul.h"
#include "src/quantize/host/vector.h"

enum { BAND_PIXELS = 96 }; // Their windows are copied, and then multiplied.

typedef struct place {
    int64_t image, row, column;
} place;

static place place_of(const hl_node *node, size_t pixel) {
    const int64_t *y = node->shape.dims, at = (int64_t)pixel;
    return (place){at / y[2] / y[1], at / y[2] % y[1], at % y[2]};
}

// Where the channels under tap (i, j) of an output's window start, or -1 in the padding.
static inline int64_t under_tap(const hl_shape *shape, const hl_node *node, place p, int64_t i,
                                int64_t j) {
    const int64_t *dims = shape->dims, row = hl_window_source(&node->window, 0, p.row, i),
                  column = hl_window_source(&node->window, 1, p.column, j);
    return row < 0 || row >= dims[1] || column < 0 || column >= dims[2]
               ? -1
               : ((p.image * dims[1] + row) * dims[2] + column) * dims[3];
}

void qz_copy_window(float *y, const float *x, const hl_shape *shape, const hl_node *conv,
                    size_t pixel, size_t group) {
    const size_t channels = (size_t)(shape->dims[3] / conv->offset);
    const place p = place_of(conv, pixel);
    for (int64_t i = 0; i < conv->window.sizes[0]; i++) {
        for (int64_t j = 0; j < conv->window.sizes[1]; j++, y += channels) {
            const int64_t at = under_tap(shape, conv, p, i, j);
            for (size_t c = 0; c < channels; c += QZ_LANES)
                qz_store(y + c, channels - c,
                         at >= 0 ? qz_load(x + at + group * channels + c, channels - c)
                                 : qz_splat(0));
        }
    }
}

// Packs each matrix of n x k weights, unless they are constants that an earlier call has packed.
static bool pack_weights(const qz_call *call, size_t matrices, size_t n, size_t k) {
    const size_t floats = qz_packed_floats(n, k);
    if (*call->packed && call->graph->nodes.items[call->node->inputs[1]].is_constant)
        return true;
    if (!*call->packed)
        *call->packed = hl_zeroed(matrices * floats, sizeof(float));
    for (size_t i = 0; *call->packed && i < matrices; i++)
        qz_pack(*call->packed + i * floats, (const float *)call->x[1] + i * n * k, n, k);
    return *call->packed != NULL;
}

bool qz_matmul(const qz_call *call) {
    const hl_shape *y = &call->node->shape, *w = qz_input_shape(call, 1);
    const size_t n = (size_t)hl_dim(y, -1), k = (size_t)hl_dim(w, -1),
                 rows = (size_t)hl_shape_elements(y) / n,
                 matrices = (size_t)hl_axes_size(w, 0, w->rank - 2),
                 m = matrices == 1 ? rows : (size_t)hl_dim(y, -2);
    if (!pack_weights(call, matrices, n, k))
        return false;
    memset(call->y, 0, rows * n * sizeof(float));
    for (size_t row = 0; row < rows; row += m) {
        const size_t matrix = (size_t)hl_serving_cell(w, y, y->rank - 2, (int64_t)(row / m));
        qz_multiply(&(qz_product){m, n, k, (const float *)call->x[0] + row * k,
                                  *call->packed + matrix * qz_packed_floats(n, k),
                                  (float *)call->y + row * n, n});
    }
    return true;
}

static bool add_dense(const qz_call *call, size_t pixels, size_t channels) {
    const size_t groups = (size_t)call->node->offset, n = channels / groups,
                 k = (size_t)hl_axes_size(qz_input_shape(call, 1), 1, 4);
    float *windows =
        pack_weights(call, groups, n, k) ? malloc(BAND_PIXELS * k * sizeof(float)) : NULL;
    if (!windows)
        return false;
    for (size_t first = 0; first < pixels; first += BAND_PIXELS) {
        const size_t m = qz_least(BAND_PIXELS, pixels - first);
        for (size_t group = 0; group < groups; group++) {
            for (size_t i = 0; i < m; i++)
                qz_copy_window(windows + i * k, call->x[0], qz_input_shape(call, 0), call->node,
                               first + i, group);
            qz_multiply(&(qz_product){m, n, k, windows,
                                      *call->packed + group * qz_packed_floats(n, k),
                                      (float *)call->y + first * channels + group * n, channels});
        }
    }
    free(windows);
    return true;
}

// Packed as one matrix, a tap's weights for neighbouring channels lie side by side.
static bool add_depthwise(const qz_call *call, size_t pixels, size_t channels) {
    const int32_t *sizes = call->node->window.sizes;
    const size_t taps = (size_t)sizes[0] * (size_t)sizes[1];
    const hl_shape *shape = qz_input_shape(call, 0);
    const float *x = call->x[0];
    if (!pack_weights(call, 1, channels, taps))
        return false;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const place p = place_of(call->node, pixel);
        float *y = (float *)call->y + pixel * channels;
        for (int32_t tap = 0; tap < (int32_t)taps; tap++) {
            const int64_t at = under_tap(shape, call->node, p, tap / sizes[1], tap % sizes[1]);
            const float *w = *call->packed + (size_t)tap * QZ_PANEL;
            for (size_t c = 0; at >= 0 && c < channels; c += QZ_LANES) {
                const qz_floats weights =
                    qz_load(w + c / QZ_PANEL * QZ_PANEL * taps + c % QZ_PANEL, QZ_LANES);
                const size_t left = channels - c;
                qz_store(y + c, left, qz_load(y + c, left) + qz_load(x + at + c, left) * weights);
            }
        }
    }
    return true;
}

bool qz_conv(const qz_call *call) {
    const hl_node *node = call->node;
    const size_t pixels = (size_t)hl_axes_size(&node->shape, 0, 3),
                 channels = (size_t)node->shape.dims[3], bytes = channels * sizeof(float);
    if (!call->x[2])
        memset(call->y, 0, pixels * bytes);
    for (size_t pixel = 0; call->x[2] && pixel < pixels; pixel++)
        memcpy((float *)call->y + pixel * channels, call->x[2], bytes);
    const bool depthwise =
        node->offset == node->shape.dims[3] && node->offset == qz_input_shape(call, 0)->dims[3];
    return (depthwise ? add_depthwise : add_dense)(call, pixels, channels);
}

void qz_max_pool(const qz_call *call) {
    const hl_node *node = call->node;
    const int32_t *sizes = node->window.sizes;
    const float *x = call->x[0];
    const size_t pixels = (size_t)hl_axes_size(&node->shape, 0, 3),
                 channels = (size_t)node->shape.dims[3];
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const place p = place_of(node, pixel);
        float *y = (float *)call->y + pixel * channels;
        for (size_t c = 0; c < channels; c++)
            y[c] = -INFINITY;
        for (int64_t tap = 0; tap < (int64_t)sizes[0] * sizes[1]; tap++) {
            const int64_t at =
                under_tap(qz_input_shape(call, 0), node, p, tap / sizes[1], tap % sizes[1]);
            for (size_t c = 0; at >= 0 && c < channels; c += QZ_LANES) {
                const qz_floats a = qz_load(y + c, channels - c),
                                b = qz_load(x + at + c, channels - c);
                qz_store(y + c, channels - c, qz_select((a > b) | qz_is_nan(a), a, b));
            }
        }
    }
}
