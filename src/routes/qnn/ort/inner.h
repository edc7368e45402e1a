// An open stack, and the making of ONNX Runtime's sessions on it. Everything here needs the lock.
#ifndef HL_QNN_ORT_INNER_H
#define HL_QNN_ORT_INNER_H

#include "src/routes/qnn/ort/errors.h"
#include "src/routes/qnn/ort/profile.h"
#include "src/routes/qnn/ort/runtime.h"
#include "src/routes/qnn/ort/settings.h"
#include "src/routes/qnn/ort/stack.h"

struct qn_stack {
    const qn_runtime *runtime;
    hl_options *options;
    int log_level;
    qn_settings settings;
    qn_profiler profiler;
    qn_stack_info info;
    bool has_warned_of_sharing;
};

// What the plugin makes of the `context_folder` that it is given.
#define QN_CONTEXT_FILE "graph_qnn.bin"

typedef struct qn_job {
    const qn_model *model;
    const qn_context *context;  // NULL to compile the model.
    const char *context_folder; // NULL, or where the compiled graph is written.
    qn_settings extra;          // Beside the stack's.
    bool verbose;
    bool *refused; // As for qn_session_compile, or NULL.
    // Results:
    qn_transcript transcript;
    bool could_not_save;
} qn_job;

// On success the whole model is one QNN graph.
hl_status qn_inner_create(const qn_stack *stack, qn_job *job, OrtSession **out_session,
                          hl_error *err);

#endif
