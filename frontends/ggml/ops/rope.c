// Rotary position embeddings.
#include <math.h>

#include "frontends/ggml/ops/op.h"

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
static float yarn_bound(hl_ggml_tensor node, int beta) {
    const float turns = (float)ggml_get_op_params_i32(node, ROPE_TRAINED_CONTEXT) /
                        (ggml_get_op_params_f32(node, (uint32_t)beta) * 2 * (float)M_PI);
    return (float)ggml_get_op_params_i32(node, ROPE_WIDTH) * logf(turns) /
           (2 * logf(ggml_get_op_params_f32(node, ROPE_BASE)));
}

// The angle per position of each element. It is negative for the first of a pair, whose partner's
// share is subtracted. YaRN blends each frequency with its scaled one, along a ramp.
static void rope_frequencies(hl_ggml_tensor node, float *frequencies) {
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

static hl_value rope_angles(hl_translation *t, hl_ggml_tensor node, bool adjacent) {
    const int64_t width = ggml_get_op_params_i32(node, ROPE_WIDTH), half = width / 2;
    hl_value frequencies = hl_ggml_series(t, node, 3, width, rope_frequencies);
    if (node->src[2]) { // A divisor for each pair.
        const hl_value divisors = hl_ggml_slice(t, hl_ggml_value(t, node->src[2]), 3, 0, half);
        frequencies = hl_graph_binary(
            t->graph, HL_DIV,
            hl_ggml_reshape(t, frequencies, 1, 1, adjacent ? half : 2, adjacent ? 2 : half),
            hl_ggml_reshape(t, divisors, 1, 1, adjacent ? half : 1, adjacent ? 1 : half));
        frequencies = hl_ggml_reshape(t, frequencies, 1, 1, 1, width);
    }
    const hl_value positions = hl_graph_cast(t->graph, hl_ggml_value(t, node->src[1]), HL_F32);
    return hl_graph_binary(t->graph, HL_MUL, hl_ggml_reshape(t, positions, 1, node->ne[2], 1, 1),
                           frequencies);
}

hl_value hl_ggml_rope(hl_translation *t, hl_ggml_tensor node) {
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
        cos = hl_graph_binary(t->graph, HL_MUL, cos, hl_ggml_scalar(t, magnitude));
        sin = hl_graph_binary(t->graph, HL_MUL, sin, hl_ggml_scalar(t, magnitude));
    }
    return hl_graph_rope(t->graph,
                         mode == GGML_ROPE_TYPE_NORMAL ? HL_ROPE_ADJACENT : HL_ROPE_HALVES, x, cos,
                         sin, ggml_get_op_params_i32(node, ROPE_FIRST));
}
