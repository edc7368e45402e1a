// An open stack, and our options as the plugin and ONNX Runtime take them.
#ifndef HL_QNN_ORT_SETTINGS_H
#define HL_QNN_ORT_SETTINGS_H

#include "src/routes/qnn/ort/runtime.h"
#include "src/routes/qnn/ort/stack.h"

enum { QN_MAX_SETTINGS = 32 };

typedef struct qn_settings {
    const char *keys[QN_MAX_SETTINGS];
    char *values[QN_MAX_SETTINGS];
    size_t count;
    bool out_of_memory;
} qn_settings;

struct qn_stack {
    const qn_runtime *runtime;
    hl_options *options;
    qn_settings settings;
    qn_stack_info info;
};

// Checks the options against the target and each other. It needs no library.
hl_status qn_settings_check(const hl_options *options, const qn_target *target, hl_error *err);

// Fills in the settings, and adds those that a context depends on to the stack's identity.
hl_status qn_settings_choose(qn_stack *stack, const qn_target *target, const char *backend_path,
                             hl_error *err);
void qn_settings_release(qn_settings *settings);

// `scratch` is a folder for what the session writes, or NULL.
OrtStatus *qn_settings_apply(const qn_stack *stack, const char *scratch, bool saves_context,
                             OrtSessionOptions *session);

#define QN_CONTEXT_FILE "graph_qnn.bin"

#endif
