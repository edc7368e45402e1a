// Chooses the kernels for ops that work on each element.
#include <stdio.h>

#include "src/graph/op.h"
#include "src/routes/hvx/lowering.h"

// A command with all of the node's inputs, as rows of integers or of float32.
static hl_wire_command command_for(hl_emitter *e, hl_placed *values, const hl_node *node,
                                   uint8_t op) {
    hl_wire_command command = hl_start_command(e, node, op);
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++) {
        const hl_wire_tensor x = hl_operand(values, node, i);
        const hl_wire_tensor rows = hl_wire_is_integer(x.type) && x.scale == 0
                                        ? hl_as_rows(e, x, x.type)
                                        : hl_f32_rows(e, values, node, i);
        command.operands[command.operand_count++] = hl_broadcast(rows, command.operands[0].dims, 0);
    }
    return command;
}

static hl_wire_tensor emit(hl_emitter *e, const char *kernel, hl_wire_command command) {
    hl_emit_elementwise(e, kernel, command);
    return command.operands[0];
}

hl_wire_tensor hl_lower_elementwise(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const bool unary = node->op == HL_OP_UNARY;
    const hl_wire_command command =
        command_for(e, values, node, unary ? HL_WIRE_UNARY : HL_WIRE_BINARY);
    const uint32_t kind = node->kind, type = command.operands[1].type;
    const bool hvx = unary ? hl_wire_unary_is_hvx(kind, type) : hl_wire_binary_is_hvx(kind, type);
    char kernel[HL_KERNEL_NAME_BYTES];
    snprintf(kernel, sizeof kernel, "%s_%s", unary ? hl_unary_name(kind) : hl_binary_name(kind),
             hvx ? "hvx" : "scalar");
    return emit(e, kernel, command);
}

hl_wire_tensor hl_lower_clamp(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_wire_command command = command_for(e, values, node, HL_WIRE_CLAMP);
    command.params[0] = hl_f32_bits(node->low);
    command.params[1] = hl_f32_bits(node->high);
    return emit(e, "clamp_hvx", command);
}

hl_wire_tensor hl_lower_select(hl_emitter *e, hl_placed *values, const hl_node *node) {
    return emit(e, "select_hvx", command_for(e, values, node, HL_WIRE_SELECT));
}
