// Chooses the kernels for ops that work on each element.
#include "src/routes/hvx/lowering.h"

#define SAME(name) ((int)HL_##name == (int)HL_WIRE_##name)
_Static_assert(SAME(SILU) && SAME(SIN) && SAME(COS) && SAME(ADD) && SAME(SUB) && SAME(MUL) &&
                   SAME(DIV) && SAME(SWIGLU) && SAME(ROPE_ADJACENT) && SAME(ROPE_HALVES),
               "kinds keep their numbers on the wire");

hl_wire_tensor hl_lower_elementwise(hl_emitter *e, hl_placed *values, const hl_node *node) {
    static const char *const unary_kernels[] = {"silu_hvx", "sin_hvx", "cos_hvx"};
    static const char *const binary_kernels[] = {"add_hvx", "sub_hvx", "mul_hvx", "div_hvx",
                                                 "swiglu_hvx"};
    const bool unary = node->op == HL_OP_UNARY;
    hl_wire_command command = hl_start_command(e, node, unary ? HL_WIRE_UNARY : HL_WIRE_BINARY);
    for (int i = 0; i < (unary ? 1 : 2); i++)
        command.operands[command.operand_count++] =
            hl_broadcast(hl_f32_rows(e, values, node, i), command.operands[0].dims, 0);
    hl_emit_elementwise(e, (unary ? unary_kernels : binary_kernels)[node->kind], command);
    return command.operands[0];
}
