#include "src/routes/hvx/emit.h"

#include <stdio.h>
#include <string.h>

#include "src/routes/hvx/storage.h"

// Kernels loop over axes 0 and 1, so a shorter axis 1 gives way to a longer one.
enum { LEAST_ROWS = 16 };

static uint32_t axis_units(const hl_wire_tensor *t, int axis) {
    return axis == 0 ? hl_wire_units(t->type, t->dims[0]) : t->dims[axis];
}

static void check_size(hl_emitter *e, uint64_t bytes) {
    if (bytes > HL_MAX_TENSOR_BYTES && e->status == HL_OK)
        e->status = hl_fail(e->err, HL_NO_MEMORY,
                            "it needs a temporary of 2 GiB or more, which the DSP cannot map; use "
                            "a smaller batch or context");
}

hl_wire_tensor hl_emit_region(hl_emitter *e, hl_region region, uint32_t type,
                              const uint32_t dims[HL_WIRE_RANK]) {
    hl_wire_tensor t = {.binding = (uint32_t)e->draft->regions.count, .type = type};
    memcpy(t.dims, dims, sizeof t.dims);
    uint64_t bytes = hl_wire_unit_bytes(type);
    for (int axis = 0; axis < HL_WIRE_RANK; axis++) {
        t.strides[axis] = (uint32_t)bytes;
        bytes *= axis_units(&t, axis);
        check_size(e, bytes);
    }
    if (region.kind == HL_REGION_TEMPORARY)
        region.bytes = bytes;
    if (e->status == HL_OK && !HL_PUSH(e->draft->regions, &region))
        e->status = hl_fail_memory(e->err);
    return t;
}

hl_wire_tensor hl_emit_temporary(hl_emitter *e, uint32_t type, const uint32_t dims[HL_WIRE_RANK]) {
    return hl_emit_region(e, (hl_region){.kind = HL_REGION_TEMPORARY}, type, dims);
}

hl_wire_tensor hl_emit_bytes(hl_emitter *e, uint64_t bytes, uint32_t dim1, uint32_t dim2,
                             uint32_t dim3) {
    check_size(e, bytes);
    return hl_emit_temporary(e, HL_WIRE_BYTES, (uint32_t[]){(uint32_t)bytes, dim1, dim2, dim3});
}

hl_wire_tensor hl_emit_tensor(hl_emitter *e, hl_tensor *data, uint32_t type,
                              const uint32_t dims[HL_WIRE_RANK]) {
    if (data && HL_RESERVE(e->draft->constants, 1)) {
        e->draft->constants.items[e->draft->constants.count++] = data;
    } else {
        hl_tensor_destroy(data);
        data = NULL;
        e->status = e->status == HL_OK ? hl_fail_memory(e->err) : e->status;
    }
    return hl_emit_region(
        e,
        (hl_region){.kind = HL_REGION_CONSTANT, .bytes = data ? data->bytes : 0, .constant = data},
        type, dims);
}

hl_wire_tensor hl_emit_constant(hl_emitter *e, const void *data, uint32_t type,
                                const uint32_t dims[HL_WIRE_RANK]) {
    const hl_shape shape = {type == HL_WIRE_BYTES ? HL_U8 : (hl_type)type,
                            HL_WIRE_RANK,
                            {dims[3], dims[2], dims[1], dims[0]}};
    hl_tensor *copy;
    hl_tensor_create(&shape, data, &copy, NULL);
    return hl_emit_tensor(e, copy, type, dims);
}

const void *hl_constant_data(const hl_emitter *e, hl_value value) {
    const hl_graph *graph = e->draft->graph;
    return graph->constants.items[graph->nodes.items[value].offset]->data;
}

void hl_emit(hl_emitter *e, const char *kernel, hl_wire_command command) {
    hl_draft_command entry = {.wire = command, .origin = e->origin};
    snprintf(entry.kernel, sizeof entry.kernel, "%s", kernel);
    if (e->status == HL_OK && !HL_PUSH(e->draft->commands, &entry))
        e->status = hl_fail_memory(e->err);
}

static bool continues(const hl_wire_command *command, int inner, int outer) {
    for (const hl_wire_tensor *t = command->operands;
         t < command->operands + command->operand_count; t++)
        if (t->dims[outer] > 1 &&
            t->strides[outer] != (uint64_t)t->strides[inner] * axis_units(t, inner))
            return false;
    return true;
}

static void merge_axes(hl_wire_command *command) {
    for (int inner = 0, outer = 1; outer < HL_WIRE_RANK; outer++) {
        const bool merges = continues(command, inner, outer);
        inner += !merges;
        for (hl_wire_tensor *t = command->operands;
             inner != outer && t < command->operands + command->operand_count; t++) {
            if (!merges)
                t->strides[inner] = t->strides[outer];
            t->dims[inner] *= t->dims[outer];
            t->dims[outer] = 1;
        }
    }
}

void hl_emit_elementwise(hl_emitter *e, const char *kernel, hl_wire_command command) {
    merge_axes(&command);
    hl_emit(e, kernel, command);
}

void hl_swap_axes(hl_wire_command *command, int a, int b) {
    for (hl_wire_tensor *t = command->operands; t < command->operands + command->operand_count;
         t++) {
        const hl_wire_tensor old = *t;
        t->dims[a] = old.dims[b];
        t->dims[b] = old.dims[a];
        t->strides[a] = old.strides[b];
        t->strides[b] = old.strides[a];
    }
}

uint64_t hl_axis_rank(const hl_wire_tensor *t, int axis) {
    return t->dims[axis] == 1      ? UINT64_MAX
           : t->strides[axis] == 0 ? UINT64_MAX - 1
                                   : t->strides[axis];
}

void hl_sort_axes(hl_wire_command *command) {
    hl_wire_tensor *const y = command->operands, *const end = y + command->operand_count;
    const int first = hl_wire_is_blocked(y[0].type) || hl_wire_is_blocked(y[1].type);
    for (int next = first + 1; next < HL_WIRE_RANK; next++)
        for (int axis = next; axis > first && hl_axis_rank(y, axis) < hl_axis_rank(y, axis - 1);
             axis--)
            hl_swap_axes(command, axis, axis - 1);
    for (hl_wire_tensor *t = y; t < end; t++)
        t->strides[0] = axis_units(t, 0) == 1 ? hl_wire_unit_bytes(t->type) : t->strides[0];
    merge_axes(command);
    for (int axis = 2; axis < HL_WIRE_RANK; axis++)
        if (y->dims[1] < LEAST_ROWS && y->dims[axis] > y->dims[1])
            hl_swap_axes(command, 1, axis);
}

hl_wire_tensor hl_around_axis(hl_wire_tensor dense, int axis) {
    uint32_t sides[] = {1, dense.dims[axis], 1, 1}, stride = hl_wire_unit_bytes(dense.type);
    for (int other = 0; other < HL_WIRE_RANK; other++)
        sides[other < axis ? 0 : 2] *= other == axis ? 1 : dense.dims[other];
    for (int i = 0; i < HL_WIRE_RANK; stride *= sides[i++]) {
        dense.dims[i] = sides[i];
        dense.strides[i] = stride;
    }
    return dense;
}

hl_wire_tensor hl_emit_turned(hl_emitter *e, hl_wire_tensor t) {
    const hl_wire_tensor dense =
        hl_emit_temporary(e, t.type, (uint32_t[]){t.dims[0], t.dims[2], t.dims[1], 1});
    t.binding = dense.binding;
    t.offset = 0;
    t.strides[0] = dense.strides[0];
    t.strides[1] = dense.strides[2];
    t.strides[2] = dense.strides[1];
    return t;
}

hl_wire_tensor hl_long_rows(hl_wire_tensor turned) {
    turned.dims[0] *= turned.dims[2];
    turned.dims[2] = 1;
    return turned;
}

hl_wire_tensor hl_broadcast(hl_wire_tensor x, const uint32_t dims[HL_WIRE_RANK], int first_axis) {
    for (int axis = first_axis; axis < HL_WIRE_RANK; axis++) {
        if (x.dims[axis] != dims[axis])
            x.strides[axis] = 0;
        x.dims[axis] = dims[axis];
    }
    return x;
}

bool hl_is_dense(const hl_wire_tensor *t) {
    uint64_t bytes = hl_wire_unit_bytes(t->type);
    for (int axis = 0; axis < HL_WIRE_RANK; bytes *= axis_units(t, axis++))
        if (axis_units(t, axis) > 1 && t->strides[axis] != bytes)
            return false;
    return true;
}
