// Ops that move data without arithmetic.
#include <string.h>

#include "src/graph/op.h"

// Converts a dense row into one whose units are `stride` bytes apart.
static void put_row(uint8_t *y, hl_type y_type, int64_t stride, const uint8_t *x, hl_type x_type,
                    size_t count) {
    const size_t unit = hl_wire_unit_bytes(y_type);
    if (y_type == x_type && stride == (int64_t)unit) {
        memcpy(y, x, hl_bytes_of(y_type, count));
        return;
    }
    for (size_t at = 0; at < count; at += HL_SUPER_BLOCK) {
        const size_t n = count - at < HL_SUPER_BLOCK ? count - at : HL_SUPER_BLOCK;
        int64_t converted[HL_SUPER_BLOCK];
        const uint8_t *from = x + hl_bytes_of(x_type, at);
        if (y_type != x_type) {
            hl_convert(converted, y_type, from, x_type, n);
            from = (const uint8_t *)converted;
        }
        for (size_t i = 0; i < hl_bytes_of(y_type, n); i += unit, y += stride)
            memcpy(y, from + i, unit);
    }
}

static int64_t row_count(const hl_shape *shape) {
    return hl_shape_elements(shape) / hl_dim(shape, -1);
}

static void store_row(const hl_operands *o, int64_t to, int64_t from) {
    const hl_shape *shape = &o->node->shape;
    const int64_t offset =
        hl_strided_offset(shape, o->node->strides, to * hl_axis_units(shape, shape->rank - 1));
    put_row(o->memory + offset, shape->type, o->node->strides[shape->rank - 1],
            (const uint8_t *)o->x[0] + (size_t)from * hl_row_bytes(o->shapes[0]),
            o->shapes[0]->type, (size_t)hl_dim(shape, -1));
}

// Copies units from `source`, where a stride counts `scale` bytes.
static void collect(const hl_operands *o, const uint8_t *source, int64_t scale) {
    const hl_shape *shape = &o->node->shape;
    const size_t unit = hl_wire_unit_bytes(shape->type);
    const int64_t units = hl_axis_units(shape, shape->rank - 1),
                  step = o->node->strides[shape->rank - 1] * scale;
    uint8_t *y = o->y;
    for (int64_t row = 0; row < row_count(shape); row++) {
        const uint8_t *from =
            source + hl_strided_offset(shape, o->node->strides, row * units) * scale;
        if (unit == sizeof(float)) // Transposing weights comes here, and a fixed size is inlined.
            for (int64_t i = 0; i < units; i++, y += unit)
                memcpy(y, from + i * step, sizeof(float));
        else
            for (int64_t i = 0; i < units; i++, y += unit)
                memcpy(y, from + i * step, unit);
    }
}

static hl_status constant_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                hl_error *err) {
    return HL_OK;
}

static hl_status constant_evaluate(const hl_operands *o, hl_error *err) {
    memcpy(o->y, o->memory, hl_shape_bytes(&o->node->shape));
    return HL_OK;
}

static hl_status load_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                            hl_error *err) {
    HL_TRY(hl_shape_check(y, err));
    const uint32_t alignment = hl_wire_alignment(y->type);
    bool valid = hl_strided_extent(y, node->strides, hl_wire_unit_bytes(y->type)) > 0;
    for (uint32_t axis = 0; axis < y->rank; axis++)
        valid &= y->dims[axis] == 1 || node->strides[axis] % alignment == 0;
    if (!valid)
        return hl_fail(err, HL_INVALID,
                       "the strides of %s must be multiples of %u, from 0 up, within 2^48 bytes",
                       hl_shape_describe(y).text, alignment);
    return HL_OK;
}

static hl_status load_evaluate(const hl_operands *o, hl_error *err) {
    collect(o, o->memory, 1);
    return HL_OK;
}

static hl_status check_target(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    HL_TRY(load_infer(node, x, y, err));
    if ((uint64_t)hl_strided_extent(y, node->strides, hl_wire_unit_bytes(y->type)) <
        hl_shape_bytes(y))
        return hl_fail(err, HL_INVALID, "the elements of %s overlap; give it larger strides",
                       hl_shape_describe(y).text);
    return HL_OK;
}

static hl_status check_conversion(hl_type to, hl_type from, hl_error *err) {
    if (to != from && hl_type_name(to) && !hl_wire_has_encoder(to))
        return hl_fail(err, HL_UNSUPPORTED,
                       "there is no encoder for %s; use q8_0, q5_1, q5_0, q4_1, q4_0 or iq4_nl",
                       hl_type_name(to));
    return HL_OK;
}

static hl_status store_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                             hl_error *err) {
    HL_TRY(check_target(node, x, y, err));
    HL_TRY(check_conversion(y->type, x[0]->type, err));
    return hl_same_dims(x[0], y) ? HL_OK : hl_mismatch(x[0], y, "the dims must be equal", err);
}

static hl_status store_evaluate(const hl_operands *o, hl_error *err) {
    for (int64_t row = 0; row < row_count(&o->node->shape); row++)
        store_row(o, row, row);
    return HL_OK;
}

static hl_status check_indices(const hl_shape *table, const hl_shape *indices, hl_error *err) {
    if ((indices->type != HL_I32 && indices->type != HL_I64) || indices->rank + 1 != table->rank)
        return hl_mismatch(table, indices,
                           "indices must be i32 or i64, with one axis less than the table", err);
    return HL_OK;
}

static hl_status store_rows_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                  hl_error *err) {
    HL_TRY(check_target(node, x, y, err));
    HL_TRY(check_conversion(y->type, x[0]->type, err));
    HL_TRY(check_indices(y, x[1], err));
    hl_shape expected = *y;
    expected.dims[y->rank - 2] = hl_dim(x[0], -2);
    if (!hl_same_dims(x[0], &expected))
        return hl_mismatch(x[0], y, "they may differ only in the number of rows", err);
    if (!hl_broadcasts(x[1], x[0], x[1]->rank))
        return hl_mismatch(x[1], x[0], "there must be an index for each row", err);
    return HL_OK;
}

static hl_status store_rows_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *x = o->shapes[0];
    const int64_t table_rows = hl_dim(&o->node->shape, -2);
    for (int64_t row = 0, index; row < row_count(x); row++) {
        HL_TRY(hl_read_index(o, hl_serving_cell(o->shapes[1], x, x->rank - 1, row), table_rows,
                             &index, err));
        store_row(o, row / hl_dim(x, -2) * table_rows + index, row);
    }
    return HL_OK;
}

static hl_status gather_rows_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                   hl_error *err) {
    HL_TRY(check_indices(x[0], x[1], err));
    *y = *x[0];
    memcpy(y->dims, x[1]->dims, x[1]->rank * sizeof *y->dims);
    return hl_broadcasts(x[0], y, y->rank - 2)
               ? HL_OK
               : hl_mismatch(x[0], x[1], "the table's leading axes must broadcast", err);
}

static hl_status gather_rows_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape, *table = o->shapes[0];
    const size_t bytes = hl_row_bytes(y);
    for (int64_t row = 0, index; row < row_count(y); row++) {
        HL_TRY(hl_read_index(o, row, hl_dim(table, -2), &index, err));
        index += hl_serving_cell(table, y, y->rank - 2, row / hl_dim(y, -2)) * hl_dim(table, -2);
        memcpy((uint8_t *)o->y + (size_t)row * bytes,
               (const uint8_t *)o->x[0] + (size_t)index * bytes, bytes);
    }
    return HL_OK;
}

static hl_status view_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                            hl_error *err) {
    y->type = x[0]->type;
    if (hl_is_blocked(y->type))
        return hl_fail(err, HL_UNSUPPORTED, "%s has blocks; cast it to a float type first",
                       hl_shape_describe(x[0]).text);
    HL_TRY(hl_shape_check(y, err));
    const int64_t extent = hl_strided_extent(y, node->strides, 1);
    if (extent < 0 || node->offset < 0 || node->offset > hl_shape_elements(x[0]) - extent)
        return hl_mismatch(
            y, x[0], "with its strides and offset, the first must lie within the second", err);
    return HL_OK;
}

static hl_status view_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t unit = hl_wire_unit_bytes(o->node->shape.type);
    collect(o, (const uint8_t *)o->x[0] + o->node->offset * unit, unit);
    return HL_OK;
}

static hl_status cast_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                            hl_error *err) {
    *y = *x[0];
    y->type = node->shape.type;
    return check_conversion(y->type, x[0]->type, err);
}

static hl_status cast_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape;
    hl_convert(o->y, y->type, o->x[0], o->shapes[0]->type, (size_t)hl_shape_elements(y));
    return HL_OK;
}

static hl_status concat_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    HL_TRY(hl_check_axis(x[0], node->axis, err));
    *y = *x[0];
    for (int i = 1; i < HL_MAX_INPUTS && x[i]; i++) {
        hl_shape expected = *x[0];
        expected.dims[node->axis] = x[i]->dims[node->axis];
        if (x[i]->type != y->type || hl_is_blocked(y->type) || !hl_same_dims(x[i], &expected))
            return hl_mismatch(
                x[0], x[i], "they need one type with no blocks, and may differ only along the axis",
                err);
        y->dims[node->axis] += x[i]->dims[node->axis];
    }
    return HL_OK;
}

static hl_status concat_evaluate(const hl_operands *o, hl_error *err) {
    const hl_split split = hl_split_at(&o->node->shape, o->node->axis);
    uint8_t *y = o->y;
    for (size_t outer = 0; outer < (size_t)split.outer; outer++) {
        for (int i = 0; i < HL_MAX_INPUTS && o->x[i]; i++) {
            const size_t bytes = hl_bytes_of(
                o->node->shape.type, (size_t)(o->shapes[i]->dims[o->node->axis] * split.inner));
            memcpy(y, (const uint8_t *)o->x[i] + outer * bytes, bytes);
            y += bytes;
        }
    }
    return HL_OK;
}

const hl_op_def hl_op_concat = {"concat", 2, HL_TAKES_ANYTHING, concat_infer, concat_evaluate};
const hl_op_def hl_op_constant = {"constant", 0, HL_TAKES_ANYTHING, constant_infer,
                                  constant_evaluate};
const hl_op_def hl_op_load = {"load", 0, HL_TAKES_ANYTHING, load_infer, load_evaluate};
const hl_op_def hl_op_store = {"store", 1, HL_TAKES_ANYTHING, store_infer, store_evaluate};
const hl_op_def hl_op_store_rows = {"store_rows", 2, HL_TAKES_ANYTHING, store_rows_infer,
                                    store_rows_evaluate};
const hl_op_def hl_op_gather_rows = {"gather_rows", 2, HL_TAKES_ANYTHING, gather_rows_infer,
                                     gather_rows_evaluate};
const hl_op_def hl_op_view = {"view", 1, HL_TAKES_ANYTHING, view_infer, view_evaluate};
const hl_op_def hl_op_cast = {"cast", 1, HL_TAKES_ANYTHING, cast_infer, cast_evaluate};
