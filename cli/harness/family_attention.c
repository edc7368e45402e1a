// The cases of attention.
#include <math.h>

#include "cli/harness/family.h"

enum { VALUE_CHANNELS, TERMS, CAP, USED_KEYS }; // The params. 0 is the usual.
enum { SLOPES = 1, SINKS = 2 };                 // The terms.

// Every token sees the same keys, at the start of a longer cache.
static hl_value padding_mask(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_shape shape = hl_matrices(HL_F16, 1, 1, c->columns);
    const hl_memory memory = hl_layout_reserve(l, &shape, false);
    for (int64_t key = 0; key < c->columns; key++)
        hl_layout_put(l, &memory, key, key < c->params[USED_KEYS] ? 0 : -INFINITY);
    return hl_graph_load(l->graph, &memory);
}

// A number for each head, from `first` on in steps of a ratio.
static hl_value head_terms(hl_layout *l, float first, float ratio) {
    const hl_shape shape = hl_matrices(HL_F32, l->c->heads, 1, 1);
    const hl_memory memory = hl_layout_reserve(l, &shape, false);
    for (int64_t head = 0; head < l->c->heads; head++, first *= ratio)
        hl_layout_put(l, &memory, head, first);
    return hl_graph_load(l->graph, &memory);
}

static hl_value attention(hl_layout *l) {
    const hl_case *c = l->c;
    const int32_t *p = c->params;
    const int64_t channels = p[VALUE_CHANNELS] ? p[VALUE_CHANNELS] : c->length;
    const hl_value q = hl_case_numbers(l, hl_matrices(HL_F32, c->heads, c->rows, c->length), 4);
    const hl_value k = hl_case_numbers(l, hl_matrices(c->type, 1, c->columns, c->length), 2);
    const hl_value v = hl_case_numbers(l, hl_matrices(c->type, 1, c->columns, channels), 1);
    const hl_value mask = p[USED_KEYS] ? padding_mask(l) : hl_case_mask(l, HL_F16, c->columns);
    const hl_value slopes = p[TERMS] & SLOPES ? head_terms(l, 1, 0.6f) : HL_NO_VALUE;
    // Full-scale scores may be near -100. A sink above them would leave e^-100, which no rounding
    // of the query gets right to 1%.
    const bool tightly_capped = p[CAP] > 0 && p[CAP] < 10;
    const float sink = c->data == HL_DATA_FULL_SCALE && !tightly_capped ? -200 : 9;
    const hl_value sinks =
        p[TERMS] & SINKS ? head_terms(l, sink, sink > 0 ? -0.7f : 1) : HL_NO_VALUE;
    return hl_graph_attention_extended(l->graph, q, k, v, mask, slopes, sinks,
                                       1 / sqrtf((float)c->length), (float)p[CAP]);
}

// Queries and keys offset each other: else only the top score would count, and a near tie could go
// either way.
static int attention_exponent(const hl_case *c, int operand, int64_t row) {
    const int exponent = hl_row_exponent(c, operand / 2, 0, false);
    return operand == 0 ? -exponent : exponent;
}

static void sweep_attention(hl_sweep *s) {
    static const int64_t tokens[] = {1, 2, 15, 1, 16, 17, 1, 33};
    static const int64_t keys[] = {1, 31, 32, 33, 64, 256, 257, 511, 512, 513, 1100};
    static const int64_t channels[] = {64, 128, 40, 64, 63, 65, 256};
    static const int64_t heads[] = {1, 3, 2, 8, 9};
    for (size_t i = 0; i < 3 * HL_COUNT_OF(keys); i++)
        hl_sweep_data(s, (hl_case){HL_F16, HL_CYCLE(tokens, i), HL_CYCLE(channels, i),
                                   HL_CYCLE(keys, i), .heads = HL_CYCLE(heads, i)});

    static const hl_type types[] = {HL_F16, HL_Q8_0};
    static const int64_t blocks[] = {2, 1, 4, 3, 2}, more_tokens[] = {1, 65, 3, 1, 64, 2, 1};
    static const int32_t caps[] = {0, 3, 50};
    for (size_t i = 0; i < 2 * HL_COUNT_OF(keys); i++) {
        const int64_t count = HL_CYCLE(more_tokens, i);
        hl_sweep_data(s, (hl_case){HL_CYCLE(types, i), count, 32 * HL_CYCLE(blocks, i),
                                   HL_CYCLE(keys, i), count > 3 ? 1 : HL_CYCLE(heads, i),
                                   .params = {32 * (int32_t)HL_CYCLE(blocks, i / 2),
                                              (int32_t)(i / 2 % 4), HL_CYCLE(caps, i)}});
    }
}

// The MACs of a padded cache include its padding, so that row counts packets per key in use.
static const hl_benchmark attention_benchmarks[] = {
    {"attention, 1 query",
     {HL_F16, 1, 64, 1024, 1, .flags = HL_CASE_EXTRA},
     10.6,
     14,
     .macs = true},
    {"attention, 512 queries", {HL_F16, 512, 64, 1024, .heads = 1}, .goal = 45, .macs = true},
    {"attention, 512 queries, causal",
     {HL_F16, 512, 64, 1024, 1, .flags = HL_CASE_EXTRA},
     .macs = true},
    {"attention, 4 heads of 1 token",
     {HL_F16, 1, 64, 1024, 4, .flags = HL_CASE_EXTRA},
     .macs = true},
    {"attention Q8_0, 1 query", {HL_Q8_0, 1, 64, 1024, 1, .flags = HL_CASE_EXTRA}, .macs = true},
    {"attention, keys: 1024 of 1024",
     {HL_F16, 1, 64, 1024, 1, .params[USED_KEYS] = 1024},
     .elements = 1024},
    {"attention, keys: 1024 of 16384",
     {HL_F16, 1, 64, 16384, 1, .params[USED_KEYS] = 1024},
     .goal = 11000,
     .elements = 1024},
    {.name = NULL},
};

const hl_case_op hl_attention_family[] = {
    {"attention", attention, sweep_attention,
     // A weight has 8 bits where 512 keys are equally likely.
     .tolerance = {.peak = 0.01, .absolute = HL_FLUSHED, .rms = 0.002},
     .params = {"value channels", "terms", "cap", "used keys"}, .row_exponent = attention_exponent,
     .poisonable = 3, .benchmarks = attention_benchmarks,
     .samples = HL_SAMPLES(
         {HL_F16, 3, 64, 70, 2, .flags = HL_CASE_EXTRA},
         {HL_Q8_0, 1, 96, 40, 1, .flags = HL_CASE_EXTRA, .params = {32, SLOPES | SINKS, 30}})},
    {.name = NULL},
};
