// The quantiser's parts: its fast evaluation against the plain one, its observers and its rounding.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/histogram.h"
#include "src/quantize/host/host.h"
#include "src/quantize/rounding.h"
#include "tests/c/fixture.h"

static uint64_t seed = 1;

static int32_t between(int32_t least, int32_t most) {
    return least + (int32_t)((uniform(&seed) + 1) * 1e6f) % (most - least + 1);
}

typedef struct trial {
    hl_graph *graph;
    float memory[1 << 18];
    size_t used;
} trial;

static trial t;

static void start(void) {
    OK(hl_graph_create(&t.graph, &err));
    t.used = 0;
}

static hl_value random_value(hl_shape shape, float size, bool constant) {
    float *x = t.memory + t.used;
    const hl_memory memory = hl_dense_memory(NULL, t.used * sizeof *x, &shape);
    t.used += (size_t)hl_shape_elements(&shape);
    assert_true(t.used <= HL_COUNT(t.memory));
    for (int64_t i = 0; i < hl_shape_elements(&shape); i++)
        x[i] = size * uniform(&seed);
    return constant ? hl_graph_constant(t.graph, &shape, x) : hl_graph_load(t.graph, &memory);
}

// Numbers agree within `absolute` + `relative` times their size. Other types agree exactly.
static void check_node(qz_host *host, hl_value value, double absolute, double relative) {
    const hl_node *node = &t.graph->nodes.items[value];
    const void *x[HL_MAX_INPUTS] = {NULL};
    OK(qz_host_advance(host, value, &err));
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++)
        x[i] = qz_host_data(host, node->inputs[i]);
    float *want = malloc(hl_shape_bytes(&node->shape));
    const float *got = qz_host_data(host, value);
    OK(hl_node_evaluate(t.graph, node, x, want, NULL, &err));
    if (node->shape.type != HL_F32)
        assert_memory_equal(got, want, hl_shape_bytes(&node->shape));
    for (int64_t i = 0; node->shape.type == HL_F32 && i < hl_shape_elements(&node->shape); i++)
        assert_true(got[i] == want[i] || (isnan(got[i]) && isnan(want[i])) ||
                    fabsf(got[i] - want[i]) <= absolute + relative * fabsf(want[i]));
    free(want);
}

// The second run has other inputs, and finds constant weights packed.
static void check(double absolute, double relative) {
    qz_host *host;
    OK(hl_graph_status(t.graph, &err));
    OK(qz_host_create(t.graph, &host, &err));
    for (int run = 0; run < 2; run++) {
        qz_host_start(host, (uint8_t *)t.memory);
        for (hl_value i = 0; i < t.graph->nodes.count; i++)
            if (t.graph->nodes.items[i].inputs[0] != HL_NO_VALUE)
                check_node(host, i, absolute, relative);
        for (size_t i = 0; i < t.used; i++)
            t.memory[i] = -t.memory[i];
    }
    qz_host_destroy(host);
    hl_graph_destroy(t.graph);
}

// A float32 sum of n terms below 1 is off by far less than n roundings of its size, about sqrt(n).
static double error_of_sum(int64_t terms) {
    return 2e-7 * (double)(terms + 1);
}

static void matmuls_agree_with_the_plain_ones(void **state) {
    for (int i = 0; i < 60; i++) {
        const int64_t m = between(1, i % 4 ? 14 : 110), n = between(1, 70),
                      k = between(1, i % 3 ? 20 : 400), sets = between(1, 2);
        start();
        const hl_value x = random_value(SHAPE(HL_F32, sets * between(1, 2), m, k), 1, false);
        hl_graph_matmul(t.graph, x, random_value(SHAPE(HL_F32, sets, n, k), 1, i % 2));
        check(error_of_sum(k), 0);
    }
}

static hl_window random_window(void) {
    hl_window w = {0};
    for (int axis = 0; axis < 2; axis++) {
        w.sizes[axis] = between(1, 3);
        w.strides[axis] = between(1, 2);
        w.dilations[axis] = between(1, 2);
        w.before[axis] = between(0, 3);
        w.after[axis] = between(0, 3);
    }
    return w;
}

static void convolutions_and_pools_agree_with_the_plain_ones(void **state) {
    for (int i = 0; i < 90; i++) {
        const bool depthwise = i % 3 == 0;
        const int64_t groups = between(1, depthwise ? 70 : 3),
                      each = depthwise ? 1 : between(1, 26),
                      outputs = groups * (depthwise ? 1 : between(1, 35));
        const hl_window window = random_window();
        start();
        const hl_value x = random_value(
            SHAPE(HL_F32, between(1, 2), between(5, 9), between(5, 9), groups * each), 1, false);
        const hl_value w =
            random_value(SHAPE(HL_F32, outputs, window.sizes[0], window.sizes[1], each), 1, i % 2);
        const hl_value bias = i % 5 ? random_value(SHAPE(HL_F32, outputs), 1, true) : HL_NO_VALUE;
        hl_graph_conv(t.graph, x, w, bias, &window, groups);
        hl_graph_pool(t.graph, HL_GREATEST, x, &window);
        check(error_of_sum(9 * each), 0);
    }
}

static void broadcasts_and_codings_agree_exactly(void **state) {
    for (int i = 0; i < 200; i++) {
        hl_shape a = SHAPE(HL_F32, between(1, 3), between(1, 3), between(1, 3), between(1, 9)),
                 b = a;
        for (uint32_t axis = 0; axis < a.rank; axis++) {
            const int32_t which = between(0, 3);
            a.dims[axis] = which == 0 ? 1 : a.dims[axis];
            b.dims[axis] = which == 1 ? 1 : b.dims[axis];
        }
        start();
        const hl_value x = random_value(a, 40, false);
        t.memory[0] = (float[]){NAN, INFINITY, 0.375f, 0.125f, 1e30f}[i % 5]; // Two are ties.
        hl_graph_binary(t.graph, (hl_binary)(i % 4), x, random_value(b, 1, false));
        hl_graph_clamp(t.graph, x, -3, 7);
        const int32_t zero = between(0, 255);
        hl_graph_dequantize(t.graph,
                            hl_graph_quantize(t.graph, x, i % 2 ? HL_U8 : HL_U16, 0.25f, zero),
                            0.1f, zero);
        check(0, 0);
    }
}

static void activations_agree_from_minus_150_to_150(void **state) {
    start();
    const hl_value x = random_value(SHAPE(HL_F32, 30001), 150, false);
    t.memory[0] = NAN;
    hl_graph_unary(t.graph, HL_SILU, x);
    hl_graph_unary(t.graph, HL_SIGMOID, x);
    check(1e-35, 1e-6); // A few roundings, and results that are all but subnormal.
    start();
    hl_graph_unary(t.graph, HL_HARD_SWISH, random_value(SHAPE(HL_F32, 1001), 5, false));
    check(3e-7, 3e-7); // Its gate cancels near -3.
}

enum { NUMBERS = 200000 };

static double coding_error(const float *x, qz_range range) {
    const qz_coding c = qz_coding_over(range, 8, 1e-12f);
    double sum = 0;
    for (int i = 0; i < NUMBERS; i++) {
        const int32_t steps = hl_quantize_number(x[i], c.type, c.quant) - c.quant.zero;
        sum += pow((double)steps * c.quant.scale - x[i], 2);
    }
    return sum;
}

static void observers_do_what_their_names_say(void **state) {
    static float x[NUMBERS];
    static qz_histogram h;
    for (int i = 0; i < NUMBERS; i++) // Laplace's distribution, with a longer upper tail.
        x[i] = logf(fabsf(uniform(&seed)) + 1e-9f) * (i % 2 ? 1.0f : -3.0f);
    qz_range_extend(&h.range, x, NUMBERS);
    qz_histogram_add(&h, x, NUMBERS);

    const qz_range kept = qz_percentile_range(&h, 99);
    int below = 0, above = 0;
    for (int i = 0; i < NUMBERS; i++) {
        below += x[i] < kept.low;
        above += x[i] > kept.high;
    }
    assert_in_range(below, 950, 1000);
    assert_in_range(above, 950, 1000);

    const double least = coding_error(x, qz_least_error_range(&h, 8));
    assert_true(least < 0.97 * coding_error(x, h.range));
    for (int low = 6; low <= 10; low++)
        for (int high = 6; high <= 10; high++)
            assert_true(least <=
                        1.02 * coding_error(x, (qz_range){h.range.low * (float)low / 10,
                                                          h.range.high * (float)high / 10}));
}

enum { TAPS = 3, CHANNELS = 250, DEPTH = TAPS * CHANNELS, ROWS = 8, VECTORS = 1500 };
static float vectors[VECTORS][DEPTH], weights[ROWS][DEPTH], scales[ROWS];
static int8_t codes[ROWS][DEPTH];

// The squared error of the results, once the bias has been corrected.
static double result_error(const qz_matrix *w, const qz_moments *m) {
    double squares = 0;
    for (size_t row = 0; row < ROWS; row++) {
        const double correction = qz_mean_loss(w, row, m);
        double sum = 0;
        for (int v = 0; v < VECTORS; v++) {
            double error = correction;
            for (int i = 0; i < DEPTH; i++)
                error += ((double)codes[row][i] * scales[row] - weights[row][i]) * vectors[v][i];
            sum += error;
            squares += error * error;
        }
        assert_true(fabs(sum / (double)VECTORS) < 1e-3 * fabs(correction) + 1e-4);
    }
    return squares;
}

static void feedback_cancels_errors_where_inputs_move_together(void **state) {
    for (int v = 0; v < VECTORS; v++) // A channel's taps are alike, and far from 0.
        for (int i = 0; i < DEPTH; i++)
            vectors[v][i] = i < CHANNELS ? 1000 + uniform(&seed)
                                         : vectors[v][i - CHANNELS] + 0.05f * uniform(&seed);
    for (int row = 0; row < ROWS; row++) {
        scales[row] = 1.0f / (float)QZ_MOST_CODE;
        for (int i = 0; i < DEPTH; i++)
            weights[row][i] = i == 5 ? 0 : uniform(&seed);
    }
    qz_moments m;
    assert_true(qz_moments_start(&m, TAPS, CHANNELS, true));
    for (int v = 0; v < VECTORS; v += 100)
        assert_true(qz_moments_add(&m, vectors[v], 100));
    assert_true(m.block < DEPTH && fabs(qz_covariance(&m, DEPTH - 1, DEPTH - 2) - 1.0 / 3) < 0.03);

    const qz_matrix w = {ROWS, DEPTH, weights[0], scales, codes[0]};
    qz_round_to_nearest(&w);
    const double plain = result_error(&w, &m);
    assert_true(qz_round_with_feedback(&w, &m, true));
    assert_true(result_error(&w, &m) < plain / 2); // Of three errors, about one is left.
    assert_int_equal(codes[0][5], 0);
    qz_moments_release(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matmuls_agree_with_the_plain_ones),
        cmocka_unit_test(convolutions_and_pools_agree_with_the_plain_ones),
        cmocka_unit_test(broadcasts_and_codings_agree_exactly),
        cmocka_unit_test(activations_agree_from_minus_150_to_150),
        cmocka_unit_test(observers_do_what_their_names_say),
        cmocka_unit_test(feedback_cancels_errors_where_inputs_move_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
