#include "src/graph/op.h"

const hl_op_def *const hl_ops[HL_OP_COUNT] = {
    [HL_OP_CONSTANT] = &hl_op_constant,
    [HL_OP_LOAD] = &hl_op_load,
    [HL_OP_STORE] = &hl_op_store,
    [HL_OP_STORE_ROWS] = &hl_op_store_rows,
    [HL_OP_VIEW] = &hl_op_view,
    [HL_OP_CAST] = &hl_op_cast,
    [HL_OP_GATHER_ROWS] = &hl_op_gather_rows,
    [HL_OP_UNARY] = &hl_op_unary,
    [HL_OP_BINARY] = &hl_op_binary,
    [HL_OP_RMS_NORM] = &hl_op_rms_norm,
    [HL_OP_SOFTMAX] = &hl_op_softmax,
    [HL_OP_ROPE] = &hl_op_rope,
    [HL_OP_MATMUL] = &hl_op_matmul,
    [HL_OP_ATTENTION] = &hl_op_attention,
};
