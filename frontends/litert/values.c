#include "frontends/litert/values.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 32, HALF_ONE = 0x3c00 };

fe_tensor lr_shape(fe_builder *b, const lr_value *value) {
    hl_type type;
    if (!lr_held_type(value->element, &type) || (value->element == LR_INT4 && !value->data))
        return fe_decline(b,
                          "'%.200s' has a type that the NPU lacks; use floats of 16 or 32 bits, "
                          "signed integers, uint8 or bool",
                          value->name);
    return fe_shaped(b, type, value->rank, value->dims);
}

bool lr_is_cut_short(const lr_value *value) {
    hl_shape shape = {.rank = (uint32_t)fe_limit(value->rank, 1, HL_MAX_RANK), .dims = {1}};
    if (!value->data || !lr_held_type(value->element, &shape.type))
        return false;
    memcpy(shape.dims, value->dims, (size_t)fe_min(value->rank, HL_MAX_RANK) * sizeof *shape.dims);
    const uint64_t bytes = hl_shape_bytes(&shape);
    return value->bytes < (value->element == LR_INT4 ? (bytes + 1) / 2 : bytes);
}

static bool is_whole(fe_builder *b, const lr_value *weights) {
    return fe_require(b, !lr_is_cut_short(weights),
                      "the weights '%.200s' are sparse or cut short; export them dense",
                      weights->name);
}

// Makes *copy of `data` unless it has been made, and adds it to the graph.
static fe_tensor hold(fe_builder *b, hl_tensor **copy, fe_tensor shape, const void *data) {
    const hl_shape held = fe_graph_shape(&shape);
    if (fe_ok(b) && !*copy)
        b->status = hl_tensor_create(&held, data, copy, &b->error);
    return fe_ok(b) ? fe_finish(b, shape, hl_graph_tensor(b->graph, *copy)) : shape;
}

static int8_t integer_at(const lr_value *weights, int64_t index) {
    if (weights->element == LR_INT8)
        return ((const int8_t *)weights->data)[index];
    const int nibble = ((const uint8_t *)weights->data)[index / 2] >> (index % 2 * 4) & 15;
    return (int8_t)((nibble ^ 8) - 8);
}

static const void *as_bytes(fe_builder *b, const lr_value *weights, int64_t count) {
    if (weights->element != LR_INT4)
        return weights->data;
    int8_t *unpacked = fe_scratch(b, count, 1);
    for (int64_t i = 0; unpacked && i < count; i++)
        unpacked[i] = integer_at(weights, i);
    return unpacked;
}

fe_tensor lr_stored(fe_builder *b, const lr_value *value) {
    if (value->stored.present)
        return value->stored;
    const fe_tensor shape = lr_shape(b, value);
    if (!fe_needs_value(b, &shape) ||
        !fe_require(b, value->data, "'%.200s' is read before it is computed", value->name) ||
        !is_whole(b, value))
        return shape;
    const void *data = value->copies->plain ? NULL : as_bytes(b, value, fe_count(&shape));
    return hold(b, &value->copies->plain, shape, data);
}

// The file need not align its zero points.
static int64_t zero_at(const lr_per_channel *q, uint64_t channel) {
    int64_t zero;
    memcpy(&zero, (const uint8_t *)q->zeros + channel * sizeof zero, sizeof zero);
    return zero;
}

bool lr_is_symmetric(const lr_value *value) {
    if (value->coding != LR_PER_CHANNEL)
        return value->coding == LR_PER_BLOCK ? !value->zeros : value->per_tensor.zero == 0;
    for (uint64_t i = 0; i < value->per_channel.count; i++)
        if (zero_at(&value->per_channel, i) != 0)
            return false;
    return true;
}

static fe_tensor per_channel(fe_builder *b, const lr_value *value, hl_type type, const void *data) {
    const lr_per_channel *q = &value->per_channel;
    // A bias may name the axis of its layer's weights.
    const int axis = value->rank == 1 ? 0 : fe_axis(b, q->axis, value->rank);
    if (q->count != (uint64_t)value->dims[axis])
        return fe_invalid(b, "'%.200s' does not have a scale for each channel", value->name);
    const fe_tensor list = fe_constant(b, type, FE_DIMS((int64_t)q->count), data);
    return fe_along(b, fe_cast(b, list, HL_F32), axis, value->rank);
}

static fe_tensor per_block(fe_builder *b, const lr_value *list, int64_t blocks) {
    if (!list)
        return FE_ABSENT;
    return fe_reshape(b, fe_cast(b, lr_stored(b, list), HL_F32), FE_DIMS(blocks, 1));
}

static fe_tensor decode_blocks(fe_builder *b, const lr_value *value, fe_tensor x) {
    if (value->block < 1 || fe_dim(&x, -1) % value->block != 0)
        return fe_invalid(b, "the rows of '%.200s' are not whole blocks", value->name);
    const int64_t blocks = fe_count(&x) / value->block;
    fe_tensor y = fe_reshape(b, x, FE_DIMS(blocks, value->block));
    y = fe_sub(b, y, per_block(b, value->zeros, blocks));
    return fe_reshape_like(b, fe_mul(b, y, per_block(b, value->scales, blocks)), x);
}

// Whether the graph has ops for its scale and zero.
static bool has_codes(const lr_value *value, hl_type type) {
    const lr_per_tensor *q = &value->per_tensor;
    return value->coding == LR_PER_TENSOR && type != HL_I32 && type != HL_I64 && q->scale > 0 &&
           isnormal(q->scale) && q->zero >= INT16_MIN && q->zero <= UINT16_MAX;
}

static fe_tensor dequantize(fe_builder *b, const lr_value *value, fe_tensor x) {
    const lr_per_tensor *q = &value->per_tensor;
    if (has_codes(value, x.type) && fe_needs_value(b, &x))
        return fe_finish(b, x, hl_graph_dequantize(b->graph, x.value, q->scale, (int32_t)q->zero));
    x = fe_cast(b, x, HL_F32);
    if (value->coding == LR_PER_BLOCK)
        return decode_blocks(b, value, x);
    if (value->coding == LR_PER_TENSOR)
        return fe_scale(b, q->zero ? fe_with(b, HL_SUB, x, (double)q->zero) : x, q->scale);
    if (!lr_is_symmetric(value))
        x = fe_sub(b, x, per_channel(b, value, HL_I64, value->per_channel.zeros));
    return fe_mul(b, x, per_channel(b, value, HL_F32, value->per_channel.scales));
}

fe_tensor lr_decode(fe_builder *b, const lr_value *value) {
    if (value->widens && !value->stored.present)
        value = value->widens;
    const fe_tensor x = lr_stored(b, value);
    if (value->coding != LR_PLAIN)
        return dequantize(b, value, x);
    return x.type == HL_F16 ? fe_cast(b, x, HL_F32) : x;
}

fe_tensor lr_decode_bias(fe_builder *b, const lr_value *bias, const lr_value *x,
                         const lr_value *w) {
    if ((bias->element != LR_INT32 && bias->element != LR_INT64) || x->coding != LR_PER_TENSOR ||
        (w->coding != LR_PER_TENSOR && w->coding != LR_PER_CHANNEL))
        return lr_decode(b, bias);
    const fe_tensor sums = fe_cast(b, lr_stored(b, bias), HL_F32);
    if (w->coding == LR_PER_TENSOR)
        return fe_scale(b, sums, x->per_tensor.scale * w->per_tensor.scale);
    const fe_tensor scales =
        fe_constant(b, HL_F32, FE_DIMS((int64_t)w->per_channel.count), w->per_channel.scales);
    return fe_mul(b, sums, fe_scale(b, scales, x->per_tensor.scale));
}

static fe_tensor quantize(fe_builder *b, const lr_value *value, fe_tensor y, hl_type type) {
    const lr_per_tensor *q = &value->per_tensor;
    if (!has_codes(value, type))
        return fe_decline(b, "its result '%.200s' needs one positive scale, and 8 or 16 bits",
                          value->name);
    y = fe_cast(b, y, HL_F32);
    if (!fe_needs_value(b, &y))
        return y;
    return fe_finish(b, y, hl_graph_quantize(b->graph, y.value, type, q->scale, (int32_t)q->zero));
}

void lr_encode(fe_builder *b, lr_value *value, fe_tensor y) {
    const fe_tensor shape = lr_shape(b, value);
    if (!fe_same_dims(&y, &shape))
        y = fe_decline(b, "its result is %s, where the model has %s; export it with fixed sizes",
                       fe_describe(&y).text, fe_describe(&shape).text);
    value->stored =
        value->coding == LR_PLAIN ? fe_cast(b, y, shape.type) : quantize(b, value, y, shape.type);
}

static bool fits_blocks(const lr_value *w) {
    if (!w->data || (w->element != LR_INT8 && w->element != LR_INT4) || w->coding == LR_PLAIN ||
        w->rank != 2 || w->dims[1] % BLOCK != 0 || !lr_is_symmetric(w))
        return false;
    if (w->coding != LR_PER_BLOCK)
        return w->coding == LR_PER_TENSOR || w->per_channel.axis == 0;
    return w->block > 0 && w->block % BLOCK == 0 && w->dims[1] % w->block == 0 &&
           w->scales->element == LR_FLOAT16 &&
           w->scales->bytes == (size_t)(w->dims[0] * w->dims[1] / w->block) * sizeof(uint16_t);
}

// Writes the block that starts at `first`, and gives its end.
static uint8_t *put_block(uint8_t *at, const lr_value *w, int64_t first) {
    uint16_t scale = HALF_ONE;
    if (w->coding == LR_PER_BLOCK)
        memcpy(&scale, (const uint8_t *)w->scales->data + first / w->block * 2, sizeof scale);
    memcpy(at, &scale, sizeof scale);
    at += sizeof scale;
    if (w->element == LR_INT8)
        return (uint8_t *)memcpy(at, (const int8_t *)w->data + first, BLOCK) + BLOCK;
    for (int64_t i = first; i < first + BLOCK / 2; i++)
        *at++ = (uint8_t)((integer_at(w, i) + 8) | (integer_at(w, i + BLOCK / 2) + 8) << 4);
    return at;
}

// A scale per row stays apart, as float16 would round it.
static fe_tensor row_factors(fe_builder *b, const lr_value *w) {
    if (w->coding == LR_PER_BLOCK)
        return FE_ABSENT;
    if (w->coding == LR_PER_CHANNEL)
        return fe_merge_axes(b, per_channel(b, w, HL_F32, w->per_channel.scales), 0, 2);
    return fe_expand(b, fe_scalar(b, HL_F32, w->per_tensor.scale), FE_DIMS(w->dims[0]));
}

static const void *make_blocks(fe_builder *b, const lr_value *weights, const fe_tensor *shape) {
    const int64_t count = fe_count(shape);
    const hl_shape block = {shape->type, 1, {BLOCK}};
    uint8_t *const data = fe_scratch(b, count / BLOCK, hl_shape_bytes(&block)), *at = data;
    for (int64_t first = 0; at && first < count; first += BLOCK)
        at = put_block(at, weights, first);
    return data;
}

lr_blocks lr_as_blocks(fe_builder *b, const lr_value *weights) {
    fe_tensor shape = lr_shape(b, weights);
    if (!fe_needs_value(b, &shape) || !fits_blocks(weights) || !is_whole(b, weights))
        return (lr_blocks){FE_ABSENT, FE_ABSENT};
    shape.type = weights->element == LR_INT4 ? HL_Q4_0 : HL_Q8_0;
    const void *data = weights->copies->blocks ? NULL : make_blocks(b, weights, &shape);
    const fe_tensor blocks = hold(b, &weights->copies->blocks, shape, data);
    return (lr_blocks){blocks, row_factors(b, weights)};
}
