// QuantizeLinear and DequantizeLinear.
#include <inttypes.h>
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

static bool is_per_tensor(fe_builder *b, fe_tensor scale, fe_tensor zero, float *out_scale,
                          int32_t *out_zero) {
    double step, offset = 0;
    if (!fe_is_number(b, scale, &step) || (zero.present && !fe_is_number(b, zero, &offset)))
        return false;
    *out_scale = (float)step;
    *out_zero = (int32_t)offset;
    return step > 0 && isnormal(*out_scale);
}

// One element applies to all, whatever its rank.
static fe_tensor as_floats(fe_builder *b, fe_tensor x) {
    return fe_cast(b, x.present && fe_count(&x) == 1 ? fe_reshape(b, x, 0, NULL) : x, HL_F32);
}

// Quantisers drop a ReLU or ReLU6 where the range of the integers does its work, so the floats that
// stand in for them must keep those two bounds. Any other bound is an error of quantisation.
static hl_value stand_in(fe_builder *b, fe_tensor x, const fe_tensor *quantized,
                         const ox_element *to) {
    const float top = (float)(to->high - quantized->zero) * quantized->scale;
    if (!b->unquantized || (b->node->outputs[0] && b->node->outputs[0]->is_constant))
        return HL_NO_VALUE;
    return quantized->zero == to->low
               ? fe_clamp(b, x, 0, fabsf(top - 6) < 1e-4F ? 6 : INFINITY).value
               : x.value;
}

fe_tensor ox_quantize(fe_builder *b, fe_tensor x, fe_tensor scale, fe_tensor zero,
                      const ox_element *to) {
    float step;
    int32_t offset;
    x = fe_cast(b, x, HL_F32);
    if (to->bits > 16 || !is_per_tensor(b, scale, zero, &step, &offset)) {
        x = fe_unary(b, HL_ROUND, fe_binary(b, HL_DIV, x, as_floats(b, scale)));
        x = fe_add(b, x, as_floats(b, zero));
        // The cast saturates to the type that holds the result.
        x = to->bits == 4 ? fe_clamp(b, x, (float)to->low, (float)to->high) : x;
        return fe_cast(b, x, to->held);
    }
    const fe_tensor floats = x;
    if (to->bits == 4)
        x = fe_clamp(b, x, (float)(to->low - offset) * step, (float)(to->high - offset) * step);
    fe_tensor y = fe_shaped(b, to->held, x.rank, x.dims);
    if (fe_needs_value(b, &y))
        y = fe_finish(b, y, hl_graph_quantize(b->graph, x.value, to->held, step, offset));
    y.scale = step;
    y.zero = offset;
    y.unrounded = stand_in(b, floats, &y, to);
    return y;
}

fe_tensor ox_dequantize(fe_builder *b, fe_tensor x, fe_tensor scale, fe_tensor zero) {
    float step;
    int32_t offset;
    if (x.scale != 0 && x.unrounded != HL_NO_VALUE)
        return fe_finish(b, x, x.unrounded);
    if (x.type == HL_I32 || !fe_needs_value(b, &x) ||
        !is_per_tensor(b, scale, zero, &step, &offset)) {
        x = fe_cast(b, x, HL_F32);
        x = fe_sub(b, x, as_floats(b, zero));
        return fe_mul(b, x, as_floats(b, scale));
    }
    return fe_finish(b, x, hl_graph_dequantize(b->graph, x.value, step, offset));
}

// Makes a scale or zero point that is per axis or per block broadcast to x.
static fe_tensor parameter(fe_builder *b, int input, const fe_tensor *x) {
    const fe_tensor p = ox_input(b, input);
    if (!p.present || fe_count(&p) == 1)
        return p;
    const int axis = ox_axis_attribute(b, 1, x->rank);
    const int64_t block = ox_int(b, "block_size", 0), size = fe_dim(x, axis);
    if (block > 0 ? fe_dim(&p, axis) != fe_divide_up(size, block) : fe_count(&p) != size)
        return fe_invalid(b, "scales of %s do not fit axis %d of %s", fe_describe(&p).text, axis,
                          fe_describe(x).text);
    if (block <= 0)
        return fe_along(b, p, axis, x->rank);
    return fe_gather(b, p, fe_with(b, HL_DIV, fe_iota(b, HL_I32, size, 0, 1), (double)block), axis);
}

static fe_tensor quantize(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), scale = parameter(b, 1, &x);
    return ox_quantize(b, x, scale, parameter(b, 2, &x), ox_output_element(b, 0));
}

// Whole blocks become an axis along which the scales broadcast, so a route can see them.
static fe_tensor dequantize_blocks(fe_builder *b, fe_tensor x, int axis, int64_t block) {
    int64_t dims[HL_MAX_RANK];
    for (int i = 0; i <= x.rank; i++)
        dims[i] = i == axis ? x.dims[axis] / block : i == axis + 1 ? block : x.dims[i - (i > axis)];
    const fe_tensor scale = fe_insert_axis(b, ox_input(b, 1), axis + 1), given = ox_input(b, 2);
    const fe_tensor zero = given.present ? fe_insert_axis(b, given, axis + 1) : given;
    const fe_tensor y = ox_dequantize(b, fe_reshape(b, x, x.rank + 1, dims), scale, zero);
    return fe_reshape_like(b, y, x);
}

static fe_tensor dequantize(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), scales = ox_input(b, 1);
    const int64_t block = ox_int(b, "block_size", 0);
    if (block > 0 && scales.rank == x.rank && x.rank < HL_MAX_RANK && fe_count(&scales) > 1) {
        const int axis = ox_axis_attribute(b, 1, x.rank);
        if (fe_dim(&x, axis) % block == 0 && fe_dim(&x, axis) / block == fe_dim(&scales, axis))
            return dequantize_blocks(b, x, axis, block);
    }
    const fe_tensor scale = parameter(b, 1, &x);
    return ox_dequantize(b, x, scale, parameter(b, 2, &x));
}

static fe_tensor dynamic_quantize(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const uint32_t axes = fe_axes_from(0, x.rank);
    const fe_tensor least = fe_remove_axes(b, fe_reduce(b, HL_LEAST, x, axes), axes);
    const fe_tensor most = fe_remove_axes(b, fe_reduce(b, HL_GREATEST, x, axes), axes);
    const fe_tensor below = fe_unary(b, HL_NEG, fe_clamp(b, least, -INFINITY, 0));
    const fe_tensor range = fe_add(b, fe_clamp(b, most, 0, INFINITY), below);
    const fe_tensor step = fe_with(b, HL_DIV, range, UINT8_MAX), one = fe_scalar(b, HL_F32, 1);
    const fe_tensor scale = fe_select(b, fe_not(b, range), one, step);
    const fe_tensor zero =
        fe_cast(b, fe_unary(b, HL_ROUND, fe_binary(b, HL_DIV, below, scale)), HL_U8);
    ox_set_output(b, 1, scale);
    ox_set_output(b, 2, zero);
    return ox_quantize(b, x, scale, zero, ox_output_element(b, 0));
}

bool ox_is_quantize(const ox_node *node) {
    return node && node->op && node->op->translate == quantize;
}

bool ox_is_dequantize(const ox_node *node) {
    return node && node->op && node->op->translate == dequantize;
}

const ox_op ox_quantize_ops[] = {
    {"DequantizeLinear", .translate = dequantize},
    {"DynamicQuantizeLinear", .translate = dynamic_quantize},
    {"QuantizeLinear", .translate = quantize},
    {OX_MICROSOFT "DequantizeLinear", .translate = dequantize},
    {OX_MICROSOFT "QuantizeLinear", .translate = quantize},
    {0},
};
