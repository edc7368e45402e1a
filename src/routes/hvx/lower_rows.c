// Chooses the kernels for ops that read a whole row.
#include "src/routes/hvx/lowering.h"

hl_wire_tensor hl_lower_normalize(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const bool softmax = node->op == HL_OP_SOFTMAX;
    hl_wire_command command =
        hl_start_command(e, node, softmax ? HL_WIRE_SOFTMAX : HL_WIRE_RMS_NORM);
    const hl_wire_tensor y = command.operands[0];
    hl_add_rows(e, &command, hl_f32_rows(e, values, node, 0), y.dims);
    if (node->inputs[1] != HL_NO_VALUE)
        hl_add_rows(e, &command, (softmax ? hl_float_rows : hl_f32_rows)(e, values, node, 1),
                    y.dims);
    hl_emit(e, softmax ? "softmax_hvx" : "rms_norm_hvx", command);
    return y;
}

// The kernel takes a bias only after a weight, which costs it nothing.
hl_wire_tensor hl_lower_layer_norm(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_LAYER_NORM);
    const hl_wire_tensor y = command.operands[0];
    const int inputs = node->inputs[2] != HL_NO_VALUE ? 3 : node->inputs[1] != HL_NO_VALUE ? 2 : 1;
    for (int i = 0; i < inputs; i++) {
        const hl_wire_tensor x =
            node->inputs[i] != HL_NO_VALUE
                ? hl_f32_rows(e, values, node, i)
                : hl_emit_constant(e, &(float){1}, HL_WIRE_F32, (uint32_t[]){1, 1, 1, 1});
        command.operands[command.operand_count++] = hl_broadcast(x, y.dims, 0);
    }
    hl_emit(e, "layer_norm_hvx", command);
    return y;
}

hl_wire_tensor hl_lower_rope(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_ROPE);
    command.size = (uint32_t)node->offset;
    for (int i = 0; i < 3; i++)
        command.operands[command.operand_count++] =
            hl_broadcast(hl_f32_rows(e, values, node, i), command.operands[0].dims, 1);
    hl_emit(e, "rope_hvx", command);
    return command.operands[0];
}
