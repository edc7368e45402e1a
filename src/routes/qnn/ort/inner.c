#include "src/routes/qnn/ort/inner.h"

#include "src/base/error.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/build.h"
#include "src/routes/qnn/ort/find.h"
#include "src/routes/qnn/ort/refusals.h"

// ONNX Runtime only carries the model to the plugin: it changes, folds and computes nothing.
static OrtStatus *restrain(const OrtApi *api, OrtSessionOptions *options) {
    static const char *const switches[] = {
        "session.disable_cpu_ep_fallback",
        "session.disable_aot_function_inlining",
        "session.record_ep_graph_assignment_info",
    };
    for (size_t i = 0; i < HL_COUNT(switches); i++)
        QN_ORT_TRY(api->AddSessionConfigEntry(options, switches[i], "1"));
    QN_ORT_TRY(api->SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
    QN_ORT_TRY(api->SetIntraOpNumThreads(options, 1));
    QN_ORT_TRY(api->DisableCpuMemArena(options));
    return api->DisableMemPattern(options);
}

static OrtStatus *add_plugin(const qn_stack *stack, const qn_job *job, OrtSessionOptions *options) {
    const qn_settings *const lists[] = {&stack->settings, &job->extra};
    const char *keys[2 * QN_MAX_SETTINGS], *values[2 * QN_MAX_SETTINGS];
    size_t count = 0;
    for (size_t list = 0; list < HL_COUNT(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++, count++) {
            keys[count] = lists[list]->keys[i];
            values[count] = lists[list]->values[i];
        }
    }
    const qn_runtime *r = stack->runtime;
    return r->api->SessionOptionsAppendExecutionProvider_V2(options, r->env, &r->device, 1, keys,
                                                            values, count);
}

static OrtStatus *configure(const qn_stack *stack, const qn_job *job, OrtSessionOptions *options) {
    const OrtApi *api = stack->runtime->api;
    const bool verbose = job->verbose || stack->log_level >= HL_LOG_VERBOSE;
    QN_ORT_TRY(restrain(api, options));
    QN_ORT_TRY(api->SetUserLoggingFunction(options, qn_hear, NULL));
    QN_ORT_TRY(api->SetSessionLogSeverityLevel(options, verbose ? ORT_LOGGING_LEVEL_VERBOSE
                                                                : ORT_LOGGING_LEVEL_WARNING));
    char path[PATH_MAX];
    if (job->context_folder && qn_join(path, job->context_folder, "graph.onnx")) {
        QN_ORT_TRY(api->AddSessionConfigEntry(options, "ep.context_enable", "1"));
        QN_ORT_TRY(api->AddSessionConfigEntry(options, "ep.context_embed_mode", "0"));
        QN_ORT_TRY(api->AddSessionConfigEntry(options, "ep.context_file_path", path));
    }
    if (job->context && job->context->path)
        QN_ORT_TRY(api->AddSessionConfigEntry(options, "ep.context_file_path", job->context->path));
    if (job->context && job->context->graph_name &&
        hl_option_number(stack->options, HL_OPTION_WEIGHT_SHARING))
        QN_ORT_TRY(api->AddSessionConfigEntry(options, "ep.share_ep_contexts", "1"));
    return add_plugin(stack, job, options);
}

// `message` is NULL if ONNX Runtime is content.
static hl_status judge(const OrtApi *api, const qn_job *job, const OrtSession *session,
                       const char *message, hl_error *err) {
    const qn_transcript *heard = &job->transcript;
    const size_t first = job->refused && session && !*heard->setup_failure
                             ? qn_mark_refused(api, session, message, job->model, job->refused)
                             : SIZE_MAX;
    if (first != SIZE_MAX) {
        const char *op = job->model->nodes.items[first].op, *colon = strchr(op, ':');
        return hl_fail(err, HL_UNSUPPORTED, "QNN refuses this %s%s", colon ? colon + 1 : op,
                       heard->has_invalid_op ? " (error 3110: it is not valid for this chip)" : "");
    }
    if (!message && !*heard->setup_failure)
        return HL_OK;
    return qn_explain(heard, job->context ? QN_LOAD : QN_COMPILE, message, err);
}

hl_status qn_inner_create(const qn_stack *stack, qn_job *job, OrtSession **out_session,
                          hl_error *err) {
    const OrtApi *api = stack->runtime->api;
    OrtSessionOptions *options = NULL;
    OrtModel *model = NULL;
    *out_session = NULL;
    if (job->extra.out_of_memory)
        return hl_fail_memory(err);
    job->transcript = (qn_transcript){.log_level = stack->log_level};
    qn_listen(&job->transcript);
    OrtStatus *status = api->CreateSessionOptions(&options);
    if (!status)
        status = configure(stack, job, options);
    if (!status)
        status = qn_build(stack->runtime, job->model,
                          job->context ? job->context->port_names : NULL, job->context, &model);
    if (!status)
        status = qn_start_session(stack->runtime, model, options, out_session);
    const char *message = status ? api->GetErrorMessage(status) : NULL;
    const hl_status result = judge(api, job, *out_session, message, err);
    job->could_not_save = message && strstr(message, "context cache file");
    if (result != HL_OK) {
        api->ReleaseSession(*out_session);
        *out_session = NULL;
    }
    api->ReleaseStatus(status);
    api->ReleaseModel(model);
    api->ReleaseSessionOptions(options);
    qn_listen(NULL);
    return result;
}
