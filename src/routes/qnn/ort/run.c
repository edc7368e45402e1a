// Running a graph.
#include "src/base/error.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/session.h"

static OrtStatus *bind_port(qn_session *s, size_t port, void *data) {
    const qn_runtime *r = s->stack->runtime;
    const qn_form *form = &s->forms[port];
    if (!s->shared)
        return r->api->CreateTensorWithDataAsOrtValue(
            r->host_memory, data, qn_bytes(form), form->dims, form->rank,
            (ONNXTensorElementDataType)form->type, &s->values[port]);
    void *shared;
    QN_ORT_TRY(r->api->GetTensorMutableData(s->values[port], &shared));
    if (port < s->input_count)
        memcpy(shared, data, qn_bytes(form));
    return NULL;
}

static OrtStatus *ask_for_mode(const qn_stack *stack, const char *mode, OrtRunOptions **out) {
    const OrtApi *api = stack->runtime->api;
    QN_ORT_TRY(api->CreateRunOptions(out));
    QN_ORT_TRY(api->AddRunConfigEntry(*out, "qnn.htp_perf_mode", mode));
    return api->AddRunConfigEntry(*out, "qnn.htp_perf_mode_post_run",
                                  hl_option_text(stack->options, HL_OPTION_PERFORMANCE_MODE));
}

static OrtStatus *execute(qn_session *s, const OrtRunOptions *options, void *const *inputs,
                          void *const *outputs) {
    const OrtApi *api = s->stack->runtime->api;
    const char *const *names = (const char *const *)s->names;
    const size_t split = s->input_count;
    for (size_t i = 0; i < s->port_count; i++)
        QN_ORT_TRY(bind_port(s, i, i < split ? inputs[i] : outputs[i - split]));
    QN_ORT_TRY(api->Run(s->inner, options, names, (const OrtValue *const *)s->values, split,
                        names + split, s->port_count - split, s->values + split));
    for (size_t i = split; s->shared && i < s->port_count; i++) {
        void *shared;
        QN_ORT_TRY(api->GetTensorMutableData(s->values[i], &shared));
        memcpy(outputs[i - split], shared, qn_bytes(&s->forms[i]));
    }
    return NULL;
}

static hl_status run_once(qn_session *s, const hl_run *run, void *const *inputs,
                          void *const *outputs, hl_error *err) {
    qn_stack *stack = s->stack;
    const OrtApi *api = stack->runtime->api;
    HL_TRY(qn_profiler_begin(&stack->profiler, err));
    qn_transcript heard = {.log_level = stack->log_level};
    qn_listen(&heard);
    OrtRunOptions *options = NULL;
    OrtStatus *status =
        run->performance_mode ? ask_for_mode(stack, run->performance_mode, &options) : NULL;
    if (!status)
        status = execute(s, options, inputs, outputs);
    qn_listen(NULL);
    qn_profiler_collect(&stack->profiler, s->origins, s->node_count, run->cycles);
    qn_profiler_end(&stack->profiler);
    for (size_t i = 0; !s->shared && i < s->port_count; i++) {
        api->ReleaseValue(s->values[i]);
        s->values[i] = NULL;
    }
    const hl_status result =
        status ? qn_explain(&heard, QN_RUN, api->GetErrorMessage(status), err) : HL_OK;
    api->ReleaseRunOptions(options);
    api->ReleaseStatus(status);
    return result;
}

hl_status qn_session_run(qn_session *session, const hl_run *run, void *const *inputs,
                         void *const *outputs, hl_error *err) {
    const qn_stack *stack = session->stack;
    if (run->performance_mode && !hl_option_is(stack->options, HL_OPTION_BACKEND, "htp"))
        return hl_fail(err, HL_INVALID,
                       "Qualcomm's plugin sets no performance mode on the GPU; run without one");
    // Nothing promises that the simulator is thread-safe, and backends may share a profiling_file.
    const bool alone = stack->info.simulated || *stack->profiler.file;
    if (alone)
        qn_runtime_lock();
    const hl_status status = run_once(session, run, inputs, outputs, err);
    if (alone)
        qn_runtime_unlock();
    return status;
}
