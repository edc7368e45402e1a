// Numbers that other backends get wrong, on the DSP.
#include <float.h>
#include <math.h>

#include "src/graph/numbers.h"
#include "tests/c/fixture.h"

enum { KEYS = 100, CHANNELS = 64, TOKENS = 3, F16_INFINITY = 0x7c00, F16_MINUS_INFINITY = 0xfc00 };

static fixture f;

static int set_up(void **state) {
    f = open_fixture("threads", "2", NULL);
    return 0;
}

static int tear_down(void **state) {
    close_fixture(&f);
    return 0;
}

static void silu_and_swiglu_are_right_from_minus_150_to_150(void **state) {
    enum { COUNT = 30001 };
    static float x[COUNT], twos[COUNT], silu[COUNT], swiglu[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = (float)(i - 15000) / 100; // With 88.45 and -88.45.
        twos[i] = 2;
    }
    evaluate(&f, hl_graph_unary(f.graph, HL_SILU, input(&f, SHAPE(HL_F32, COUNT), x)), silu);
    const hl_value gate = input(&f, SHAPE(HL_F32, COUNT), x);
    evaluate(&f, hl_graph_binary(f.graph, HL_SWIGLU, gate, input(&f, SHAPE(HL_F32, COUNT), twos)),
             swiglu);
    for (int i = 0; i < COUNT; i++) {
        const double want = x[i] / (1 + exp(-(double)x[i]));
        assert_true(fabs(silu[i] - want) <= 2e-6 * fabs(want) + FLT_MIN);
        assert_true(fabs(swiglu[i] - 2 * want) <= 4e-6 * fabs(want) + FLT_MIN);
    }
}

static void every_float16_converts_exactly(void **state) {
    enum { COUNT = 65536 };
    static uint16_t halves[COUNT], again[COUNT];
    static float wide[COUNT];
    for (int i = 0; i < COUNT; i++)
        halves[i] = (uint16_t)i;
    evaluate(&f, hl_graph_cast(f.graph, input(&f, SHAPE(HL_F16, COUNT), halves), HL_F32), wide);
    evaluate(&f, hl_graph_cast(f.graph, input(&f, SHAPE(HL_F32, COUNT), wide), HL_F16), again);
    for (int i = 0; i < COUNT; i++) {
        const int field = i >> 10 & 31, fraction = i & 1023;
        const float size =
            field == 31 ? INFINITY
                        : ldexpf((float)(fraction + (field ? 1024 : 0)), (field ? field : 1) - 25);
        if (field == 31 && fraction != 0)
            assert_true(isnan(wide[i]) && (again[i] & 0x7fff) > F16_INFINITY);
        else
            assert_true(wide[i] == (i >> 15 ? -size : size) && again[i] == i);
    }
}

static void a_huge_mask_does_not_erase_its_neighbours(void **state) {
    const hl_value x = input(&f, SHAPE(HL_F32, 4), (float[]){1000, NAN, 1000 + logf(3), 5});
    float y[4];
    evaluate(&f,
             hl_graph_softmax(f.graph, x,
                              input(&f, SHAPE(HL_F32, 4), (float[]){0, -INFINITY, 0, -FLT_MAX}), 1),
             y);
    assert_true(fabsf(y[0] - 0.25f) < 1e-4f && y[1] == 0 && fabsf(y[2] - 0.75f) < 1e-4f &&
                y[3] == 0);
}

typedef struct attention_data {
    float q[TOKENS][CHANNELS];
    uint16_t k[KEYS][CHANNELS], v[KEYS][CHANNELS], mask[TOKENS][KEYS];
} attention_data;

// Token 0 sees the even keys, token 1 sees all, and token 2 none.
static void make_attention(attention_data *d) {
    uint64_t random = 1;
    for (int i = 0; i < KEYS * CHANNELS; i++) {
        d->q[i / CHANNELS % TOKENS][i % CHANNELS] = uniform(&random);
        d->k[i / CHANNELS][i % CHANNELS] = hl_f32_to_f16(uniform(&random));
        d->v[i / CHANNELS][i % CHANNELS] = hl_f32_to_f16(uniform(&random));
    }
    for (int key = 0; key < KEYS; key++) {
        d->mask[0][key] = key % 2 ? F16_MINUS_INFINITY : 0;
        d->mask[1][key] = 0;
        d->mask[2][key] = F16_MINUS_INFINITY;
    }
}

static void attend(const attention_data *d, float scale, float y[TOKENS][CHANNELS]) {
    const hl_value q = input(&f, SHAPE(HL_F32, 1, 1, TOKENS, CHANNELS), d->q);
    const hl_value k = input(&f, SHAPE(HL_F16, 1, 1, KEYS, CHANNELS), d->k),
                   v = input(&f, SHAPE(HL_F16, 1, 1, KEYS, CHANNELS), d->v);
    evaluate(&f,
             hl_graph_attention(f.graph, q, k, v,
                                input(&f, SHAPE(HL_F16, 1, 1, TOKENS, KEYS), d->mask), scale),
             y);
}

static void masked_keys_do_not_change_a_bit(void **state) {
    static const uint16_t garbage[] = {0x7bff, F16_INFINITY, 0x7e00}; // 65504, infinity and NaN.
    static attention_data d;
    float clean[TOKENS][CHANNELS], y[TOKENS][CHANNELS];
    make_attention(&d);
    attend(&d, 0.5f, clean);
    for (size_t g = 0; g < sizeof garbage / sizeof *garbage; g++) {
        for (int i = 0; i < KEYS / 2 * CHANNELS; i++)
            d.k[i / CHANNELS * 2 + 1][i % CHANNELS] = d.v[i / CHANNELS * 2 + 1][i % CHANNELS] =
                garbage[g];
        attend(&d, 0.5f, y);
        assert_memory_equal(y[0], clean[0], sizeof y[0]);
        for (int i = 0; i < CHANNELS; i++)
            assert_true(y[0][i] != 0 && !isfinite(y[1][i]) == (g > 0) && y[2][i] == 0);
    }
}

static void huge_scores_pick_one_key(void **state) {
    static attention_data d;
    float y[TOKENS][CHANNELS];
    make_attention(&d);
    for (int i = 0; i < CHANNELS; i++)
        d.k[42][i] = hl_f32_to_f16(d.q[0][i]);
    for (int exponent = 4; exponent < 100; exponent += 7) {
        d.mask[0][42] = exponent < 16 ? 0 : 0xfbff; // -65504 is then less than its lead.
        attend(&d, ldexpf(1, exponent), y);
        for (int i = 0; i < CHANNELS; i++)
            assert_true(fabsf(y[0][i] - hl_f16_to_f32(d.v[42][i])) < 2e-4f);
    }
}

// Weights on a coarse grid, with scales of one size, lose nothing when they are packed.
static void check_weights(hl_type type) {
    enum { N = 70, K = 96 };
    static float values[N][K], x[K], first[N], second[N];
    static uint8_t plain[sizeof values], back[sizeof values];
    uint64_t random = type;
    for (int i = 0; i < N * K; i++) {
        values[i / K][i % K] = (float)(int)(uniform(&random) * 256) / 256;
        x[i % K] = uniform(&random);
    }
    const hl_shape shape = SHAPE(type, N, K);
    hl_convert(plain, type, values[0], HL_F32, N * K);
    const hl_memory w = place(&f, shape, plain);
    evaluate(&f,
             hl_graph_matmul(f.graph, input(&f, SHAPE(HL_F32, 1, K), x),
                             hl_graph_load_weights(f.graph, &w)),
             first);
    read_back(&w, back);
    assert_memory_equal(back, plain, hl_shape_bytes(&shape));

    // Row 1 takes the place of row 0, in memory that is packed.
    OK(hl_buffer_write(f.buffer, w.offset, plain + hl_row_bytes(&shape), hl_row_bytes(&shape),
                       &err));
    evaluate(&f,
             hl_graph_matmul(f.graph, input(&f, SHAPE(HL_F32, 1, K), x),
                             hl_graph_load_weights(f.graph, &w)),
             second);
    assert_true(second[0] == first[1] && second[0] != first[0]);
    assert_memory_equal(second + 1, first + 1, sizeof first - sizeof *first);

    // A plan that reads them as a table sees them plain.
    evaluate(&f,
             hl_graph_gather_rows(f.graph, hl_graph_load(f.graph, &w),
                                  input(&f, SHAPE(HL_I32, 1), &(int32_t){N - 1})),
             back);
    assert_memory_equal(back, plain + (N - 1) * hl_row_bytes(&shape), hl_row_bytes(&shape));
}

static void packed_weights_still_look_plain(void **state) {
    check_weights(HL_Q4_0);
    check_weights(HL_Q8_0);
    check_weights(HL_F16);
}

static void tied_weights_serve_as_a_table_too(void **state) {
    uint16_t ones[64][64];
    float y[64];
    for (int i = 0; i < 64 * 64; i++)
        ones[i / 64][i % 64] = hl_f32_to_f16(1);
    const hl_memory w = place(&f, SHAPE(HL_F16, 64, 64), ones);
    const hl_value row = hl_graph_gather_rows(f.graph, hl_graph_load_weights(f.graph, &w),
                                              input(&f, SHAPE(HL_I32, 1), NULL));
    evaluate(&f, hl_graph_matmul(f.graph, row, hl_graph_load_weights(f.graph, &w)), y);
    assert_true(fabsf(y[0] - 64) < 1e-3f && y[63] == y[0]);
}

static void a_row_gives_the_same_bits_alone_and_in_a_batch(void **state) {
    enum { M = 6, N = 200, K = 1056 };
    static float values[N][K], x[M][K], together[M][N], alone[N];
    static uint8_t plain[sizeof values];
    uint64_t random = 7;
    for (int i = 0; i < N * K; i++) {
        values[i / K][i % K] = uniform(&random);
        x[i / K % M][i % K] = uniform(&random);
    }
    for (const hl_type *type = (hl_type[]){HL_Q4_0, HL_Q8_0, HL_F16, HL_I32}; *type != HL_I32;
         type++) {
        hl_convert(plain, *type, values[0], HL_F32, N * K);
        const hl_memory w = place(&f, SHAPE(*type, N, K), plain);
        evaluate(&f,
                 hl_graph_matmul(f.graph, input(&f, SHAPE(HL_F32, M, K), x),
                                 hl_graph_load_weights(f.graph, &w)),
                 together);
        for (int row = 0; row < M; row++) {
            evaluate(&f,
                     hl_graph_matmul(f.graph, input(&f, SHAPE(HL_F32, 1, K), x[row]),
                                     hl_graph_load_weights(f.graph, &w)),
                     alone);
            assert_memory_equal(alone, together[row], sizeof alone);
        }
    }
}

// Their tiles are dealt out in one row, so the two workers part within the second.
static void projections_of_one_input_give_the_same_bits_alone_and_together(void **state) {
    enum { K = 64, MOST = 200, COUNT = 3 };
    static const int64_t widths[COUNT] = {130, MOST, 64};
    static uint8_t plain[MOST * K];
    float x[K], alone[COUNT][MOST], together[MOST];
    hl_memory w[COUNT], y[COUNT];
    uint64_t random = 3;
    random_numbers(&SHAPE(HL_F32, K), &random, x);
    for (int i = 0; i < COUNT; i++) {
        random_numbers(&SHAPE(HL_Q4_0, widths[i], K), &random, plain);
        w[i] = place(&f, SHAPE(HL_Q4_0, widths[i], K), plain);
        const hl_value row = input(&f, SHAPE(HL_F32, 1, K), x);
        evaluate(&f, hl_graph_matmul(f.graph, row, hl_graph_load_weights(f.graph, &w[i])),
                 alone[i]);
    }
    const hl_value row = input(&f, SHAPE(HL_F32, 1, K), x);
    hl_value products[COUNT];
    for (int i = 0; i < COUNT; i++)
        products[i] = hl_graph_matmul(f.graph, row, hl_graph_load_weights(f.graph, &w[i]));
    for (int i = 0; i < COUNT; i++)
        y[i] = output(&f, products[i]);
    hl_plan *p = plan(&f);
    OK(hl_plan_run(p, &err));
    hl_plan_destroy(p);
    for (int i = 0; i < COUNT; i++) {
        read_back(&y[i], together);
        assert_memory_equal(together, alone[i], (size_t)widths[i] * sizeof *together);
    }
}

static void a_nan_spoils_only_its_own_image(void **state) {
    const hl_value x =
        input(&f, SHAPE(HL_F32, 2, 2, 2), (float[]){1, 2, 3, NAN, 1e-20f, 2e-20f, 3e-20f, 4e-20f});
    const hl_value w =
        hl_graph_constant(f.graph, &SHAPE(HL_F32, 1, 1, 2), (float[]){0.3f, 0.71234f});
    const hl_value y = hl_graph_conv(f.graph, x, w, HL_NO_VALUE,
                                     &(hl_window){.strides = {1}, .dilations = {1}}, 1);
    float got[4];
    evaluate(&f, hl_graph_clamp(f.graph, y, 0, 6), got);
    assert_true(isnan(got[1]));
    assert_true(fabsf(got[2] / 1.72468e-20f - 1) < 1e-3f &&
                fabsf(got[3] / 3.74936e-20f - 1) < 1e-3f);
}

static const hl_window pointwise = {.strides = {1}, .dilations = {1}};

static void a_huge_channel_does_not_erase_the_others(void **state) {
    const hl_shape shape = SHAPE(HL_F32, 1, 1, 3);
    const float x[] = {1.234e6f, 0.577f, -0.319f}, w[] = {0.871e-6f, 0.713f, 0.447f};
    float got[3];
    evaluate(&f,
             hl_graph_conv(f.graph, input(&f, shape, x), hl_graph_constant(f.graph, &shape, w),
                           HL_NO_VALUE, &pointwise, 1),
             got);
    assert_true(fabsf(got[0] - (x[0] * w[0] + x[1] * w[1] + x[2] * w[2])) < 1e-3f);
    evaluate(&f,
             hl_graph_matmul(f.graph, input(&f, shape, x), hl_graph_constant(f.graph, &shape, w)),
             got);
    assert_true(fabsf(got[0] - (x[0] * w[0] + x[1] * w[1] + x[2] * w[2])) < 1e-3f);
    const hl_value ones = hl_graph_constant(f.graph, &SHAPE(HL_F32, 3, 1, 1), (float[]){1, 1, 1});
    evaluate(&f, hl_graph_conv(f.graph, input(&f, shape, x), ones, HL_NO_VALUE, &pointwise, 3),
             got);
    for (int i = 0; i < 3; i++)
        assert_true(fabsf(got[i] / x[i] - 1) < 1e-4f);
}

static void a_bias_may_cancel_a_sum_far_beyond_the_output_range(void **state) {
    const hl_shape shape = SHAPE(HL_U16, 1, 1, 2);
    const hl_value x =
        hl_graph_dequantize(f.graph, input(&f, shape, (uint16_t[]){60000, 50000}), 1, 0);
    const hl_value w = hl_graph_constant(f.graph, &SHAPE(HL_F32, 1, 1, 2), (float[]){127, 100});
    const hl_value bias = hl_graph_constant(f.graph, &SHAPE(HL_F32, 1), (float[]){-12600000});
    uint16_t got;
    evaluate(
        &f,
        hl_graph_quantize(f.graph, hl_graph_conv(f.graph, x, w, bias, &pointwise, 1), HL_U16, 1, 0),
        &got);
    assert_in_range(got, 19999, 20001);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(silu_and_swiglu_are_right_from_minus_150_to_150),
        TEST(every_float16_converts_exactly),
        TEST(a_huge_mask_does_not_erase_its_neighbours),
        TEST(masked_keys_do_not_change_a_bit),
        TEST(huge_scores_pick_one_key),
        TEST(packed_weights_still_look_plain),
        TEST(tied_weights_serve_as_a_table_too),
        TEST(a_huge_channel_does_not_erase_the_others),
        TEST(a_bias_may_cancel_a_sum_far_beyond_the_output_range),
        TEST(a_nan_spoils_only_its_own_image),
        TEST(a_row_gives_the_same_bits_alone_and_in_a_batch),
        TEST(projections_of_one_input_give_the_same_bits_alone_and_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
