// The start-up chain, one step at a time.
#include "hexlift/doctor.h"

#include <inttypes.h>
#include <stdlib.h>

#include "hexlift/report.h"
#include "src/base/options.h"
#include "src/device/nodes.h"
#include "src/routes/hvx/session.h"
#include "src/routes/qnn/qnn.h"

typedef struct patient {
    hl_options *options; // A copy, which the steps change.
    bool wants_qnn, needs_qnn, has_dsp;
    bool skipped;          // By the step that has just run.
    hl_status skel_status; // One call makes the session and loads the skel.
    hl_error skel_error;
} patient;

// A step writes what it found, or why it failed, to `detail`.
#define PASS(detail, ...) (hl_error_set(detail, __VA_ARGS__), HL_OK)
#define SKIP(p, detail, ...) ((p)->skipped = true, PASS(detail, __VA_ARGS__))

static hl_status check_driver(patient *p, hl_error *detail) {
    hl_chip chip;
    hl_chip_source source;
    HL_TRY(hl_chip_detect(p->options, &chip, &source, detail));
    p->has_dsp = source != HL_CHIP_EMULATED;
    if (p->has_dsp)
        return PASS(detail, "libcdsprpc.so loads, and the chip is %s (Hexagon v%u)", chip.name,
                    chip.hexagon_version);
    hl_driver emulator;
    HL_TRY(hl_driver_load(&emulator, detail));
    return PASS(detail, "this machine has no Hexagon DSP, so the emulator plays %s (Hexagon v%u)",
                chip.name, chip.hexagon_version);
}

static hl_status check_nodes(patient *p, hl_error *detail) {
    if (!p->has_dsp)
        return SKIP(p, detail, "the emulator needs none");
    const char *node;
    HL_TRY(hl_nodes_check(&node, detail));
    return node ? PASS(detail, "%s opens", node)
                : SKIP(p, detail, "on Android, a system service opens them for the driver");
}

static hl_status check_search_path(patient *p, hl_error *detail) {
    hl_skel skel;
    HL_TRY(hl_skel_locate(&skel, hl_option_text(p->options, HL_OPTION_CACHE_DIR), detail));
    HL_TRY(hl_skel_install(&skel, detail));
    return PASS(detail, "%s=%s", hl_dsp_path_variable(), getenv(hl_dsp_path_variable()));
}

static hl_status check_session(patient *p, hl_error *detail) {
    hl_session session = {0};
    hl_counts counts = {0};
    p->skel_status = hl_session_open(&session, p->options, &counts, &p->skel_error);
    hl_session_close(&session);
    if (session.generation == 0 && !hl_driver_blames_skel(session.open_error))
        return hl_fail(detail, p->skel_status, "%s", p->skel_error.message);
    return PASS(detail, "the DSP answers");
}

static hl_status check_skel(patient *p, hl_error *detail) {
    if (p->skel_status != HL_OK)
        return hl_fail(detail, p->skel_status, "%s", p->skel_error.message);
    return PASS(detail, "build %016" PRIx64 " loads, and starts its threads", hl_build_id());
}

enum { ROWS = 2, LENGTH = 32, COLUMNS = 32, OUTPUT_OFFSET = 1024, BUFFER_BYTES = 2048 };

// The numbers are small and whole, so that fixed point and FP16 both get them right.
static hl_status multiply(hl_backend *backend, hl_buffer *buffer, hl_graph *graph, hl_error *err) {
    float x[ROWS][LENGTH], w[COLUMNS][LENGTH], y[ROWS][COLUMNS], want[ROWS][COLUMNS] = {{0}};
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            for (int k = 0; k < LENGTH; k++) {
                x[row][k] = (float)((row + k) % 5 - 2);
                w[column][k] = (float)((column * k + column) % 7 - 3);
                want[row][column] += x[row][k] * w[column][k];
            }
        }
    }
    const hl_memory in = hl_dense_memory(buffer, 0, &(hl_shape){HL_F32, 2, {ROWS, LENGTH}});
    const hl_memory out =
        hl_dense_memory(buffer, OUTPUT_OFFSET, &(hl_shape){HL_F32, 2, {ROWS, COLUMNS}});
    hl_graph_origin(graph, "doctor", "MatMul");
    const hl_value weights = hl_graph_constant(graph, &(hl_shape){HL_F32, 2, {COLUMNS, LENGTH}}, w);
    hl_graph_store(graph, &out, hl_graph_matmul(graph, hl_graph_load(graph, &in), weights));

    hl_plan *plan;
    HL_TRY(hl_buffer_write(buffer, in.offset, x, sizeof x, err));
    HL_TRY(hl_plan_create(backend, graph, &plan, err));
    const hl_status status = hl_plan_run(plan, err);
    hl_plan_destroy(plan);
    HL_TRY(status);
    HL_TRY(hl_buffer_read(buffer, out.offset, y, sizeof y, err));
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        const float got = y[i / COLUMNS][i % COLUMNS], right = want[i / COLUMNS][i % COLUMNS];
        if (!(got > right - 0.25f && got < right + 0.25f))
            return hl_fail(err, HL_DEVICE_FAILED,
                           "a small matmul gave %g in the place of %g; do not use this route on "
                           "this device, and report it with the output of `hexlift selftest`",
                           got, right);
    }
    return HL_OK;
}

static hl_status try_route(patient *p, const char *route, hl_error *detail) {
    hl_backend *backend;
    hl_buffer *buffer = NULL;
    hl_graph *graph = NULL;
    HL_TRY(hl_options_set(p->options, "route", route, detail));
    HL_TRY(hl_backend_create(p->options, &backend, detail));
    hl_status status = hl_buffer_create(backend, BUFFER_BYTES, &buffer, detail);
    if (status == HL_OK)
        status = hl_graph_create(&graph, detail);
    if (status == HL_OK)
        status = multiply(backend, buffer, graph, detail);
    const bool on_qnn = hl_option_is(p->options, HL_OPTION_ROUTE, "qnn");
    // With no FP16, QNN has still loaded its libraries and started the device.
    if (on_qnn && status == HL_UNSUPPORTED)
        status = PASS(detail, "%s starts; it takes only quantised graphs here, so none was run",
                      hl_backend_describe(backend)->description);
    else if (on_qnn && status == HL_OK && hl_report_total(backend, HL_TOTAL_QNN_RUNS) == 0)
        status = hl_fail(detail, HL_UNAVAILABLE,
                         "QNN starts, but refuses a small float matmul; use quantised models, or "
                         "set route to hvx");
    else if (status == HL_OK)
        status = PASS(detail, "a matmul is right on %s", hl_backend_describe(backend)->description);
    hl_graph_destroy(graph);
    hl_buffer_destroy(buffer);
    hl_backend_destroy(backend);
    return status;
}

static hl_status check_graph(patient *p, hl_error *detail) {
    return try_route(p, "hvx", detail);
}

static hl_status check_qnn(patient *p, hl_error *detail) {
    if (!p->wants_qnn)
        return SKIP(p, detail, "the option route does not ask for it");
    if (!p->needs_qnn && hl_qnn_find(p->options, detail) != HL_OK) {
        hl_error_prefix(detail, "it is optional");
        p->skipped = true;
        return HL_OK;
    }
    return try_route(p, "qnn", detail);
}

static hl_status admit(patient *p, const hl_options *options, hl_error *err) {
    const bool is_auto = hl_option_is(options, HL_OPTION_ROUTE, "auto");
    p->wants_qnn = is_auto || hl_option_is(options, HL_OPTION_ROUTE, "qnn");
    p->needs_qnn = !is_auto || *hl_option_text(options, HL_OPTION_QNN_DIR);
    HL_TRY(hl_options_clone(options, &p->options, err));
    if (hl_option_number(options, HL_OPTION_LOG_LEVEL) < HL_LOG_DEBUG)
        HL_TRY(hl_options_set(p->options, "log_level", "off", err));
    // The user's report stays as it is, and no cached graph stands in for QNN's compiler.
    HL_TRY(hl_options_set(p->options, "report", "", err));
    return hl_options_set(p->options, "cache_limit", "0", err);
}

hl_status hl_diagnose(const hl_options *options, hl_step_fn *tell, void *context, hl_error *err) {
    static const struct {
        const char *name;
        hl_status (*check)(patient *p, hl_error *detail);
    } steps[] = {
        {"driver", check_driver},   {"nodes", check_nodes}, {"search_path", check_search_path},
        {"session", check_session}, {"skel", check_skel},   {"graph", check_graph},
        {"qnn", check_qnn},
    };
    patient p = {0};
    hl_status status = admit(&p, options, err);
    for (size_t i = 0; i < HL_COUNT(steps); i++) {
        hl_error detail = {"an earlier step failed"};
        hl_verdict verdict = HL_STEP_SKIPPED;
        if (status == HL_OK) {
            p.skipped = false;
            status = steps[i].check(&p, &detail);
            verdict = status != HL_OK ? HL_STEP_FAILED : p.skipped ? verdict : HL_STEP_PASSED;
        }
        if (verdict == HL_STEP_FAILED)
            hl_error_set(err, "%s: %s", steps[i].name, detail.message);
        if (tell)
            tell(context, steps[i].name, verdict, detail.message);
    }
    hl_options_destroy(p.options);
    return status;
}
