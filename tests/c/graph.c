// The builder, the verifier, the rewrites, and the reference route on results known by hand.
#include <math.h>

#include "src/rewrite/rewrite.h"
#include "tests/c/fixture.h"

static fixture f;

static int set_up(void **state) {
    f = open_fixture("route", "reference", NULL);
    return 0;
}

static int tear_down(void **state) {
    close_fixture(&f);
    return 0;
}

static hl_value any(hl_shape shape) {
    return input(&f, shape, NULL);
}

static void expect_refusal(hl_value value, hl_status status, const char *words) {
    assert_int_equal(value, HL_NO_VALUE);
    check_fails(hl_graph_status(f.graph, &err), status, words);
    hl_graph_destroy(f.graph);
    OK(hl_graph_create(&f.graph, &err));
}

static void the_builder_refuses_what_does_not_fit(void **state) {
    const hl_shape m23 = SHAPE(HL_F32, 2, 3);
    hl_graph_origin(f.graph, "layer7", "Gemm");
    expect_refusal(hl_graph_matmul(f.graph, any(m23), any(SHAPE(HL_F16, 2, 4))), HL_INVALID,
                   "Gemm 'layer7': matmul: f32[2, 3] and f16[2, 4] do not fit");
    expect_refusal(hl_graph_binary(f.graph, HL_ADD, any(m23), any(SHAPE(HL_F32, 2, 2))), HL_INVALID,
                   "broadcast");
    expect_refusal(hl_graph_binary(f.graph, (hl_binary)77, any(m23), any(m23)), HL_INVALID,
                   "not an hl_binary");
    expect_refusal(hl_graph_unary(f.graph, HL_SIN, any(SHAPE(HL_I32, 2))), HL_INVALID,
                   "no integers");
    expect_refusal(hl_graph_unary(f.graph, HL_SIN, 12345), HL_INVALID, "not a value");
    expect_refusal(hl_graph_cast(f.graph, any(m23), HL_Q4_0), HL_INVALID, "multiple of 32");
    expect_refusal(hl_graph_quantize(f.graph, any(m23), HL_U8, 1, 256), HL_INVALID,
                   "must fit in u8");
    expect_refusal(hl_graph_quantize(f.graph, any(m23), HL_U8, NAN, 0), HL_INVALID,
                   "must be positive");
    expect_refusal(hl_graph_dequantize(f.graph, any(m23), 1, 0), HL_INVALID, "a quantised type is");
    expect_refusal(hl_graph_slice(f.graph, any(m23), 1, 1, 2, 2), HL_INVALID, "has no 2 elements");
    expect_refusal(hl_graph_transpose(f.graph, any(m23), (uint32_t[]){1, 1}), HL_INVALID,
                   "each axis");
    expect_refusal(hl_graph_reduce(f.graph, HL_ARG_LEAST, any(m23), 3), HL_INVALID, "set of axes");
    expect_refusal(hl_graph_concat(f.graph, (hl_value[]){any(m23), any(SHAPE(HL_F32, 2, 2))}, 2, 0),
                   HL_INVALID, "only along the axis");
    const hl_shape image = SHAPE(HL_F32, 1, 2, 3);
    expect_refusal(hl_graph_conv(f.graph, any(image), any(SHAPE(HL_F32, 4, 3, 3)), HL_NO_VALUE,
                                 &(hl_window){.strides = {1}, .dilations = {1}}, 1),
                   HL_INVALID, "does not fit in a size of 2");
    expect_refusal(
        hl_graph_conv_transposed(f.graph, any(image), any(image), HL_NO_VALUE, &(hl_window){0}, 1),
        HL_INVALID, "do not suit");
    expect_refusal(hl_graph_resample(f.graph, any(m23), 0, 1, 1, (int32_t[]){2}, (float[]){1}),
                   HL_INVALID, "the index 2");
    expect_refusal(hl_graph_reshape(f.graph, any(m23), 1, (int64_t[]){5}), HL_INVALID,
                   "cannot reshape");
    expect_refusal(hl_graph_view(f.graph, any(m23), 1, (int64_t[]){3}, (int64_t[]){2}, 2),
                   HL_INVALID, "lie within");
    expect_refusal(hl_graph_view(f.graph, any(m23), 1, (int64_t[]){3}, (int64_t[]){INT64_MAX}, 0),
                   HL_INVALID, "lie within");
    expect_refusal(hl_graph_rms_norm(f.graph, any(m23), -1), HL_INVALID, "epsilon");
    expect_refusal(any(SHAPE(HL_F32, 2, 0)), HL_INVALID, "from 1 to 2^48");
    expect_refusal(any(SHAPE(HL_F32, INT64_MAX, INT64_MAX)), HL_INVALID, "from 1 to 2^48");
    expect_refusal(any((hl_shape){HL_F32, 9, {1}}), HL_INVALID, "rank");
    hl_memory odd = place(&f, m23, NULL);
    odd.offset += 2;
    expect_refusal(hl_graph_load(f.graph, &odd), HL_INVALID, "multiple of 4");
}

static void a_plan_needs_its_memory(void **state) {
    hl_plan *made;
    f.used = FIXTURE_BYTES - 8;
    any(SHAPE(HL_F32, 3));
    check_fails(hl_plan_create(f.backend, f.graph, &made, &err), HL_INVALID, "needs 12 bytes");
    assert_null(made);
    check_fails(hl_buffer_fill(f.buffer, UINT64_MAX, 0, 2, &err), HL_INVALID,
                "do not lie in a buffer");
}

static void the_hvx_route_says_why_it_declines(void **state) {
    hl_graph_origin(f.graph, "wide", "Relu");
    hl_memory gaps = hl_dense_memory(f.buffer, 0, &SHAPE(HL_F32, 2, 2, 2, 2, 2));
    gaps.strides[0] *= 2;
    hl_graph_load(f.graph, &gaps);
    OK(hl_route_accepts("reference", f.graph, &err));
    check_fails(hl_route_accepts("hvx", f.graph, &err), HL_UNSUPPORTED, "Relu 'wide': a rank of 5");
}

static void the_verifier_sees_a_damaged_graph(void **state) {
    const hl_value y = hl_graph_unary(f.graph, HL_SIN, any(SHAPE(HL_F32, 4)));
    OK(hl_graph_verify(f.graph, "building", &err));
    f.graph->nodes.items[y].shape.dims[0] = 5;
    check_fails(hl_graph_verify(f.graph, "a pass", &err), HL_INVALID, "f32[5] should be f32[4]");
    f.graph->nodes.items[y].inputs[0] = y;
    check_fails(hl_graph_verify(f.graph, "a pass", &err), HL_INVALID, "after a pass");
}

static void rewrites_share_fuse_and_keep_the_result(void **state) {
    const hl_value x = input(&f, SHAPE(HL_F32, 1, 2), (float[]){3, -4});
    const hl_value w = input(&f, SHAPE(HL_F32, 2, 2), (float[]){1, 2, 3, 4});
    const hl_value gain = hl_graph_constant(f.graph, &SHAPE(HL_F32, 1, 2), (float[]){2, 3});
    const hl_value same_gain = hl_graph_constant(f.graph, &SHAPE(HL_F32, 1, 2), (float[]){2, 3});
    const hl_value normed =
        hl_graph_binary(f.graph, HL_MUL, hl_graph_rms_norm(f.graph, x, 0), gain);
    const hl_value sum = hl_graph_binary(f.graph, HL_ADD, hl_graph_unary(f.graph, HL_COS, gain),
                                         hl_graph_matmul(f.graph, normed, w));
    const hl_value gate =
        hl_graph_unary(f.graph, HL_SILU, hl_graph_unary(f.graph, HL_COS, same_gain));
    hl_graph_unary(f.graph, HL_SIN, x); // Unused.
    const hl_memory y = output(&f, hl_graph_binary(f.graph, HL_MUL, sum, gate));
    OK(hl_graph_find_aliases(f.graph, &err));
    OK(hl_rewrite(f.graph, &err));
    // x, w, the gain, its cosine, the SiLU of that, the norm, the matmul, the product and the
    // store.
    assert_int_equal(f.graph->nodes.count, 9);

    float got[2];
    hl_plan *made = plan(&f);
    OK(hl_plan_run(made, &err));
    hl_plan_destroy(made);
    read_back(&y, got);
    const double rms = sqrt(12.5), products[] = {(6 - 24) / rms, (18 - 48) / rms};
    for (int i = 0; i < 2; i++) {
        const double c = cos(2 + i);
        assert_true(fabs(got[i] - (products[i] + c) * c / (1 + exp(-c))) < 1e-5);
    }
}

static void reference_attention_is_right_by_hand(void **state) {
    const hl_value q = input(&f, SHAPE(HL_F32, 1, 1, 2, 1), (float[]){logf(3), 1});
    const hl_value k = input(&f, SHAPE(HL_F32, 1, 1, 3, 1), (float[]){0, 1, NAN});
    const hl_value v = input(&f, SHAPE(HL_F32, 1, 1, 3, 1), (float[]){4, 8, NAN});
    const hl_value mask = input(&f, SHAPE(HL_F32, 1, 1, 2, 3),
                                (float[]){0, 0, -INFINITY, -INFINITY, -INFINITY, -INFINITY});
    float got[2];
    evaluate(&f, hl_graph_attention(f.graph, q, k, v, mask, 1), got);
    assert_true(fabsf(got[0] - 7) < 1e-6f);
    assert_true(got[1] == 0);
}

static void edges_are_right_by_hand(void **state) {
    static const float wanted[][7] = {[HL_EDGE_REPEAT] = {1, 1, 1, 2, 3, 3, 3},
                                      [HL_EDGE_REFLECT] = {3, 2, 1, 2, 3, 2, 1},
                                      [HL_EDGE_SYMMETRIC] = {2, 1, 1, 2, 3, 3, 2},
                                      [HL_EDGE_WRAP] = {2, 3, 1, 2, 3, 1, 2}};
    for (hl_edge kind = 0; kind < HL_COUNT(wanted); kind++) {
        const hl_value x = input(&f, SHAPE(HL_F32, 3), (float[]){1, 2, 3});
        float got[7];
        evaluate(&f, hl_graph_pad_edges(f.graph, x, 0, 2, 2, kind), got);
        assert_memory_equal(got, wanted[kind], sizeof got);
    }
}

static void composed_ops_refuse_what_is_out_of_range(void **state) {
    const hl_shape line = SHAPE(HL_F32, 4), image = SHAPE(HL_F32, 1, 4, 1);
    const hl_resize tiny = {HL_RESIZE_LINEAR, .antialias = true, .axes = {{1, 1e30, .start = 0}}};
    expect_refusal(hl_graph_pad_edges(f.graph, any(line), 0, INT64_MAX, 1, HL_EDGE_WRAP),
                   HL_INVALID, "under 2^31");
    expect_refusal(hl_graph_resize(f.graph, any(line), (int64_t[]){0}, &(hl_resize){0}), HL_INVALID,
                   "out of range");
    expect_refusal(hl_graph_resize(f.graph, any(line), (int64_t[]){1}, &tiny), HL_INVALID, "taps");
    expect_refusal(hl_graph_log_softmax(f.graph, any(line), 40), HL_INVALID, "no axis 40");
    expect_refusal(hl_graph_pool_padded_mean(f.graph, any(image),
                                             &(hl_window){{2}, {1}, {1}, {0}, {0}}, (int32_t[]){1}),
                   HL_INVALID, "overhang");
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(the_builder_refuses_what_does_not_fit),
        TEST(a_plan_needs_its_memory),
        TEST(the_hvx_route_says_why_it_declines),
        TEST(the_verifier_sees_a_damaged_graph),
        TEST(rewrites_share_fuse_and_keep_the_result),
        TEST(reference_attention_is_right_by_hand),
        TEST(edges_are_right_by_hand),
        TEST(composed_ops_refuse_what_is_out_of_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
