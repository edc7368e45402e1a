// The command for the gated delta rule.
#include "src/routes/hvx/lowering.h"
#include "wire/delta_rule.h"

hl_wire_tensor hl_lower_delta_rule(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_DELTA_RULE);
    for (int i = 0; i < 4; i++)
        command.operands[command.operand_count++] = hl_f32_rows(e, values, node, i);
    command.operands[command.operand_count++] =
        hl_emit_bytes(e, HL_DELTA_SCRATCH_BYTES, e->draft->workers, 1, 1);
    command.tasks = hl_delta_tasks(&command.operands[2]);
    hl_emit(e, "delta_rule_hvx", command);
    return command.operands[0];
}
