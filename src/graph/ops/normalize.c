#include <math.h>

#include "src/graph/op.h"

static hl_status rms_norm_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                hl_error *err) {
    *y = *x[0];
    if (!isfinite(node->real) || signbit(node->real))
        return hl_fail(err, HL_INVALID, "epsilon is %g, but must be finite and not negative",
                       (double)node->real);
    return hl_check_broadcast(x[1], y, err);
}

static hl_status rms_norm_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *shape = &o->node->shape;
    const int64_t length = hl_dim(shape, -1);
    const float *x = o->x[0];
    for (int64_t first = 0; first < hl_shape_elements(shape); first += length) {
        double squares = 0;
        for (int64_t i = first; i < first + length; i++)
            squares += (double)x[i] * x[i];
        const double factor =
            isfinite(squares) ? 1 / sqrt(squares / (double)length + o->node->real) : NAN;
        for (int64_t i = first; i < first + length; i++)
            ((float *)o->y)[i] =
                (float)(x[i] * factor * (o->x[1] ? hl_broadcast_element(o, 1, shape, i) : 1));
    }
    return HL_OK;
}

static hl_status layer_norm_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                  hl_error *err) {
    HL_TRY(rms_norm_infer(node, x, y, err));
    return hl_check_broadcast(x[2], y, err);
}

static hl_status layer_norm_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *shape = &o->node->shape;
    const int64_t length = hl_dim(shape, -1);
    const float *x = o->x[0];
    for (int64_t first = 0; first < hl_shape_elements(shape); first += length) {
        double mean = 0, squares = 0;
        for (int64_t i = first; i < first + length; i++)
            mean += x[i];
        mean /= (double)length;
        for (int64_t i = first; i < first + length; i++)
            squares += (x[i] - mean) * (x[i] - mean);
        const double factor = 1 / sqrt(squares / (double)length + o->node->real);
        for (int64_t i = first; i < first + length; i++)
            ((float *)o->y)[i] = (float)((x[i] - mean) * factor *
                                             (o->x[1] ? hl_broadcast_element(o, 1, shape, i) : 1) +
                                         (o->x[2] ? hl_broadcast_element(o, 2, shape, i) : 0));
    }
    return HL_OK;
}

static hl_status softmax_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                               hl_error *err) {
    *y = *x[0];
    return hl_check_broadcast(x[1], y, err);
}

// The logits are floats, as they are in every framework: a mask of -3.4e38 swallows x.
static hl_status softmax_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *shape = &o->node->shape;
    const int64_t length = hl_dim(shape, -1);
    float *y = o->y;
    for (int64_t first = 0; first < hl_shape_elements(shape); first += length) {
        double top = -INFINITY, sum = 0;
        for (int64_t i = first; i < first + length; i++) {
            const float mask = o->x[1] ? hl_broadcast_element(o, 1, shape, i) : 0;
            const float scaled = ((const float *)o->x[0])[i] * o->node->real;
            y[i] = mask == -INFINITY ? mask : scaled + mask;
            top = fmax(top, y[i]);
        }
        for (int64_t i = first; i < first + length; i++)
            sum += exp(y[i] - top);
        for (int64_t i = first; i < first + length; i++)
            y[i] = (float)(exp(y[i] - top) / sum);
    }
    return HL_OK;
}

const hl_op_def hl_op_rms_norm = {"rms_norm", 1, HL_TAKES_FLOATS, rms_norm_infer,
                                  rms_norm_evaluate};
const hl_op_def hl_op_softmax = {"softmax", 1, HL_TAKES_FLOATS, softmax_infer, softmax_evaluate};
const hl_op_def hl_op_layer_norm = {"layer_norm", 1, HL_TAKES_FLOATS, layer_norm_infer,
                                    layer_norm_evaluate};
