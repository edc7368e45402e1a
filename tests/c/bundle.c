// Making bundles with the C API. test_bundle*.py have the files, the contexts and ONNX.
#include <stdlib.h>

#include "src/bundle/bundle.h"
#include "tests/c/fixture.h"

static const hl_port x = {.name = "x", .shape = {HL_F32, 2, {2, 2}}, .offset = 400};
static const hl_port y = {.name = "y", .shape = {HL_F16, 2, {2, 2}}, .offset = 8};

static hl_value load(hl_graph *graph, const hl_port *port) {
    const hl_memory memory = hl_dense_memory(NULL, port->offset, &port->shape);
    return hl_graph_load(graph, &memory);
}

static void store(hl_graph *graph, const hl_port *port, hl_value value) {
    const hl_memory memory = hl_dense_memory(NULL, port->offset, &port->shape);
    hl_graph_store(graph, &memory, value);
}

// y = x * w, beside a large constant that nothing uses.
static hl_graph *product(void) {
    static const float w[] = {1, 2, 3, 4}, unused[4096];
    hl_graph *graph;
    OK(hl_graph_create(&graph, &err));
    hl_graph_constant(graph, &SHAPE(HL_F32, 4096), unused);
    const hl_value weights = hl_graph_constant(graph, &x.shape, w);
    store(graph, &y, hl_graph_matmul(graph, load(graph, &x), weights));
    return graph;
}

static void a_runner_outlives_its_bundle_and_that_its_bytes(void **state) {
    hl_graph *graph = product();
    hl_bundle *bundle;
    OK(hl_bundle_create(graph, &x, 1, &y, 1, &bundle, &err));
    hl_graph_destroy(graph);
    OK(hl_bundle_argmax(bundle, 0, 1, &err));
    void *data;
    size_t bytes;
    OK(hl_bundle_encode(bundle, &data, &bytes, &err));
    hl_bundle_destroy(bundle);
    assert_in_range(bytes, 1, 512);
    OK(hl_bundle_decode(data, bytes, &bundle, &err));
    free(data);

    fixture f = open_fixture(NULL);
    hl_runner *runner;
    OK(hl_runner_create(f.backend, bundle, &runner, &err));
    hl_bundle_destroy(bundle);
    const float input[] = {-1, -1, 1, 1};
    int32_t best[2];
    OK(hl_runner_run(runner, (const void *[]){input}, (void *[]){best}, &err));
    assert_memory_equal(best, ((int32_t[]){0, 1}), sizeof best);
    check_fails(hl_runner_run(runner, (const void *[]){NULL}, (void *[]){best}, &err), HL_INVALID,
                "input 1 of the bundle has no data");
    hl_runner_destroy(runner);
    close_fixture(&f);
}

static void ports_must_match_the_graph(void **state) {
    const struct {
        hl_port input, outputs[2];
        const char *words;
    } cases[] = {
        {{"x", x.shape, .offset = 404}, {y}, "each load is exactly an input"},
        {{"x", SHAPE(HL_F32, 4), .offset = 400}, {y}, "each load is exactly an input"},
        {y, {x}, "each load is exactly an input"},
        {x, {y, {"z", y.shape, .offset = 12}}, "'y' and 'z' overlap"},
        {x, {y, {"z", y.shape, .offset = 16}}, "nothing stores the output 'z'"},
        {x, {y, {"y", y.shape, .offset = 16}}, "have the name 'y'"},
        {{NULL, x.shape, .offset = 400}, {y}, "input 1 needs a name"},
        {{"x", x.shape, .is_scalar = true}, {y}, "input 'x': a scalar has one axis"},
        {{"x", x.shape, .is_truth = true}, {y}, "truth values are u8"},
        {{"x", SHAPE(HL_Q4_0, 32), .offset = 400}, {y}, "must have no blocks"},
    };
    hl_graph *graph = product();
    hl_bundle *bundle;
    for (size_t i = 0; i < HL_COUNT(cases); i++) {
        check_fails(hl_bundle_create(graph, &cases[i].input, 1, cases[i].outputs,
                                     cases[i].outputs[1].name ? 2 : 1, &bundle, &err),
                    HL_INVALID, cases[i].words);
        assert_null(bundle);
    }
    check_fails(hl_bundle_create(graph, &x, 1, NULL, 0, &bundle, &err), HL_INVALID, "an output");
    store(graph, &y, load(graph, &x));
    check_fails(hl_bundle_create(graph, &x, 1, &y, 1, &bundle, &err), HL_INVALID, "no other store");
    hl_graph_destroy(graph);
}

static void what_the_format_cannot_hold_is_not_written(void **state) {
    hl_graph *graph = product();
    hl_bundle *bundle;
    OK(hl_bundle_create(graph, &x, 1, &y, 1, &bundle, &err));
    hl_graph_destroy(graph);
    for (size_t i = 0; i < bundle->graph->nodes.count; i++)
        if (bundle->graph->nodes.items[i].op == HL_OP_MATMUL)
            bundle->graph->nodes.items[i].high = 6; // As a rewrite might fuse a clamp.
    void *data;
    size_t bytes;
    check_fails(hl_bundle_encode(bundle, &data, &bytes, &err), HL_INVALID,
                "only what the public builder makes");
    hl_bundle_destroy(bundle);
}

static hl_bundle *sum_with_weights(bool gives_indices) {
    static float w[1024];
    w[7] = 0.5f;
    const hl_port in = {.name = "x", .shape = SHAPE(HL_F32, 1, 1024)},
                  out = {.name = "y", .shape = in.shape, .offset = sizeof w};
    hl_graph *graph;
    OK(hl_graph_create(&graph, &err));
    const hl_value weights = hl_graph_constant(graph, &in.shape, w);
    store(graph, &out, hl_graph_binary(graph, HL_ADD, load(graph, &in), weights));
    hl_bundle *bundle;
    OK(hl_bundle_create(graph, &in, 1, &out, 1, &bundle, &err));
    hl_graph_destroy(graph);
    if (gives_indices)
        OK(hl_bundle_argmax(bundle, 0, 1, &err));
    return bundle;
}

static void graphs_in_one_file_share_their_weights(void **state) {
    hl_bundle *scores = sum_with_weights(false), *best = sum_with_weights(true), *found;
    const hl_bundle *const both[] = {scores, best};
    void *data;
    size_t bytes;
    check_fails(hl_bundle_encode_many(both, (const char *[]){"a", "a"}, 2, &data, &bytes, &err),
                HL_INVALID, "two graphs have the name 'a'");
    check_fails(hl_bundle_encode_many(both, NULL, 0, &data, &bytes, &err), HL_INVALID, "1 to 256");
    OK(hl_bundle_encode_many(both, (const char *[]){"scores", "best"}, 2, &data, &bytes, &err));
    assert_in_range(bytes, 4096, 4096 + 1024);
    OK(hl_bundle_decode(data, bytes, &found, &err));
    assert_int_equal(hl_bundle_output(found, 0)->shape.type, HL_F32);
    hl_bundle_destroy(found);
    OK(hl_bundle_decode_named(data, bytes, "best", &found, &err));
    assert_int_equal(hl_bundle_output(found, 0)->shape.type, HL_I32);
    hl_bundle_destroy(found);
    check_fails(hl_bundle_decode_named(data, bytes, "worst", &found, &err), HL_INVALID,
                "no graph named 'worst'");
    free(data);
    hl_bundle_destroy(scores);
    hl_bundle_destroy(best);
}

static void declined_nodes_reach_the_report_of_a_later_run(void **state) {
    char long_name[2000] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    hl_bundle *bundle = sum_with_weights(false);
    OK(hl_bundle_add_declined(bundle, "boxes", "WHERE", "use a mask", &err));
    OK(hl_bundle_add_declined(bundle, long_name, "IF", "unroll it", &err));
    void *data;
    size_t bytes;
    OK(hl_bundle_encode(bundle, &data, &bytes, &err));
    hl_bundle_destroy(bundle);
    OK(hl_bundle_decode(data, bytes, &bundle, &err));
    free(data);
    OK(hl_bundle_argmax(bundle, 0, 0, &err));
    assert_int_equal(strlen(hl_bundle_declined(bundle, 1)->name), HL_LONGEST_NAME);
    assert_null(hl_bundle_declined(bundle, 2));

    fixture f = open_fixture("route", "reference", NULL);
    hl_runner *runner;
    OK(hl_runner_create(f.backend, bundle, &runner, &err));
    assert_int_equal(hl_report_total(f.backend, HL_TOTAL_DECLINED), 2);
    hl_runner_destroy(runner);
    close_fixture(&f);

    f = open_fixture("route", "reference", "strict", "true", NULL);
    check_fails(hl_runner_create(f.backend, bundle, &runner, &err), HL_UNSUPPORTED,
                "WHERE 'boxes' cannot run on the NPU: use a mask");
    close_fixture(&f);
    hl_bundle_destroy(bundle);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_runner_outlives_its_bundle_and_that_its_bytes),
        cmocka_unit_test(graphs_in_one_file_share_their_weights),
        cmocka_unit_test(declined_nodes_reach_the_report_of_a_later_run),
        cmocka_unit_test(ports_must_match_the_graph),
        cmocka_unit_test(what_the_format_cannot_hold_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
