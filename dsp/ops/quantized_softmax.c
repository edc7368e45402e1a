// y, x: rows that are both u8 or both u16. `params` is an hl_wire_softmax, and a task is a row.
#include "dsp/kernels/quantized_softmax.h"
#include "dsp/ops/pieces.h"

static bool softmax_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    return (y->type == HL_WIRE_U8 || y->type == HL_WIRE_U16) && hl_is_rows_of(y, y->type) &&
           hl_is_rows_of(x, y->type) && hl_same_from_axis(x, y, 0) &&
           command->tasks == hl_wire_rows(y);
}

HL_INLINE bool softmax_matrix(const hl_step *step, hl_index index, uint32_t rows) {
    const hl_wire_tensor *y = &step->command.operands[0], *x = &step->command.operands[1];
    (y->type == HL_WIRE_U8 ? hl_softmax_u8_hvx : hl_softmax_u16_hvx)(
        hl_row(step, 0, index), y->strides[1], hl_row(step, 1, index), x->strides[1], y->dims[0],
        rows, (const hl_wire_softmax *)step->command.params);
    return true;
}

static bool softmax_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_matrix(step, share, softmax_matrix);
}

const hl_dsp_op hl_dsp_quantized_softmax = {2, 2, softmax_check, softmax_run, 0, true};
