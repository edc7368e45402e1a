// Chooses the kernels for ops that work on each element.
#include "src/routes/hvx/lowering.h"

#define SAME(name) ((int)HL_##name == (int)HL_WIRE_##name)
_Static_assert(SAME(SILU) && SAME(SIN) && SAME(COS) && SAME(ABS) && SAME(NEG) && SAME(SIGN) &&
                   SAME(FLOOR) && SAME(CEIL) && SAME(ROUND) && SAME(SQRT) && SAME(EXP) &&
                   SAME(EXPM1) && SAME(LOG) && SAME(LOG1P) && SAME(SIGMOID) && SAME(TANH) &&
                   SAME(ERF) && SAME(ATAN) && SAME(GELU) && SAME(GELU_TANH) && SAME(HARD_SWISH),
               "unary kinds keep their numbers on the wire");
_Static_assert(SAME(ADD) && SAME(SUB) && SAME(MUL) && SAME(DIV) && SAME(SWIGLU) && SAME(MIN) &&
                   SAME(MAX) && SAME(POW) && SAME(REMAINDER) && SAME(EQUAL) && SAME(LESS) &&
                   SAME(LESS_EQUAL) && SAME(AND) && SAME(OR) && SAME(XOR) && SAME(SHIFT_LEFT) &&
                   SAME(SHIFT_RIGHT),
               "binary kinds keep their numbers on the wire");

// By kind, and then by whether the kernel uses HVX.
#define NAMES(name) {#name "_scalar", #name "_hvx"}
static const char *const unary_kernels[HL_WIRE_UNARY_COUNT][2] = {
    NAMES(silu),  NAMES(sin),       NAMES(cos),        NAMES(abs),  NAMES(neg), NAMES(sign),
    NAMES(floor), NAMES(ceil),      NAMES(round),      NAMES(sqrt), NAMES(exp), NAMES(expm1),
    NAMES(log),   NAMES(log1p),     NAMES(sigmoid),    NAMES(tanh), NAMES(erf), NAMES(atan),
    NAMES(gelu),  NAMES(gelu_tanh), NAMES(hard_swish),
};
static const char *const binary_kernels[HL_WIRE_BINARY_COUNT][2] = {
    NAMES(add),        NAMES(sub),         NAMES(mul), NAMES(div),       NAMES(swiglu),
    NAMES(min),        NAMES(max),         NAMES(pow), NAMES(remainder), NAMES(equal),
    NAMES(less),       NAMES(less_equal),  NAMES(and), NAMES(or),        NAMES(xor),
    NAMES(shift_left), NAMES(shift_right),
};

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
    return emit(e,
                unary ? unary_kernels[kind][hl_wire_unary_is_hvx(kind, type)]
                      : binary_kernels[kind][hl_wire_binary_is_hvx(kind, type)],
                command);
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
