// Matrix products.
#include <inttypes.h>

#include "frontends/onnxruntime/ops/op.h"

static ox_tensor matmul(ox_builder *b) {
    return ox_matmul(b, ox_input(b, 0), ox_input(b, 1));
}

static bool is_constant(const ox_builder *b, int input) {
    return input < b->node->input_count && b->node->inputs[input] &&
           b->node->inputs[input]->is_constant;
}

// On a constant, alpha costs nothing at run time. QGemm's weights are its fourth input.
ox_tensor ox_gemm(ox_builder *b, ox_tensor x, ox_tensor w, ox_tensor bias, float beta) {
    const double alpha = ox_float(b, "alpha", 1);
    if (x.type != HL_F32 && (alpha != 1 || beta != 1))
        return ox_decline(b, "it has an alpha or a beta on integers; use floats");
    if (x.rank != 2 || w.rank != 2)
        return ox_invalid(b, "%s and %s are not both matrices", ox_describe(&x).text,
                          ox_describe(&w).text);
    const bool on_w = is_constant(b, b->node->input_count > 3 ? 3 : 1);
    const bool on_x = !on_w && is_constant(b, 0);
    x = ox_scale(b, ox_int(b, "transA", 0) ? ox_swap_last(b, x) : x, on_x ? alpha : 1);
    w = ox_scale(b, ox_int(b, "transB", 0) ? w : ox_swap_last(b, w), on_w ? alpha : 1);
    const ox_tensor y = ox_scale(b, ox_dot(b, x, w), on_x || on_w ? 1 : alpha);
    if (!bias.present || beta == 0)
        return y;
    const ox_tensor sum = ox_add(b, y, ox_scale(b, bias, beta));
    return ox_same_dims(&sum, &y) ? sum
                                  : ox_invalid(b, "a bias of %s does not broadcast to %s",
                                               ox_describe(&bias).text, ox_describe(&y).text);
}

static ox_tensor gemm(ox_builder *b) {
    return ox_gemm(b, ox_input(b, 0), ox_input(b, 1), ox_input(b, 2), ox_float(b, "beta", 1));
}

static ox_tensor fused_operand(ox_builder *b, int input, const char *batch, const char *matrix) {
    ox_tensor x = ox_input(b, input);
    if (ox_int(b, batch, 0))
        x = ox_move_axis(b, x, 0, -2);
    return x.rank > 1 && ox_int(b, matrix, 0) ? ox_swap_last(b, x) : x;
}

static ox_tensor fused_matmul(ox_builder *b) {
    const ox_tensor x = fused_operand(b, 0, "transBatchA", "transA");
    const ox_tensor y = fused_operand(b, 1, "transBatchB", "transB");
    return ox_scale(b, ox_matmul(b, x, y), ox_float(b, "alpha", 1));
}

// The first `count` fields of each of `rows` rows of bytes, lowest bits first, as floats.
static ox_tensor unpacked(ox_builder *b, ox_tensor bytes, int64_t bits, int64_t rows,
                          int64_t count) {
    const int64_t width = ox_count(&bytes) / rows, fields = 8 / bits;
    ox_tensor x = ox_reshape(b, bytes, OX_DIMS(rows, width, 1));
    if (fields > 1) {
        const ox_tensor shifts = ox_scale(b, ox_iota(b, HL_U8, fields, 2, 3), (double)bits);
        x = ox_with(b, HL_AND, ox_binary(b, HL_SHIFT_RIGHT, x, shifts), (1 << bits) - 1);
    }
    return ox_cast(b, ox_slice(b, ox_merge_axes(b, x, 1, 3), 1, 0, count), HL_F32);
}

static ox_tensor matmul_n_bits(ox_builder *b) {
    const int64_t bits = ox_int(b, "bits", 4), block = ox_int(b, "block_size", 0);
    const int64_t k = ox_int(b, "K", 0), n = ox_int(b, "N", 0);
    if (bits != 2 && bits != 4 && bits != 8)
        return ox_decline(b, "its weights have %" PRId64 " bits; use 2, 4 or 8", bits);
    if (ox_input(b, 4).present)
        return ox_decline(b, "it has g_idx; quantise the model without reordering its rows");
    if (ox_int(b, "weight_prepacked", 0))
        return ox_decline(b, "its weights are packed for a GPU; export them in the plain layout");
    if (k < 1 || k > INT32_MAX || n < 1 || block < 1 || block > INT32_MAX)
        return ox_invalid(b, "its K, N or block_size is out of range");
    const int64_t blocks = ox_divide_up(k, block);
    ox_tensor zero = ox_input(b, 3);
    if (zero.present && zero.type == HL_U8)
        zero = unpacked(b, zero, bits, n, blocks);
    zero = zero.present ? ox_reshape(b, zero, OX_DIMS(n, blocks, 1))
                        : ox_scalar(b, HL_F32, 1 << (bits - 1));
    ox_tensor w = unpacked(b, ox_input(b, 1), bits, n, blocks * block);
    w = ox_sub(b, ox_reshape(b, w, OX_DIMS(n, blocks, block)), zero);
    w = ox_mul(b, w, ox_reshape(b, ox_input(b, 2), OX_DIMS(n, blocks, 1)));
    w = ox_slice(b, ox_merge_axes(b, w, 1, 3), 1, 0, k);
    const ox_tensor x = ox_input(b, 0);
    const ox_tensor y = ox_dot(b, x.rank == 1 ? ox_with_rank(b, x, 2) : x, w);
    return ox_add(b, ox_remove_axes(b, y, x.rank == 1), ox_input(b, 5));
}

const ox_op ox_product_ops[] = {
    {"Gemm", .translate = gemm},
    {"MatMul", .translate = matmul},
    {OX_MICROSOFT "FusedMatMul", .translate = fused_matmul},
    {OX_MICROSOFT "MatMulNBits", .translate = matmul_n_bits},
    {0},
};
