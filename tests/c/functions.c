// What the harness's random data would seldom meet: every range of a float function, results that
// must be exact, and bad indices.
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/c/fixture.h"

static fixture f;

static int open_hvx(void **state) {
    f = open_fixture("threads", "2", NULL);
    return 0;
}

static int close_hvx(void **state) {
    close_fixture(&f);
    return 0;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double gelu(double x) {
    return x / 2 * erfc(-x * M_SQRT1_2);
}

static double gelu_tanh(double x) {
    return x * sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
}

static double hard_swish(double x) {
    return x * fmin(fmax((x + 3) / 6, 0), 1);
}

// At least as tight as the bounds that dsp/kernels/functions.c states.
static const struct {
    hl_unary kind;
    double (*function)(double);
    double ulps, absolute;
} bounds[] = {
    {HL_FLOOR, floor, 0, 0},
    {HL_CEIL, ceil, 0, 0},
    {HL_ROUND, rint, 0, 0},
    {HL_SQRT, sqrt, 1, 0},
    {HL_LOG, log, 1, 0},
    {HL_EXP, exp, 2, 2 * FLT_MIN},
    {HL_SIGMOID, sigmoid, 2, 2 * FLT_MIN},
    {HL_TANH, tanh, 2, 2 * FLT_MIN},
    {HL_ERF, erf, 3, 2 * FLT_MIN},
    {HL_GELU, gelu, 2, 5e-8},
    {HL_GELU_TANH, gelu_tanh, 2, 5e-8},
    {HL_HARD_SWISH, hard_swish, 1, 2 * FLT_MIN},
};

// Half of the numbers step through all bit patterns, and half lie where the functions curve.
static void functions_keep_their_bounds_over_all_floats(void **state) {
    enum { COUNT = 1 << 16 };
    static float x[COUNT], y[COUNT];
    for (uint32_t i = 0; i < COUNT / 2; i++) {
        memcpy(&x[i], &(uint32_t){i * (UINT32_MAX / (COUNT / 2))}, sizeof *x);
        x[COUNT / 2 + i] = (i % 2 ? -1.0f : 1.0f) * exp2f(13 * (float)i / ((float)COUNT / 2) - 6);
    }
    const hl_memory numbers = place(&f, SHAPE(HL_F32, COUNT), x);
    for (size_t k = 0; k < sizeof bounds / sizeof *bounds; k++) {
        evaluate(&f, hl_graph_unary(f.graph, bounds[k].kind, hl_graph_load(f.graph, &numbers)), y);
        for (size_t i = 0; i < COUNT; i++) {
            const double want = bounds[k].function(x[i]);
            const double allowed = bounds[k].ulps * FLT_EPSILON * fabs(want) + bounds[k].absolute;
            const bool right = isnan(want)          ? isnan(y[i])
                               : isinf((float)want) ? y[i] == (float)want
                                                    : fabs(y[i] - want) <= allowed;
            if (!right)
                fail_msg("kind %d of %.9g is %.9g, and not %.9g", bounds[k].kind, (double)x[i],
                         (double)y[i], want);
        }
    }
}

static void whole_results_are_exact(void **state) {
    enum { COUNT = 4096 };
    static float squares[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++)
        squares[i] = (float)(i * i);
    evaluate(&f, hl_graph_unary(f.graph, HL_SQRT, input(&f, SHAPE(HL_F32, COUNT), squares)), y);
    for (int i = 0; i < COUNT; i++)
        assert_true(y[i] == (float)i);
    evaluate(&f, hl_graph_reduce(f.graph, HL_SUM, input(&f, SHAPE(HL_F32, COUNT), y), 1), y);
    assert_true(y[0] == (float)(COUNT * (COUNT - 1)) / 2);
    evaluate(&f, hl_graph_unary(f.graph, HL_EXP, input(&f, SHAPE(HL_F32, 1), (float[]){0})), y);
    assert_true(y[0] == 1);
    evaluate(&f, hl_graph_unary(f.graph, HL_LOG, input(&f, SHAPE(HL_F32, 1), (float[]){1})), y);
    assert_true(y[0] == 0);
}

static void a_constant_row_normalises_to_zeros(void **state) {
    float row[100];
    for (int i = 0; i < 100; i++)
        row[i] = 12345.678f;
    evaluate(&f, hl_graph_layer_norm(f.graph, input(&f, SHAPE(HL_F32, 100), row), 1e-12f), row);
    for (int i = 0; i < 100; i++)
        assert_true(row[i] == 0);
}

static void a_bad_index_of_an_element_fails_the_run(void **state) {
    static const int64_t bad[] = {2, -1, (int64_t)1 << 32, INT64_MIN};
    for (size_t i = 0; i < 2 * sizeof bad / sizeof *bad; i++) {
        hl_graph_origin(f.graph, "picks", "Elements");
        const hl_value x = input(&f, SHAPE(HL_F32, 2), (float[]){5, 6});
        const hl_value indices = input(&f, SHAPE(HL_I64, 2), (int64_t[]){bad[i / 2], 0});
        output(&f, i % 2 ? hl_graph_gather_elements(f.graph, x, indices, 0)
                         : hl_graph_scatter_elements(f.graph, HL_SCATTER_ADD, x, indices, x, 0));
        hl_plan *p = plan(&f);
        check_fails(hl_plan_run(p, &err), HL_INVALID, "Elements 'picks': an index is out of range");
        hl_plan_destroy(p);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_keep_their_bounds_over_all_floats),
        cmocka_unit_test(whole_results_are_exact),
        cmocka_unit_test(a_constant_row_normalises_to_zeros),
        cmocka_unit_test(a_bad_index_of_an_element_fails_the_run),
    };
    return cmocka_run_group_tests(tests, open_hvx, close_hvx);
}
