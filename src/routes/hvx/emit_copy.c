// Copies between any types and strides, from kernels that each either convert or rearrange.
#include <string.h>

#include "src/routes/hvx/emit.h"
#include "src/routes/hvx/fixed_point.h"
#include "wire/moves.h"

enum {
    LEAST_TRANSPOSED = 128,    // Elements in a matrix. Fewer cost less one by one than a tile does.
    LEAST_ELEMENT_ROWS = 1024, // Fewer do not pay for the masks of hl_copy_rows_hvx.
};

static bool has_rows(const hl_wire_tensor *t) {
    return t->strides[0] == hl_wire_unit_bytes(t->type);
}

// Whether a cast between the types changes no bit.
static bool same_bits(uint32_t a, uint32_t b) {
    return a == b || (hl_wire_is_integer(a) && hl_wire_is_integer(b) &&
                      hl_wire_unit_bytes(a) == hl_wire_unit_bytes(b));
}

// The first axis from `first` on along which t is dense, or HL_WIRE_RANK.
static int dense_axis(const hl_wire_tensor *t, int first) {
    int axis = first;
    while (axis < HL_WIRE_RANK &&
           (t->dims[axis] == 1 || t->strides[axis] != hl_wire_unit_bytes(t->type)))
        axis++;
    return axis;
}

static hl_wire_command sorted_copy(hl_wire_tensor y, hl_wire_tensor x) {
    hl_wire_command command = {.op = HL_WIRE_COPY, .operand_count = 2, .operands = {y, x}};
    hl_sort_axes(&command);
    return command;
}

// Moves the last axis, which has a size of 1, to `axis`, and makes the operands dense along it.
static void insert_axis(hl_wire_command *command, int axis) {
    for (int at = HL_WIRE_RANK - 1; at > axis; at--)
        hl_swap_axes(command, at, at - 1);
    for (int i = 0; i < 2; i++)
        command->operands[i].strides[axis] = hl_wire_unit_bytes(command->operands[i].type);
}

// A slice with a step is the transposition of one column.
static bool make_transposition(hl_wire_command *command) {
    hl_wire_command c = *command;
    const hl_wire_tensor *y = &c.operands[0];
    const int axis = dense_axis(&c.operands[1], 1);
    if (!has_rows(y) || (axis == HL_WIRE_RANK && y->dims[HL_WIRE_RANK - 1] > 1))
        return false;
    if (axis == HL_WIRE_RANK)
        insert_axis(&c, 1);
    else
        hl_swap_axes(&c, 1, axis);
    if (y->dims[0] * y->dims[1] < LEAST_TRANSPOSED)
        return false;
    c.op = HL_WIRE_TRANSPOSE;
    c.tasks = hl_transpose_tasks(y);
    *command = c;
    return true;
}

// The elements keep their bits.
static void emit_move(hl_emitter *e, hl_wire_tensor to, hl_wire_tensor from) {
    from.type = to.type;
    hl_wire_command command = sorted_copy(to, from);
    const hl_wire_tensor *y = &command.operands[0], *x = &command.operands[1];
    const bool blocked = hl_wire_is_blocked(y->type);
    if (!blocked && !hl_moves_rows(y, x) && !make_transposition(&command)) {
        for (int axis = 1; axis < HL_WIRE_RANK; axis++) // Element by element, along the longest.
            if (y->dims[axis] > y->dims[0])
                hl_swap_axes(&command, 0, axis);
        if (y->dims[0] >= LEAST_ELEMENT_ROWS && y->dims[HL_WIRE_RANK - 1] == 1)
            insert_axis(&command, 0);
    }
    hl_emit(e,
            command.op == HL_WIRE_TRANSPOSE ? "transpose_hvx"
            : hl_moves_rows(y, x)           ? "copy_hvx"
                                            : "copy_strided_scalar",
            command);
}

static const char *conversion_name(const hl_wire_tensor *y, const hl_wire_tensor *x) {
    if (hl_wire_is_blocked(y->type))
        return hl_converts_scalars(y->type, x->type) ? "quantize_scalar" : "quantize_hvx";
    if (y->scale != 0)
        return x->scale != 0 ? "requantize_hvx" : "quantize_hvx";
    if (x->scale != 0)
        return "dequantize_hvx";
    return hl_converts_rows(y->type, x->type) && hl_converts_scalars(y->type, x->type)
               ? "convert_scalar"
               : "convert_hvx";
}

// Does nothing, and returns false, unless some axis gives both of them rows.
static bool emit_conversion(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x) {
    const hl_fixed_kernel kernel = hl_fixed_conversion(&y, &x);
    hl_wire_command command = sorted_copy(y, x);
    const bool repeats = kernel.kind != HL_STREAM_NONE && command.operands[1].strides[0] == 0;
    if (!has_rows(&command.operands[0]) || !(has_rows(&command.operands[1]) || repeats))
        return false;
    command.kind = kernel.kind;
    memcpy(command.params, &kernel.parameters, sizeof kernel.parameters);
    hl_emit(e, conversion_name(&y, &x), command);
    return true;
}

// A temporary with the type, scale and zero of `numbers`.
static hl_wire_tensor emit_dense(hl_emitter *e, const hl_wire_tensor *numbers,
                                 const uint32_t dims[HL_WIRE_RANK]) {
    hl_wire_tensor t = hl_emit_temporary(e, numbers->type, dims);
    t.scale = numbers->scale;
    t.zero = numbers->zero;
    return t;
}

// The same, whose axes lie in memory in the order of those of `layout`.
static hl_wire_tensor emit_like(hl_emitter *e, const hl_wire_tensor *numbers,
                                const hl_wire_tensor *layout) {
    hl_wire_tensor t = emit_dense(e, numbers, layout->dims);
    for (int axis = 0; axis < HL_WIRE_RANK; axis++) {
        t.strides[axis] = hl_wire_unit_bytes(t.type);
        for (int inner = 0; inner < HL_WIRE_RANK; inner++) {
            const uint64_t a = hl_axis_rank(layout, inner), b = hl_axis_rank(layout, axis);
            t.strides[axis] *= a < b || (a == b && inner < axis) ? t.dims[inner] : 1;
        }
    }
    return t;
}

// One kernel converts x to y. Where the layouts differ, the smaller elements are rearranged.
static void emit_one_conversion(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x) {
    if (emit_conversion(e, y, x))
        return;
    const bool blocked = hl_wire_is_blocked(y.type) || hl_wire_is_blocked(x.type);
    const bool x_fit = blocked ? has_rows(&x) : dense_axis(&x, 0) < HL_WIRE_RANK;
    const bool y_fit = blocked ? has_rows(&y) : dense_axis(&y, 0) < HL_WIRE_RANK;
    if (!x_fit || (y_fit && hl_wire_unit_bytes(x.type) < hl_wire_unit_bytes(y.type))) {
        const hl_wire_tensor moved = blocked ? emit_dense(e, &x, x.dims) : emit_like(e, &x, &y);
        emit_move(e, moved, x);
        x = moved;
        if (emit_conversion(e, y, x))
            return;
    }
    const hl_wire_tensor converted = blocked ? emit_dense(e, &y, y.dims) : emit_like(e, &y, &x);
    emit_conversion(e, converted, x);
    emit_move(e, y, converted);
}

void hl_emit_copy(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x) {
    if (e->status != HL_OK)
        return;
    const bool plain = y.scale == 0 && x.scale == 0;
    if (plain ? same_bits(y.type, x.type)
              : y.type == x.type && y.scale == x.scale && y.zero == x.zero) {
        emit_move(e, y, x);
        return;
    }
    if (!(plain && hl_converts_rows(y.type, x.type)) &&
        hl_fixed_conversion(&y, &x).kind == HL_STREAM_NONE) {
        const bool integers = plain && hl_wire_is_integer(y.type) && hl_wire_is_integer(x.type);
        const hl_wire_tensor between =
            hl_emit_temporary(e, integers ? HL_WIRE_I32 : HL_WIRE_F32, x.dims);
        emit_one_conversion(e, between, x);
        x = between;
    }
    emit_one_conversion(e, y, x);
}

static hl_wire_tensor dense_copy(hl_emitter *e, hl_wire_tensor x, uint32_t type) {
    const hl_wire_tensor y =
        type == x.type ? emit_dense(e, &x, x.dims) : hl_emit_temporary(e, type, x.dims);
    hl_emit_copy(e, y, x);
    return y;
}

hl_wire_tensor hl_as_rows(hl_emitter *e, hl_wire_tensor x, uint32_t type) {
    return x.type == type && has_rows(&x) ? x : dense_copy(e, x, type);
}

hl_wire_tensor hl_as_convertible(hl_emitter *e, hl_wire_tensor x, uint32_t type) {
    return hl_as_rows(e, x, x.scale == 0 && hl_converts_rows(type, x.type) ? x.type : type);
}

hl_wire_tensor hl_as_dense(hl_emitter *e, hl_wire_tensor x) {
    return hl_is_dense(&x) ? x : dense_copy(e, x, x.type);
}
