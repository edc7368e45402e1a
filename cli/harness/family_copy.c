// The cases of copies between layouts and types.
#include "cli/harness/quantized.h"

enum { TO, LAYOUT, EXPONENT };         // The parameters of a conversion.
enum { AXIS, GAP = AXIS, OTHER_SIZE }; // Those of the rest.

enum { HUGE_EXPONENT = 100 };

// How the operand of a conversion, or its result, lies in memory.
typedef enum layout {
    DENSE,
    STRIDED,
    TRANSPOSED,
    STEPPED,
    REPEATED,
    SCATTERED,
    LAYOUT_COUNT
} layout;

static const hl_type elements[] = {HL_F32, HL_F16, HL_I32, HL_I64, HL_U8,
                                   HL_I8,  HL_U16, HL_I16, HL_BF16};
static const hl_type narrow[] = {HL_U8, HL_I8, HL_U16, HL_I16};
static const hl_type sizes[] = {HL_U8, HL_U16, HL_F32, HL_I64};
static const int64_t heights[] = {1, 3, 70, 2, 33, 300, 9};
static const int64_t lengths[] = {1, 3, 16, 21, 32, 127, 128, 129, 200, 64, 700};

static hl_value operand(hl_layout *l, hl_type type, float range) {
    const int64_t rows = l->c->rows, length = l->c->length;
    hl_graph *g = l->graph;
    switch ((layout)l->c->params[LAYOUT]) {
    case STRIDED:
        return hl_graph_slice(g, hl_case_numbers(l, hl_matrices(type, 1, rows, 3 * length), range),
                              3, length, length, 1);
    case TRANSPOSED:
        return hl_graph_transpose(g, hl_case_numbers(l, hl_matrices(type, 1, length, rows), range),
                                  (uint32_t[]){0, 1, 3, 2});
    case STEPPED:
        return hl_graph_slice(g, hl_case_numbers(l, hl_matrices(type, 1, rows, 3 * length), range),
                              3, 1, length, 3);
    case REPEATED:
        return hl_graph_expand(g, hl_case_numbers(l, hl_matrices(type, 1, rows, 1), range),
                               (int64_t[]){1, 1, rows, length});
    default:
        return hl_case_numbers(l, hl_matrices(type, 1, rows, length), range);
    }
}

// The store converts, as a cast does. A scattered one writes every second element.
static hl_value cast(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value x = operand(l, c->type, c->flags & HL_CASE_OTHER ? 300 : 70000);
    if (c->params[LAYOUT] != SCATTERED)
        return hl_graph_cast(l->graph, x, (hl_type)c->params[TO]);
    const hl_shape shape = hl_matrices((hl_type)c->params[TO], 1, c->rows, 2 * c->length);
    hl_memory memory = l->output = hl_layout_reserve(l, &shape, false);
    memory.shape.dims[3] /= 2;
    memory.strides[3] *= 2;
    hl_graph_store(l->graph, &memory, x);
    return HL_NO_VALUE;
}

static hl_case conversion(size_t i, hl_type from, hl_type to, int exponent) {
    return (hl_case){from, HL_CYCLE(heights, i), HL_CYCLE(lengths, i),
                     .params = {(int32_t)to, (int32_t)(i % LAYOUT_COUNT), exponent}};
}

static void sweep_cast(hl_sweep *s) {
    for (size_t i = 0; i < 5 * HL_COUNT_OF(elements) * HL_COUNT_OF(elements); i++)
        hl_sweep_next(s, conversion(i, HL_CYCLE(elements, i / 5),
                                    HL_CYCLE(elements, i / 5 / HL_COUNT_OF(elements)), 0));
    for (size_t i = 0; i < 2 * LAYOUT_COUNT; i++) // Longer than a stage.
        hl_sweep_next(s, (hl_case){HL_CYCLE(narrow, i / 2), 1 + (int64_t)i % 3, 9001,
                                   .params = {HL_I32, (int32_t)(i % LAYOUT_COUNT)}});
}

// The other form divides whole numbers by an even one, so that many quotients are exact ties.
static hl_value quantize(hl_layout *l) {
    const hl_case *c = l->c;
    hl_case_scale scale = hl_random_scale(l, c->type, c->params[EXPONENT]);
    if (!(c->flags & HL_CASE_OTHER))
        return hl_case_quantize(l, operand(l, HL_F32, ldexpf(1, c->params[EXPONENT])), scale);
    scale.scale = (float)(2 + 2 * (hl_random(&l->random) % 7));
    const hl_value whole = operand(l, hl_steps_in(c->type) == 256 ? HL_I8 : HL_I16, 0);
    return hl_case_quantize(l, hl_graph_cast(l->graph, whole, HL_F32), scale);
}

static hl_tolerance quantize_tolerance(const hl_case *c) {
    return (hl_tolerance){.steps = c->flags & HL_CASE_OTHER ? 0 : 1};
}

static hl_value dequantize(hl_layout *l) {
    const hl_value x = operand(l, l->c->type, 0);
    hl_case_scale scale = hl_random_scale(l, l->c->type, l->c->params[EXPONENT]);
    if (l->c->flags & HL_CASE_OTHER && l->c->params[EXPONENT] == HUGE_EXPONENT) // Most overflow.
        scale.scale = ldexpf(scale.scale, 33);
    return hl_case_dequantize(l, x, scale);
}

static void sweep_scales(hl_sweep *s) {
    static const int exponents[] = {0, -3, 7, -90, HUGE_EXPONENT};
    for (size_t i = 0; i < 96; i++)
        hl_sweep_next(s, conversion(i, HL_CYCLE(narrow, i / 24), HL_F32, HL_CYCLE(exponents, i)));
}

static hl_value requantize(hl_layout *l) {
    const hl_value x = hl_case_dequantized(l, operand(l, l->c->type, 0));
    return hl_case_quantize(l, x,
                            hl_random_scale(l, (hl_type)l->c->params[TO], l->c->params[EXPONENT]));
}

static void sweep_requantize(hl_sweep *s) {
    static const int exponents[] = {0, 1, -1, -2, -3, -4, 5, -9, -13, -20, 0, 20, -6};
    for (size_t i = 0; i < 160; i++)
        hl_sweep_next(s, conversion(i, HL_CYCLE(narrow, i / 10), HL_CYCLE(narrow, i / 40),
                                    HL_CYCLE(exponents, i)));
}

static hl_value transpose(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_shape shape = hl_matrices(c->type, c->heads, c->rows, c->length + c->params[GAP]);
    const hl_value x = hl_graph_slice(l->graph, hl_case_numbers(l, shape, 1), 3, 0, c->length, 1);
    return hl_graph_transpose(l->graph, x,
                              c->flags & HL_CASE_OTHER ? (uint32_t[]){0, 3, 1, 2}
                                                       : (uint32_t[]){0, 1, 3, 2});
}

static void sweep_transpose(hl_sweep *s) {
    static const int64_t sides[] = {2, 3, 5, 16, 21, 33, 64, 84, 129, 1100};
    const size_t count = HL_COUNT_OF(sides);
    for (size_t i = 0; i < HL_COUNT_OF(sizes) * (count * count - 1); i++) {
        const size_t shape = i / HL_COUNT_OF(sizes);
        hl_sweep_next(s, (hl_case){HL_CYCLE(sizes, i), sides[shape / count], sides[shape % count],
                                   .heads = 1 + (i % 7 == 0), .params = {i % 5 == 0 ? 3 : 0}});
    }
}

// A seeded layout of four axes: any order, steps and gaps, and in a source also axes that repeat.
static hl_memory any_layout(hl_layout *l, const hl_shape *shape, bool source, hl_memory *out_all) {
    // Not the seed of the data, which is not drawn while sizes are being learnt.
    uint64_t state = 2 * (uint64_t)l->c->params[LAYOUT] + source;
    uint32_t order[] = {0, 1, 2, 3};
    for (uint32_t i = 1; i < HL_COUNT_OF(order); i++) {
        const uint32_t j = hl_random(&state) % (i + 1), moved = order[j];
        order[j] = order[i];
        order[i] = moved;
    }
    int64_t strides[HL_COUNT_OF(order)], extent = 1;
    for (size_t i = 0; i < HL_COUNT_OF(order); i++) {
        const uint32_t pick = hl_random(&state) % 8;
        strides[order[i]] = source && pick == 0 ? 0 : pick == 1 ? 2 * extent : extent;
        extent = (pick == 1 ? 2 : 1) * extent * shape->dims[order[i]] + (pick == 2);
    }
    const hl_shape all = {shape->type, 1, {extent}};
    *out_all = source ? hl_layout_numbers(l, &all, false, 300) : hl_layout_reserve(l, &all, false);
    hl_memory memory = {out_all->buffer, out_all->offset, .shape = *shape};
    for (size_t axis = 0; axis < HL_COUNT_OF(order); axis++)
        memory.strides[axis] = strides[axis] * out_all->strides[0];
    return memory;
}

static hl_value relayout(hl_layout *l) {
    const hl_case *c = l->c;
    hl_shape shape = {c->type, 4, {c->columns, c->heads, c->rows, c->length}};
    hl_memory all;
    const hl_memory from = any_layout(l, &shape, true, &all);
    shape.type = (hl_type)c->params[TO];
    const hl_memory to = any_layout(l, &shape, false, &l->output);
    hl_graph_store(l->graph, &to, hl_graph_load(l->graph, &from));
    return HL_NO_VALUE;
}

static void sweep_relayout(hl_sweep *s) {
    static const int64_t longer[] = {1, 2, 17, 40, 130, 1, 1100}, shorter[] = {1, 3, 1, 2, 9};
    for (size_t i = 0; i < 256; i++)
        hl_sweep_next(
            s,
            (hl_case){HL_CYCLE(elements, i / 32), HL_CYCLE(shorter, i), HL_CYCLE(longer, i),
                      HL_CYCLE(shorter, i / 3) % 4, HL_CYCLE(shorter, i / 7),
                      .params = {(int32_t)HL_CYCLE(elements, i % 3 ? i / 4 : i / 32), (int32_t)i}});
}

// Joins a strided part and two dense ones. The extra form requantises them.
static hl_value concat(hl_layout *l) {
    const hl_case *c = l->c;
    const uint32_t axis = (uint32_t)c->params[AXIS];
    const bool quantized = c->flags & HL_CASE_EXTRA && (c->type == HL_U8 || c->type == HL_U16);
    hl_shape other = hl_matrices(c->type, 1, c->rows, c->length);
    other.dims[axis] = c->params[OTHER_SIZE];
    hl_value parts[3];
    for (size_t i = 0; i < HL_COUNT_OF(parts); i++) {
        parts[i] = i == 0 ? hl_case_strided(l, c->length) : hl_case_numbers(l, other, 1);
        parts[i] = quantized ? hl_case_dequantized(l, parts[i]) : parts[i];
    }
    const hl_value y = hl_graph_concat(l->graph, parts, HL_COUNT_OF(parts), axis);
    return quantized ? hl_case_quantize(l, y, hl_random_scale(l, c->type, 0)) : y;
}

static hl_tolerance concat_tolerance(const hl_case *c) {
    return (hl_tolerance){.steps =
                              c->flags & HL_CASE_EXTRA && (c->type == HL_U8 || c->type == HL_U16)};
}

static void sweep_concat(hl_sweep *s) {
    static const int32_t axes[] = {3, 2, 3, 1, 3}, others[] = {1, 16, 5};
    for (size_t i = 0; i < 128; i++)
        hl_sweep_next(s,
                      (hl_case){HL_CYCLE(sizes, i / 32), HL_CYCLE(heights, i), HL_CYCLE(lengths, i),
                                .params = {HL_CYCLE(axes, i), HL_CYCLE(others, i)}});
    for (size_t i = 0; i < 16; i++) // Enough rows for every phase.
        hl_sweep_next(s, (hl_case){HL_CYCLE(sizes, i / 4), 1100, HL_CYCLE(lengths, i % 5),
                                   .params = {3, HL_CYCLE(others, i)}});
}

static hl_value gather(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_shape shape = hl_matrices(c->type, c->heads, c->rows, c->length);
    const hl_shape list = {c->flags & HL_CASE_OTHER ? HL_I64 : HL_I32, 1, {c->params[OTHER_SIZE]}};
    const hl_value x = hl_case_numbers(l, shape, 1);
    const hl_value indices = hl_case_integers(l, list, 0, shape.dims[c->params[AXIS]] - 1);
    return hl_graph_gather(l->graph, x, indices, (uint32_t)c->params[AXIS]);
}

static void sweep_gather(hl_sweep *s) {
    static const int32_t counts[] = {1, 2, 9, 40, 7};
    for (size_t i = 0; i < 96; i++)
        hl_sweep_next(s, (hl_case){HL_CYCLE(sizes, i / 24), HL_CYCLE(heights, i % 5),
                                   HL_CYCLE(lengths, i), .heads = i % 7 == 0 ? 17 : 2,
                                   .params = {1 + (int32_t)(i % 3), HL_CYCLE(counts, i / 2)}});
}

#define CONVERSION(op, sweeper) \
    .name = #op, .build = (op), .sweep = (sweeper), .params = {"to", "layout", "exponent"}
#define TRANSPOSE(title, type, rows, length) {(title), .c = {(type), (rows), (length), .heads = 1}}

const hl_case_op hl_copy_family[] = {
    {CONVERSION(cast, sweep_cast), .element_exponents = 70,
     .samples = HL_SAMPLES({HL_I16, 5, 40, .params = {HL_I32, STRIDED}},
                           {HL_U8, 5, 40, .params = {HL_U8, REPEATED}})},
    {CONVERSION(quantize, sweep_scales), .tolerance_of = quantize_tolerance,
     .element_exponents = 125, .samples = HL_SAMPLES({HL_U8, .rows = 3, .length = 150}),
     .benchmarks =
         HL_BENCHMARKS({"quantize to U8", .c = {HL_U8, .rows = 192, .length = 640}, .goal = 200},
                       {"quantize to U16", .c = {HL_U16, .rows = 192, .length = 640}})},
    {CONVERSION(dequantize, sweep_scales), .samples = HL_SAMPLES({HL_U8, .rows = 3, .length = 150}),
     .benchmarks = HL_BENCHMARKS({"dequantize U8", .c = {HL_U8, .rows = 192, .length = 640}})},
    {CONVERSION(requantize, sweep_requantize), .tolerance = {.steps = 1},
     .samples = HL_SAMPLES({HL_U8, 9, 48, .params = {HL_U16, STRIDED}})},
    {"transpose", transpose, sweep_transpose, .params = {"gap"},
     .samples = HL_SAMPLES({HL_U8, 3, 200, .heads = 2}, {HL_F32, 150, 5, .heads = 1}),
     .benchmarks = HL_BENCHMARKS(TRANSPOSE("transpose U8, 3 x 102400", HL_U8, 3, 102400),
                                 TRANSPOSE("transpose F32, 3 x 102400", HL_F32, 3, 102400),
                                 TRANSPOSE("transpose U8, 8400 x 84", HL_U8, 8400, 84),
                                 TRANSPOSE("transpose U8, 84 x 8400", HL_U8, 84, 8400),
                                 TRANSPOSE("transpose U8, 16900 x 21", HL_U8, 16900, 21),
                                 TRANSPOSE("transpose U8, 21 x 16900", HL_U8, 21, 16900),
                                 TRANSPOSE("transpose F32, 8400 x 84", HL_F32, 8400, 84))},
    {"relayout", relayout, sweep_relayout, .params = {"to", "layout"}, .element_exponents = 70,
     .samples = HL_SAMPLES({HL_U8, 9, 40, 2, 3, .params = {HL_F16}})},
    {"concat", concat, sweep_concat, .tolerance_of = concat_tolerance, .params = {"axis", "other"},
     .samples = HL_SAMPLES({HL_U8, 40, 16, .params = {3, 16}}),
     .benchmarks = HL_BENCHMARKS({"concat U8, 3 x 16 channels",
                                  .c = {HL_U8, 6400, 16, .params = {3, 16}}, .elements = 6400 * 48},
                                 {"the same, requantised",
                                  .c = {HL_U8, 6400, 16, .flags = HL_CASE_EXTRA, .params = {3, 16}},
                                  .elements = 6400 * 48},
                                 {"the same, 3 x 64 channels",
                                  .c = {HL_U8, 6400, 64, .flags = HL_CASE_EXTRA, .params = {3, 64}},
                                  .elements = 6400 * 192})},
    {"gather", gather, sweep_gather, .params = {"axis", "count"},
     .samples = HL_SAMPLES({HL_U8, 5, 40, .heads = 2, .params = {2, 7}}),
     .benchmarks = HL_BENCHMARKS({"gather U8, 128 channels",
                                  .c = {HL_U8, 40, 128, .heads = 40, .params = {2, 80}},
                                  .elements = 40 * 80 * 128})},
    {.name = NULL},
};
