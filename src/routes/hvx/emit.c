#include "src/routes/hvx/emit.h"

#include <string.h>

#include "src/routes/hvx/storage.h"

static uint32_t axis_units(const hl_wire_tensor *t, int axis) {
    return axis == 0 ? hl_wire_units(t->type, t->dims[0]) : t->dims[axis];
}

static bool has_rows(const hl_wire_tensor *t) {
    return t->strides[0] == hl_wire_unit_bytes(t->type);
}

static void check_size(hl_emitter *e, uint64_t bytes) {
    if (bytes > HL_MAX_STORAGE_BYTES && e->status == HL_OK)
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

void hl_emit(hl_emitter *e, const char *kernel, hl_wire_command command) {
    if (e->status == HL_OK &&
        !HL_PUSH(e->draft->commands,
                 &(hl_draft_command){.wire = command, .origin = e->origin, .kernel = kernel}))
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

void hl_emit_elementwise(hl_emitter *e, const char *kernel, hl_wire_command command) {
    for (int inner = 0, outer = 1; outer < HL_WIRE_RANK; outer++) {
        const bool merges = continues(&command, inner, outer);
        inner += !merges;
        for (hl_wire_tensor *t = command.operands;
             inner != outer && t < command.operands + command.operand_count; t++) {
            if (!merges)
                t->strides[inner] = t->strides[outer];
            t->dims[inner] *= t->dims[outer];
            t->dims[outer] = 1;
        }
    }
    hl_emit(e, kernel, command);
}

static const char *conversion_kernel(uint32_t y_type, uint32_t x_type) {
    return y_type == x_type             ? "copy_hvx"
           : hl_wire_is_blocked(y_type) ? "quantize_scalar"
                                        : "convert_hvx";
}

// One command: a conversion between rows, or a move between any strides.
static hl_wire_tensor emit_step(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x) {
    const char *kernel =
        has_rows(&y) && has_rows(&x) ? conversion_kernel(y.type, x.type) : "copy_strided_scalar";
    hl_emit_elementwise(
        e, kernel, (hl_wire_command){.op = HL_WIRE_COPY, .operand_count = 2, .operands = {y, x}});
    return y;
}

static hl_wire_tensor emit_dense(hl_emitter *e, hl_wire_tensor x, uint32_t type) {
    return emit_step(e, hl_emit_temporary(e, type, x.dims), x);
}

hl_wire_tensor hl_as_convertible(hl_emitter *e, hl_wire_tensor x, uint32_t type) {
    if (!has_rows(&x))
        x = emit_dense(e, x, x.type);
    return x.type == type || x.type == HL_WIRE_F32 || type == HL_WIRE_F32
               ? x
               : emit_dense(e, x, HL_WIRE_F32);
}

hl_wire_tensor hl_as_rows(hl_emitter *e, hl_wire_tensor x, uint32_t type) {
    x = hl_as_convertible(e, x, type);
    return x.type == type ? x : emit_dense(e, x, type);
}

hl_wire_tensor hl_as_dense(hl_emitter *e, hl_wire_tensor x) {
    return hl_is_dense(&x) ? x : emit_dense(e, x, x.type);
}

void hl_emit_copy(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x) {
    if (x.type != y.type)
        x = has_rows(&y) ? hl_as_convertible(e, x, y.type) : hl_as_rows(e, x, y.type);
    emit_step(e, y, x);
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
