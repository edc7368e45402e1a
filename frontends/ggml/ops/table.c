// From ggml's ops to their translations.
#include "frontends/ggml/ops/op.h"

static hl_ggml_translator *const translators[GGML_OP_COUNT] = {
    [GGML_OP_ADD] = hl_ggml_binary,
    [GGML_OP_SUB] = hl_ggml_binary,
    [GGML_OP_MUL] = hl_ggml_binary,
    [GGML_OP_DIV] = hl_ggml_binary,
    [GGML_OP_SQR] = hl_ggml_function,
    [GGML_OP_SQRT] = hl_ggml_function,
    [GGML_OP_LOG] = hl_ggml_function,
    [GGML_OP_SIN] = hl_ggml_function,
    [GGML_OP_COS] = hl_ggml_function,
    [GGML_OP_SCALE] = hl_ggml_function,
    [GGML_OP_CLAMP] = hl_ggml_function,
    [GGML_OP_LEAKY_RELU] = hl_ggml_function,
    [GGML_OP_UNARY] = hl_ggml_unary,
    [GGML_OP_GLU] = hl_ggml_glu,
    [GGML_OP_ADD_ID] = hl_ggml_add_id,

    [GGML_OP_RMS_NORM] = hl_ggml_rms_norm,
    [GGML_OP_NORM] = hl_ggml_norm,
    [GGML_OP_L2_NORM] = hl_ggml_l2_norm,
    [GGML_OP_GROUP_NORM] = hl_ggml_group_norm,
    [GGML_OP_SUM] = hl_ggml_sum,
    [GGML_OP_SUM_ROWS] = hl_ggml_reduce_rows,
    [GGML_OP_MEAN] = hl_ggml_reduce_rows,
    [GGML_OP_CUMSUM] = hl_ggml_cumsum,
    [GGML_OP_ARGMAX] = hl_ggml_argmax,
    [GGML_OP_ARGSORT] = hl_ggml_argsort,
    [GGML_OP_TOP_K] = hl_ggml_top_k,

    [GGML_OP_DUP] = hl_ggml_copy,
    [GGML_OP_CPY] = hl_ggml_copy,
    [GGML_OP_CONT] = hl_ggml_copy,
    [GGML_OP_GET_ROWS] = hl_ggml_get_rows,
    [GGML_OP_SET_ROWS] = hl_ggml_set_rows,
    [GGML_OP_SET] = hl_ggml_set,
    [GGML_OP_ACC] = hl_ggml_set,
    [GGML_OP_CONCAT] = hl_ggml_concat,
    [GGML_OP_REPEAT] = hl_ggml_repeat,
    [GGML_OP_PAD] = hl_ggml_pad,
    [GGML_OP_PAD_REFLECT_1D] = hl_ggml_pad_reflect,
    [GGML_OP_ROLL] = hl_ggml_roll,

    [GGML_OP_FILL] = hl_ggml_fill,
    [GGML_OP_ARANGE] = hl_ggml_arange,
    [GGML_OP_TRI] = hl_ggml_tri,
    [GGML_OP_DIAG] = hl_ggml_diag,
    [GGML_OP_TIMESTEP_EMBEDDING] = hl_ggml_timestep_embedding,

    [GGML_OP_IM2COL] = hl_ggml_im2col,
    [GGML_OP_IM2COL_3D] = hl_ggml_im2col_3d,
    [GGML_OP_POOL_1D] = hl_ggml_pool_1d,
    [GGML_OP_POOL_2D] = hl_ggml_pool_2d,
    [GGML_OP_CONV_2D] = hl_ggml_conv_2d,
    [GGML_OP_CONV_3D] = hl_ggml_conv_3d,
    [GGML_OP_CONV_2D_DW] = hl_ggml_conv_depthwise,
    [GGML_OP_UPSCALE] = hl_ggml_upscale,

    [GGML_OP_SSM_CONV] = hl_ggml_ssm_conv,
    [GGML_OP_GATED_DELTA_NET] = hl_ggml_gated_delta_net,

    [GGML_OP_ROPE] = hl_ggml_rope,
    [GGML_OP_ROPE_BACK] = hl_ggml_rope,

    [GGML_OP_SOFT_MAX] = hl_ggml_softmax,
    [GGML_OP_FLASH_ATTN_EXT] = hl_ggml_attention,
    [GGML_OP_MUL_MAT] = hl_ggml_matmul,
    [GGML_OP_MUL_MAT_ID] = hl_ggml_matmul_experts,
};

hl_value hl_ggml_no_kernel(hl_translation *t) {
    return hl_ggml_decline(
        t, "there is no kernel for this op; `hexlift ops` lists those that there are");
}

// No value is empty, and translations divide by sizes. A few of them skip such an operand.
static bool needs_empty_operand(hl_ggml_tensor node) {
    if (node->op == GGML_OP_SET_ROWS || node->op == GGML_OP_SET || node->op == GGML_OP_ACC ||
        node->op == GGML_OP_CONCAT)
        return false;
    for (int i = 0; i < GGML_MAX_SRC; i++)
        if (node->src[i] && ggml_is_empty(node->src[i]))
            return true;
    return false;
}

hl_value hl_ggml_op(hl_translation *t, const struct ggml_tensor *node) {
    if (needs_empty_operand(node))
        return hl_ggml_decline(t, "it makes its result from an empty tensor; use ggml_fill");
    hl_ggml_translator *translate = node->op < GGML_OP_COUNT ? translators[node->op] : NULL;
    return translate ? translate(t, node) : hl_ggml_no_kernel(t);
}
