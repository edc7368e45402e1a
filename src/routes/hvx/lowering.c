#include "src/routes/hvx/lowering.h"

hl_wire_tensor hl_operand(const hl_placed *values, const hl_node *node, int input) {
    hl_wire_tensor t = values[node->inputs[input]].tensor;
    t.scale = node->quants[input].scale;
    t.zero = node->quants[input].zero;
    return t;
}

hl_wire_tensor hl_f32_rows(hl_emitter *e, hl_placed *values, const hl_node *node, int input) {
    hl_placed *value = &values[node->inputs[input]];
    if (node->quants[input].scale != 0)
        return hl_as_rows(e, hl_operand(values, node, input), HL_WIRE_F32);
    if (value->f32_rows.dims[0] == 0)
        value->f32_rows = hl_as_rows(e, value->tensor, HL_WIRE_F32);
    return value->f32_rows;
}

hl_wire_tensor hl_float_rows(hl_emitter *e, hl_placed *values, const hl_node *node, int input) {
    const hl_wire_tensor t = hl_operand(values, node, input);
    return t.type == HL_WIRE_F16 ? hl_as_rows(e, t, HL_WIRE_F16)
                                 : hl_f32_rows(e, values, node, input);
}

void hl_add_rows(hl_emitter *e, hl_wire_command *command, hl_wire_tensor x,
                 const uint32_t dims[HL_WIRE_RANK]) {
    command->operands[command->operand_count++] = hl_as_rows(e, hl_broadcast(x, dims, 0), x.type);
}

hl_wire_tensor hl_emit_result(hl_emitter *e, const hl_node *node) {
    hl_wire_tensor y = hl_emit_temporary(e, node->shape.type, hl_dims_of(&node->shape).at);
    y.scale = node->result.scale;
    y.zero = node->result.zero;
    return y;
}

hl_wire_command hl_start_command(hl_emitter *e, const hl_node *node, uint8_t op) {
    return (hl_wire_command){.op = op,
                             .kind = node->kind,
                             .real = node->real,
                             .operand_count = 1,
                             .operands = {hl_emit_result(e, node)}};
}
