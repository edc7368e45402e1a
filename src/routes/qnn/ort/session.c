// Compiling and loading graphs.
#include "src/routes/qnn/ort/session.h"

#include <stdlib.h>

#include "src/base/error.h"
#include "src/base/log.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/build.h"
#include "src/routes/qnn/ort/record.h"

enum { LEAST_FILED_BYTES = 1 << 20 };

#define UNSAVED "it is over 2 GiB or the temporary folder has no room; set TMPDIR to one that has"

static bool copy_outline(qn_session *s, const qn_model *model, const qn_context *context) {
    const size_t count = qn_port_count(model);
    s->forms = hl_zeroed(count, sizeof *s->forms);
    s->names = (char **)hl_zeroed(count, sizeof *s->names);
    s->values = (OrtValue **)hl_zeroed(count, sizeof(OrtValue *));
    s->origins = hl_zeroed(model->nodes.count, sizeof *s->origins);
    if (!s->forms || !s->names || !s->values || !s->origins)
        return false;
    s->input_count = model->inputs.count;
    s->port_count = count;
    s->node_count = model->nodes.count;
    for (size_t i = 0; i < s->node_count; i++)
        s->origins[i] = model->nodes.items[i].origin;
    for (size_t i = 0; i < count; i++) {
        const qn_id id = qn_port_at(model, i);
        const qn_name own = qn_tensor_name(id);
        s->forms[i] = model->tensors.items[id].form;
        s->names[i] = strdup(context && context->port_names ? context->port_names[i] : own.text);
        if (!s->names[i])
            return false;
    }
    return true;
}

void qn_session_destroy(qn_session *session) {
    if (!session)
        return;
    const OrtApi *api = session->stack->runtime->api;
    qn_runtime_lock();
    for (size_t i = 0; i < session->port_count; i++) {
        api->ReleaseValue(session->values[i]);
        free(session->names[i]);
    }
    api->ReleaseAllocator(session->shared);
    api->ReleaseSession(session->inner);
    qn_runtime_unlock();
    free(session->forms);
    free((void *)session->names);
    free((void *)session->values);
    free(session->origins);
    free(session);
}

static OrtStatus *allocate_shared(qn_session *s) {
    const OrtApi *api = s->stack->runtime->api;
    const bool real = !s->stack->info.simulated;
    OrtMemoryInfo *memory;
    QN_ORT_TRY(api->CreateMemoryInfo(real ? "QnnHtpShared" : "Cpu", OrtDeviceAllocator, 0,
                                     real ? OrtMemTypeCPU : OrtMemTypeDefault, &memory));
    OrtStatus *status = api->CreateAllocator(s->inner, memory, &s->shared);
    api->ReleaseMemoryInfo(memory);
    for (size_t i = 0; !status && i < s->port_count; i++)
        status =
            api->CreateTensorAsOrtValue(s->shared, s->forms[i].dims, s->forms[i].rank,
                                        (ONNXTensorElementDataType)s->forms[i].type, &s->values[i]);
    return status;
}

static hl_status share_buffers(qn_session *s, hl_error *err) {
    const hl_options *options = s->stack->options;
    if (!hl_option_number(options, HL_OPTION_SHARED_BUFFERS) ||
        !hl_option_is(options, HL_OPTION_BACKEND, "htp"))
        return HL_OK;
    const OrtApi *api = s->stack->runtime->api;
    OrtStatus *status = allocate_shared(s);
    if (!status)
        return HL_OK;
    hl_error_set(err, "QNN gives no memory to share with the DSP (%.400s); unset shared_buffers",
                 api->GetErrorMessage(status));
    api->ReleaseStatus(status);
    return HL_NO_MEMORY;
}

static hl_status start(qn_session *s, qn_job *job, hl_error *err) {
    HL_TRY(qn_profiler_begin(&s->stack->profiler, err));
    hl_status status = qn_inner_create(s->stack, job, &s->inner, err);
    if (status == HL_OK && !job->context)
        status = qn_record(s->stack, job->model, err);
    qn_profiler_end(&s->stack->profiler);
    return status == HL_OK ? share_buffers(s, err) : status;
}

static void warn_of_sharing(qn_stack *stack) {
    if (hl_option_number(stack->options, HL_OPTION_WEIGHT_SHARING) && !stack->has_warned_of_sharing)
        hl_log(stack->log_level, HL_LOG_WARNING,
               "weight_sharing has no effect on graphs that hexlift compiles, as each has a "
               "context of its own; it is for EPContext models");
    stack->has_warned_of_sharing = true;
}

static hl_status open_session(qn_stack *stack, qn_job *job, qn_session **out_session,
                              hl_error *err) {
    qn_session *s = *out_session = calloc(1, sizeof *s);
    if (!s)
        return hl_fail_memory(err);
    s->stack = stack;
    if (!job->context || !job->context->graph_name)
        warn_of_sharing(stack);
    hl_status status = copy_outline(s, job->model, job->context) ? HL_OK : hl_fail_memory(err);
    if (status == HL_OK) {
        qn_runtime_lock();
        status = start(s, job, err);
        qn_runtime_unlock();
    }
    if (status != HL_OK) {
        qn_session_destroy(s);
        *out_session = NULL;
    }
    return status;
}

// With `saves`, the context stays empty if there is no room for it.
static hl_status compile(qn_stack *stack, const qn_model *model, bool saves, bool *refused,
                         qn_session **out_session, qn_context *out_context, hl_error *err) {
    qn_scratch scratch = {""};
    qn_job job = {model, .refused = refused};
    if (saves && qn_scratch_make(&scratch, stack->options))
        job.context_folder = scratch.path;
    qn_record_json(stack, &job.extra);
    hl_status status = open_session(stack, &job, out_session, err);
    if (status == HL_OK) {
        out_context->data = qn_scratch_take(&scratch, QN_CONTEXT_FILE, &out_context->bytes);
    } else if (job.could_not_save || (status != HL_UNSUPPORTED && qn_scratch_is_full(&scratch))) {
        job.context_folder = NULL;
        status = open_session(stack, &job, out_session, err);
    }
    qn_scratch_remove(&scratch);
    qn_settings_release(&job.extra);
    return status;
}

// A graph that QNN has split fails to run, until it has been saved and loaded.
static hl_status compile_split(qn_stack *stack, const qn_model *model, bool *refused,
                               qn_session **out_session, qn_context *out_context, hl_error *err) {
    qn_session *compiled;
    HL_TRY(compile(stack, model, true, refused, &compiled, out_context, err));
    qn_session_destroy(compiled);
    if (!out_context->data)
        return hl_fail(err, HL_UNAVAILABLE, "graph_splitting must save the graph, but " UNSAVED);
    const hl_status status = qn_session_load(stack, model, out_context, out_session, err);
    if (status != HL_OK || !stack->info.can_cache) {
        free(out_context->data);
        *out_context = (qn_context){0};
    }
    return status;
}

hl_status qn_session_compile(qn_stack *stack, const qn_model *model, bool *refused,
                             qn_session **out_session, qn_context *out_context, hl_error *err) {
    const hl_options *options = stack->options;
    *out_session = NULL;
    *out_context = (qn_context){0};
    memset(refused, 0, model->nodes.count * sizeof *refused);
    if (hl_option_is(options, HL_OPTION_PREPARE, "ahead_of_time"))
        return hl_fail(err, HL_UNAVAILABLE,
                       "prepare is ahead_of_time, but the cache has no graph for this model, these "
                       "shapes and options, this chip and QNN %s; run it once with prepare=auto, "
                       "here or on a PC, and copy that cache_dir",
                       stack->info.qnn_version);
    if (hl_option_number(options, HL_OPTION_GRAPH_SPLITTING))
        return compile_split(stack, model, refused, out_session, out_context, err);
    HL_TRY(compile(stack, model, stack->info.can_cache, refused, out_session, out_context, err));
    if (stack->info.can_cache && !out_context->data)
        hl_log(stack->log_level, HL_LOG_WARNING, "a compiled graph is not cached, as " UNSAVED);
    return HL_OK;
}

// ONNX Runtime and the plugin copy a context several times if it is in the model, and once if it is
// in a file. So it goes by way of one, where there is room.
hl_status qn_session_load(qn_stack *stack, const qn_model *model, const qn_context *context,
                          qn_session **out_session, hl_error *err) {
    qn_context filed = *context;
    qn_scratch scratch = {""};
    char path[PATH_MAX];
    if (!context->path && context->bytes >= LEAST_FILED_BYTES &&
        qn_scratch_make(&scratch, stack->options) &&
        qn_scratch_put(&scratch, QN_CONTEXT_FILE, context->data, context->bytes, path))
        filed.path = path;
    const hl_status status =
        open_session(stack, &(qn_job){.model = model, .context = &filed}, out_session, err);
    qn_scratch_remove(&scratch);
    return status;
}
