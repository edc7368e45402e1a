// Shapes, and where elements lie.
#ifndef HL_GRAPH_SHAPE_H
#define HL_GRAPH_SHAPE_H

#include <stddef.h>

#include "hexlift/graph.h"
#include "wire/scalars.h"

// No shape has more elements, and no tensor more bytes, so sums and products with small numbers
// fit.
#define HL_MAX_ELEMENTS ((int64_t)1 << 48)

static inline bool hl_is_integer(hl_type type) {
    return hl_type_name(type) && hl_wire_is_integer(type);
}

// Whether it is an integer type of 8 or 16 bits.
static inline bool hl_is_narrow(hl_type type) {
    return type >= HL_U8 && type <= HL_I16;
}

static inline bool hl_is_byte(hl_type type) {
    return type == HL_U8 || type == HL_I8;
}

static inline bool hl_is_blocked(hl_type type) {
    return hl_wire_is_blocked(type);
}

// Of dense elements, which are whole blocks if the type has them.
static inline size_t hl_bytes_of(hl_type type, size_t elements) {
    return (elements >> hl_wire_unit_shift(type)) * hl_wire_unit_bytes(type);
}

// The size of axis -1, -2 and so on, as Python counts. Axes beyond the rank have size 1.
static inline int64_t hl_dim(const hl_shape *shape, int from_end) {
    return (int)shape->rank + from_end >= 0 ? shape->dims[(int)shape->rank + from_end] : 1;
}

hl_status hl_shape_check(const hl_shape *shape, hl_error *err);
int64_t hl_shape_elements(const hl_shape *shape);
bool hl_same_dims(const hl_shape *a, const hl_shape *b);
// The product of axes `first` to `end` - 1.
int64_t hl_axes_size(const hl_shape *shape, uint32_t first, uint32_t end);
// In elements.
void hl_dense_strides(const hl_shape *shape, int64_t out_strides[HL_MAX_RANK]);
size_t hl_row_bytes(const hl_shape *shape);

// The size of an axis in what strides step over: elements, or for the last axis, maybe blocks.
int64_t hl_axis_units(const hl_shape *shape, uint32_t axis);

// One more than the greatest sum of index * stride, with `unit` in the place of 1. Returns -1 if a
// stride is negative, or the result is beyond HL_MAX_ELEMENTS.
int64_t hl_strided_extent(const hl_shape *shape, const int64_t *strides, int64_t unit);

// The sum of index * stride, for the nth unit in row-major order.
int64_t hl_strided_offset(const hl_shape *shape, const int64_t *strides, int64_t n);

// Whether the first `axes` axes of `from` are 1 or those of `to`.
bool hl_broadcasts(const hl_shape *from, const hl_shape *to, uint32_t axes);

// Of the cells in the first `axes` axes of `from`, the one that serves the nth of `to`. Each of
// those axes of `from` divides that of `to`.
int64_t hl_serving_cell(const hl_shape *from, const hl_shape *to, uint32_t axes, int64_t n);

// Such as "f32[2, 3]".
typedef struct hl_shape_text {
    char text[192];
} hl_shape_text;
hl_shape_text hl_shape_describe(const hl_shape *shape);

#endif
