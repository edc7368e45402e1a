// Matrix multiplication in which each row chooses its matrix.
#include <inttypes.h>

#include "src/graph/op.h"

// Whether the shape has `axes` axes, after any of size 1.
static bool has_axes(const hl_shape *shape, uint32_t axes) {
    return shape->rank >= axes && shape->rank <= 4 &&
           hl_axes_size(shape, 0, shape->rank - axes) == 1;
}

static hl_status infer(const hl_node *node, const hl_shape *const *x, hl_shape *y, hl_error *err) {
    const hl_shape *rows = x[0], *w = x[1], *choices = x[2];
    HL_TRY(hl_check_floats(rows, err));
    HL_TRY(hl_check_floats(w, err));
    if (!has_axes(rows, 3) || !has_axes(w, 3) || hl_dim(rows, -1) != hl_dim(w, -1))
        return hl_mismatch(rows, w, "they must be [token, slot, k] and [expert, n, k]", err);
    if (choices->type != HL_I32 || !has_axes(choices, 2) ||
        hl_dim(choices, -2) != hl_dim(rows, -3) ||
        (hl_dim(rows, -2) != 1 && hl_dim(rows, -2) != hl_dim(choices, -1)))
        return hl_mismatch(rows, choices, "the choices must be i32 [token, slot]", err);
    *y = *rows;
    y->dims[y->rank - 2] = hl_dim(choices, -1);
    y->dims[y->rank - 1] = hl_dim(w, -2);
    return HL_OK;
}

static hl_status evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape, *w = o->shapes[1];
    const int64_t n = hl_dim(w, -2), k = hl_dim(w, -1);
    for (int64_t row = 0; row < hl_shape_elements(y) / n; row++) {
        const int64_t expert = ((const int64_t *)o->x[2])[row];
        if (expert < -1 || expert >= hl_dim(w, -3))
            return hl_fail(err, HL_INVALID,
                           "the index %" PRId64 " is out of range for %" PRId64 " experts", expert,
                           hl_dim(w, -3));
        const float *x =
            (const float *)o->x[0] + hl_serving_cell(o->shapes[0], y, y->rank - 1, row) * k;
        for (int64_t i = 0; i < n; i++)
            ((float *)o->y)[row * n + i] =
                expert < 0 ? 0 : (float)hl_dot(x, (const float *)o->x[1] + (expert * n + i) * k, k);
    }
    return HL_OK;
}

const hl_op_def hl_op_matmul_experts = {"matmul_experts", 3, HL_TAKES_NUMBERS, infer, evaluate};
