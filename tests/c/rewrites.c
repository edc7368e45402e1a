// What the rewrites make of a graph, and that its result stays the same.
#include <math.h>
#include <stdio.h>

#include "cli/harness/layout.h"
#include "src/graph/build.h"
#include "src/rewrite/rewrite.h"
#include "tests/c/fixture.h"

enum { MOST_ELEMENTS = 8192, RANDOM_GRAPHS = 400 };

static fixture hvx, reference;

typedef struct builder {
    fixture *f;
    hl_graph *g;
    uint64_t random;
} builder;

typedef hl_value model_fn(builder *b);

static uint32_t below(builder *b, int64_t limit) {
    return hl_random(&b->random) % (uint32_t)limit;
}

static hl_value numbers(builder *b, hl_shape shape, bool constant) {
    static float floats[MOST_ELEMENTS], data[MOST_ELEMENTS];
    for (int64_t i = 0; i < hl_shape_elements(&shape); i++)
        floats[i] = hl_is_integer(shape.type) ? (float)below(b, 256) : uniform(&b->random);
    hl_convert(data, shape.type, floats, HL_F32, (size_t)hl_shape_elements(&shape));
    return constant ? hl_graph_constant(b->g, &shape, data) : input(b->f, shape, data);
}

static hl_value with(builder *b, hl_binary kind, hl_value x, double number) {
    return hl_graph_binary(b->g, kind, x,
                           hl_graph_scalar(b->g, HL_F32, hl_graph_shape(b->g, x)->rank, number));
}

static hl_value build(fixture *f, model_fn *model, uint64_t seed) {
    f->used = 0;
    return hl_graph_cast(f->graph, model(&(builder){f, f->graph, seed}), HL_F32);
}

static void expect_agreement(model_fn *model, uint64_t seed, float tolerance) {
    static float got[MOST_ELEMENTS], want[MOST_ELEMENTS];
    const hl_value y = build(&hvx, model, seed);
    OK(hl_graph_status(hvx.graph, &err));
    const int64_t count = hl_shape_elements(hl_graph_shape(hvx.graph, y));
    evaluate(&hvx, y, got);
    evaluate(&reference, build(&reference, model, seed), want);
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - want[i]) <= tolerance))
            fail_msg("seed %d, element %d: %g, not %g", (int)seed, (int)i, got[i], want[i]);
}

// `ops` lists what is left, but for constants, loads, stores and reshapes.
static void expect(model_fn *model, const char *ops, float tolerance) {
    static const char *const names[HL_OP_COUNT] = {
        [HL_OP_VIEW] = "view",         [HL_OP_CAST] = "cast",
        [HL_OP_UNARY] = "unary",       [HL_OP_BINARY] = "binary",
        [HL_OP_CLAMP] = "clamp",       [HL_OP_LAYER_NORM] = "layer_norm",
        [HL_OP_RMS_NORM] = "rms_norm", [HL_OP_SOFTMAX] = "softmax",
        [HL_OP_MATMUL] = "matmul",     [HL_OP_ATTENTION] = "attention",
        [HL_OP_CONCAT] = "concat",     [HL_OP_TABLE] = "table",
        [HL_OP_REDUCE] = "reduce",     [HL_OP_CONV] = "conv",
        [HL_OP_POOL] = "pool"};
    output(&hvx, build(&hvx, model, 1));
    OK(hl_graph_find_aliases(hvx.graph, &err));
    OK(hl_rewrite(hvx.graph, &err));
    char left[512] = "";
    for (size_t i = 0, at = 0; i < hvx.graph->nodes.count; i++) {
        const hl_node *node = &hvx.graph->nodes.items[i];
        const bool reshapes = node->op == HL_OP_VIEW &&
                              hl_strided_offset(&node->shape, node->strides, 1) <= 1 &&
                              hl_shape_elements(&node->shape) ==
                                  hl_shape_elements(hl_graph_shape(hvx.graph, node->inputs[0]));
        if (names[node->op] && !reshapes)
            at += (size_t)snprintf(left + at, sizeof left - at, "%s%s", at ? " " : "",
                                   names[node->op]);
    }
    assert_string_equal(left, ops);
    hl_graph_destroy(hvx.graph);
    OK(hl_graph_create(&hvx.graph, &err));
    expect_agreement(model, 1, tolerance);
}

static const uint32_t to_channels_last[] = {0, 2, 3, 1}, to_channels_first[] = {0, 3, 1, 2};
static const hl_window padded = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};

static hl_value conv_nchw(builder *b, hl_value x) {
    const hl_value w = numbers(b, SHAPE(HL_F32, 4, hl_graph_shape(b->g, x)->dims[1], 3, 3), true);
    const hl_value y =
        hl_graph_conv(b->g, hl_graph_transpose(b->g, x, to_channels_last),
                      hl_graph_transpose(b->g, w, to_channels_last), HL_NO_VALUE, &padded, 1);
    return hl_graph_transpose(b->g, y, to_channels_first);
}

static hl_value residual_block(builder *b) {
    const hl_value x =
        hl_graph_clamp(b->g, conv_nchw(b, numbers(b, SHAPE(HL_F32, 1, 3, 5, 6), false)), 0, 6);
    const hl_value gate = hl_graph_reduce(b->g, HL_MEAN, x, 12);
    const hl_value sum =
        hl_graph_binary(b->g, HL_ADD, x, conv_nchw(b, hl_graph_binary(b->g, HL_MUL, x, gate)));
    return conv_nchw(b, hl_graph_concat(b->g, (hl_value[]){sum, x}, 2, 1));
}

static void only_the_first_and_last_transposes_stay(void **state) {
    expect(residual_block, "view conv reduce binary conv binary concat conv view", 0.01f);
}

static hl_value batch_norm(builder *b, hl_value x, hl_shape each) {
    const hl_value mean = numbers(b, each, true), weight = numbers(b, each, true);
    const hl_value variance = with(b, HL_ADD, numbers(b, each, true), 2);
    return hl_graph_batch_norm(b->g, x, mean, variance, weight, numbers(b, each, true), 1e-5f);
}

static hl_value normed_conv(builder *b) {
    const hl_value x = conv_nchw(b, numbers(b, SHAPE(HL_F32, 1, 3, 5, 4), false));
    return hl_graph_clamp(b->g, batch_norm(b, x, SHAPE(HL_F32, 1, 4, 1, 1)), 0, 6);
}

static hl_value conv_normed_by_column(builder *b) {
    const hl_value x = conv_nchw(b, numbers(b, SHAPE(HL_F32, 1, 3, 5, 4), false));
    return batch_norm(b, x, SHAPE(HL_F32, 1, 1, 1, 4));
}

static hl_value normed_conv_that_is_used_twice(builder *b) {
    const hl_value x = conv_nchw(b, numbers(b, SHAPE(HL_F32, 1, 3, 5, 4), false));
    return hl_graph_binary(b->g, HL_SUB, batch_norm(b, x, SHAPE(HL_F32, 1, 4, 1, 1)), x);
}

static void a_convolution_absorbs_its_batch_norm(void **state) {
    expect(normed_conv, "view conv view", 0.01f);
    expect(conv_normed_by_column, "view conv binary binary view", 0.01f);
    expect(normed_conv_that_is_used_twice, "view conv binary binary binary view", 0.01f);
}

static hl_value spelt_out_layer(builder *b) {
    hl_graph *g = b->g;
    hl_value x = numbers(b, SHAPE(HL_F32, 3, 40), false);
    x = hl_graph_binary(g, HL_SUB, x, hl_graph_reduce(g, HL_MEAN, x, 2));
    const hl_value variance = hl_graph_reduce(g, HL_MEAN, with(b, HL_POW, x, 2), 2);
    x = hl_graph_binary(g, HL_DIV, x, hl_graph_unary(g, HL_SQRT, with(b, HL_ADD, variance, 1e-5)));
    x = hl_graph_binary(g, HL_MUL, x, numbers(b, SHAPE(HL_F32, 1, 40), true));
    x = hl_graph_binary(g, HL_ADD, x, numbers(b, SHAPE(HL_F32, 1, 40), true));
    const hl_value gate =
        with(b, HL_ADD, hl_graph_unary(g, HL_ERF, with(b, HL_DIV, x, M_SQRT2)), 1);
    x = with(b, HL_MUL, hl_graph_binary(g, HL_MUL, x, gate), 0.5);
    return hl_graph_binary(g, HL_MUL, hl_graph_unary(g, HL_SIGMOID, x), x);
}

static void norms_and_activations_are_recognised(void **state) {
    expect(spelt_out_layer, "layer_norm unary unary", 1e-5f);
}

static hl_value spelt_out_attention(builder *b, hl_type cache) {
    hl_graph *g = b->g;
    const hl_value q = numbers(b, SHAPE(HL_F32, 1, 4, 5, 16), false);
    const hl_value k = hl_graph_cast(g, numbers(b, SHAPE(cache, 1, 2, 9, 16), false), HL_F32);
    const hl_value v = hl_graph_cast(g, numbers(b, SHAPE(cache, 1, 2, 9, 8), false), HL_F32);
    const hl_value mask = hl_graph_cast(g, numbers(b, SHAPE(cache, 1, 1, 5, 9), false), HL_F32);
    const hl_value scores =
        hl_graph_binary(g, HL_ADD, with(b, HL_DIV, hl_graph_matmul(g, q, k), 4), mask);
    return hl_graph_matmul(g, hl_graph_softmax(g, scores, HL_NO_VALUE, 1),
                           hl_graph_transpose(g, v, (uint32_t[]){0, 1, 3, 2}));
}

static hl_value f16_attention(builder *b) {
    return spelt_out_attention(b, HL_F16);
}

static hl_value f32_attention(builder *b) {
    return spelt_out_attention(b, HL_F32);
}

static void attention_is_fused_as_far_as_its_types_allow(void **state) {
    expect(f16_attention, "attention", 2e-3f);
    expect(f32_attention, "matmul softmax view matmul", 2e-4f);
}

static hl_value rounded(builder *b, hl_value x, float scale, int32_t zero) {
    return hl_graph_dequantize(b->g, hl_graph_quantize(b->g, x, HL_I8, scale, zero), scale, zero);
}

static hl_value quantised_block(builder *b) {
    hl_graph *g = b->g;
    hl_value x = rounded(b, numbers(b, SHAPE(HL_F32, 1, 3, 5, 6), false), 0.01f, 3);
    x = rounded(b, conv_nchw(b, x), 0.05f, -2);
    const hl_value gate = rounded(b, hl_graph_unary(g, HL_SIGMOID, x), 1 / 256.0f, -128);
    const hl_value silu = rounded(b, hl_graph_binary(g, HL_MUL, x, gate), 0.03f, -100);
    const hl_value pooled =
        hl_graph_pool(g, HL_GREATEST, hl_graph_transpose(g, silu, to_channels_last), &padded);
    const hl_value sum =
        hl_graph_binary(g, HL_ADD, x, hl_graph_transpose(g, pooled, to_channels_first));
    return rounded(b, hl_graph_clamp(g, sum, 0, INFINITY), 0.05f, -128);
}

static void quantised_ops_stay_on_integers(void **state) {
    expect(quantised_block, "cast view conv table pool binary view cast", 0.11f);
}

// Ranks rows of 20 scores, which have ties, and reads some of the places.
static hl_value some_of_a_ranking(builder *b) {
    const hl_value scores =
        hl_graph_unary(b->g, HL_ROUND, with(b, HL_MUL, numbers(b, SHAPE(HL_F32, 6, 20), false), 5));
    const hl_value order = hl_graph_top_k(b->g, below(b, 2) ? HL_GREATEST : HL_LEAST, scores, 20);
    hl_value parts[2];
    for (int i = 0; i < 2; i++) {
        const int64_t strides[] = {20 * below(b, 3) + below(b, 2), below(b, 4)};
        parts[i] = hl_graph_view(b->g, order, 2, (int64_t[]){2, 3}, strides,
                                 20 * below(b, 2) + below(b, 20));
    }
    return hl_graph_concat(b->g, parts, 2, 1);
}

static void only_the_places_of_a_ranking_that_are_read_are_found(void **state) {
    hl_graph *g = hvx.graph;
    const hl_value order =
        hl_graph_top_k(g, HL_GREATEST, input(&hvx, SHAPE(HL_F32, 3, 64), NULL), 64);
    output(&hvx, hl_graph_slice(g, order, 1, 2, 4, 1));
    OK(hl_run_passes(g, &(hl_named_pass){"narrowing top-k", hl_narrow_top_k}, 1, &err));
    assert_int_equal(hl_dim(hl_graph_shape(g, order), -1), 6);
    hl_plan_destroy(plan(&hvx));
    for (uint64_t seed = 0; seed < 60; seed++)
        expect_agreement(some_of_a_ranking, seed, 0);
}

static hl_value any_transpose(builder *b, hl_value x, uint32_t rank) {
    uint32_t order[HL_MAX_RANK] = {0};
    for (uint32_t i = 0; i < rank; i++) {
        const uint32_t j = below(b, i + 1);
        order[i] = order[j];
        order[j] = i;
    }
    return hl_graph_transpose(b->g, x, order);
}

// Deals the small factors of the size out anew.
static hl_value any_reshape(builder *b, hl_value x, int64_t size) {
    int64_t dims[HL_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const uint32_t rank = 1 + below(b, HL_MAX_RANK);
    for (int64_t factor = 2; size > 1; factor++)
        for (; size % factor == 0; size /= factor)
            dims[below(b, rank)] *= factor;
    return hl_graph_reshape(b->g, x, rank, dims);
}

static hl_value any_step(builder *b, hl_value x) {
    hl_shape s = *hl_graph_shape(b->g, x);
    const uint32_t axis = below(b, s.rank), first = below(b, s.dims[axis]), step = 1 + below(b, 2);
    const bool may_grow = hl_shape_elements(&s) <= MOST_ELEMENTS / 4;
    switch (below(b, may_grow ? 10 : 6)) {
    case 0:
    case 1:
        return any_transpose(b, x, s.rank);
    case 2:
        return any_reshape(b, x, hl_shape_elements(&s));
    case 3:
        return hl_graph_slice(b->g, x, axis, first / 2, (s.dims[axis] - 1 - first / 2) / step + 1,
                              step);
    case 4:
        return hl_graph_binary(b->g, HL_XOR, x,
                               hl_graph_reduce(b->g, HL_GREATEST, x, below(b, 1 << s.rank)));
    case 5:
        for (uint32_t i = 0; i < s.rank; i++)
            s.dims[i] = below(b, 2) ? s.dims[i] : 1;
        return hl_graph_binary(b->g, HL_SUB, numbers(b, s, below(b, 2)), x);
    case 6:
        return hl_graph_concat(b->g, (hl_value[]){x, hl_graph_unary(b->g, HL_NEG, x)}, 2, axis);
    case 7:
        return hl_graph_gather(
            b->g, x,
            hl_graph_constant(b->g, &SHAPE(HL_I32, 3),
                              (int32_t[]){(int32_t)first, 0, (int32_t)first / 2}),
            axis);
    case 8:
        return hl_graph_pad(b->g, x, axis, step - 1, 1, hl_graph_scalar(b->g, s.type, s.rank, 7));
    default:
        s.dims[axis] = s.dims[axis] == 1 ? 3 : s.dims[axis];
        return hl_graph_expand(b->g, x, s.dims);
    }
}

static hl_value any_chain(builder *b) {
    static const hl_type types[] = {HL_U8, HL_I16, HL_I32, HL_I64};
    const hl_shape shape = SHAPE(types[below(b, 4)], 2, 3, 2, 5, 2, 3);
    hl_value x = numbers(b, shape, false);
    for (int i = 0; i < 10 && x != HL_NO_VALUE; i++)
        x = any_step(b, x);
    return x;
}

static void chains_of_views_and_ops_of_any_rank_are_exact(void **state) {
    for (uint64_t seed = 0; seed < RANDOM_GRAPHS; seed++)
        expect_agreement(any_chain, seed, 0);
}

static void constants_are_read_while_building(void **state) {
    const hl_value sizes = hl_graph_constant(hvx.graph, &SHAPE(HL_I64, 3), (int64_t[]){2, 3, 7});
    const int64_t *product =
        hl_graph_read(hvx.graph, hl_graph_reduce(hvx.graph, HL_PRODUCT, sizes, 1));
    assert_true(product && *product == 42);
    assert_null(hl_graph_read(
        hvx.graph, hl_graph_binary(hvx.graph, HL_ADD, sizes, input(&hvx, SHAPE(HL_I64, 3), NULL))));
    OK(hl_graph_status(hvx.graph, &err));
}

static int set_up(void **state) {
    hvx = open_fixture("threads", "2", NULL);
    reference = open_fixture("route", "reference", NULL);
    return 0;
}

static int tear_down(void **state) {
    close_fixture(&hvx);
    close_fixture(&reference);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_first_and_last_transposes_stay),
        cmocka_unit_test(a_convolution_absorbs_its_batch_norm),
        cmocka_unit_test(norms_and_activations_are_recognised),
        cmocka_unit_test(attention_is_fused_as_far_as_its_types_allow),
        cmocka_unit_test(quantised_ops_stay_on_integers),
        cmocka_unit_test(only_the_places_of_a_ranking_that_are_read_are_found),
        cmocka_unit_test(chains_of_views_and_ops_of_any_rank_are_exact),
        cmocka_unit_test(constants_are_read_while_building),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
