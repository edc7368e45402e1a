// The parts of a language model on QNN's simulator, against the reference route.
#include <math.h>

#include "src/graph/build.h"
#include "src/rewrite/rewrite.h"
#include "tests/c/fixture.h"

enum { MOST_ELEMENTS = 1 << 17 };

// FP16 has 11 bits, and results here are up to about 4, after a few roundings.
#define FP16_ERROR 8e-3f

static fixture qnn, reference;
static uint64_t seed;
static float got[MOST_ELEMENTS], want[MOST_ELEMENTS];

typedef hl_value model_fn(fixture *f, const void *how);

static const void *random_data(hl_shape shape) {
    static float floats[MOST_ELEMENTS], data[MOST_ELEMENTS];
    for (int64_t i = 0; i < hl_shape_elements(&shape); i++)
        floats[i] = uniform(&seed);
    hl_convert(data, shape.type, floats, HL_F32, (size_t)hl_shape_elements(&shape));
    return data;
}

static hl_value random_input(fixture *f, hl_shape shape) {
    return input(f, shape, random_data(shape));
}

static hl_value build(fixture *f, model_fn *model, const void *how) {
    hl_graph_destroy(f->graph); // A test that has failed may have left nodes.
    OK(hl_graph_create(&f->graph, &err));
    f->used = 0;
    seed = 1;
    const hl_value y = hl_graph_cast(f->graph, model(f, how), HL_F32);
    OK(hl_graph_status(f->graph, &err));
    return y;
}

static void expect_close(int64_t count, float tolerance) {
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - want[i]) <= tolerance))
            fail_msg("element %d: %g, not %g", (int)i, got[i], want[i]);
}

static uint64_t total(hl_total which) {
    return hl_report_total(qnn.backend, which);
}

// The backend has fallback=cpu, so a node that QNN declines fails the test.
static void expect(model_fn *model, const void *how, uint64_t qnn_runs, float tolerance) {
    const uint64_t before = total(HL_TOTAL_QNN_RUNS);
    const hl_value y = build(&qnn, model, how);
    const int64_t count = hl_shape_elements(hl_graph_shape(qnn.graph, y));
    evaluate(&qnn, y, got);
    evaluate(&reference, build(&reference, model, how), want);
    assert_int_equal(total(HL_TOTAL_QNN_RUNS) - before, qnn_runs);
    expect_close(count, tolerance);
}

// --- Weights ---

static hl_value product(fixture *f, const void *how) {
    const hl_shape *shape = how;
    const hl_memory w = place(f, *shape, random_data(*shape));
    const hl_value x = random_input(f, SHAPE(HL_F32, 2, 1, 3, hl_dim(shape, -1)));
    return hl_graph_matmul(f->graph, x, hl_graph_load_weights(f->graph, &w));
}

static void blocks_are_multiplied(void **state) {
    expect(product, &SHAPE(HL_Q4_0, 1, 1, 33, 96), 1, FP16_ERROR);
    expect(product, &SHAPE(HL_Q8_0, 1, 1, 7, 32), 1, FP16_ERROR);
}

static hl_value product_of_any_type(fixture *f, const void *how) {
    static float data[MOST_ELEMENTS];
    const hl_shape *shape = how;
    random_numbers(shape, &seed, data);
    const hl_memory w = place(f, *shape, data);
    const hl_value x = random_input(f, SHAPE(HL_F32, 2, 1, 3, hl_dim(shape, -1)));
    return hl_graph_matmul(f->graph, x, hl_graph_load_weights(f->graph, &w));
}

// Results are up to about 16.
static void weights_of_every_type_are_multiplied(void **state) {
    for (hl_type type = HL_Q4_1; hl_type_name(type); type++)
        expect(product_of_any_type, &SHAPE(type, 1, 1, 33, 256), 1, 4 * FP16_ERROR);
}

static void blocks_with_mins_or_small_groups_stay_quantised(void **state) {
    static const hl_type types[] = {HL_Q4_K, HL_Q6_K, HL_BF16};
    uint64_t bytes[3];
    for (int i = 0; i < 3; i++) {
        const uint64_t before = total(HL_TOTAL_QNN_CONTEXT_BYTES);
        expect(product_of_any_type, &SHAPE(types[i], 1, 1, 1024, 256), 1, 4 * FP16_ERROR);
        bytes[i] = total(HL_TOTAL_QNN_CONTEXT_BYTES) - before;
    }
    assert_in_range(bytes[0], 1, bytes[2] - 1024 * 256);
    assert_in_range(bytes[1], 1, bytes[2] - 1024 * 256 / 2);
}

static void blocks_stay_quantised(void **state) {
    static const hl_type types[] = {HL_Q4_0, HL_Q8_0, HL_F16};
    uint64_t bytes[3];
    for (int i = 0; i < 3; i++) {
        const uint64_t before = total(HL_TOTAL_QNN_CONTEXT_BYTES);
        expect(product, &SHAPE(types[i], 1, 1, 1024, 128), 1, 2 * FP16_ERROR);
        bytes[i] = total(HL_TOTAL_QNN_CONTEXT_BYTES) - before;
    }
    assert_in_range(bytes[0], 1, bytes[1] - 1024 * 128 / 3);
    assert_in_range(bytes[1], 1, bytes[2] - 1024 * 128 * 2 / 3);
}

static void a_plan_follows_its_weights(void **state) {
    const hl_shape shape = SHAPE(HL_F16, 2, 32);
    uint16_t halves[2 * 32] = {0};
    float x[32] = {3}, y[2];
    const hl_memory w = place(&qnn, shape, NULL);
    const hl_value weights = hl_graph_load_weights(qnn.graph, &w);
    const hl_memory result =
        output(&qnn, hl_graph_matmul(qnn.graph, input(&qnn, SHAPE(HL_F32, 1, 32), x), weights));
    hl_plan *p = plan(&qnn);
    const uint64_t before = total(HL_TOTAL_QNN_GRAPHS);
    for (int i = 0; i < 4; i++) {
        halves[32] = hl_f32_to_f16((float)(1 + i % 2));
        OK(hl_buffer_write(w.buffer, w.offset, halves, sizeof halves, &err));
        OK(hl_plan_run(p, &err));
        read_back(&result, y);
        assert_float_equal(y[1], (float)(3 * (1 + i % 2)), 0);
    }
    assert_int_equal(total(HL_TOTAL_QNN_GRAPHS) - before, 2);
    hl_plan_destroy(p);
}

// --- The KV cache ---

// A store of four rows, and a load of three axes. Its offset and strides count elements.
typedef struct cache {
    int64_t rows, width, indices[4];
    int64_t offset, dims[3], strides[3];
} cache;

// Negation keeps every bit, and gives QNN work on both sides of the cache.
static hl_value store_and_load(fixture *f, const void *how) {
    const cache *c = how;
    const hl_shape shape = SHAPE(HL_F16, c->rows, c->width);
    const hl_memory table = place(f, shape, random_data(shape));
    const hl_value x =
        hl_graph_unary(f->graph, HL_NEG, random_input(f, SHAPE(HL_F32, 4, c->width)));
    hl_graph_store_rows(f->graph, &table, x, input(f, SHAPE(HL_I64, 4), c->indices));
    const hl_memory part = {f->buffer,
                            table.offset + 2 * (uint64_t)c->offset,
                            SHAPE(HL_F16, c->dims[0], c->dims[1], c->dims[2]),
                            {2 * c->strides[0], 2 * c->strides[1], 2 * c->strides[2]}};
    return hl_graph_unary(f->graph, HL_NEG, hl_graph_load(f->graph, &part));
}

static void expect_cache(const cache *c, uint64_t qnn_runs) {
    static uint16_t ours[MOST_ELEMENTS], theirs[MOST_ELEMENTS];
    const size_t bytes = (size_t)(c->rows * c->width) * sizeof *ours;
    expect(store_and_load, c, qnn_runs, 0);
    OK(hl_buffer_read(qnn.buffer, 0, ours, bytes, &err));
    OK(hl_buffer_read(reference.buffer, 0, theirs, bytes, &err));
    assert_memory_equal(ours, theirs, bytes);
}

static void a_load_sees_the_rows_stored_in_the_same_graph(void **state) {
    static const cache cases[] = {
        // Heads of the first keys, with rows at and beyond the end of those.
        {64, 8, {0, 15, 16, 63}, 0, {2, 16, 4}, {4, 8, 1}},
        // More rows than FP16 can count.
        {6000, 2, {2049, 4097, 4999, 5001}, 0, {1, 5000, 2}, {0, 2, 1}},
        // The second sequence alone, and the second and third of four, with rows around them.
        {64, 8, {15, 16, 23, 24}, 16 * 8, {1, 8, 8}, {0, 8, 1}},
        {64, 8, {3, 23, 24, 32}, 16 * 8, {2, 8, 8}, {16 * 8, 8, 1}},
        {64, 8, {48, 39, 40, 16}, 16 * 8, {2, 8, 8}, {16 * 8, 8, 1}},
        // Transposed, so that a row is one element.
        {96000, 1, {5, 3040, 93031, 95999}, 0, {4, 8, 32}, {24000, 3000, 1}},
        // A part of each row.
        {16, 8, {1, 2, 7, 8}, 0, {1, 8, 3}, {0, 8, 1}},
    };
    for (size_t i = 0; i < HL_COUNT(cases); i++)
        expect_cache(&cases[i], 1);
}

static void a_load_from_the_middle_of_a_row_starts_another_graph(void **state) {
    expect_cache(&(cache){16, 8, {1, 2, 7, 8}, 4, {1, 8, 4}, {0, 8, 1}}, 2);
}

// --- RoPE and attention ---

typedef struct rotation {
    hl_rope_pairs pairs;
    int64_t first, length;
} rotation;

// The frequencies are powers of two, so that the reference's float32 angles are exact.
static hl_value rotate(fixture *f, const void *how) {
    static const int32_t positions[] = {0, 1, 255, 256, 2049, 8191, 131071, 16777215, -5, -70001};
    static const float frequencies[] = {-1,       1,       -0.25f,    0.25f,
                                        -0x1p-7f, 0x1p-7f, -0x1p-17f, 0x1p-17f};
    const rotation *r = how;
    hl_graph *g = f->graph;
    const hl_value at = hl_graph_cast(g, input(f, SHAPE(HL_I32, 10), positions), HL_F32);
    const hl_value angles =
        hl_graph_binary(g, HL_MUL, HL_RESHAPE(g, at, 10, 1, 1),
                        hl_graph_constant(g, &SHAPE(HL_F32, 1, 1, 8), frequencies));
    const hl_value cos = hl_graph_unary(g, HL_COS, angles), sin = hl_graph_unary(g, HL_SIN, angles);
    return hl_graph_rope(g, r->pairs, random_input(f, SHAPE(HL_F32, 10, 3, r->length)), cos, sin,
                         r->first);
}

static void rope_is_right_at_any_position(void **state) {
    expect(rotate, &(rotation){HL_ROPE_ADJACENT, 0, 8}, 1, FP16_ERROR);
    expect(rotate, &(rotation){HL_ROPE_HALVES, 0, 8}, 1, FP16_ERROR);
    expect(rotate, &(rotation){HL_ROPE_ADJACENT, 2, 13}, 1, FP16_ERROR);
}

typedef struct heads {
    int64_t batches, kv_batches, heads, kv_heads;
    bool masked;
} heads;

// With a mask, the first token sees no key, and none sees the last key, which is huge.
static hl_value attend(fixture *f, const void *how) {
    enum { TOKENS = 3, KEYS = 5, CHANNELS = 16 };
    const heads *h = how;
    hl_graph *g = f->graph;
    float mask[TOKENS * KEYS], sizes[KEYS] = {1, 1, 1, 1, h->masked ? 60000 : 1};
    for (int i = 0; i < TOKENS * KEYS; i++)
        mask[i] = i % KEYS < 2 * (i / KEYS) ? uniform(&seed) : -INFINITY;
    const hl_value q = random_input(f, SHAPE(HL_F32, h->batches, h->heads, TOKENS, CHANNELS));
    const hl_value k = random_input(f, SHAPE(HL_F16, h->kv_batches, h->kv_heads, KEYS, CHANNELS));
    const hl_value v = random_input(f, SHAPE(HL_F16, h->kv_batches, h->kv_heads, KEYS, 8));
    const hl_value keys =
        hl_graph_binary(g, HL_MUL, k, input(f, SHAPE(HL_F32, 1, 1, KEYS, 1), sizes));
    const hl_value halves =
        hl_graph_cast(g, input(f, SHAPE(HL_F32, 1, 1, TOKENS, KEYS), mask), HL_F16);
    return hl_graph_attention(g, q, hl_graph_cast(g, keys, HL_F16), v,
                              h->masked ? halves : HL_NO_VALUE, 0.9f);
}

static void attention_shares_heads_and_ignores_masked_keys(void **state) {
    expect(attend, &(heads){1, 1, 6, 2, true}, 1, FP16_ERROR);
    expect(attend, &(heads){4, 2, 2, 1, true}, 1, FP16_ERROR);
    expect(attend, &(heads){2, 1, 3, 3, false}, 1, FP16_ERROR);
}

// --- Splitting heads ---

enum { HEADS = 4, KV_HEADS = 2, HEAD = 8, TOKENS = 3, WIDTH = 32 };

static hl_value project(fixture *f, hl_value x, hl_type type, int64_t count) {
    const hl_shape shape = SHAPE(type, 1, 1, count * HEAD, WIDTH);
    const hl_value w = hl_graph_constant(f->graph, &shape, random_data(shape));
    return HL_RESHAPE(f->graph, hl_graph_matmul(f->graph, x, w), 2, TOKENS, count, HEAD);
}

static hl_value layer(fixture *f, const void *how) {
    static const uint32_t heads_first[] = {0, 2, 1, 3};
    hl_graph *g = f->graph;
    const hl_value x = random_input(f, SHAPE(HL_F32, 2, 1, TOKENS, WIDTH));
    const hl_value cos = random_input(f, SHAPE(HL_F32, 1, TOKENS, 1, HEAD));
    const hl_value sin = random_input(f, SHAPE(HL_F32, 1, TOKENS, 1, HEAD));
    const hl_value past = random_input(f, SHAPE(HL_F32, 2, KV_HEADS, 2, HEAD));
    hl_value qkv[3];
    for (int i = 0; i < 3; i++) {
        qkv[i] = project(f, x, i == 0 ? HL_Q4_0 : HL_F32, i == 0 ? HEADS : KV_HEADS);
        if (i < 2)
            qkv[i] = hl_graph_rope(g, HL_ROPE_HALVES, hl_graph_rms_norm(g, qkv[i], 0), cos, sin, 0);
        qkv[i] = hl_graph_transpose(g, qkv[i], heads_first);
        if (i > 0)
            qkv[i] = hl_graph_concat(g, (hl_value[]){past, qkv[i]}, 2, 2);
    }
    output(f, qkv[1]); // The keys are also needed whole.
    const hl_value mask = random_input(f, SHAPE(HL_F32, 1, HEADS, 1, 2 + TOKENS));
    if (*(const bool *)how)
        return hl_graph_attention(g, qkv[0], qkv[1], qkv[2], mask, 0.5f);
    const hl_value weights = hl_graph_softmax(g, hl_graph_matmul(g, qkv[0], qkv[1]), mask, 0.5f);
    return hl_graph_matmul(g, weights, hl_graph_transpose(g, qkv[2], (uint32_t[]){0, 1, 3, 2}));
}

static int count_ops(const hl_graph *graph, hl_op op, uint64_t *macs) {
    int count = 0;
    for (const hl_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++) {
        count += node->op == op;
        *macs += node->op == op ? hl_node_macs(graph, node) : 0;
    }
    return count;
}

static void heads_are_split_up_to_the_weights_and_no_bit_changes(void **state) {
    for (int fused = 0; fused < 2; fused++) {
        const bool is_fused = fused;
        evaluate(&reference, build(&reference, layer, &is_fused), want);
        const hl_memory result = output(&reference, build(&reference, layer, &is_fused));
        hl_graph *g = reference.graph;
        uint64_t before = 0, after = 0, other = 0;
        count_ops(g, HL_OP_MATMUL, &before);
        OK(hl_run_passes(g, &(hl_named_pass){"splitting heads", hl_split_heads}, 1, &err));
        assert_int_equal(count_ops(g, fused ? HL_OP_ATTENTION : HL_OP_SOFTMAX, &other), HEADS);
        assert_int_equal(count_ops(g, HL_OP_ROPE, &other), HEADS + KV_HEADS);
        assert_int_equal(count_ops(g, HL_OP_MATMUL, &after),
                         (fused ? 1 : 3) * HEADS + 2 * KV_HEADS);
        assert_int_equal(after, before);
        hl_plan *p = plan(&reference);
        OK(hl_buffer_fill(result.buffer, result.offset, 0, hl_shape_bytes(&result.shape), &err));
        OK(hl_plan_run(p, &err));
        hl_plan_destroy(p);
        read_back(&result, got);
        expect_close(hl_shape_elements(&result.shape), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_multiplied),
        cmocka_unit_test(blocks_stay_quantised),
        cmocka_unit_test(weights_of_every_type_are_multiplied),
        cmocka_unit_test(blocks_with_mins_or_small_groups_stay_quantised),
        cmocka_unit_test(a_plan_follows_its_weights),
        cmocka_unit_test(a_load_sees_the_rows_stored_in_the_same_graph),
        cmocka_unit_test(a_load_from_the_middle_of_a_row_starts_another_graph),
        cmocka_unit_test(rope_is_right_at_any_position),
        cmocka_unit_test(attention_shares_heads_and_ignores_masked_keys),
        cmocka_unit_test(heads_are_split_up_to_the_weights_and_no_bit_changes),
    };
    qnn = open_fixture("route", "qnn", "fallback", "cpu", NULL);
    reference = open_fixture("route", "reference", NULL);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    close_fixture(&qnn);
    close_fixture(&reference);
    return failures;
}
