// Ops that take indices along an axis.
#include <inttypes.h>

#include "src/graph/op.h"

hl_status hl_read_index(const hl_operands *o, int64_t n, int64_t size, int64_t *out_index,
                        hl_error *err) {
    *out_index = o->shapes[1]->type == HL_I32 ? ((const int32_t *)o->x[1])[n]
                                              : ((const int64_t *)o->x[1])[n];
    if (*out_index < 0 || *out_index >= size)
        return hl_fail(err, HL_INVALID,
                       "the index %" PRId64 " is out of range for %" PRId64 " rows", *out_index,
                       size);
    return HL_OK;
}

static hl_status check_indexed(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                               hl_error *err) {
    *y = *x[0];
    if (hl_is_blocked(y->type) || (x[1]->type != HL_I32 && x[1]->type != HL_I64))
        return hl_mismatch(x[0], x[1], "the first may have no blocks, and indices are i32 or i64",
                           err);
    return hl_check_axis(y, node->axis, err);
}

static hl_status gather_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    HL_TRY(check_indexed(node, x, y, err));
    y->dims[node->axis] = x[1]->dims[0];
    return x[1]->rank == 1 ? HL_OK : hl_mismatch(x[0], x[1], "the indices must have one axis", err);
}

static hl_status gather_evaluate(const hl_operands *o, hl_error *err) {
    const hl_split y = hl_split_at(&o->node->shape, o->node->axis);
    const int64_t size = o->shapes[0]->dims[o->node->axis],
                  bytes = y.inner * hl_wire_unit_bytes(o->type);
    for (int64_t row = 0, index; row < y.outer * y.length; row++) {
        HL_TRY(hl_read_index(o, row % y.length, size, &index, err));
        memcpy((uint8_t *)o->y + row * bytes,
               (const uint8_t *)o->x[0] + (row / y.length * size + index) * bytes, (size_t)bytes);
    }
    return HL_OK;
}

static hl_status gather_elements_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                       hl_error *err) {
    HL_TRY(check_indexed(node, x, y, err));
    y->dims[node->axis] = x[1]->dims[node->axis];
    return hl_same_dims(y, x[1])
               ? HL_OK
               : hl_mismatch(x[0], x[1], "they may differ only along the axis", err);
}

// The element of x that the nth index names.
static hl_status find_element(const hl_operands *o, int64_t n, int64_t *out_element,
                              hl_error *err) {
    const hl_split indices = hl_split_at(o->shapes[1], o->node->axis);
    const int64_t size = o->shapes[0]->dims[o->node->axis];
    int64_t index;
    HL_TRY(hl_read_index(o, n, size, &index, err));
    *out_element =
        (n / indices.inner / indices.length * size + index) * indices.inner + n % indices.inner;
    return HL_OK;
}

static hl_status gather_elements_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t unit = hl_wire_unit_bytes(o->type);
    for (int64_t i = 0, from; i < hl_shape_elements(&o->node->shape); i++) {
        HL_TRY(find_element(o, i, &from, err));
        memcpy((uint8_t *)o->y + i * unit, (const uint8_t *)o->x[0] + from * unit, (size_t)unit);
    }
    return HL_OK;
}

static hl_status scatter_elements_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                        hl_error *err) {
    if (node->kind > HL_SCATTER_MAX)
        return hl_fail(err, HL_INVALID, "%u is not an hl_scatter", node->kind);
    HL_TRY(gather_elements_infer(node, x, y, err));
    HL_TRY(hl_check_mix(x[0], x[2], err));
    *y = *x[0];
    return hl_same_dims(x[1], x[2]) ? HL_OK
                                    : hl_mismatch(x[1], x[2], "each update needs an index", err);
}

static hl_status scatter_elements_evaluate(const hl_operands *o, hl_error *err) {
    static const hl_binary kinds[] = {[HL_SCATTER_ADD] = HL_ADD,
                                      [HL_SCATTER_MUL] = HL_MUL,
                                      [HL_SCATTER_MIN] = HL_MIN,
                                      [HL_SCATTER_MAX] = HL_MAX};
    const bool replaces = o->node->kind == HL_SCATTER_REPLACE;
    memcpy(o->y, o->x[0], hl_shape_bytes(&o->node->shape));
    for (int64_t i = 0, to; i < hl_shape_elements(o->shapes[1]); i++) {
        HL_TRY(find_element(o, i, &to, err));
        if (o->node->shape.type == HL_F32) {
            float *y = (float *)o->y + to;
            const float update = ((const float *)o->x[2])[i];
            *y = replaces ? update : (float)hl_combine_floats(kinds[o->node->kind], *y, update);
        } else {
            int64_t *y = (int64_t *)o->y + to;
            const int64_t update = ((const int64_t *)o->x[2])[i];
            *y = replaces ? update : hl_combine_integers(kinds[o->node->kind], o->type, *y, update);
        }
    }
    return HL_OK;
}

const hl_op_def hl_op_gather = {"gather", 2, HL_TAKES_ANYTHING, gather_infer, gather_evaluate};
const hl_op_def hl_op_gather_elements = {"gather_elements", 2, HL_TAKES_ANYTHING,
                                         gather_elements_infer, gather_elements_evaluate};
const hl_op_def hl_op_scatter_elements = {"scatter_elements", 3, HL_TAKES_NUMBERS,
                                          scatter_elements_infer, scatter_elements_evaluate};
