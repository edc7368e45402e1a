// What hl_plan_create_precompiled checks before QNN sees a context. test_qnn_precompiled.py runs
// real ones.
#include "src/runtime/precompiled.h"

#include "tests/c/fixture.h"

static hl_precompiled_port ports[2];

static hl_precompiled two_ports(hl_buffer *buffer) {
    ports[0] = (hl_precompiled_port){"x", hl_dense_memory(buffer, 0, &SHAPE(HL_F32, 2, 8))};
    ports[1] = (hl_precompiled_port){"y", hl_dense_memory(buffer, 64, &SHAPE(HL_U8, 32))};
    return (hl_precompiled){"net",
                            "Blob",
                            .inputs = &ports[0],
                            .outputs = &ports[1],
                            .input_count = 1,
                            .output_count = 1};
}

static hl_status check(const hl_precompiled *graph) {
    hl_graph *stand_in;
    const hl_status status =
        hl_precompiled_stand_in(&(hl_backend_info){.route = "qnn"}, graph, &stand_in, &err);
    hl_graph_destroy(stand_in);
    return status;
}

static void ports_are_named_dense_and_apart(void **state) {
    hl_precompiled graph = two_ports(NULL);
    OK(check(&graph));
    ports[1].memory.offset = 63;
    check_fails(check(&graph), HL_INVALID, "Blob 'net': the output 'y' overlaps another port");
    graph = two_ports(NULL);
    ports[0].memory.strides[0] = 0;
    check_fails(check(&graph), HL_INVALID, "'x' has gaps");
    graph = two_ports(NULL);
    ports[1].memory = hl_dense_memory(NULL, 128, &SHAPE(HL_Q4_0, 32));
    check_fails(check(&graph), HL_INVALID, "'y' has gaps or blocks");
    graph = two_ports(NULL);
    ports[0].memory.shape.rank = HL_MAX_RANK + 1;
    check_fails(check(&graph), HL_INVALID, "'net'");
    ports[0].name = NULL;
    check_fails(check(&graph), HL_INVALID, "a port has no name");
    graph.output_count = 0;
    check_fails(check(&graph), HL_INVALID, "it has no output");
    check_fails(check(&(hl_precompiled){0}), HL_INVALID, "needs a name");
}

static void another_route_gives_no_plan(void **state) {
    fixture f = open_fixture("route", "reference", NULL);
    const hl_precompiled graph = two_ports(f.buffer);
    hl_plan *made;
    check_fails(hl_plan_create_precompiled(f.backend, &graph, &made, &err), HL_UNSUPPORTED,
                "the route is reference; set route to qnn");
    assert_null(made);
    close_fixture(&f);
}

static hl_status fits(const char *soc, const hl_precompiled_target *targets, size_t count) {
    hl_options *options;
    OK(hl_options_create(&options, &err));
    OK(hl_options_set(options, "route", "qnn", &err));
    OK(hl_options_set(options, "soc", soc, &err));
    const hl_precompiled graph = {"net", "Blob", .targets = targets, .target_count = count};
    const hl_status status = hl_options_accept_precompiled(options, &graph, &err);
    hl_options_destroy(options);
    return status;
}

static void any_one_target_must_suit_the_chip(void **state) {
    const hl_precompiled_target targets[] = {
        {.hexagon_version = 81}, {.qnn_id = 57, .vtcm_mib = 8}, {.hexagon_version = 68}};
    OK(fits("v68", NULL, 0));
    OK(fits("v75", targets, 3));
    OK(fits("v69", targets, 3));
    OK(fits("v79", targets, 2));
    check_fails(fits("v73", targets, 3), HL_UNSUPPORTED, "v81, v75, v68, and SM8550 is v73");
    OK(fits("SW6100", targets, 2));
    check_fails(fits("SW6100", targets + 1, 2), HL_UNSUPPORTED, "8 MiB of VTCM, and SW6100 has 4");

    hl_precompiled_target many[200];
    for (size_t i = 0; i < HL_COUNT(many); i++)
        many[i] = targets[0];
    check_fails(fits("v68", many, HL_COUNT(many)), HL_UNSUPPORTED, "set soc to v81");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_are_named_dense_and_apart),
        cmocka_unit_test(another_route_gives_no_plan),
        cmocka_unit_test(any_one_target_must_suit_the_chip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
