// Matrix products.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

static fe_tensor matmul(fe_builder *b) {
    return fe_matmul(b, ox_input(b, 0), ox_input(b, 1));
}

static bool is_constant(const fe_builder *b, int input) {
    return input < b->node->input_count && b->node->inputs[input] &&
           b->node->inputs[input]->is_constant;
}

// On a constant, alpha costs nothing at run time. QGemm's weights are its fourth input.
fe_tensor ox_gemm(fe_builder *b, fe_tensor x, fe_tensor w, fe_tensor bias, float beta) {
    const double alpha = ox_float(b, "alpha", 1);
    if (x.type != HL_F32 && (alpha != 1 || beta != 1))
        return fe_decline(b, "it has an alpha or a beta on integers; use floats");
    if (x.rank != 2 || w.rank != 2)
        return fe_invalid(b, "%s and %s are not both matrices", fe_describe(&x).text,
                          fe_describe(&w).text);
    const bool on_w = is_constant(b, b->node->input_count > 3 ? 3 : 1);
    const bool on_x = !on_w && is_constant(b, 0);
    x = fe_scale(b, ox_int(b, "transA", 0) ? fe_swap_last(b, x) : x, on_x ? alpha : 1);
    w = fe_scale(b, ox_int(b, "transB", 0) ? w : fe_swap_last(b, w), on_w ? alpha : 1);
    const fe_tensor y = fe_scale(b, fe_dot(b, x, w), on_x || on_w ? 1 : alpha);
    if (!bias.present || beta == 0)
        return y;
    const fe_tensor sum = fe_add(b, y, fe_scale(b, bias, beta));
    return fe_same_dims(&sum, &y) ? sum
                                  : fe_invalid(b, "a bias of %s does not broadcast to %s",
                                               fe_describe(&bias).text, fe_describe(&y).text);
}

static fe_tensor gemm(fe_builder *b) {
    return ox_gemm(b, ox_input(b, 0), ox_input(b, 1), ox_input(b, 2), ox_float(b, "beta", 1));
}

static fe_tensor fused_operand(fe_builder *b, int input, const char *batch, const char *matrix) {
    fe_tensor x = ox_input(b, input);
    if (ox_int(b, batch, 0))
        x = fe_move_axis(b, x, 0, -2);
    return x.rank > 1 && ox_int(b, matrix, 0) ? fe_swap_last(b, x) : x;
}

static fe_tensor fused_matmul(fe_builder *b) {
    const fe_tensor x = fused_operand(b, 0, "transBatchA", "transA");
    const fe_tensor y = fused_operand(b, 1, "transBatchB", "transB");
    return fe_scale(b, fe_matmul(b, x, y), ox_float(b, "alpha", 1));
}

// The first `count` fields of each of `rows` rows of bytes, lowest bits first, as floats.
static fe_tensor unpacked(fe_builder *b, fe_tensor bytes, int64_t bits, int64_t rows,
                          int64_t count) {
    const int64_t width = fe_count(&bytes) / rows, fields = 8 / bits;
    fe_tensor x = fe_reshape(b, bytes, FE_DIMS(rows, width, 1));
    if (fields > 1) {
        const fe_tensor shifts = fe_scale(b, fe_iota(b, HL_U8, fields, 2, 3), (double)bits);
        x = fe_with(b, HL_AND, fe_binary(b, HL_SHIFT_RIGHT, x, shifts), (1 << bits) - 1);
    }
    return fe_cast(b, fe_slice(b, fe_merge_axes(b, x, 1, 3), 1, 0, count), HL_F32);
}

static fe_tensor matmul_n_bits(fe_builder *b) {
    const int64_t bits = ox_int(b, "bits", 4), block = ox_int(b, "block_size", 0);
    const int64_t k = ox_int(b, "K", 0), n = ox_int(b, "N", 0);
    if (bits != 2 && bits != 4 && bits != 8)
        return fe_decline(b, "its weights have %" PRId64 " bits; use 2, 4 or 8", bits);
    if (ox_input(b, 4).present)
        return fe_decline(b, "it has g_idx; quantise the model without reordering its rows");
    if (ox_int(b, "weight_prepacked", 0))
        return fe_decline(b, "its weights are packed for a GPU; export them in the plain layout");
    if (k < 1 || k > INT32_MAX || n < 1 || block < 1 || block > INT32_MAX)
        return fe_invalid(b, "its K, N or block_size is out of range");
    const int64_t blocks = fe_divide_up(k, block);
    fe_tensor zero = ox_input(b, 3);
    if (zero.present && zero.type == HL_U8)
        zero = unpacked(b, zero, bits, n, blocks);
    zero = zero.present ? fe_reshape(b, zero, FE_DIMS(n, blocks, 1))
                        : fe_scalar(b, HL_F32, 1 << (bits - 1));
    fe_tensor w = unpacked(b, ox_input(b, 1), bits, n, blocks * block);
    w = fe_sub(b, fe_reshape(b, w, FE_DIMS(n, blocks, block)), zero);
    w = fe_mul(b, w, fe_reshape(b, ox_input(b, 2), FE_DIMS(n, blocks, 1)));
    w = fe_slice(b, fe_merge_axes(b, w, 1, 3), 1, 0, k);
    const fe_tensor x = ox_input(b, 0);
    const fe_tensor y = fe_dot(b, x.rank == 1 ? fe_with_rank(b, x, 2) : x, w);
    return fe_add(b, fe_remove_axes(b, y, x.rank == 1), ox_input(b, 5));
}

const ox_op ox_product_ops[] = {
    {"Gemm", .translate = gemm},
    {"MatMul", .translate = matmul},
    {OX_MICROSOFT "FusedMatMul", .translate = fused_matmul},
    {OX_MICROSOFT "MatMulNBits", .translate = matmul_n_bits},
    {0},
};
