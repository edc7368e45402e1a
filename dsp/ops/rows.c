// Ops that read a whole row: the norms, softmax and RoPE. Besides those that wire/commands.h lists:
//   layer_norm: y, x, [weight], [bias]; `real` is epsilon. Either of the last two may have a stride
//   of 0 along axis 0.
#include "dsp/kernels/convert.h"
#include "dsp/kernels/elementwise.h"
#include "dsp/kernels/normalize.h"
#include "dsp/ops/op.h"
#include "dsp/ops/pieces.h"

static inline bool for_each_row(const hl_step *step, const hl_share *share,
                                void (*visit)(const hl_step *, hl_index)) {
    const hl_wire_tensor *y = &step->command.operands[0];
    hl_index index = hl_row_index(share->begin, y);
    for (uint32_t row = share->begin; row < share->end; row++, hl_next_row(&index, y->dims))
        visit(step, index);
    return true;
}

static bool is_reducible(const hl_wire_command *command) {
    const hl_wire_tensor *y = &command->operands[0];
    return y->dims[0] <= HL_WIRE_MAX_REDUCED && hl_is_f32_like(y, y) &&
           hl_is_f32_like(&command->operands[1], y);
}

static bool rms_norm_check(const hl_wire_command *command, uint32_t workers) {
    return is_reducible(command) && (command->operand_count == 2 ||
                                     hl_is_f32_like(&command->operands[2], &command->operands[0]));
}

HL_INLINE void rms_norm_stretch(const hl_step *step, hl_index index, uint32_t first,
                                uint32_t count) {
    hl_rms_norm_f32_hvx(hl_row(step, 0, index), hl_row(step, 1, index), hl_row(step, 2, index),
                        step->command.operands[0].dims[0], step->command.real, first, count);
}

static bool rms_norm_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    hl_for_each_stretch(step, share, rms_norm_stretch);
    return true;
}

static bool layer_norm_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0];
    for (const hl_wire_tensor *t = y + 2; t < y + command->operand_count; t++)
        if (t->type != HL_WIRE_F32 || !hl_same_from_axis(t, y, 0) ||
            (t->strides[0] != 0 && t->strides[0] != sizeof(float)))
            return false;
    return is_reducible(command);
}

static void layer_norm_row(const hl_step *step, hl_index index) {
    const hl_wire_tensor *t = step->command.operands;
    const hl_affine affine = {hl_row(step, 2, index), hl_row(step, 3, index), t[2].strides[0] == 0,
                              t[3].strides[0] == 0};
    hl_layer_norm_f32_hvx(hl_row(step, 0, index), hl_row(step, 1, index), t->dims[0],
                          step->command.real, &affine);
}

static bool layer_norm_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return for_each_row(step, share, layer_norm_row);
}

static bool softmax_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *mask = &command->operands[2];
    return is_reducible(command) &&
           (command->operand_count == 2 ||
            (hl_is_float_rows(mask) && hl_same_from_axis(mask, &command->operands[0], 0)));
}

static void softmax_row(const hl_step *step, hl_index index) {
    hl_softmax_f32_hvx(hl_row(step, 0, index), hl_row(step, 1, index), hl_row(step, 2, index),
                       step->command.operands[2].type == HL_WIRE_F16,
                       step->command.operands[0].dims[0], step->command.real);
}

static bool softmax_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return for_each_row(step, share, softmax_row);
}

static bool rope_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *cos = &command->operands[2];
    return command->kind < HL_WIRE_ROPE_COUNT && hl_is_f32_like(y, y) &&
           hl_is_f32_like(&command->operands[1], y) && hl_is_f32_like(cos, cos) &&
           hl_is_f32_like(&command->operands[3], cos) && hl_same_from_axis(cos, y, 1) &&
           cos->dims[0] % 2 == 0 && (uint64_t)command->size + cos->dims[0] <= y->dims[0];
}

HL_INLINE bool rope_rows(const hl_step *step, hl_index index, uint32_t rows) {
    const hl_wire_tensor *t = step->command.operands;
    const uint32_t length = t[0].dims[0], first = step->command.size, width = t[2].dims[0];
    uint8_t *y = hl_row(step, 0, index);
    const uint8_t *x = hl_row(step, 1, index);
    for (uint32_t row = 0; width != length && row < rows; row++)
        hl_copy_hvx(y + row * t[0].strides[1], x + row * t[1].strides[1], length * sizeof(float));
    (step->command.kind == HL_ROPE_ADJACENT ? hl_rope_adjacent_f32_hvx
                                            : hl_rope_halves_f32_hvx)(&(hl_rope_args){
        .y = (float *)y + first,
        .x = (const float *)x + first,
        .cos = hl_row(step, 2, index),
        .sin = hl_row(step, 3, index),
        .y_stride = t[0].strides[1],
        .x_stride = t[1].strides[1],
        .cos_stride = t[2].strides[1],
        .sin_stride = t[3].strides[1],
        .rows = rows,
        .width = width,
    });
    return true;
}

static bool rope_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_matrix(step, share, rope_rows);
}

const hl_dsp_op hl_dsp_rms_norm = {2, 3, rms_norm_check, rms_norm_run, 0, false};
const hl_dsp_op hl_dsp_layer_norm = {2, 4, layer_norm_check, .run = layer_norm_run};
const hl_dsp_op hl_dsp_softmax = {2, 3, softmax_check, softmax_run, 0, false};
const hl_dsp_op hl_dsp_rope = {4, 4, rope_check, rope_run, 0, false};
