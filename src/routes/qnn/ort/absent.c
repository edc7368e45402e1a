// Stands for the rest of this folder in a build without ONNX Runtime's headers.
#include "src/base/error.h"
#include "src/routes/qnn/ort/stack.h"
#include "src/routes/qnn/qnn.h"

static hl_status absent(hl_error *err) {
    return hl_fail(err, HL_UNAVAILABLE,
                   "this build of hexlift cannot reach QNN, as it had no ONNX Runtime headers; run "
                   "`make build`, or give CMake their folder as HEXLIFT_ONNXRUNTIME_INCLUDE");
}

hl_status hl_qnn_find(const hl_options *options, hl_error *err) {
    return absent(err);
}

hl_status qn_stack_open(const hl_options *options, const qn_target *target, qn_stack **out_stack,
                        hl_error *err) {
    *out_stack = NULL;
    return absent(err);
}

void qn_stack_close(qn_stack *stack) {}

const qn_stack_info *qn_stack_describe(const qn_stack *stack) {
    return NULL;
}

void qn_stack_want_contexts(qn_stack *stack) {}

void qn_stack_keep_counts(qn_stack *stack, hl_counts *counts) {}

hl_status qn_session_compile(qn_stack *stack, const qn_model *model, bool *refused,
                             qn_session **out_session, qn_context *out_context, hl_error *err) {
    return absent(err);
}

hl_status qn_session_load(qn_stack *stack, const qn_model *model, const qn_context *context,
                          qn_session **out_session, hl_error *err) {
    return absent(err);
}

void qn_session_destroy(qn_session *session) {}

hl_status qn_session_run(qn_session *session, const hl_run *run, void *const *inputs,
                         void *const *outputs, hl_error *err) {
    return absent(err);
}

hl_status qn_model_encode(const hl_options *options, const qn_model *model,
                          const char *const *port_names, char **out_data, size_t *out_bytes,
                          hl_error *err) {
    return absent(err);
}
