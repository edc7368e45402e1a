// The QLinear ops. Each is the float op between dequantising and quantising, which the rewrites
// turn into an integer kernel. An operand is three inputs: integers, a scale and a zero point.
#include "frontends/onnxruntime/ops/window.h"

// If there are many scales, they lie along `axis`, or where they have several axes, broadcast.
static fe_tensor spread(fe_builder *b, int input, int axis, int rank) {
    const fe_tensor p = ox_input(b, input);
    return p.rank == 1 && p.dims[0] != 1 ? fe_along(b, p, axis, rank) : p;
}

static fe_tensor operand(fe_builder *b, int first, int axis) {
    const fe_tensor x = ox_input(b, first), scale = spread(b, first + 1, axis, x.rank);
    return ox_dequantize(b, x, scale, spread(b, first + 2, axis, x.rank));
}

static fe_tensor result(fe_builder *b, fe_tensor y, int scale) {
    return ox_quantize(b, y, ox_input(b, scale), ox_input(b, scale + 1), ox_output_element(b, 0));
}

// A bias counts in steps of the product of the two operands' scales.
static fe_tensor bias(fe_builder *b, int input) {
    if (!ox_input(b, input).present)
        return FE_ABSENT;
    return ox_dequantize(b, ox_input(b, input), fe_mul(b, ox_input(b, 1), ox_input(b, 4)),
                         FE_ABSENT);
}

static fe_tensor conv(fe_builder *b) {
    const fe_tensor x = operand(b, 0, 1), w = operand(b, 3, 0);
    return result(b, ox_conv(b, x, w, bias(b, 8)), 6);
}

static fe_tensor matmul(fe_builder *b) {
    const fe_tensor x = operand(b, 0, -2);
    return result(b, fe_matmul(b, x, operand(b, 3, -1)), 6);
}

static fe_tensor gemm(fe_builder *b) {
    const fe_tensor x = operand(b, 0, 0), w = operand(b, 3, ox_int(b, "transB", 0) ? 0 : 1);
    const fe_tensor y = ox_gemm(b, x, w, bias(b, 6), ox_float(b, "alpha", 1));
    return ox_input(b, 7).present ? result(b, y, 7) : y;
}

static fe_tensor binary(fe_builder *b) {
    const fe_tensor x = operand(b, 0, 0);
    return result(b, fe_binary(b, (hl_binary)b->node->op->kind, x, operand(b, 3, 0)), 6);
}

static fe_tensor sigmoid(fe_builder *b) {
    return result(b, fe_unary(b, HL_SIGMOID, operand(b, 0, 0)), 3);
}

static fe_tensor leaky_relu(fe_builder *b) {
    return result(b, ox_leaky_relu(b, operand(b, 0, 0), FE_ABSENT), 3);
}

static fe_tensor softmax(fe_builder *b) {
    return result(b, ox_softmax_of_opset(b, operand(b, 0, 0), ox_int(b, "opset", 13)), 3);
}

static fe_tensor where(fe_builder *b) {
    const fe_tensor x = operand(b, 1, 0);
    return result(b, fe_select(b, ox_input(b, 0), x, operand(b, 4, 0)), 7);
}

static fe_tensor concat(fe_builder *b) {
    const int count = (b->node->input_count - 2) / 3;
    fe_tensor *parts = fe_scratch(b, count, sizeof *parts);
    for (int i = 0; parts && i < count; i++)
        parts[i] = operand(b, 2 + 3 * i, 0);
    return result(b, fe_concat(b, parts, count, ox_axis_attribute(b, 0, ox_input(b, 2).rank)), 0);
}

enum { SLIDING, GLOBAL };

static fe_tensor average_pool(fe_builder *b) {
    const bool channels_last = ox_int(b, "channels_last", 0);
    fe_tensor x = operand(b, 0, 0);
    if (channels_last)
        x = ox_channels_first(b, x);
    x = b->node->op->kind == GLOBAL ? fe_reduce(b, HL_MEAN, x, fe_axes_from(2, x.rank))
                                    : ox_average_pool(b, x);
    return result(b, channels_last ? ox_channels_last(b, x) : x, 3);
}

const ox_op ox_qlinear_ops[] = {
    {"QLinearConv", .translate = conv},
    {"QLinearMatMul", .translate = matmul},
    {OX_MICROSOFT "QGemm", .translate = gemm},
    {OX_MICROSOFT "QLinearAdd", binary, .kind = HL_ADD},
    {OX_MICROSOFT "QLinearAveragePool", average_pool, .kind = SLIDING},
    {OX_MICROSOFT "QLinearConcat", .translate = concat},
    {OX_MICROSOFT "QLinearGlobalAveragePool", average_pool, .kind = GLOBAL},
    {OX_MICROSOFT "QLinearLeakyRelu", .translate = leaky_relu},
    {OX_MICROSOFT "QLinearMul", binary, .kind = HL_MUL},
    {OX_MICROSOFT "QLinearSigmoid", .translate = sigmoid},
    {OX_MICROSOFT "QLinearSoftmax", .translate = softmax},
    {OX_MICROSOFT "QLinearWhere", .translate = where},
    {0},
};
