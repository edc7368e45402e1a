// Running a case on two routes.
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/harness/compare.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static hl_status measure(hl_backend *backend, hl_plan *plan, hl_case_result *result,
                         hl_error *err) {
    const uint64_t macs = hl_report_total(backend, HL_TOTAL_MACS),
                   packets = hl_report_total(backend, HL_TOTAL_PACKETS);
    const double start = now();
    const hl_status status = hl_plan_run(plan, err);
    result->seconds = now() - start;
    result->macs = hl_report_total(backend, HL_TOTAL_MACS) - macs;
    result->packets = hl_report_total(backend, HL_TOTAL_PACKETS) - packets;
    return status;
}

// Leaves the whole buffer, as it is after the runs, in `image`.
static hl_status run(const hl_layout *sized, uint64_t seed, int runs, hl_backend *backend,
                     uint8_t *image, hl_case_result *result, hl_error *err) {
    hl_layout l = {
        .c = sized->c, .image = memset(image, HL_GUARD_BYTE, sized->bytes), .random = seed};
    hl_plan *plan = NULL;
    hl_status status = hl_buffer_create(backend, sized->bytes, &l.buffer, err);
    if (status == HL_OK)
        status = hl_graph_create(&l.graph, err);
    if (status == HL_OK) {
        hl_graph_origin(l.graph, l.c->op->name, hl_type_name(l.c->type));
        hl_case_build(&l);
        status = hl_buffer_write(l.buffer, 0, image, sized->bytes, err);
    }
    if (status == HL_OK)
        status = hl_plan_create(backend, l.graph, &plan, err);
    for (int i = 0; i < runs && status == HL_OK; i++)
        status = measure(backend, plan, result, err);
    if (status == HL_OK)
        status = hl_buffer_read(l.buffer, 0, image, sized->bytes, err);
    hl_plan_destroy(plan);
    hl_graph_destroy(l.graph);
    hl_buffer_destroy(l.buffer);
    return status;
}

hl_status hl_case_check(const hl_case *c, uint64_t seed, bool timed, hl_backend *subject,
                        hl_backend *reference, hl_case_result *out_result, hl_error *err) {
    *out_result = (hl_case_result){0};
    hl_layout sized = {.c = c};
    hl_status status = hl_graph_create(&sized.graph, err);
    if (status != HL_OK)
        return status;
    hl_case_build(&sized);
    hl_graph_destroy(sized.graph);

    uint8_t *got = malloc(sized.bytes), *want = malloc(sized.bytes);
    status = got && want ? run(&sized, seed, 1, reference, want, &(hl_case_result){0}, err)
                         : HL_CASE_FAIL(err, HL_NO_MEMORY, "the host is out of memory");
    if (status == HL_OK)
        status = run(&sized, seed, timed ? 2 : 1, subject, got, out_result, err);
    if (status == HL_OK)
        status = hl_case_compare(&sized, got, want, out_result, err);
    free(got);
    free(want);
    return status;
}

hl_status hl_open_reference(hl_backend **out_backend, hl_error *err) {
    hl_options *options;
    hl_status status = hl_options_create(&options, err);
    if (status == HL_OK)
        status = hl_options_set(options, "route", "reference", err);
    if (status == HL_OK)
        status = hl_options_set(options, "log_level", "error", err);
    if (status == HL_OK)
        status = hl_backend_create(options, out_backend, err);
    hl_options_destroy(options);
    return status;
}
