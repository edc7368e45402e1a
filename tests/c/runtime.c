// Plans, their cache, and what happens when things go wrong.
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/c/fixture.h"
#include "wire/messages.h"

static fixture f;

static int set_up(void **state) {
    f = open_fixture("threads", "2", "timeout", "3", NULL);
    return 0;
}

static int tear_down(void **state) {
    unsetenv("HEXEMU_FAULT");
    close_fixture(&f);
    return 0;
}

static uint64_t total(hl_total which) {
    return hl_report_total(f.backend, which);
}

// x += step, in place.
static hl_plan *counter(const hl_memory *x, float step) {
    const hl_value constant = hl_graph_constant(f.graph, &SHAPE(HL_F32, 1), &step);
    hl_graph_store(f.graph, x,
                   hl_graph_binary(f.graph, HL_ADD, hl_graph_load(f.graph, x), constant));
    return plan(&f);
}

static float value_of(const hl_memory *x) {
    float value;
    read_back(x, &value);
    return value;
}

static void a_steady_run_is_one_call_and_other_offsets_need_no_planning(void **state) {
    const hl_memory a = place(&f, SHAPE(HL_F32, 1), &(float){10}),
                    b = place(&f, SHAPE(HL_F32, 1), &(float){20});
    hl_plan *plans[] = {counter(&a, 1), counter(&b, 1)};
    OK(hl_plan_run(plans[0], &err));
    const uint64_t calls = total(HL_TOTAL_RPC_CALLS);
    OK(hl_buffer_write(f.buffer, b.offset, &(float){30}, sizeof(float), &err));
    for (int i = 0; i < 6; i++)
        OK(hl_plan_run(plans[i / 2 % 2], &err));
    assert_int_equal(total(HL_TOTAL_RPC_CALLS), calls + 6);
    assert_int_equal(total(HL_TOTAL_PLANS), 1);
    assert_true(value_of(&a) == 15 && value_of(&b) == 32);
    hl_plan_destroy(plans[0]);
    hl_plan_destroy(plans[1]);
}

static void there_may_be_more_plans_than_the_dsp_holds(void **state) {
    enum { PLANS = HL_WIRE_MAX_PROGRAMS + 20 };
    const hl_memory x = place(&f, SHAPE(HL_F32, 1), NULL);
    hl_plan *plans[PLANS];
    for (int i = 0; i < PLANS; i++)
        plans[i] = counter(&x, (float)i);
    for (int i = 0; i < 2 * PLANS; i++)
        OK(hl_plan_run(plans[i % PLANS], &err));
    assert_true(value_of(&x) == PLANS * (PLANS - 1));
    for (int i = 0; i < PLANS; i++)
        hl_plan_destroy(plans[i]);
}

static void an_index_out_of_range_is_an_error_that_names_its_node(void **state) {
    static const int64_t bad[] = {2, -1, (int64_t)1 << 32, INT64_MIN};
    const hl_memory table = place(&f, SHAPE(HL_F32, 2, 1), (float[]){5, 6}),
                    index = place(&f, SHAPE(HL_I64, 1), NULL);
    hl_graph_origin(f.graph, "tokens", "Gather");
    const hl_memory y = output(&f, hl_graph_gather_rows(f.graph, hl_graph_load(f.graph, &table),
                                                        hl_graph_load(f.graph, &index)));
    hl_plan *gather = plan(&f);
    hl_graph_origin(f.graph, "cache", "Scatter");
    hl_graph_store_rows(f.graph, &table, hl_graph_load(f.graph, &y),
                        hl_graph_load(f.graph, &index));
    hl_plan *scatter = plan(&f);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        OK(hl_buffer_write(f.buffer, index.offset, &bad[i], sizeof *bad, &err));
        check_fails(hl_plan_run(gather, &err), HL_INVALID,
                    "Gather 'tokens': an index is out of range");
        check_fails(hl_plan_run(scatter, &err), HL_INVALID,
                    "Scatter 'cache': an index is out of range");
    }
    OK(hl_buffer_write(f.buffer, index.offset, &(int64_t){1}, sizeof *bad, &err));
    OK(hl_plan_run(gather, &err));
    assert_true(value_of(&y) == 6);
    hl_plan_destroy(gather);
    hl_plan_destroy(scatter);
}

static void check_recovery(const char *fault, const char *words) {
    const hl_memory x = place(&f, SHAPE(HL_F32, 1), NULL);
    hl_plan *count = counter(&x, 1);
    OK(hl_plan_run(count, &err));
    setenv("HEXEMU_FAULT", fault, 1);
    check_fails(hl_plan_run(count, &err), HL_DEVICE_FAILED, words);
    check_fails(hl_plan_run(count, &err), HL_DEVICE_FAILED, words); // Now as it starts again.
    unsetenv("HEXEMU_FAULT");
    OK(hl_plan_run(count, &err));
    assert_true(value_of(&x) == 2);
    hl_plan_destroy(count);
}

static void a_dsp_that_dies_is_started_again(void **state) {
    check_recovery("die", "the DSP's process died");
}

static void a_dsp_that_never_answers_is_started_again(void **state) {
    check_recovery("hang", "did not answer within 3 s");
}

static void a_plan_notices_that_its_buffer_is_gone(void **state) {
    hl_buffer *buffer;
    OK(hl_buffer_create(f.backend, sizeof(float), &buffer, &err));
    const hl_memory x = hl_dense_memory(buffer, 0, &SHAPE(HL_F32, 1)),
                    other = place(&f, x.shape, NULL);
    hl_plan *doomed = counter(&x, 1), *survivor = counter(&other, 2);
    OK(hl_plan_run(doomed, &err));
    OK(hl_plan_run(survivor, &err));
    hl_buffer_destroy(buffer);
    check_fails(hl_plan_run(doomed, &err), HL_INVALID, "has been destroyed");
    OK(hl_plan_run(survivor, &err));
    assert_true(value_of(&other) == 4);
    check_fails(hl_buffer_create(f.backend, (uint64_t)1 << 40, &buffer, &err), HL_NO_MEMORY,
                "that this machine can spare");
    hl_plan_destroy(doomed);
    hl_plan_destroy(survivor);
}

enum { THREADS = 4, RUNS_EACH = 50 };

static void *run_many_times(void *shared_plan) {
    for (int i = 0; i < RUNS_EACH; i++)
        hl_plan_run(shared_plan, NULL);
    return NULL;
}

static void threads_take_turns(void **state) {
    const hl_memory x = place(&f, SHAPE(HL_F32, 1), NULL);
    hl_plan *count = counter(&x, 1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_many_times, count), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_true(value_of(&x) == THREADS * RUNS_EACH);
    hl_plan_destroy(count);
}

static void equal_options_share_a_backend_until_its_last_user_leaves(void **state) {
    hl_options *options;
    hl_backend *first, *second, *other;
    OK(hl_options_create(&options, &err));
    OK(hl_options_set(options, "route", "reference", &err));
    OK(hl_backend_share(options, &first, &err));
    hl_report_declined(first, "node", "Op", "it is a test");
    OK(hl_backend_share(options, &second, &err));
    hl_backend_destroy(first);
    assert_int_equal(hl_report_total(second, HL_TOTAL_DECLINED), 1);
    OK(hl_options_set(options, "timeout", "5", &err));
    OK(hl_backend_share(options, &other, &err));
    assert_ptr_not_equal(other, second);
    hl_backend_destroy(other);
    hl_backend_destroy(second);
    hl_options_destroy(options);
}

static void the_callers_rounding_is_kept_but_not_used(void **state) {
    f = open_fixture("route", "reference", NULL);
    const hl_value x = input(&f, SHAPE(HL_F32, 1), &(float){1});
    const hl_value tiny = hl_graph_scalar(f.graph, HL_F32, 1, 0x1p-40);
    float sum;
    fesetround(FE_UPWARD);
    evaluate(&f, hl_graph_binary(f.graph, HL_ADD, x, tiny), &sum);
    assert_int_equal(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    assert_true(sum == 1);
    close_fixture(&f);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_callers_rounding_is_kept_but_not_used),
        TEST(a_steady_run_is_one_call_and_other_offsets_need_no_planning),
        TEST(there_may_be_more_plans_than_the_dsp_holds),
        TEST(an_index_out_of_range_is_an_error_that_names_its_node),
        TEST(a_dsp_that_dies_is_started_again),
        TEST(a_dsp_that_never_answers_is_started_again),
        TEST(a_plan_notices_that_its_buffer_is_gone),
        TEST(threads_take_turns),
        cmocka_unit_test(equal_options_share_a_backend_until_its_last_user_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
