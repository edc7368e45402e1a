#include "src/graph/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "src/base/array.h"
#include "src/base/error.h"

#define SAME(name) ((int)HL_##name == (int)HL_WIRE_##name)
_Static_assert(SAME(F32) && SAME(F16) && SAME(I32) && SAME(I64) && SAME(Q4_0) && SAME(Q8_0) &&
                   SAME(U8) && SAME(I8) && SAME(U16) && SAME(I16) && SAME(Q4_1) && SAME(Q5_0) &&
                   SAME(Q5_1) && SAME(Q2_K) && SAME(Q3_K) && SAME(Q4_K) && SAME(Q5_K) &&
                   SAME(Q6_K) && SAME(IQ4_NL) && SAME(IQ4_XS) && SAME(MXFP4) && SAME(BF16),
               "types keep their numbers on the wire");

const char *hl_type_name(hl_type type) {
    static const char *const names[] = {"f32",    "f16",    "i32",   "i64",  "q4_0", "q8_0",
                                        "u8",     "i8",     "u16",   "i16",  "q4_1", "q5_0",
                                        "q5_1",   "q2_k",   "q3_k",  "q4_k", "q5_k", "q6_k",
                                        "iq4_nl", "iq4_xs", "mxfp4", "bf16"};
    return (size_t)type < HL_COUNT(names) ? names[type] : NULL;
}

uint32_t hl_type_block_elements(hl_type type) {
    return hl_type_name(type) ? hl_wire_unit_elements(type) : 0;
}

hl_status hl_shape_check(const hl_shape *shape, hl_error *err) {
    if (!hl_type_name(shape->type))
        return hl_fail(err, HL_INVALID, "%d is not an hl_type", (int)shape->type);
    if (shape->rank < 1 || shape->rank > HL_MAX_RANK)
        return hl_fail(err, HL_INVALID, "a rank of %u is not from 1 to %d", shape->rank,
                       HL_MAX_RANK);
    int64_t elements = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 1 ||
            __builtin_mul_overflow(elements, shape->dims[axis], &elements) ||
            elements > HL_MAX_ELEMENTS)
            return hl_fail(err, HL_INVALID, "%s must have from 1 to 2^48 elements",
                           hl_shape_describe(shape).text);
    if (hl_dim(shape, -1) % hl_wire_unit_elements(shape->type) != 0)
        return hl_fail(err, HL_INVALID, "the last axis of %s must be a multiple of %u",
                       hl_shape_describe(shape).text, hl_wire_unit_elements(shape->type));
    return HL_OK;
}

int64_t hl_axes_size(const hl_shape *shape, uint32_t first, uint32_t end) {
    int64_t size = 1;
    for (uint32_t axis = first; axis < end; axis++)
        size *= shape->dims[axis];
    return size;
}

int64_t hl_shape_elements(const hl_shape *shape) {
    return hl_axes_size(shape, 0, shape->rank);
}

void hl_dense_strides(const hl_shape *shape, int64_t out_strides[HL_MAX_RANK]) {
    for (uint32_t axis = 0; axis < HL_MAX_RANK; axis++)
        out_strides[axis] = hl_axes_size(shape, axis + 1, shape->rank);
}

bool hl_same_dims(const hl_shape *a, const hl_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

int64_t hl_axis_units(const hl_shape *shape, uint32_t axis) {
    return shape->dims[axis] >> (axis + 1 == shape->rank ? hl_wire_unit_shift(shape->type) : 0);
}

size_t hl_row_bytes(const hl_shape *shape) {
    return (size_t)hl_axis_units(shape, shape->rank - 1) * hl_wire_unit_bytes(shape->type);
}

uint64_t hl_shape_bytes(const hl_shape *shape) {
    if (hl_shape_check(shape, NULL) != HL_OK)
        return 0;
    return (uint64_t)(hl_shape_elements(shape) / hl_dim(shape, -1)) * hl_row_bytes(shape);
}

hl_memory hl_dense_memory(hl_buffer *buffer, uint64_t offset, const hl_shape *shape) {
    hl_memory memory = {.buffer = buffer, .offset = offset, .shape = *shape};
    if (hl_shape_check(shape, NULL) != HL_OK)
        return memory;
    int64_t stride = hl_wire_unit_bytes(shape->type);
    for (uint32_t axis = shape->rank; axis-- > 0; stride *= hl_axis_units(shape, axis))
        memory.strides[axis] = stride;
    return memory;
}

int64_t hl_strided_extent(const hl_shape *shape, const int64_t *strides, int64_t unit) {
    int64_t extent = unit, span;
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        if (strides[axis] < 0 ||
            __builtin_mul_overflow(hl_axis_units(shape, axis) - 1, strides[axis], &span) ||
            span > HL_MAX_ELEMENTS - extent)
            return -1;
        extent += span;
    }
    return extent;
}

int64_t hl_strided_offset(const hl_shape *shape, const int64_t *strides, int64_t n) {
    int64_t offset = 0;
    for (uint32_t axis = shape->rank; n > 0 && axis-- > 0; n /= hl_axis_units(shape, axis))
        offset += n % hl_axis_units(shape, axis) * strides[axis];
    return offset;
}

bool hl_broadcasts(const hl_shape *from, const hl_shape *to, uint32_t axes) {
    for (uint32_t axis = 0; axis < axes; axis++)
        if (from->dims[axis] != 1 && from->dims[axis] != to->dims[axis])
            return false;
    return true;
}

int64_t hl_serving_cell(const hl_shape *from, const hl_shape *to, uint32_t axes, int64_t n) {
    int64_t cell = 0, stride = 1;
    for (uint32_t axis = axes; n > 0 && axis-- > 0; n /= to->dims[axis]) {
        cell += n % to->dims[axis] / (to->dims[axis] / from->dims[axis]) * stride;
        stride *= from->dims[axis];
    }
    return cell;
}

hl_shape_text hl_shape_describe(const hl_shape *shape) {
    hl_shape_text out;
    int at = snprintf(out.text, sizeof out.text, "%s[", hl_type_name(shape->type));
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        at += snprintf(out.text + at, sizeof out.text - (size_t)at, "%" PRId64 "%s",
                       shape->dims[axis], axis + 1 < shape->rank ? ", " : "]");
    return out;
}
