#include "src/routes/qnn/ort/build.h"
#include "src/routes/qnn/ort/find.h"
#include "src/routes/qnn/ort/scratch.h"

#define MODEL_FILE "model.onnx"

static OrtStatus *save(const qn_runtime *r, OrtModel *model, const char *path,
                       OrtSessionOptions *options) {
    QN_ORT_TRY(r->api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_BASIC));
    QN_ORT_TRY(r->api->SetIntraOpNumThreads(options, 1));
    QN_ORT_TRY(r->api->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
    QN_ORT_TRY(r->api->SetOptimizedModelFilePath(options, path));
    OrtSession *session = NULL;
    OrtStatus *status = qn_start_session(r, model, options, &session);
    r->api->ReleaseSession(session);
    return status;
}

// Needs the lock.
static hl_status write_to(const char *path, const qn_model *model, const char *const *port_names,
                          hl_error *err) {
    const qn_runtime *r;
    HL_TRY(qn_runtime_load_alone(&r, err));
    OrtModel *built;
    OrtSessionOptions *options = NULL;
    OrtStatus *status = qn_build(r, model, port_names, NULL, &built);
    if (!status)
        status = r->api->CreateSessionOptions(&options);
    if (!status)
        status = save(r, built, path, options);
    if (status)
        hl_error_set(err, "ONNX Runtime cannot write it (%.600s); write a bundle instead",
                     r->api->GetErrorMessage(status));
    r->api->ReleaseSessionOptions(options);
    r->api->ReleaseModel(built);
    r->api->ReleaseStatus(status);
    return status ? HL_UNSUPPORTED : HL_OK;
}

hl_status qn_model_encode(const hl_options *options, const qn_model *model,
                          const char *const *port_names, char **out_data, size_t *out_bytes,
                          hl_error *err) {
    qn_scratch scratch;
    char path[PATH_MAX];
    hl_status status = HL_OK;
    if (qn_scratch_make(&scratch, options) && qn_join(path, scratch.path, MODEL_FILE)) {
        qn_runtime_lock();
        status = write_to(path, model, port_names, err);
        qn_runtime_unlock();
    }
    *out_data = status == HL_OK ? qn_scratch_take(&scratch, MODEL_FILE, out_bytes) : NULL;
    qn_scratch_remove(&scratch);
    if (status == HL_OK && !*out_data)
        return hl_fail(err, HL_UNAVAILABLE,
                       "there is no room for a temporary file; free some, or set TMPDIR");
    return status;
}
