#include <math.h>

#include "src/graph/op.h"

static double silu(double x) {
    return x / (1 + exp(-x));
}

static hl_status unary_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                             hl_error *err) {
    *y = *x[0];
    return node->kind <= HL_COS ? HL_OK
                                : hl_fail(err, HL_INVALID, "%u is not an hl_unary", node->kind);
}

static hl_status unary_evaluate(const hl_operands *o, hl_error *err) {
    static double (*const functions[])(double) = {[HL_SILU] = silu, [HL_SIN] = sin, [HL_COS] = cos};
    const int64_t count = hl_shape_elements(&o->node->shape);
    for (int64_t i = 0; i < count; i++)
        ((float *)o->y)[i] = (float)functions[o->node->kind](((const float *)o->x[0])[i]);
    return HL_OK;
}

static hl_status binary_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    if (node->kind > HL_SWIGLU)
        return hl_fail(err, HL_INVALID, "%u is not an hl_binary", node->kind);
    *y = *x[0];
    for (uint32_t axis = 0; axis < y->rank && axis < x[1]->rank; axis++)
        if (y->dims[axis] == 1)
            y->dims[axis] = x[1]->dims[axis];
    return hl_check_broadcast(x[1], y, err);
}

static double combine(hl_binary kind, double a, double b) {
    switch (kind) {
    case HL_ADD:
        return a + b;
    case HL_SUB:
        return a - b;
    case HL_MUL:
        return a * b;
    case HL_DIV:
        return a / b;
    default:
        return silu(a) * b;
    }
}

static hl_status binary_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape;
    const int64_t count = hl_shape_elements(y);
    for (int64_t i = 0; i < count; i++)
        ((float *)o->y)[i] =
            (float)combine((hl_binary)o->node->kind, hl_broadcast_element(o, 0, y, i),
                           hl_broadcast_element(o, 1, y, i));
    return HL_OK;
}

static hl_status rope_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                            hl_error *err) {
    const int64_t width = hl_dim(x[1], -1);
    *y = *x[0];
    if (node->kind > HL_ROPE_HALVES)
        return hl_fail(err, HL_INVALID, "%u is not an hl_rope_pairs", node->kind);
    if (!hl_same_dims(x[1], x[2]))
        return hl_mismatch(x[1], x[2], "the tables must have the same dims", err);
    if (x[1]->rank != y->rank || !hl_broadcasts(x[1], y, y->rank - 1) || width % 2 != 0 ||
        node->offset < 0 || node->offset > hl_dim(y, -1) - width)
        return hl_mismatch(
            x[1], y, "a table must broadcast, and have an even width that fits in a row", err);
    return HL_OK;
}

static hl_status rope_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *shape = &o->node->shape;
    const int64_t length = hl_dim(shape, -1), width = hl_dim(o->shapes[1], -1),
                  first = o->node->offset;
    for (int64_t row = 0; row < hl_shape_elements(shape) / length; row++) {
        const int64_t table = hl_serving_cell(o->shapes[1], shape, shape->rank - 1, row) * width;
        const float *x = (const float *)o->x[0] + row * length;
        const float *cos = (const float *)o->x[1] + table, *sin = (const float *)o->x[2] + table;
        float *y = (float *)o->y + row * length;
        for (int64_t i = 0; i < length; i++)
            y[i] = x[i];
        for (int64_t i = 0; i < width; i++) {
            const int64_t partner =
                o->node->kind == HL_ROPE_ADJACENT ? i ^ 1 : (i + width / 2) % width;
            y[first + i] =
                (float)((double)x[first + i] * cos[i] + (double)x[first + partner] * sin[i]);
        }
    }
    return HL_OK;
}

const hl_op_def hl_op_unary = {"unary", 1, true, unary_infer, unary_evaluate};
const hl_op_def hl_op_binary = {"binary", 2, true, binary_infer, binary_evaluate};
const hl_op_def hl_op_rope = {"rope", 3, true, rope_infer, rope_evaluate};
