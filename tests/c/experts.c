// A mixture of experts. The harness checks its arithmetic.
#include "tests/c/fixture.h"

enum { EXPERTS = 3, SLOTS = 2, TOKENS = 5, N = 70, K = 64 };

static const int32_t choices[TOKENS][SLOTS] = {{2, 0}, {1, 1}, {-1, 2}, {0, 2}, {2, 1}};

static hl_memory random_memory(fixture *f, hl_shape shape) {
    static float data[EXPERTS * N * K];
    random_numbers(&shape, &(uint64_t){1}, data);
    return place(f, shape, data);
}

static void runs_like_its_experts_on(const char *route) {
    fixture f = open_fixture("route", route, NULL);
    const hl_memory w = random_memory(&f, SHAPE(HL_Q8_0, EXPERTS, N, K));
    const hl_memory x = random_memory(&f, SHAPE(HL_F32, TOKENS, 1, K));
    const hl_value chosen = input(&f, SHAPE(HL_I32, TOKENS, SLOTS), choices);
    float got[TOKENS][SLOTS][N], each[EXPERTS][TOKENS][N];
    const hl_value rows = hl_graph_load(f.graph, &x);
    evaluate(&f, hl_graph_matmul_experts(f.graph, rows, hl_graph_load_weights(f.graph, &w), chosen),
             got);
    assert_true(hl_report_total(f.backend, HL_TOTAL_PACKETS) > 0);
    close_fixture(&f);

    f = open_fixture("route", "hvx", NULL);
    const hl_memory all = random_memory(&f, w.shape);
    hl_memory repeated = random_memory(&f, SHAPE(HL_F32, 1, TOKENS, K));
    repeated.shape.dims[0] = EXPERTS;
    repeated.strides[0] = 0;
    const hl_value every_row = hl_graph_load(f.graph, &repeated);
    evaluate(&f, hl_graph_matmul(f.graph, every_row, hl_graph_load_weights(f.graph, &all)), each);
    close_fixture(&f);

    static const float zeros[N];
    for (int token = 0; token < TOKENS; token++) {
        for (int slot = 0; slot < SLOTS; slot++) {
            const int32_t expert = choices[token][slot];
            assert_memory_equal(got[token][slot], expert < 0 ? zeros : each[expert][token],
                                sizeof zeros);
        }
    }
}

static void each_row_gets_the_bits_of_its_expert(void **state) {
    runs_like_its_experts_on("hvx");
}

static void qnn_leaves_it_to_hvx(void **state) {
    runs_like_its_experts_on("qnn");
}

// One token's choices are not sorted first, so another op meets them.
static void refuses_choices_on(const char *route, int64_t tokens) {
    fixture f = open_fixture("route", route, NULL);
    const hl_memory w = random_memory(&f, SHAPE(HL_Q4_0, EXPERTS, N, K));
    const hl_memory x = random_memory(&f, SHAPE(HL_F32, tokens, SLOTS, K));
    const hl_memory chosen = place(&f, SHAPE(HL_I32, tokens, SLOTS), choices);
    const hl_value rows = hl_graph_load(f.graph, &x), weights = hl_graph_load_weights(f.graph, &w);
    output(&f, hl_graph_matmul_experts(f.graph, rows, weights, hl_graph_load(f.graph, &chosen)));
    hl_plan *p = plan(&f);
    static const int32_t bad[] = {EXPERTS, -2, INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        OK(hl_buffer_write(f.buffer, chosen.offset, &bad[i], sizeof *bad, &err));
        check_fails(hl_plan_run(p, &err), HL_INVALID, "out of range");
    }
    OK(hl_buffer_write(f.buffer, chosen.offset, choices, sizeof *bad, &err));
    OK(hl_plan_run(p, &err));
    hl_plan_destroy(p);
    close_fixture(&f);
}

static void a_choice_out_of_range_is_an_error(void **state) {
    refuses_choices_on("hvx", 1);
    refuses_choices_on("hvx", TOKENS);
    refuses_choices_on("reference", TOKENS);
}

// An argument is a pattern of cases to leave out, for a build that can have no QNN.
int main(int argc, char **argv) {
    if (argc > 1)
        cmocka_set_skip_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_gets_the_bits_of_its_expert),
        cmocka_unit_test(qnn_leaves_it_to_hvx),
        cmocka_unit_test(a_choice_out_of_range_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
