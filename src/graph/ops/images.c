// Ops that combine neighbouring pixels, one channel at a time.
#include <math.h>

#include "src/graph/op.h"

hl_status hl_slide_window(const hl_wire_window *window, hl_shape *image, hl_error *err) {
    for (int axis = 0; axis < 2; axis++) {
        const uint32_t outputs = hl_window_outputs(window, axis, image->dims[1 + axis]);
        if (outputs == 0)
            return hl_fail(err, HL_INVALID,
                           "a window of %d (stride %d, dilation %d, padding %d and %d) is not "
                           "valid, or does not fit in a size of %lld",
                           window->sizes[axis], window->strides[axis], window->dilations[axis],
                           window->before[axis], window->after[axis],
                           (long long)image->dims[1 + axis]);
        image->dims[1 + axis] = outputs;
    }
    return HL_OK;
}

static hl_status pool_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                            hl_error *err) {
    *y = *x[0];
    if (y->rank != 4 ||
        (node->kind != HL_GREATEST && node->kind != HL_MEAN && node->kind != HL_SUM))
        return hl_fail(err, HL_INVALID, "it takes an image, and HL_GREATEST, HL_MEAN or HL_SUM");
    if (node->kind != HL_GREATEST || !hl_is_narrow(y->type))
        HL_TRY(hl_check_floats(y, err));
    return hl_slide_window(&node->window, y, err);
}

static double pool(const hl_operands *o, int64_t pixel, int64_t channel) {
    const hl_wire_window *window = &o->node->window;
    const int64_t *x = o->shapes[0]->dims, *y = o->node->shape.dims, image = pixel / y[2] / y[1];
    const bool greatest = o->node->kind == HL_GREATEST, floats = o->shapes[0]->type == HL_F32;
    double result = !greatest ? 0 : floats ? -INFINITY : (double)hl_wire_least(o->type), count = 0;
    for (int64_t i = 0; i < window->sizes[0]; i++) {
        const int64_t row = hl_window_source(window, 0, pixel / y[2] % y[1], i);
        for (int64_t j = 0; row >= 0 && row < x[1] && j < window->sizes[1]; j++) {
            const int64_t column = hl_window_source(window, 1, pixel % y[2], j);
            if (column < 0 || column >= x[2])
                continue;
            const int64_t at = ((image * x[1] + row) * x[2] + column) * x[3] + channel;
            result = hl_combine_floats(greatest ? HL_MAX : HL_ADD, result,
                                       floats ? ((const float *)o->x[0])[at]
                                              : (double)((const int64_t *)o->x[0])[at]);
            count++;
        }
    }
    return o->node->kind == HL_MEAN && count > 0 ? result / count : result;
}

static hl_status pool_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t count = hl_shape_elements(&o->node->shape), channels = o->node->shape.dims[3];
    for (int64_t i = 0; i < count; i++) {
        const double result = pool(o, i / channels, i % channels);
        if (o->node->shape.type == HL_F32)
            ((float *)o->y)[i] = (float)result;
        else
            ((int64_t *)o->y)[i] = (int64_t)result;
    }
    return HL_OK;
}

static hl_status resample_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                hl_error *err) {
    HL_TRY(hl_check_axis(x[0], node->axis, err));
    *y = *x[0];
    y->dims[node->axis] = x[1]->dims[0];
    return hl_check_floats(y, err);
}

static hl_status resample_evaluate(const hl_operands *o, hl_error *err) {
    const hl_split y = hl_split_at(&o->node->shape, o->node->axis);
    const int64_t size = o->shapes[0]->dims[o->node->axis], taps = o->shapes[1]->dims[1];
    for (int64_t row = 0; row < y.outer * y.length; row++) {
        const int64_t *indices = (const int64_t *)o->x[1] + row % y.length * taps;
        const float *weights = (const float *)o->x[2] + row % y.length * taps;
        const float *x = (const float *)o->x[0] + row / y.length * size * y.inner;
        for (int64_t i = 0; i < y.inner; i++) {
            double sum = 0;
            for (int64_t tap = 0; tap < taps; tap++)
                sum += (double)weights[tap] * x[indices[tap] * y.inner + i];
            ((float *)o->y)[row * y.inner + i] = (float)sum;
        }
    }
    return HL_OK;
}

const hl_op_def hl_op_pool = {"pool", 1, HL_TAKES_NUMBERS, pool_infer, pool_evaluate};
const hl_op_def hl_op_resample = {"resample", 3, HL_TAKES_NUMBERS, resample_infer,
                                  resample_evaluate};
