// Ops that work on each element. Besides those that wire/commands.h lists:
//   clamp:  y, x; `params` are the bits of the two bounds.
//   select: y, condition, a, b, of which any input may have a stride of 0 along axis 0.
#include "dsp/kernels/elementwise.h"
#include "dsp/kernels/integers.h"
#include "dsp/kernels/scalar_elementwise.h"
#include "dsp/ops/patches.h"

static bool is_like(const hl_wire_tensor *t, const hl_wire_tensor *y, uint32_t type) {
    return hl_is_rows_of(t, type) && hl_same_from_axis(t, y, 0);
}

static bool is_like_or_repeats(const hl_wire_tensor *t, const hl_wire_tensor *y, uint32_t type) {
    return is_like(t, y, type) ||
           (t->type == type && t->strides[0] == 0 && hl_same_from_axis(t, y, 0));
}

static bool unary_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0];
    const uint32_t kind = command->kind;
    const bool takes_type =
        y->type == HL_WIRE_F32 ? kind < HL_WIRE_KIND_LIMIT && (hl_unary_kernels[kind] ||
                                                               !hl_wire_unary_is_hvx(kind, y->type))
                               : hl_wire_is_integer(y->type) && kind >= HL_ABS && kind <= HL_SIGN;
    return takes_type && is_like(y, y, y->type) && is_like(&command->operands[1], y, y->type);
}

HL_INLINE void unary_patch(const hl_wire_command *command, const hl_patch *patch) {
    const uint32_t kind = command->kind, type = command->operands[1].type;
    if (hl_wire_unary_is_hvx(kind, type))
        hl_unary_kernels[kind](patch->y, patch->x[0], patch->count);
    else
        hl_unary_scalar(patch, kind, type);
}

static bool unary_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_patch(step, share, 1, unary_patch);
}

static bool binary_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0];
    const uint32_t kind = command->kind, type = command->operands[1].type;
    const bool takes_type =
        type == HL_WIRE_F32
            ? kind <= HL_LESS_EQUAL || (kind < HL_WIRE_KIND_LIMIT && hl_binary_kernels[kind])
            : hl_wire_is_integer(type) && kind <= HL_SHIFT_RIGHT && kind != HL_SWIGLU;
    return takes_type && is_like(y, y, hl_wire_is_comparison(kind) ? HL_WIRE_U8 : type) &&
           is_like_or_repeats(&command->operands[1], y, type) &&
           is_like_or_repeats(&command->operands[2], y, type);
}

HL_INLINE void binary_patch(const hl_wire_command *command, const hl_patch *patch) {
    const uint32_t kind = command->kind, type = command->operands[1].type;
    if (type == HL_WIRE_F32 && hl_binary_kernels[kind])
        hl_binary_kernels[kind](patch->y, patch->x[0], patch->repeats[0], patch->x[1],
                                patch->repeats[1], patch->count);
    else if (!hl_wire_binary_is_hvx(kind, type))
        hl_binary_scalar(patch, kind, type);
    else if (hl_wire_is_comparison(kind))
        hl_compare_hvx(patch, kind, type);
    else
        hl_combine_integers_hvx(patch, kind, type);
}

static bool binary_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_patch(step, share, 2, binary_patch);
}

static bool clamp_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0];
    return hl_is_f32_like(y, y) && hl_is_f32_like(&command->operands[1], y);
}

HL_INLINE void clamp_patch(const hl_wire_command *command, const hl_patch *patch) {
    hl_clamp_f32_hvx(patch->y, patch->x[0], patch->count, hl_f32_from_bits(command->params[0]),
                     hl_f32_from_bits(command->params[1]));
}

static bool clamp_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_patch(step, share, 1, clamp_patch);
}

static bool select_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0];
    return hl_wire_is_number(y->type) && is_like(y, y, y->type) &&
           is_like_or_repeats(&command->operands[1], y, HL_WIRE_U8) &&
           is_like_or_repeats(&command->operands[2], y, y->type) &&
           is_like_or_repeats(&command->operands[3], y, y->type);
}

HL_INLINE void select_patch(const hl_wire_command *command, const hl_patch *patch) {
    hl_select_hvx(patch, command->operands[0].strides[0]);
}

static bool select_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_patch(step, share, 3, select_patch);
}

const hl_dsp_op hl_dsp_unary = {2, 2, unary_check, .run = unary_run};
const hl_dsp_op hl_dsp_binary = {3, 3, binary_check, .run = binary_run};
const hl_dsp_op hl_dsp_clamp = {2, 2, clamp_check, .run = clamp_run};
const hl_dsp_op hl_dsp_select = {4, 4, select_check, .run = select_run};
