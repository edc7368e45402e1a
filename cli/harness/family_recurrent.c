// The cases of the gated delta rule. Rows are tokens, and the length is a head's channels.
#include <math.h>

#include "cli/harness/family.h"

enum { SEQUENCES, SHARING };
enum { MOST_CHANNELS = 128 };

static int64_t sequences_of(const hl_case *c) {
    return c->params[SEQUENCES] > 0 ? c->params[SEQUENCES] : 1;
}

// With extreme data, each channel of v and its row of the state have a size of their own.
static float channel_scale(const hl_case *c, int64_t channel) {
    return c->data == HL_DATA_EXTREME ? ldexpf(1, hl_row_exponent(c, 0, channel, true)) : 1;
}

static int unscaled_rows(const hl_case *c, int operand, int64_t row) {
    return 0;
}

static double usual_size(const hl_case *c, int64_t row, int64_t column) {
    const int64_t outputs = sequences_of(c) * c->rows * c->heads;
    return channel_scale(c, row < outputs ? column : (row - outputs) % c->length);
}

static hl_value scaled(hl_layout *l, hl_value x, uint32_t axis) {
    if (l->c->data != HL_DATA_EXTREME)
        return x;
    float scales[MOST_CHANNELS];
    hl_shape shape = hl_matrices(HL_F32, 1, 1, 1);
    shape.dims[axis] = l->c->length;
    for (int i = 0; i < MOST_CHANNELS; i++)
        scales[i] = channel_scale(l->c, i);
    return hl_graph_binary(l->graph, HL_MUL, x, hl_graph_constant(l->graph, &shape, scales));
}

// From 0 to 1, and mostly near 1, so that the state lasts. The other form also has some that wipe
// it out.
static hl_value fractions(hl_layout *l, hl_shape shape) {
    const hl_memory memory = hl_layout_numbers(l, &shape, false, 1);
    if (l->c->data == HL_DATA_POISONED)
        return hl_graph_load(l->graph, &memory);
    for (int64_t i = 0; i < shape.dims[0] * shape.dims[1] * shape.dims[2] * shape.dims[3]; i++) {
        const uint32_t pick = hl_random(&l->random);
        const float small = ldexpf((float)(pick >> 16), -16 - (int)(pick / 8 % 16));
        const bool wipes = l->c->flags & HL_CASE_OTHER && pick % 8 < 2;
        hl_layout_put(l, &memory, i, wipes ? small * (float)(pick % 8) : 1 - small);
    }
    return hl_graph_load(l->graph, &memory);
}

// The extra form has a decay for each channel. Keys are at most 1 long, or the rule would diverge.
static hl_value delta_rule(hl_layout *l) {
    const hl_case *c = l->c;
    const int64_t sequences = sequences_of(c), size = c->length;
    const hl_shape values = {c->type, 4, {sequences, c->rows, c->heads, size}};
    hl_shape keys = values, gates = {HL_F32, 4, {sequences, c->rows, c->heads, 1}};
    keys.dims[2] /= c->params[SHARING] > 0 ? c->params[SHARING] : 1;
    const hl_value q = hl_case_numbers(l, keys, 1);
    const hl_value k = hl_case_numbers(l, keys, 1 / sqrtf((float)size));
    const hl_value v = scaled(l, hl_case_numbers(l, values, 1), 3);
    const hl_value state = scaled(
        l, hl_case_numbers(l, (hl_shape){HL_F32, 4, {sequences, c->heads, size, size}}, 1), 2);
    const hl_value beta = fractions(l, gates);
    gates.dims[3] = c->flags & HL_CASE_EXTRA ? size : 1;
    const hl_value decay = fractions(l, gates);
    return hl_graph_delta_rule(l->graph, q, k, v, decay, beta, state, 1 / sqrtf((float)size));
}

static void sweep(hl_sweep *s) {
    static const int64_t sizes[] = {1, 5, 16, 31, 32, 33, 64, 97, 128}, tokens[] = {1, 2, 17, 5};
    for (int i = 0; i < 13; i++)
        hl_sweep_data(
            s, (hl_case){HL_F32, HL_CYCLE(tokens, i), HL_CYCLE(sizes, i), .heads = 1 + i % 2});
    hl_sweep_data(s, (hl_case){HL_F32, 3, 16, .heads = 6, .params = {2, 3}});
    hl_sweep_one(s, (hl_case){HL_F32, 1000, 16, .heads = 1});
    hl_sweep_one(s, (hl_case){HL_F32, 300, 16, .heads = 1, .flags = HL_CASE_EXTRA});
}

// Qwen3.5-4B's heads.
#define QWEN(tokens) {HL_F32, tokens, 128, .heads = 32, .params = {1, 2}}

const hl_case_op hl_recurrent_family[] = {
    {"delta_rule", delta_rule, sweep, .params = {"sequences", "sharing"},
     // Keys and queries have 14 or 15 bits below their largest, and each token adds its error.
     .tolerance = {.peak = 5e-4, .rms = 5e-5, .absolute = HL_FLUSHED}, .usual_size = usual_size,
     .row_exponent = unscaled_rows, .poisonable = 6,
     .samples = HL_SAMPLES({HL_F32, 2, 32, .heads = 2, .params = {1, 2}}),
     .benchmarks = HL_BENCHMARKS(
         {"delta_rule, 32 heads of 128, 1 token", QWEN(1), .limit = 24, .macs = true},
         {"delta_rule, 32 heads of 128, 32 tokens", QWEN(32), .limit = 24, .macs = true})},
    {.name = NULL},
};
