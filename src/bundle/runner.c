// Running a bundle: a plan, and the one buffer that its ports lie in.
#include <pthread.h>
#include <stdlib.h>

#include "hexlift/report.h"
#include "src/bundle/bundle.h"
#include "src/runtime/backend.h"

typedef struct range {
    uint64_t offset;
    size_t bytes;
} range;

struct hl_runner {
    pthread_mutex_t lock; // Runs take turns, as they share the buffer.
    hl_buffer *buffer;
    hl_plan *plan;
    size_t input_count, output_count;
    range ranges[]; // Of the inputs, and then of the outputs.
};

static hl_status plan(hl_runner *runner, hl_backend *backend, const hl_bundle *bundle,
                      hl_error *err) {
    hl_graph *graph;
    HL_TRY(hl_buffer_create(backend, bundle->memory_bytes, &runner->buffer, err));
    HL_TRY(hl_graph_clone(bundle->graph, &graph, err));
    for (size_t i = 0; i < graph->accesses.count; i++)
        graph->accesses.items[i].buffer = runner->buffer;
    const hl_status status = hl_plan_create(backend, graph, &runner->plan, err);
    hl_graph_destroy(graph);
    return status;
}

static hl_status plan_from(hl_runner *runner, hl_backend *backend, const hl_bundle *bundle,
                           const hl_context **context, hl_error *why_not, hl_error *err) {
    qn_loan loan = {.pieces = &(*context)->pieces};
    pthread_mutex_lock(&backend->lock);
    qn_lend(backend->device, &loan);
    pthread_mutex_unlock(&backend->lock);
    const hl_status status = plan(runner, backend, bundle, err);
    pthread_mutex_lock(&backend->lock);
    const bool is_used = qn_reclaim(backend->device, &loan);
    pthread_mutex_unlock(&backend->lock);
    if (is_used)
        return status;
    if (*loan.failure.message)
        hl_error_set(why_not, "QNN does not load its context for %s: %.800s", (*context)->soc,
                     loan.failure.message);
    else
        hl_error_set(why_not,
                     "its context for %s was made with other options, or by a release of hexlift "
                     "that gives QNN another graph; compile it again",
                     (*context)->soc);
    *context = NULL;
    return status;
}

static hl_status plan_and_report(hl_runner *runner, hl_backend *backend, const hl_bundle *bundle,
                                 hl_error *err) {
    const bool on_qnn = backend->route == &hl_route_qnn;
    const qn_platform platform = on_qnn ? qn_platform_of(backend->device) : (qn_platform){0};
    hl_error why_not;
    const hl_context *context = hl_choose_context(&bundle->contexts, backend->route->name,
                                                  on_qnn ? &platform : NULL, &why_not);
    const hl_status status = context ? plan_from(runner, backend, bundle, &context, &why_not, err)
                                     : plan(runner, backend, bundle, err);
    if (!context && bundle->contexts.count > 0)
        hl_backend_log(backend, on_qnn ? HL_LOG_WARNING : HL_LOG_INFO,
                       "a bundle's portable graph is used: %s", why_not.message);
    HL_TRY(status);
    pthread_mutex_lock(&backend->lock);
    const bool added = hl_report_add_bundle(&backend->report, context ? context->soc : NULL,
                                            context ? NULL : why_not.message);
    pthread_mutex_unlock(&backend->lock);
    return added ? HL_OK : hl_fail_memory(err);
}

// It fails if there are any, and the backend is strict.
static hl_status report_declined(const hl_declined_nodes *nodes, hl_backend *backend,
                                 hl_error *err) {
    const hl_declined_info *node = nodes->items;
    for (size_t i = 0; i < nodes->count; i++)
        hl_report_declined(backend, node[i].name, node[i].op, node[i].reason);
    if (nodes->count == 0 || !backend->is_strict)
        return HL_OK;
    return hl_fail(err, HL_UNSUPPORTED,
                   "strict is set, and %.100s '%.200s' cannot run on the NPU: %.600s", node->op,
                   node->name, node->reason);
}

hl_status hl_runner_create(hl_backend *backend, const hl_bundle *bundle, hl_runner **out_runner,
                           hl_error *err) {
    *out_runner = NULL;
    HL_TRY(report_declined(&bundle->declined, backend, err));
    const size_t inputs = bundle->inputs.count, count = inputs + bundle->outputs.count;
    hl_runner *runner = calloc(1, sizeof *runner + count * sizeof *runner->ranges);
    if (!runner)
        return hl_fail_memory(err);
    pthread_mutex_init(&runner->lock, NULL);
    runner->input_count = inputs;
    runner->output_count = bundle->outputs.count;
    for (size_t i = 0; i < count; i++) {
        const hl_port *port =
            i < inputs ? &bundle->inputs.items[i] : &bundle->outputs.items[i - inputs];
        runner->ranges[i] = (range){port->offset, hl_shape_bytes(&port->shape)};
    }
    const hl_status status = plan_and_report(runner, backend, bundle, err);
    if (status == HL_OK)
        *out_runner = runner;
    else
        hl_runner_destroy(runner);
    return status;
}

void hl_runner_destroy(hl_runner *runner) {
    if (!runner)
        return;
    hl_plan_destroy(runner->plan);
    hl_buffer_destroy(runner->buffer);
    pthread_mutex_destroy(&runner->lock);
    free(runner);
}

// Needs the lock.
static hl_status run(const hl_runner *runner, const void *const *inputs, void *const *outputs,
                     hl_error *err) {
    const range *at = runner->ranges;
    for (size_t i = 0; i < runner->input_count; i++, at++) {
        if (!inputs[i])
            return hl_fail(err, HL_INVALID, "input %zu of the bundle has no data", i + 1);
        HL_TRY(hl_buffer_write(runner->buffer, at->offset, inputs[i], at->bytes, err));
    }
    HL_TRY(hl_plan_run(runner->plan, err));
    for (size_t i = 0; i < runner->output_count; i++, at++)
        if (outputs[i])
            HL_TRY(hl_buffer_read(runner->buffer, at->offset, outputs[i], at->bytes, err));
    return HL_OK;
}

hl_status hl_runner_run(hl_runner *runner, const void *const *inputs, void *const *outputs,
                        hl_error *err) {
    pthread_mutex_lock(&runner->lock);
    const hl_status status = run(runner, inputs, outputs, err);
    pthread_mutex_unlock(&runner->lock);
    return status;
}
