// The op table. Each op has a shape rule, and a plain C evaluation that defines its result.
#ifndef HL_GRAPH_OP_H
#define HL_GRAPH_OP_H

#include "src/graph/graph.h"

// What an evaluation works on. Tensors are dense; those of an arithmetic op are all floats.
typedef struct hl_operands {
    const hl_node *node;
    void *y;
    const void *x[HL_MAX_INPUTS]; // NULL for an absent input.
    const hl_shape *shapes[HL_MAX_INPUTS];
    uint8_t *memory; // Of a load or store: its first element. Of a constant: all constants.
} hl_operands;

typedef struct hl_op_def {
    const char *name;
    uint32_t required_inputs;
    bool is_arithmetic;
    // Completes `y`, which starts as the node's own shape. An absent input is NULL.
    hl_status (*infer)(const hl_node *node, const hl_shape *const *x, hl_shape *y, hl_error *err);
    hl_status (*evaluate)(const hl_operands *operands, hl_error *err);
} hl_op_def;

extern const hl_op_def *const hl_ops[HL_OP_COUNT];

extern const hl_op_def hl_op_constant, hl_op_load, hl_op_store, hl_op_store_rows, hl_op_view,
    hl_op_cast, hl_op_gather_rows, hl_op_unary, hl_op_binary, hl_op_rms_norm, hl_op_softmax,
    hl_op_rope, hl_op_matmul, hl_op_attention;

// Fails with a message that shows two shapes and the rule that they break.
static inline hl_status hl_mismatch(const hl_shape *a, const hl_shape *b, const char *rule,
                                    hl_error *err) {
    return hl_fail(err, HL_INVALID, "%s and %s do not fit: %s", hl_shape_describe(a).text,
                   hl_shape_describe(b).text, rule);
}

// Checks that an optional operand broadcasts to `to`.
static inline hl_status hl_check_broadcast(const hl_shape *from, const hl_shape *to,
                                           hl_error *err) {
    if (from && (from->rank != to->rank || !hl_broadcasts(from, to, to->rank)))
        return hl_mismatch(from, to, "the first must broadcast to the second", err);
    return HL_OK;
}

// The element of input `input` that is broadcast to element n of a tensor of shape `to`.
static inline float hl_broadcast_element(const hl_operands *o, int input, const hl_shape *to,
                                         int64_t n) {
    return ((const float *)o->x[input])[hl_serving_cell(o->shapes[input], to, to->rank, n)];
}

#endif
