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
    ROPE_SECTIONS = 11,
    ROPE_FIRST = 15,
};

// The element, as a real number, whose wave turns `beta` times in the context that was trained on.
static float yarn_bound(hl_ggml_tensor node, int beta) {
    const float turns = (float)ggml_get_op_params_i32(node, ROPE_TRAINED_CONTEXT) /
                        (ggml_get_op_params_f32(node, (uint32_t)beta) * 2 * (float)M_PI);
    return (float)ggml_get_op_params_i32(node, ROPE_WIDTH) * logf(turns) /
           (2 * logf(ggml_get_op_params_f32(node, ROPE_BASE)));
}

static bool has_mode(hl_ggml_tensor node, int32_t mode) {
    return ggml_get_op_params_i32(node, ROPE_MODE) == mode;
}

// The number of elements that turn. For images, the parameter counts pairs.
static int32_t rope_width(hl_ggml_tensor node) {
    return ggml_get_op_params_i32(node, ROPE_WIDTH) *
           (has_mode(node, GGML_ROPE_TYPE_VISION) ? 2 : 1);
}

// In some modes a token has four positions, such as time, row and column, and each turns a section
// of the pairs.
typedef struct section {
    int32_t position;
    int32_t pair; // Counted from the start of the section.
} section;

static section section_of(hl_ggml_tensor node, int32_t pair) {
    const int32_t *sizes = node->op_params + ROPE_SECTIONS;
    const int32_t sector = pair % (sizes[0] + sizes[1] + sizes[2] + sizes[3]);
    if (has_mode(node, GGML_ROPE_TYPE_IMROPE))
        return (section){sector / 3 < sizes[sector % 3] ? sector % 3 : 3, sector / 3};
    section s = {0, sector};
    while (s.pair >= sizes[s.position])
        s.pair -= sizes[s.position++];
    return s;
}

// An element's place among a token's waves, which are whole for each of its positions.
static int64_t wave_of(hl_ggml_tensor node, int axis, int64_t element) {
    const int64_t width = rope_width(node);
    return section_of(node, (int32_t)(element % (width / 2))).position * width + element;
}

// The angle per position of each element. It is negative for the first of a pair, whose partner's
// share is subtracted. YaRN blends each frequency with its scaled one, along a ramp.
static void rope_frequencies(hl_ggml_tensor node, float *frequencies) {
    const float width = (float)ggml_get_op_params_i32(node, ROPE_WIDTH);
    const bool adjacent = has_mode(node, GGML_ROPE_TYPE_NORMAL);
    const bool truncate = ggml_get_op_params_i32(node, ROPE_NO_TRUNCATION) == 0;
    const float mix = ggml_get_op_params_f32(node, ROPE_YARN_MIX),
                scale = ggml_get_op_params_f32(node, ROPE_SCALE);
    const float fast = yarn_bound(node, ROPE_BETA_FAST), slow = yarn_bound(node, ROPE_BETA_SLOW);
    const float low = fmaxf(truncate ? floorf(fast) : fast, 0),
                high = fminf(truncate ? ceilf(slow) : slow, width - 1);
    const float ratio = powf(ggml_get_op_params_f32(node, ROPE_BASE), -2.0f / width);
    const double direction = node->op == GGML_OP_ROPE_BACK ? -1 : 1;
    for (int32_t pair = 0, pairs = rope_width(node) / 2; pair < pairs; pair++) {
        const float ramp = ((float)pair - low) / fmaxf(high - low, 0.001f);
        const double unscaled = mix == 0 ? 0 : mix * (1 - fminf(fmaxf(ramp, 0), 1));
        const int32_t power =
            has_mode(node, GGML_ROPE_TYPE_VISION) ? section_of(node, pair).pair : pair;
        const float frequency =
            (float)(direction * pow(ratio, power) * (scale * (1 - unscaled) + unscaled));
        frequencies[adjacent ? 2 * pair : pair] = -frequency;
        frequencies[adjacent ? 2 * pair + 1 : pair + pairs] = frequency;
    }
}

static int64_t positions_per_token(hl_ggml_tensor node) {
    return ggml_get_op_params_i32(node, ROPE_MODE) & GGML_ROPE_TYPE_MROPE ? 4 : 1;
}

// Gives [token, position, 1].
static hl_value rope_positions(hl_translation *t, hl_ggml_tensor node) {
    const int64_t tokens = node->ne[2], count = positions_per_token(node);
    const hl_value positions = hl_graph_cast(t->graph, hl_ggml_value(t, node->src[1]), HL_F32);
    if (count == 1)
        return hl_ggml_reshape(t, positions, 1, tokens, 1, 1);
    return hl_graph_view(t->graph, positions, RANK, (int64_t[]){1, tokens, count, 1},
                         (int64_t[]){0, 1, tokens, 0}, 0);
}

static hl_value rope_angles(hl_translation *t, hl_ggml_tensor node, bool adjacent) {
    const int64_t width = rope_width(node), half = width / 2;
    hl_value frequencies = hl_ggml_series(t, node, 3, width, rope_frequencies);
    if (node->src[2]) { // A divisor for each pair.
        const hl_value divisors = hl_ggml_slice(t, hl_ggml_value(t, node->src[2]), 3, 0, half);
        frequencies = hl_graph_binary(
            t->graph, HL_DIV,
            hl_ggml_reshape(t, frequencies, 1, 1, adjacent ? half : 2, adjacent ? 2 : half),
            hl_ggml_reshape(t, divisors, 1, 1, adjacent ? half : 1, adjacent ? 1 : half));
        frequencies = hl_ggml_reshape(t, frequencies, 1, 1, 1, width);
    }
    return hl_graph_binary(t->graph, HL_MUL, rope_positions(t, node), frequencies);
}

// The sections are picked last. That way the angles stay a table of positions by frequencies, whose
// waves QNN can look up. In FP16 it could not compute them.
static hl_value rope_wave(hl_translation *t, hl_ggml_tensor node, hl_unary kind, hl_value angles) {
    const int64_t count = positions_per_token(node), width = rope_width(node);
    const hl_value waves = hl_graph_unary(t->graph, kind, angles);
    if (count == 1)
        return waves;
    return hl_ggml_pick(t, node, hl_ggml_reshape(t, waves, 1, node->ne[2], 1, count * width), 3,
                        width, wave_of);
}

static bool has_sections(hl_ggml_tensor node) {
    int64_t total = 0;
    for (int i = 0; i < 4; i++) {
        if (node->op_params[ROPE_SECTIONS + i] < 0)
            return false;
        total += node->op_params[ROPE_SECTIONS + i];
    }
    return total > 0 && total <= INT32_MAX;
}

hl_value hl_ggml_rope(hl_translation *t, hl_ggml_tensor node) {
    const int32_t mode = ggml_get_op_params_i32(node, ROPE_MODE);
    const bool sectioned = mode == GGML_ROPE_TYPE_MROPE || mode == GGML_ROPE_TYPE_VISION ||
                           mode == GGML_ROPE_TYPE_IMROPE;
    if (sectioned ? !has_sections(node)
                  : mode != GGML_ROPE_TYPE_NORMAL && mode != GGML_ROPE_TYPE_NEOX)
        return hl_ggml_decline(
            t, "RoPE's mode %d is unknown, or lacks its sections; check the model's file", mode);
    const hl_value x = hl_ggml_value(t, node->src[0]);
    if (rope_width(node) < 2)
        return x;
    const hl_value angles = rope_angles(t, node, mode == GGML_ROPE_TYPE_NORMAL);
    hl_value cos = rope_wave(t, node, HL_COS, angles), sin = rope_wave(t, node, HL_SIN, angles);
    float magnitude = ggml_get_op_params_f32(node, ROPE_MAGNITUDE);
    if (ggml_get_op_params_f32(node, ROPE_YARN_MIX) != 0)
        magnitude *= 1 - 0.1f * logf(ggml_get_op_params_f32(node, ROPE_SCALE));
    cos = hl_ggml_times(t, cos, magnitude);
    sin = hl_ggml_times(t, sin, magnitude);
    return hl_graph_rope(t->graph,
                         mode == GGML_ROPE_TYPE_NORMAL ? HL_ROPE_ADJACENT : HL_ROPE_HALVES, x, cos,
                         sin, ggml_get_op_params_i32(node, ROPE_FIRST));
}
