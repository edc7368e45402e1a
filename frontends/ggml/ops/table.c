// From ggml's ops to their translations.
#include "frontends/ggml/ops/op.h"

static hl_ggml_translator *const translators[GGML_OP_COUNT] = {
    [GGML_OP_ADD] = hl_ggml_add,           [GGML_OP_SUB] = hl_ggml_sub,
    [GGML_OP_MUL] = hl_ggml_mul,           [GGML_OP_DIV] = hl_ggml_div,
    [GGML_OP_SIN] = hl_ggml_sin,           [GGML_OP_COS] = hl_ggml_cos,
    [GGML_OP_SCALE] = hl_ggml_scale,       [GGML_OP_UNARY] = hl_ggml_unary,
    [GGML_OP_GLU] = hl_ggml_glu,           [GGML_OP_DUP] = hl_ggml_copy,
    [GGML_OP_CPY] = hl_ggml_copy,          [GGML_OP_CONT] = hl_ggml_copy,
    [GGML_OP_GET_ROWS] = hl_ggml_get_rows, [GGML_OP_SET_ROWS] = hl_ggml_set_rows,
    [GGML_OP_RMS_NORM] = hl_ggml_rms_norm, [GGML_OP_ROPE] = hl_ggml_rope,
    [GGML_OP_SOFT_MAX] = hl_ggml_softmax,  [GGML_OP_FLASH_ATTN_EXT] = hl_ggml_attention,
    [GGML_OP_MUL_MAT] = hl_ggml_matmul,    [GGML_OP_MUL_MAT_ID] = hl_ggml_matmul_experts,
};

hl_value hl_ggml_no_kernel(hl_translation *t) {
    return hl_ggml_decline(
        t, "there is no kernel for this op; `hexlift ops` lists those that there are");
}

hl_value hl_ggml_op(hl_translation *t, const struct ggml_tensor *node) {
    hl_ggml_translator *translate = node->op < GGML_OP_COUNT ? translators[node->op] : NULL;
    return translate ? translate(t, node) : hl_ggml_no_kernel(t);
}
