// ggml's ops, composed from hexlift's.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/ggml/translation.h"
#include "ggml-impl.h"

typedef const struct ggml_tensor *tensor;

enum { RANK = GGML_MAX_DIMS };

static hl_shape shape_of(const hl_translation *t, hl_value value) {
    const hl_shape *shape = hl_graph_shape(t->graph, value);
    return shape ? *shape : (hl_shape){HL_F32, RANK, {1, 1, 1, 1}};
}

static hl_value reshape(hl_translation *t, hl_value x, int64_t d3, int64_t d2, int64_t d1,
                        int64_t d0) {
    return hl_graph_reshape(t->graph, x, RANK, (int64_t[]){d3, d2, d1, d0});
}

static hl_value scalar(hl_translation *t, float value) {
    return hl_graph_constant(t->graph, &(hl_shape){HL_F32, RANK, {1, 1, 1, 1}}, &value);
}

// A constant along one axis, whose elements `fill` computes from the node.
static hl_value series(hl_translation *t, tensor node, int axis, int64_t count,
                       void (*fill)(tensor, float *)) {
    float *data = calloc((size_t)count, sizeof *data);
    if (!data)
        return hl_ggml_decline(t, "the host is out of memory");
    hl_shape shape = {HL_F32, RANK, {1, 1, 1, 1}};
    shape.dims[axis] = count;
    fill(node, data);
    const hl_value value = hl_graph_constant(t->graph, &shape, data);
    free(data);
    return value;
}

// `count` elements of an axis, from `first` on.
static hl_value slice(hl_translation *t, hl_value x, int axis, int64_t first, int64_t count) {
    hl_shape shape = shape_of(t, x);
    const int64_t *d = shape.dims, strides[] = {d[1] * d[2] * d[3], d[2] * d[3], d[3], 1};
    shape.dims[axis] = count;
    return hl_graph_view(t->graph, x, RANK, shape.dims, strides, first * strides[axis]);
}

// ggml broadcasts an axis of any size by repeating it whole; hexlift, only one of size 1.
static hl_value tile_to(hl_translation *t, hl_value x, const int64_t dims[RANK]) {
    for (int axis = 0; axis < RANK; axis++) {
        hl_shape shape = shape_of(t, x);
        if (shape.dims[axis] == 1 || shape.dims[axis] == dims[axis])
            continue;
        int64_t outer = 1, inner = 1;
        for (int i = 0; i < RANK; i++)
            *(i < axis ? &outer : &inner) *= shape.dims[i];
        x = hl_graph_view(t->graph, x, 3, (int64_t[]){outer, dims[axis] / shape.dims[axis], inner},
                          (int64_t[]){inner, 0, 1}, 0);
        shape.dims[axis] = dims[axis];
        x = hl_graph_reshape(t->graph, x, RANK, shape.dims);
    }
    return x;
}

// A mask may have more rows than there are queries.
static hl_value mask_for(hl_translation *t, tensor mask, tensor queries) {
    if (!mask)
        return HL_NO_VALUE;
    return tile_to(t, slice(t, hl_ggml_value(t, mask), 2, 0, queries->ne[1]),
                   (int64_t[]){queries->ne[3], queries->ne[2], queries->ne[1], mask->ne[0]});
}

static hl_value binary(hl_translation *t, tensor node, hl_binary kind) {
    const hl_value a = hl_ggml_value(t, node->src[0]);
    const hl_shape shape = shape_of(t, a);
    return hl_graph_binary(t->graph, kind, a,
                           tile_to(t, hl_ggml_value(t, node->src[1]), shape.dims));
}

static hl_value scale(hl_translation *t, tensor node) {
    const float bias = ggml_get_op_params_f32(node, 1);
    const hl_value x = hl_ggml_value(t, node->src[0]);
    const hl_value y =
        hl_graph_binary(t->graph, HL_MUL, x, scalar(t, ggml_get_op_params_f32(node, 0)));
    return bias == 0 ? y : hl_graph_binary(t->graph, HL_ADD, y, scalar(t, bias));
}

static hl_value swiglu(hl_translation *t, tensor node) {
    hl_value gate = hl_ggml_value(t, node->src[0]), up = hl_ggml_value(t, node->src[1]);
    if (!node->src[1]) {
        const int64_t half = node->ne[0], gate_first = ggml_get_op_params_i32(node, 1) ? half : 0;
        up = slice(t, gate, 3, half - gate_first, half);
        gate = slice(t, gate, 3, gate_first, half);
    }
    return hl_graph_binary(t->graph, HL_SWIGLU, gate, up);
}

static hl_value copy(hl_translation *t, tensor node) {
    hl_value x = hl_ggml_value(t, node->src[0]);
    if (ggml_are_same_shape(node, node->src[0]))
        return x;
    if (ggml_is_quantized(node->src[0]->type) && node->type != node->src[0]->type)
        x = hl_graph_cast(t->graph, x, HL_F32);
    return reshape(t, x, node->ne[3], node->ne[2], node->ne[1], node->ne[0]);
}

static hl_value indices_for(hl_translation *t, tensor indices, tensor rows) {
    const hl_value tiled = tile_to(t, hl_ggml_value(t, indices),
                                   (int64_t[]){1, rows->ne[3], rows->ne[2], rows->ne[1]});
    const hl_shape shape = shape_of(t, tiled);
    return hl_graph_reshape(t->graph, tiled, RANK - 1, shape.dims + 1);
}

static hl_value get_rows(hl_translation *t, tensor node) {
    const hl_value table = hl_ggml_value(t, node->src[0]);
    return hl_graph_gather_rows(t->graph, table, indices_for(t, node->src[1], node));
}

static hl_value set_rows(hl_translation *t, tensor node) {
    if (ggml_is_empty(node->src[0]))
        return HL_NO_VALUE;
    const hl_memory table = hl_ggml_memory(t, node);
    const hl_value rows = hl_ggml_value(t, node->src[0]);
    hl_graph_store_rows(t->graph, &table, rows, indices_for(t, node->src[1], node->src[0]));
    return HL_NO_VALUE;
}

static hl_value matmul(hl_translation *t, tensor node) {
    const int32_t least_precision = ggml_get_op_params_i32(node, 3); // Of the activations.
    if (least_precision != GGML_PREC_UNDEFINED &&
        least_precision < (ggml_is_quantized(node->src[0]->type) ? GGML_PREC_Q8 : GGML_PREC_BF16))
        return hl_ggml_decline(t, "it asks for more precise activations than the kernels keep: 8 "
                                  "bits against quantised weights, else 15; drop that demand");
    if (least_precision == GGML_PREC_BF16 &&
        strcmp(hl_options_get(t->options, "route"), "qnn") == 0)
        return hl_ggml_decline(t, "it asks for activations with the range of float32, and QNN's "
                                  "are FP16; use route=hvx");
    const hl_value w = hl_ggml_weights(t, node->src[0]);
    return hl_graph_matmul(t->graph, hl_ggml_value(t, node->src[1]), w);
}

// ALiBi gives the heads up to a power of two one geometric series, and the rest another.
static void alibi_slopes(tensor node, float *slopes) {
    const int64_t power = (int64_t)1 << ilogb((double)node->ne[2]);
    const float step = -ggml_get_op_params_f32(node, 1) / (float)power;
    for (int64_t head = 0; head < node->ne[2]; head++)
        slopes[head] =
            exp2f(step * (head < power ? (float)(head + 1) : (float)(head - power) + 0.5f));
}

static hl_value softmax(hl_translation *t, tensor node) {
    if (node->src[2])
        return hl_ggml_decline(
            t, "there is no kernel for softmax with sinks; use a model without them");
    const hl_value x = hl_ggml_value(t, node->src[0]);
    hl_value mask = mask_for(t, node->src[1], node);
    if (node->src[1] && ggml_get_op_params_f32(node, 1) > 0)
        mask =
            hl_graph_binary(t->graph, HL_MUL, mask, series(t, node, 1, node->ne[2], alibi_slopes));
    return hl_graph_softmax(t->graph, x, mask, ggml_get_op_params_f32(node, 0));
}

static hl_value attention(hl_translation *t, tensor node) {
    if (node->src[4] || node->src[5] || ggml_get_op_params_f32(node, 1) != 0 ||
        ggml_get_op_params_f32(node, 2) != 0)
        return hl_ggml_decline(t, "there is no kernel for flash attention with sinks, ALiBi, a "
                                  "soft cap or a row list; try -fa off");
    const hl_value q = hl_ggml_value(t, node->src[0]), k = hl_ggml_value(t, node->src[1]),
                   v = hl_ggml_value(t, node->src[2]);
    return hl_graph_attention(t->graph, q, k, v, mask_for(t, node->src[3], node->src[0]),
                              ggml_get_op_params_f32(node, 0));
}

// The positions of RoPE's parameters.
enum {
    ROPE_WIDTH = 1,
    ROPE_MODE = 2,
    ROPE_NO_TRUNCATION = 3,
    ROPE_TRAINED_CONTEXT = 4,
    ROPE_BASE = 5,
    ROPE_SCALE = 6,
    ROPE_YARN_MIX = 7,
    ROPE_MAGNITUDE = 8,
    ROPE_BETA_FAST = 9,
    ROPE_BETA_SLOW = 10,
    ROPE_FIRST = 15,
};

// The element, as a real number, whose wave turns `beta` times in the context that was trained on.
static float yarn_bound(tensor node, int beta) {
    const float turns = (float)ggml_get_op_params_i32(node, ROPE_TRAINED_CONTEXT) /
                        (ggml_get_op_params_f32(node, (uint32_t)beta) * 2 * (float)M_PI);
    return (float)ggml_get_op_params_i32(node, ROPE_WIDTH) * logf(turns) /
           (2 * logf(ggml_get_op_params_f32(node, ROPE_BASE)));
}

// The angle per position of each element. It is negative for the first of a pair, whose partner's
// share is subtracted. YaRN blends each frequency with its scaled one, along a ramp.
static void rope_frequencies(tensor node, float *frequencies) {
    const int32_t width = ggml_get_op_params_i32(node, ROPE_WIDTH);
    const bool adjacent = ggml_get_op_params_i32(node, ROPE_MODE) == GGML_ROPE_TYPE_NORMAL;
    const bool truncate = ggml_get_op_params_i32(node, ROPE_NO_TRUNCATION) == 0;
    const float mix = ggml_get_op_params_f32(node, ROPE_YARN_MIX),
                scale = ggml_get_op_params_f32(node, ROPE_SCALE);
    const float fast = yarn_bound(node, ROPE_BETA_FAST), slow = yarn_bound(node, ROPE_BETA_SLOW);
    const float low = fmaxf(truncate ? floorf(fast) : fast, 0),
                high = fminf(truncate ? ceilf(slow) : slow, (float)width - 1);
    const float ratio = powf(ggml_get_op_params_f32(node, ROPE_BASE), -2.0f / (float)width);
    for (int32_t pair = 0; pair < width / 2; pair++) {
        const float ramp = ((float)pair - low) / fmaxf(high - low, 0.001f);
        const double unscaled = mix == 0 ? 0 : mix * (1 - fminf(fmaxf(ramp, 0), 1));
        const float frequency = (float)(pow(ratio, pair) * (scale * (1 - unscaled) + unscaled));
        frequencies[adjacent ? 2 * pair : pair] = -frequency;
        frequencies[adjacent ? 2 * pair + 1 : pair + width / 2] = frequency;
    }
}

static hl_value rope_angles(hl_translation *t, tensor node, bool adjacent) {
    const int64_t width = ggml_get_op_params_i32(node, ROPE_WIDTH), half = width / 2;
    hl_value frequencies = series(t, node, 3, width, rope_frequencies);
    if (node->src[2]) { // A divisor for each pair.
        const hl_value divisors = slice(t, hl_ggml_value(t, node->src[2]), 3, 0, half);
        frequencies =
            hl_graph_binary(t->graph, HL_DIV,
                            reshape(t, frequencies, 1, 1, adjacent ? half : 2, adjacent ? 2 : half),
                            reshape(t, divisors, 1, 1, adjacent ? half : 1, adjacent ? 1 : half));
        frequencies = reshape(t, frequencies, 1, 1, 1, width);
    }
    const hl_value positions = hl_graph_cast(t->graph, hl_ggml_value(t, node->src[1]), HL_F32);
    return hl_graph_binary(t->graph, HL_MUL, reshape(t, positions, 1, node->ne[2], 1, 1),
                           frequencies);
}

static hl_value rope(hl_translation *t, tensor node) {
    const int32_t mode = ggml_get_op_params_i32(node, ROPE_MODE),
                  width = ggml_get_op_params_i32(node, ROPE_WIDTH);
    if (mode != GGML_ROPE_TYPE_NORMAL && mode != GGML_ROPE_TYPE_NEOX)
        return hl_ggml_decline(t,
                               "there is no kernel for RoPE with several positions per token (mode "
                               "%d); use a model with plain or NeoX RoPE",
                               mode);
    const hl_value x = hl_ggml_value(t, node->src[0]);
    if (width == 0)
        return x;
    const hl_value angles = rope_angles(t, node, mode == GGML_ROPE_TYPE_NORMAL);
    hl_value cos = hl_graph_unary(t->graph, HL_COS, angles),
             sin = hl_graph_unary(t->graph, HL_SIN, angles);
    float magnitude = ggml_get_op_params_f32(node, ROPE_MAGNITUDE);
    if (ggml_get_op_params_f32(node, ROPE_YARN_MIX) != 0)
        magnitude *= 1 - 0.1f * logf(ggml_get_op_params_f32(node, ROPE_SCALE));
    if (magnitude != 1) {
        cos = hl_graph_binary(t->graph, HL_MUL, cos, scalar(t, magnitude));
        sin = hl_graph_binary(t->graph, HL_MUL, sin, scalar(t, magnitude));
    }
    return hl_graph_rope(t->graph,
                         mode == GGML_ROPE_TYPE_NORMAL ? HL_ROPE_ADJACENT : HL_ROPE_HALVES, x, cos,
                         sin, ggml_get_op_params_i32(node, ROPE_FIRST));
}

static hl_value unary(hl_translation *t, tensor node, hl_unary kind) {
    return hl_graph_unary(t->graph, kind, hl_ggml_value(t, node->src[0]));
}

hl_value hl_ggml_op(hl_translation *t, const struct ggml_tensor *node) {
    switch (node->op) {
    case GGML_OP_ADD:
        return binary(t, node, HL_ADD);
    case GGML_OP_SUB:
        return binary(t, node, HL_SUB);
    case GGML_OP_MUL:
        return binary(t, node, HL_MUL);
    case GGML_OP_DIV:
        return binary(t, node, HL_DIV);
    case GGML_OP_SIN:
        return unary(t, node, HL_SIN);
    case GGML_OP_COS:
        return unary(t, node, HL_COS);
    case GGML_OP_SCALE:
        return scale(t, node);
    case GGML_OP_DUP:
    case GGML_OP_CPY:
    case GGML_OP_CONT:
        return copy(t, node);
    case GGML_OP_GET_ROWS:
        return get_rows(t, node);
    case GGML_OP_SET_ROWS:
        return set_rows(t, node);
    case GGML_OP_MUL_MAT:
        return matmul(t, node);
    case GGML_OP_RMS_NORM:
        return hl_graph_rms_norm(t->graph, hl_ggml_value(t, node->src[0]),
                                 ggml_get_op_params_f32(node, 0));
    case GGML_OP_SOFT_MAX:
        return softmax(t, node);
    case GGML_OP_ROPE:
        return rope(t, node);
    case GGML_OP_FLASH_ATTN_EXT:
        return attention(t, node);
    default:
        break;
    }
    if (node->op == GGML_OP_UNARY && ggml_get_unary_op(node) == GGML_UNARY_OP_SILU)
        return unary(t, node, HL_SILU);
    if (node->op == GGML_OP_GLU && ggml_get_glu_op(node) == GGML_GLU_OP_SWIGLU)
        return swiglu(t, node);
    return hl_ggml_decline(
        t, "there is no kernel for this op; `hexlift ops` lists those that there are");
}
