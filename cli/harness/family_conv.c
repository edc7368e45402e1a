// The cases of convolutions, and of matmuls on integers. A case's type is that of the activations.
// It has `rows` images of `length` channels, and `columns` output channels.
#include <math.h>
#include <stdlib.h>

#include "cli/harness/family.h"

enum { HEIGHT, WIDTH, SIZE, STRIDE, DILATION, PADDING, GROUPS, WEIGHTS };
#define PARAMS {"height", "width", "size", "stride", "dilation", "padding", "groups", "weights"}

enum { PLAIN, TRANSPOSED };

typedef enum weights {
    SYMMETRIC,  // 8 bits, with a scale for each output.
    ASYMMETRIC, // 8 bits, with one zero.
    FLOATS,
    LOADED, // Not constant: floats, or quantised as the activations are.
    WEIGHTS_COUNT,
} weights;

static float range_of(hl_type type) {
    return type == HL_U8 || type == HL_I8 ? 255 : 65535;
}

static int32_t zero_of(const hl_case *c, float share) {
    return (int32_t)(share * range_of(c->type)) - (c->type == HL_I8    ? 128
                                                   : c->type == HL_I16 ? 32768
                                                                       : 0);
}

// About -1 to 1.
static hl_value activations(hl_layout *l, hl_shape shape, float zero_share) {
    if (shape.type == HL_F32)
        return hl_case_numbers(l, shape, 1);
    const hl_value codes = hl_case_integers(l, shape, zero_of(l->c, 0), zero_of(l->c, 1));
    return hl_graph_dequantize(l->graph, codes, 2 / range_of(shape.type),
                               zero_of(l->c, zero_share));
}

// The sizes of its rows differ, as those of a trained layer do.
static hl_value constant_weights(hl_layout *l, hl_shape shape, weights kind, int64_t depth) {
    const int64_t count = (int64_t)hl_shape_bytes(&shape) / (int64_t)sizeof(float);
    float *w = malloc((size_t)count * sizeof *w);
    for (int64_t i = 0; w && i < count; i++) {
        const uint32_t pick = l->c->data == HL_DATA_FULL_SCALE ? 254 : hl_random(&l->random);
        const float size = 1 / (float)(1 + i / depth % 3) / 128;
        w[i] = kind == SYMMETRIC    ? (float)((int)(pick % 255) - 127) * size
               : kind == ASYMMETRIC ? (float)((int)(pick % 256) - 100) / 128
                                    : ((float)(pick % 100001) - 50000) / 400 * size;
    }
    const hl_value value = w ? hl_graph_constant(l->graph, &shape, w) : HL_NO_VALUE;
    free(w);
    return value;
}

static hl_value weights_of(hl_layout *l, hl_shape shape, int64_t depth) {
    const weights kind = (weights)l->c->params[WEIGHTS];
    shape.type = kind == LOADED ? l->c->type : HL_F32;
    return kind == LOADED ? activations(l, shape, 0.55f) : constant_weights(l, shape, kind, depth);
}

// The range is that of the sums, so that few results saturate.
static hl_value result(hl_layout *l, hl_value y, int64_t depth) {
    const hl_case *c = l->c;
    const float reach =
        c->data == HL_DATA_FULL_SCALE ? 3 * (float)depth : 2 * sqrtf((float)depth) + 1;
    if (c->flags & HL_CASE_OTHER)
        y = hl_graph_clamp(l->graph, y, -reach / 8, INFINITY);
    return c->type == HL_F32 ? y
                             : hl_graph_quantize(l->graph, y, c->type,
                                                 2 * reach / range_of(c->type), zero_of(c, 0.45f));
}

static hl_value bias_of(hl_layout *l, hl_shape shape) {
    return l->c->flags & HL_CASE_EXTRA ? constant_weights(l, shape, FLOATS, 1) : HL_NO_VALUE;
}

static int64_t depth_of(const hl_case *c) {
    return c->length / c->params[GROUPS] * c->params[SIZE] * c->params[SIZE];
}

static hl_value conv(hl_layout *l) {
    const hl_case *c = l->c;
    const int32_t *p = c->params;
    const hl_window window = {.strides = {p[STRIDE], p[STRIDE]},
                              .dilations = {p[DILATION], p[DILATION]},
                              .before = {p[PADDING], c->op->kind == TRANSPOSED ? -1 : p[PADDING]},
                              .after = {p[PADDING], p[PADDING]}};
    const hl_value x =
        activations(l, (hl_shape){c->type, 4, {c->rows, p[HEIGHT], p[WIDTH], c->length}}, 0.4f);
    const hl_value w =
        weights_of(l, (hl_shape){HL_F32, 4, {c->columns, p[SIZE], p[SIZE], c->length / p[GROUPS]}},
                   depth_of(c));
    const hl_value bias = bias_of(l, (hl_shape){HL_F32, 1, {c->columns}});
    const hl_value y = (c->op->kind == TRANSPOSED ? hl_graph_conv_transposed : hl_graph_conv)(
        l->graph, x, w, bias, &window, p[GROUPS]);
    return result(l, y, depth_of(c));
}

static hl_value quantized_matmul(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value x =
        activations(l, (hl_shape){c->type, 4, {2, c->heads, c->rows, c->length}}, 0.4f);
    const hl_value w = weights_of(
        l, (hl_shape){HL_F32, 4, {1 + c->rows % 2, c->heads, c->columns, c->length}}, c->length);
    const hl_value y = hl_graph_matmul(l->graph, x, w),
                   bias = bias_of(l, hl_matrices(HL_F32, 1, 1, c->columns));
    return result(l, bias == HL_NO_VALUE ? y : hl_graph_binary(l->graph, HL_ADD, y, bias),
                  c->length);
}

static hl_value gemm(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value x = activations(l, hl_matrices(c->type, 1, c->rows, c->length), 0.4f);
    return result(
        l,
        hl_graph_matmul(l->graph, x,
                        weights_of(l, hl_matrices(HL_F32, 1, c->columns, c->length), c->length)),
        c->length);
}

// Weights of an odd depth are constants.
static hl_value integer_matmul(hl_layout *l) {
    const hl_case *c = l->c;
    const bool is_signed = c->flags & HL_CASE_OTHER;
    const hl_value x = hl_case_integers(l, hl_matrices(c->type, c->heads, c->rows, c->length),
                                        zero_of(c, 0), zero_of(c, 1));
    const hl_shape w = hl_matrices(is_signed ? HL_I8 : HL_U8,
                                   c->flags & HL_CASE_EXTRA ? c->heads : 1, c->columns, c->length);
    return hl_graph_matmul(
        l->graph, x,
        c->length % 2 ? hl_case_constant(l, w, 1)
                      : hl_case_integers(l, w, is_signed ? -128 : 0, is_signed ? 127 : 255));
}

// Floats have 15 bits below the largest of their image, which poison would make NaN as a whole.
static hl_tolerance tolerance(const hl_case *c) {
    return (hl_tolerance){.peak = 5e-4,
                          .rms = 1e-4,
                          .absolute = HL_FLUSHED,
                          .steps = range_of(c->type) > 255 ? 2 : 1};
}

static double usual_size(const hl_case *c, int64_t row, int64_t column) {
    return sqrt((double)depth_of(c)) / 2;
}

static void visit(hl_sweep *sweep, hl_case c, size_t i) {
    static const hl_type types[] = {HL_U8, HL_F32, HL_U16, HL_U8, HL_I8, HL_F32, HL_I16};
    c.type = c.type == HL_F32 ? HL_CYCLE(types, i) : c.type;
    c.params[WEIGHTS] = (int32_t)(i / 2 % WEIGHTS_COUNT);
    c.flags = (unsigned)(i * 5 / 3 % 8);
    c.data = i % 11 == 10 ? HL_DATA_FULL_SCALE : HL_DATA_TYPICAL;
    hl_sweep_one(sweep, c);
}

static hl_case image_case(size_t i, int64_t groups, int64_t inputs, int64_t outputs) {
    static const int32_t sizes[] = {3, 1, 3, 2, 5}, strides[] = {1, 1, 2, 1, 3, 1, 2, 1, 1},
                         widths[] = {1, 4, 7, 8, 16, 9, 12, 33, 5, 2, 6, 70, 3};
    const int32_t size = HL_CYCLE(sizes, i), dilation = i % 17 < 4 ? 2 : 1,
                  span = (size - 1) * dilation + 1;
    const int32_t padding = i % 19 == 0 ? span
                            : i % 3     ? span / 2
                                        : 0,
                  least = span - 2 * padding > 0 ? span - 2 * padding : 1;
    return (hl_case){.rows = 1 + (i % 6 == 0),
                     .length = groups * inputs,
                     .columns = groups * outputs,
                     .params = {least + (int32_t)(i % 4), least - 1 + HL_CYCLE(widths, i), size,
                                HL_CYCLE(strides, i), dilation, padding, (int32_t)groups}};
}

static void sweep_conv(hl_sweep *sweep) {
    static const int64_t inputs[] = {3, 8, 1, 16, 43, 64, 129},
                         outputs[] = {1, 32, 8, 31, 33, 64, 96, 128, 65, 129, 161};
    for (size_t i = 0; i < 240; i++)
        visit(sweep,
              image_case(i, i % 8 == 7 ? 3 : 1, HL_CYCLE(inputs, i + i / 7),
                         HL_CYCLE(outputs, i + i / 11)),
              i);
}

static void sweep_depthwise(hl_sweep *sweep) {
    static const int64_t channels[] = {2, 31, 33, 64, 65, 127, 128, 129};
    for (size_t i = 0; i < 160; i++)
        visit(sweep, image_case(i, HL_CYCLE(channels, i + i / 8), 1, 1), i);
}

static void sweep_transposed(hl_sweep *sweep) {
    for (size_t i = 0; i < 56; i++) {
        const int32_t n = (int32_t)i, groups = 1 + n % 3 / 2;
        visit(
            sweep,
            (hl_case){.rows = 1,
                      .length = 6,
                      .columns = 10,
                      .params = {3, 2 + n % 5, 1 + n % 4, 1 + n % 3, 1 + n % 5 / 4, n % 2, groups}},
            i);
    }
}

static hl_case matmul_case(size_t i, hl_type type) {
    static const int64_t rows[] = {1, 4, 15, 16, 33}, depths[] = {1, 7, 8, 32, 127, 129, 400},
                         columns[] = {1, 32, 33, 64, 128, 130};
    return (hl_case){type, HL_CYCLE(rows, i), HL_CYCLE(depths, i), HL_CYCLE(columns, i),
                     .heads = 1 + (int64_t)i % 4 / 2};
}

static void sweep_matmul(hl_sweep *sweep) {
    static const hl_type types[] = {HL_U8, HL_U16, HL_I8, HL_U8, HL_I16};
    for (size_t i = 0; i < 100; i++)
        visit(sweep, matmul_case(i, HL_CYCLE(types, i / 3)), i);
}

static void sweep_integer_matmul(hl_sweep *sweep) {
    for (size_t i = 0; i < 56; i++)
        hl_sweep_next(sweep, matmul_case(i, i % 3 ? HL_U8 : HL_I8));
}

#define LAYER(type, side, inputs, outputs, size, groups, weights) \
    {                                                             \
        type, 1, inputs, outputs, .params = {                     \
            side,                                                 \
            side,                                                 \
            size,                                                 \
            1,                                                    \
            1,                                                    \
            (size) / 2,                                           \
            groups,                                               \
            weights                                               \
        }                                                         \
    }

const hl_case_op hl_conv_family[] = {
    {"conv", conv, sweep_conv, .tolerance_of = tolerance, .usual_size = usual_size,
     .params = PARAMS,
     .samples =
         HL_SAMPLES(LAYER(HL_U8, 5, 8, 40, 3, 2, SYMMETRIC), LAYER(HL_F32, 4, 8, 40, 1, 1, FLOATS),
                    LAYER(HL_U16, 4, 6, 9, 3, 1, LOADED)),
     .benchmarks =
         HL_BENCHMARKS({"conv 3x3 A8W8, 28x28x128", LAYER(HL_U8, 28, 128, 128, 3, 1, SYMMETRIC),
                        244, 0, 256, .macs = true},
                       {"conv 3x3 A8W8, 80x80x16", LAYER(HL_U8, 80, 16, 16, 3, 1, SYMMETRIC), 0, 0,
                        256, .macs = true},
                       {"conv 1x1 A8W8, 80x80x64", LAYER(HL_U8, 80, 64, 64, 1, 1, SYMMETRIC), 0, 0,
                        256, .macs = true},
                       {"conv 3x3 A16W8, 28x28x128", LAYER(HL_U16, 28, 128, 128, 3, 1, SYMMETRIC),
                        0, 0, 128, .macs = true},
                       {"conv 3x3 float, 28x28x128", LAYER(HL_F32, 28, 128, 128, 3, 1, FLOATS), 0,
                        0, 128, .macs = true})},
    {"depthwise", conv, sweep_depthwise, .tolerance_of = tolerance, .usual_size = usual_size,
     .params = PARAMS,
     .samples = HL_SAMPLES(LAYER(HL_U8, 5, 40, 40, 3, 40, SYMMETRIC),
                           LAYER(HL_F32, 5, 70, 70, 3, 70, FLOATS)),
     .benchmarks =
         HL_BENCHMARKS({"depthwise 3x3 A8W8, 56x56x128",
                        LAYER(HL_U8, 56, 128, 128, 3, 128, SYMMETRIC), 44, 40, 0, .macs = true},
                       {"depthwise 5x5 A8W8, 56x56x128",
                        LAYER(HL_U8, 56, 128, 128, 5, 128, SYMMETRIC), .macs = true},
                       {"depthwise 3x3 A16W8, 56x56x128",
                        LAYER(HL_U16, 56, 128, 128, 3, 128, SYMMETRIC), 0, 0, 0, .macs = true},
                       {"depthwise 3x3 float, 56x56x128",
                        LAYER(HL_F32, 56, 128, 128, 3, 128, FLOATS), 0, 0, 0, .macs = true})},
    {"conv_transposed", conv, sweep_transposed, .kind = TRANSPOSED, .tolerance_of = tolerance,
     .usual_size = usual_size, .params = PARAMS,
     .samples = HL_SAMPLES(LAYER(HL_U8, 3, 4, 4, 2, 1, SYMMETRIC))},
    {"quantized_matmul", quantized_matmul, sweep_matmul, .tolerance_of = tolerance,
     .params = PARAMS, .samples = HL_SAMPLES({HL_U8, 3, 40, 33, 2, .params[WEIGHTS] = LOADED})},
    {"quantized_gemm", gemm, sweep_matmul, .tolerance_of = tolerance, .params = PARAMS,
     .samples = HL_SAMPLES({HL_U8, 16, 40, 33, .heads = 1}),
     .benchmarks = HL_BENCHMARKS({"GEMM u8 x s8, 784x128x1152",
                                  {HL_U8, 784, 1152, 128, .heads = 1},
                                  244,
                                  240,
                                  256,
                                  .macs = true})},
    {"integer_matmul", integer_matmul, sweep_integer_matmul,
     .samples = HL_SAMPLES({HL_U8, 3, 40, 33, .heads = 2})},
    {.name = NULL},
};
