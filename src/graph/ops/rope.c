#include "src/graph/op.h"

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

const hl_op_def hl_op_rope = {"rope", 3, HL_TAKES_FLOATS, rope_infer, rope_evaluate};
