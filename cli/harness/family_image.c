// The cases of pooling and resampling. An image has `heads` rows, `rows` columns, and `length`
// channels.
#include "cli/harness/quantized.h"

enum { HEIGHT, WIDTH, STRIDE, DILATION, PADDING, POOL_EXPONENT };
enum { TO, AXIS, COUNT, TAPS, EXPONENT };

enum { MOST_TAPS = 7, MOST_OUTPUTS = 520 };

static const int64_t channels[] = {1, 3, 21, 32, 64, 127, 128, 129, 200, 256, 300};

// The extra form has two images, and a gap between pixels.
static hl_value image(hl_layout *l) {
    const hl_case *c = l->c;
    const int64_t extra = c->flags & HL_CASE_EXTRA ? 1 : 0;
    const hl_shape shape = {c->type, 4, {1 + extra, c->heads, c->rows, c->length + 3 * extra}};
    return hl_graph_slice(l->graph, hl_case_numbers(l, shape, 1), 3, extra, c->length, 1);
}

// The other form has less padding before than after.
static hl_value pool(hl_layout *l) {
    const hl_case *c = l->c;
    const int32_t *p = c->params, before = c->flags & HL_CASE_OTHER ? p[PADDING] / 2 : p[PADDING];
    const hl_window window = {{p[HEIGHT], p[WIDTH]},
                              {p[STRIDE], p[STRIDE]},
                              {p[DILATION], p[DILATION]},
                              {before, before},
                              {p[PADDING], p[PADDING]}};
    const hl_reduction kind = (hl_reduction)c->op->kind;
    if (kind == HL_GREATEST)
        return hl_graph_pool(l->graph, kind, image(l), &window);
    const hl_value y = hl_graph_pool(l->graph, kind, hl_case_dequantized(l, image(l)), &window);
    return hl_case_quantize(l, y, hl_random_scale(l, c->type, p[POOL_EXPONENT]));
}

static void sweep_pool(hl_sweep *s, hl_type type) {
    static const int32_t windows[][PADDING + 1] = {
        {3, 3, 2, 1, 1}, {2, 2, 2, 1, 0}, {5, 5, 1, 1, 2}, {1, 4, 3, 1, 0},
        {3, 2, 1, 2, 1}, {2, 2, 1, 3, 5}, {5, 6, 1, 1, 0}};
    static const int32_t exponents[] = {0, 2, -2, 5, -5};
    for (size_t i = 0; i < 28; i++) {
        const int32_t *w = HL_CYCLE(windows, i);
        hl_sweep_next(s,
                      (hl_case){type, 6 + (int64_t)i % 9, HL_CYCLE(channels, i),
                                .heads = 5 + (int64_t)i % 2,
                                .params = {w[0], w[1], w[2], w[3], w[4], HL_CYCLE(exponents, i)}});
    }
}

static void sweep_sum(hl_sweep *s) {
    sweep_pool(s, HL_F32);
    sweep_pool(s, HL_U8);
    sweep_pool(s, HL_U16);
    hl_sweep_data(s, (hl_case){HL_U8, 6, 21, .heads = 5, .params = {2, 2, 2, 1, 0, -80}});
}

static void sweep_greatest(hl_sweep *s) {
    sweep_sum(s);
    sweep_pool(s, HL_I8);
    sweep_pool(s, HL_I16);
}

static hl_tolerance sum_tolerance(const hl_case *c) {
    // Each of up to 30 additions rounds, and terms may cancel.
    return c->type == HL_F32
               ? (hl_tolerance){.peak = 16 * HL_ULP, .absolute = HL_FLUSHED, .ieee = true}
               : hl_steps_tolerance(c->type);
}

// The size of a term of a sum, which for extreme data is that of the greatest scale of a row.
static int same_exponent(const hl_case *c, int operand, int64_t row) {
    return hl_row_exponent(c, operand, 0, true);
}

static double term_size(const hl_case *c, int64_t row, int64_t column) {
    return c->type == HL_F32 ? hl_row_scale(c, 0, 0) : 1;
}

// Weights add up to about 1. In the other form, some are negative or 0.
static hl_value resample(hl_layout *l) {
    const hl_case *c = l->c;
    const int32_t *p = c->params;
    const hl_value x = hl_case_dequantized(l, image(l));
    const int64_t sides[] = {1, c->heads, c->rows, c->length};
    int32_t indices[MOST_OUTPUTS * MOST_TAPS];
    float weights[MOST_OUTPUTS * MOST_TAPS];
    for (int32_t i = 0; i < p[COUNT] * p[TAPS]; i++) {
        const int32_t pick = (int32_t)(hl_random(&l->random) % 1000);
        indices[i] = (int32_t)(hl_random(&l->random) % sides[p[AXIS]]);
        weights[i] = (float)(c->flags & HL_CASE_OTHER ? pick / 100 * 100 - 300 : pick) / 700 /
                     (float)p[TAPS];
    }
    const hl_value y =
        hl_graph_resample(l->graph, x, (uint32_t)p[AXIS], p[COUNT], p[TAPS], indices, weights);
    return hl_case_quantize(l, y, hl_random_scale(l, (hl_type)p[TO], p[EXPONENT]));
}

static void sweep_resample(hl_sweep *s) {
    static const hl_type types[] = {HL_F32, HL_U8, HL_U16};
    static const int32_t taps[] = {2, 1, 2, 4, MOST_TAPS}, counts[] = {1, 13, 2, 30};
    static const int32_t exponents[] = {0, 1, -1, -3, 0, 4, -5};
    for (size_t i = 0; i < 180; i++)
        hl_sweep_next(s, (hl_case){HL_CYCLE(types, i / 20), 1 + (int64_t)i % 7,
                                   HL_CYCLE(channels, i), .heads = 1 + (int64_t)i % 13,
                                   .params = {(int32_t)HL_CYCLE(types, i / 60),
                                              1 + (int32_t)(i % 3), HL_CYCLE(counts, i / 3),
                                              HL_CYCLE(taps, i), HL_CYCLE(exponents, i)}});
    hl_sweep_data(s, (hl_case){HL_U8, 5, 40, .heads = 2, .params = {HL_U8, 2, 9, 2, -13}});
}

static hl_tolerance resample_tolerance(const hl_case *c) {
    return c->params[TO] == HL_F32
               ? (hl_tolerance){.peak = 2 * HL_ULP, .absolute = HL_FLUSHED, .ieee = true}
               : hl_steps_tolerance((hl_type)c->params[TO]);
}

#define POOL(title, reduction, sweeper)                                         \
    .name = (title), .build = pool, .sweep = (sweeper), .kind = (reduction),    \
    .params = {"height", "width", "stride", "dilation", "padding", "exponent"}, \
    .samples = HL_SAMPLES({HL_U8, 7, 40, .heads = 5, .params = {3, 3, 2, 1, 1}})
#define SUMS(tolerance) \
    .tolerance_of = (tolerance), .usual_size = term_size, .row_exponent = same_exponent
#define ENLARGE(title, from, to, width, axis)                                            \
    {(title), .c = {(from), (width), 21, .heads = 65, .params = {(to), (axis), 520, 2}}, \
     .elements = 520 * 21 * (width)}

const hl_case_op hl_image_family[] = {
    {POOL("pool_greatest", HL_GREATEST, sweep_greatest), .element_exponents = 125,
     .tolerance = {.absolute = DBL_MIN, .ieee = true}, // The sign of a zero or a NaN may differ.
     .benchmarks = HL_BENCHMARKS({"max pool U8 3x3 / 2, 112 x 112 x 64",
                                  .c = {HL_U8, 112, 64, .heads = 112, .params = {3, 3, 2, 1, 1}},
                                  .goal = 500, .elements = 56 * 56 * 64},
                                 {"max pool U8 5x5, 20 x 20 x 128",
                                  .c = {HL_U8, 20, 128, .heads = 20, .params = {5, 5, 1, 1, 2}},
                                  .elements = 20 * 20 * 128},
                                 {"max pool F32 3x3 / 2, 112 x 112 x 64",
                                  .c = {HL_F32, 112, 64, .heads = 112, .params = {3, 3, 2, 1, 1}},
                                  .elements = 56 * 56 * 64})},
    {POOL("pool_mean", HL_MEAN, sweep_sum), SUMS(sum_tolerance)},
    {POOL("pool_sum", HL_SUM, sweep_sum), SUMS(sum_tolerance)},
    {"resample", resample, sweep_resample, SUMS(resample_tolerance),
     .params = {"to", "axis", "count", "taps", "exponent"},
     .samples = HL_SAMPLES({HL_F32, 5, 40, .heads = 2, .params = {HL_F32, 2, 9, 2}},
                           {HL_U8, 5, 140, .heads = 2, .params = {HL_U16, 2, 3, 4}}),
     .benchmarks =
         HL_BENCHMARKS(ENLARGE("linear U8 to U16, 65 x 65 x 21 across", HL_U8, HL_U16, 65, 2),
                       ENLARGE("linear U16 to U8, 65 x 130 x 21 down", HL_U16, HL_U8, 130, 1),
                       ENLARGE("linear F32, 65 x 130 x 21 down", HL_F32, HL_F32, 130, 1))},
    {.name = NULL},
};
