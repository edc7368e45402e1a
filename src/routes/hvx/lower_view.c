// A view costs nothing, unless it has more axes than the wire: then it is copied.
#include "src/routes/hvx/lowering.h"

typedef struct walk {
    uint32_t size, y_stride, x_stride; // Strides are in bytes.
} walk;

hl_wire_tensor hl_with_strides(hl_wire_tensor t, const hl_node *node, uint32_t stride_bytes) {
    const hl_shape *shape = &node->shape;
    for (uint32_t axis = 0; axis < HL_WIRE_RANK; axis++) {
        const uint32_t ours = shape->rank - 1 - axis;
        const bool steps = axis < shape->rank && hl_axis_units(shape, ours) > 1;
        t.dims[axis] = hl_dims_of(shape).at[axis];
        t.strides[axis] = steps       ? (uint32_t)node->strides[ours] * stride_bytes
                          : axis == 0 ? hl_wire_unit_bytes(t.type)
                                      : 0;
    }
    return t;
}

// Lists the axes that cannot be merged, the innermost first, and the rest by falling size.
static uint32_t merge_axes(const hl_node *view, uint32_t unit, walk axes[HL_MAX_RANK]) {
    uint32_t count = 0, dense = unit;
    for (uint32_t i = view->shape.rank; i-- > 0;) {
        const walk next = {(uint32_t)view->shape.dims[i], dense, (uint32_t)view->strides[i] * unit};
        dense *= next.size;
        if (count > 0 && next.x_stride == (uint64_t)axes[count - 1].size * axes[count - 1].x_stride)
            axes[count - 1].size *= next.size;
        else if (next.size > 1)
            axes[count++] = next;
    }
    for (uint32_t i = 2; count > HL_WIRE_RANK && i < count; i++) {
        for (uint32_t j = i; j > 1 && axes[j].size > axes[j - 1].size; j--) {
            const walk larger = axes[j];
            axes[j] = axes[j - 1];
            axes[j - 1] = larger;
        }
    }
    return count;
}

// One command takes the first axes, and is repeated for each cell of the others.
static void copy_cells(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x, const walk *axes,
                       uint32_t count) {
    uint32_t cells = 1;
    for (uint32_t i = 0; i < HL_WIRE_RANK; i++) {
        const walk a = i < count ? axes[i] : (walk){1, 0, 0};
        y.dims[i] = x.dims[i] = a.size;
        y.strides[i] = a.y_stride;
        x.strides[i] = a.x_stride;
    }
    for (uint32_t i = HL_WIRE_RANK; i < count; i++)
        cells *= axes[i].size;
    for (uint32_t cell = 0; cell < cells && e->status == HL_OK; cell++) {
        hl_wire_tensor to = y, from = x;
        for (uint32_t i = HL_WIRE_RANK, rest = cell; i < count; rest /= axes[i++].size) {
            to.offset += rest % axes[i].size * axes[i].y_stride;
            from.offset += rest % axes[i].size * axes[i].x_stride;
        }
        hl_emit_copy(e, to, from);
    }
}

hl_wire_tensor hl_lower_view(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_placed *input = &values[node->inputs[0]];
    hl_wire_tensor x = hl_as_dense(e, input->tensor);
    const uint32_t unit = hl_wire_unit_bytes(x.type);
    x.offset += (uint32_t)node->offset * unit;
    if (node->shape.rank <= HL_WIRE_RANK)
        return hl_with_strides(x, node, unit);
    walk axes[HL_MAX_RANK];
    const uint32_t count = merge_axes(node, unit, axes);
    hl_wire_tensor y = hl_emit_result(e, node);
    if (count > 1 || (count == 1 && axes[0].x_stride != unit)) {
        copy_cells(e, y, x, axes, count);
    } else {
        y.binding = x.binding;
        y.offset = x.offset;
    }
    return y;
}
