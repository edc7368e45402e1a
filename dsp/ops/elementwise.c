#include "dsp/kernels/elementwise.h"
#include "dsp/ops/op.h"
#include "dsp/ops/pieces.h"

static bool unary_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0];
    return command->kind < HL_WIRE_UNARY_COUNT && hl_is_f32_like(y, y) &&
           hl_is_f32_like(&command->operands[1], y);
}

HL_INLINE void unary_stretch(const hl_step *step, hl_index index, uint32_t first, uint32_t count) {
    static hl_unary_fn *const kernels[HL_WIRE_UNARY_COUNT] = {
        [HL_WIRE_SILU] = hl_silu_f32_hvx,
        [HL_WIRE_SIN] = hl_sin_f32_hvx,
        [HL_WIRE_COS] = hl_cos_f32_hvx,
    };
    kernels[step->command.kind](hl_element(step, 0, index, first),
                                hl_element(step, 1, index, first), count);
}

static bool unary_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    hl_for_each_stretch(step, share, unary_stretch);
    return true;
}

static bool is_binary_input(const hl_wire_tensor *x, const hl_wire_tensor *y) {
    return x->type == HL_WIRE_F32 && hl_same_from_axis(x, y, 0) &&
           (x->strides[0] == 0 || x->strides[0] == sizeof(float));
}

static bool binary_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0];
    return command->kind < HL_WIRE_BINARY_COUNT && hl_is_f32_like(y, y) &&
           is_binary_input(&command->operands[1], y) && is_binary_input(&command->operands[2], y);
}

HL_INLINE void binary_stretch(const hl_step *step, hl_index index, uint32_t first, uint32_t count) {
    static hl_binary_fn *const kernels[HL_WIRE_BINARY_COUNT] = {
        [HL_WIRE_ADD] = hl_add_f32_hvx,       [HL_WIRE_SUB] = hl_sub_f32_hvx,
        [HL_WIRE_MUL] = hl_mul_f32_hvx,       [HL_WIRE_DIV] = hl_div_f32_hvx,
        [HL_WIRE_SWIGLU] = hl_swiglu_f32_hvx,
    };
    const hl_wire_tensor *operands = step->command.operands;
    kernels[step->command.kind](hl_element(step, 0, index, first),
                                hl_element(step, 1, index, first), operands[1].strides[0] == 0,
                                hl_element(step, 2, index, first), operands[2].strides[0] == 0,
                                count);
}

static bool binary_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    hl_for_each_stretch(step, share, binary_stretch);
    return true;
}

const hl_dsp_op hl_dsp_unary = {2, 2, unary_check, unary_run, 0, false};
const hl_dsp_op hl_dsp_binary = {3, 3, binary_check, binary_run, 0, false};
