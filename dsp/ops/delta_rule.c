// The gated delta rule. The axes of qk, v and gates are channel, head, token and sequence; those of
// the state are key channel, value channel, head and sequence. y is dense rows: the outputs in the
// order of v's, and then the new state. `real` scales the outputs.
#include "wire/delta_rule.h"

#include "dsp/kernels/delta_rule.h"
#include "dsp/ops/op.h"

enum { Y, QK, V, GATES, STATE, SCRATCH };

static bool check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *t = command->operands, *v = &t[V];
    const uint32_t channels = v->dims[0], heads = v->dims[1], tokens = v->dims[2];
    for (int i = Y; i <= STATE; i++)
        if (!hl_is_rows_of(&t[i], HL_WIRE_F32))
            return false;
    const uint64_t rows = (uint64_t)hl_delta_tasks(v) * ((uint64_t)tokens + channels);
    return channels <= HL_DELTA_MOST_CHANNELS && command->tasks == hl_delta_tasks(v) &&
           t[Y].dims[0] == channels && t[Y].dims[1] == rows &&
           t[Y].strides[1] == channels * sizeof(float) && // So the buffer's size bounds the work.
           t[QK].dims[0] == 2 * channels && hl_same_from_axis(&t[QK], v, 2) &&
           (t[GATES].dims[0] == 2 || t[GATES].dims[0] == 1 + channels) &&
           hl_same_from_axis(&t[GATES], v, 1) && t[STATE].dims[0] == channels &&
           t[STATE].dims[1] == channels && t[STATE].dims[2] == heads &&
           t[STATE].dims[3] == v->dims[3] && hl_is_rows_of(&t[SCRATCH], HL_WIRE_BYTES) &&
           t[SCRATCH].dims[0] == HL_DELTA_SCRATCH_BYTES && t[SCRATCH].dims[1] == workers &&
           t[SCRATCH].strides[1] == HL_DELTA_SCRATCH_BYTES;
}

static hl_float_lines by_token(const hl_step *step, int operand, uint32_t head, uint32_t sequence) {
    return (hl_float_lines){hl_row(step, operand, (hl_index){{0, head, 0, sequence}}),
                            step->command.operands[operand].strides[2]};
}

static bool run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *t = step->command.operands;
    const uint32_t channels = t[V].dims[0], heads = t[V].dims[1], tokens = t[V].dims[2];
    const uint32_t row_bytes = t[Y].strides[1], outputs = hl_wire_rows(&t[V]);
    for (uint32_t task = share->begin; task < share->end; task++) {
        const uint32_t sequence = hl_quotient(task, heads), head = task - sequence * heads;
        hl_delta_rule_hvx(&(hl_delta_head){
            .y = {step->data[Y] + (sequence * tokens * heads + head) * row_bytes,
                  heads * row_bytes},
            .qk = by_token(step, QK, head % t[QK].dims[1], sequence),
            .v = by_token(step, V, head, sequence),
            .gates = by_token(step, GATES, head, sequence),
            .before = {hl_row(step, STATE, (hl_index){{0, 0, head, sequence}}),
                       t[STATE].strides[1]},
            .after = {step->data[Y] + (outputs + task * channels) * row_bytes, row_bytes},
            .tokens = tokens,
            .channels = channels,
            .decays_by_channel = t[GATES].dims[0] > 2,
            .scale = step->command.real,
            .scratch = hl_row(step, SCRATCH, (hl_index){{0, worker->index}}),
        });
    }
    return true;
}

const hl_dsp_op hl_dsp_delta_rule = {6, 6, check, run, SCRATCH, true};
