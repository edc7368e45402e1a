#include <stdlib.h>

#include "src/base/error.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/build.h"
#include "src/routes/qnn/ort/errors.h"
#include "src/routes/qnn/ort/refusals.h"
#include "src/routes/qnn/ort/scratch.h"
#include "src/routes/qnn/ort/settings.h"

typedef struct port {
    qn_name name;
    qn_form form;
} port;

struct qn_session {
    const qn_stack *stack;
    OrtSession *inner;
    size_t input_count, port_count;
    port *ports; // The inputs, then the outputs. So too the next two.
    const char **names;
    OrtValue **values;
};

static qn_session *allocate(const qn_stack *stack, const qn_model *model) {
    const size_t inputs = model->inputs.count, count = inputs + model->outputs.count;
    qn_session *s = malloc(sizeof *s);
    if (!s)
        return NULL;
    *s = (qn_session){stack,
                      .input_count = inputs,
                      .port_count = count,
                      .ports = hl_zeroed(count, sizeof(port)),
                      .names = hl_zeroed(count, sizeof(char *)),
                      .values = hl_zeroed(count, sizeof(OrtValue *))};
    if (!s->ports || !s->names || !s->values) {
        qn_session_destroy(s);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const qn_id id = i < inputs ? model->inputs.items[i] : model->outputs.items[i - inputs];
        s->ports[i] = (port){qn_tensor_name(id), model->tensors.items[id].form};
        s->names[i] = s->ports[i].name.text;
    }
    return s;
}

void qn_session_destroy(qn_session *session) {
    if (!session)
        return;
    qn_runtime_lock();
    session->stack->runtime->api->ReleaseSession(session->inner);
    qn_runtime_unlock();
    free(session->ports);
    free(session->names);
    free(session->values);
    free(session);
}

// CreateSessionFromModel leaves no session to ask when nodes are refused. One that starts from an
// empty model and is then edited outlives its failure.
static OrtStatus *start(qn_session *s, const OrtModel *model, const OrtSessionOptions *options,
                        bool *out_partitioned) {
    // ir_version: 10, graph {name: "g"}, opset_import {version: QN_OPSET}
    static const uint8_t empty[] = {0x08, 10, 0x3a, 3, 0x12, 1, 'g', 0x42, 2, 0x10, QN_OPSET};
    const qn_runtime *r = s->stack->runtime;
    QN_ORT_TRY(r->editor->CreateModelEditorSessionFromArray(r->env, empty, sizeof empty, options,
                                                            &s->inner));
    QN_ORT_TRY(r->editor->ApplyModelToModelEditorSession(s->inner, (OrtModel *)model));
    *out_partitioned = true;
    return r->editor->FinalizeModelEditorSession(s->inner, options, NULL);
}

// Whether ONNX Runtime's complaint is of nodes that were left to it.
static bool is_refusal(const char *message) {
    return strstr(message, "fallback to CPU EP has been explicitly disabled") ||
           strstr(message, "Could not find an implementation") ||
           strstr(message, "Kernel not found") || strstr(message, "com.ms.internal.nhwc");
}

static hl_status create(qn_session *s, const qn_model *model, const qn_context *context,
                        const qn_scratch *scratch, bool *refused, hl_error *err) {
    const OrtApi *api = s->stack->runtime->api;
    qn_transcript transcript = {.log_level =
                                    hl_option_number(s->stack->options, HL_OPTION_LOG_LEVEL)};
    OrtSessionOptions *options = NULL;
    OrtModel *built = NULL;
    bool partitioned = false;
    qn_runtime_lock();
    qn_listen(&transcript);
    OrtStatus *status = api->CreateSessionOptions(&options);
    if (!status)
        status = qn_settings_apply(s->stack, scratch->path, *scratch->path, options);
    if (!status)
        status = qn_build(s->stack->runtime, model, context, &built);
    if (!status)
        status = start(s, built, options, &partitioned);
    api->ReleaseModel(built);
    api->ReleaseSessionOptions(options);
    qn_listen(NULL);
    qn_runtime_unlock();
    if (!status)
        return HL_OK;
    const char *message = api->GetErrorMessage(status);
    const size_t first = refused && partitioned && !*transcript.setup_failure && is_refusal(message)
                             ? qn_mark_refused(api, s->inner, model, refused)
                             : SIZE_MAX;
    const hl_status result =
        first != SIZE_MAX
            ? hl_fail(err, HL_UNSUPPORTED, "QNN refuses this %s", model->nodes.items[first].op)
            : qn_explain(&transcript, context ? "load the graph" : "compile the graph", message,
                         err);
    api->ReleaseStatus(status);
    return result;
}

static hl_status open_session(const qn_stack *stack, const qn_model *model,
                              const qn_context *context, const qn_scratch *scratch, bool *refused,
                              qn_session **out_session, hl_error *err) {
    qn_session *s = allocate(stack, model);
    const hl_status status =
        s ? create(s, model, context, scratch, refused, err) : hl_fail_memory(err);
    if (status != HL_OK)
        qn_session_destroy(s);
    *out_session = status == HL_OK ? s : NULL;
    return status;
}

hl_status qn_session_compile(qn_stack *stack, const qn_model *model, bool *refused,
                             qn_session **out_session, qn_context *out_context, hl_error *err) {
    qn_scratch scratch = {""};
    *out_context = (qn_context){0};
    memset(refused, 0, model->nodes.count * sizeof *refused);
    if (stack->info.can_cache)
        qn_scratch_make(&scratch, stack->options);
    const hl_status status = open_session(stack, model, NULL, &scratch, refused, out_session, err);
    if (status == HL_OK)
        out_context->data = qn_scratch_take(&scratch, QN_CONTEXT_FILE, &out_context->bytes);
    qn_scratch_remove(&scratch);
    return status;
}

hl_status qn_session_load(qn_stack *stack, const qn_model *model, const qn_context *context,
                          qn_session **out_session, hl_error *err) {
    return open_session(stack, model, context, &(qn_scratch){""}, NULL, out_session, err);
}

static OrtStatus *run_inner(qn_session *s, void *const *inputs, void *const *outputs) {
    const qn_runtime *r = s->stack->runtime;
    const size_t split = s->input_count;
    for (size_t i = 0; i < s->port_count; i++) {
        const qn_form *form = &s->ports[i].form;
        QN_ORT_TRY(r->api->CreateTensorWithDataAsOrtValue(
            r->host_memory, i < split ? inputs[i] : outputs[i - split], qn_bytes(form), form->dims,
            form->rank, (ONNXTensorElementDataType)form->type, &s->values[i]));
    }
    return r->api->Run(s->inner, NULL, s->names, (const OrtValue *const *)s->values, split,
                       s->names + split, s->port_count - split, s->values + split);
}

hl_status qn_session_run(qn_session *session, const hl_run *run, void *const *inputs,
                         void *const *outputs, hl_error *err) {
    const qn_stack *stack = session->stack;
    const OrtApi *api = stack->runtime->api;
    qn_transcript transcript = {.log_level = hl_option_number(stack->options, HL_OPTION_LOG_LEVEL)};
    qn_runtime_lock();
    qn_listen(&transcript);
    OrtStatus *status = run_inner(session, inputs, outputs);
    qn_listen(NULL);
    qn_runtime_unlock();
    for (size_t i = 0; i < session->port_count; i++) {
        api->ReleaseValue(session->values[i]);
        session->values[i] = NULL;
    }
    const hl_status result =
        status ? qn_explain(&transcript, "run the graph", api->GetErrorMessage(status), err)
               : HL_OK;
    api->ReleaseStatus(status);
    return result;
}
