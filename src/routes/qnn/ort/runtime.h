// ONNX Runtime with Qualcomm's plugin registered. A process has one, as the plugin keeps its state
// in globals, and never unloads it, as both leave threads and exit handlers behind.
#ifndef HL_QNN_ORT_RUNTIME_H
#define HL_QNN_ORT_RUNTIME_H

#include <limits.h>
#include <onnxruntime_c_api.h>

#include "hexlift/error.h"

// Not Qualcomm's own name, which the host may register too.
#define QN_PROVIDER "HexliftQnn"

#define QN_ORT_TRY(call)                  \
    do {                                  \
        OrtStatus *const qn_try = (call); \
        if (qn_try)                       \
            return qn_try;                \
    } while (0)

typedef struct qn_runtime {
    const OrtApi *api;
    const OrtModelEditorApi *editor;
    OrtEnv *env;
    OrtMemoryInfo *host_memory;
    const OrtEpDevice *device;
    const char *version, *plugin_version;
    char folder[PATH_MAX]; // The plugin's.
} qn_runtime;

// QNN is set up, and its graphs are made and destroyed, by one thread at a time.
void qn_runtime_lock(void);
void qn_runtime_unlock(void);

// Needs the lock.
hl_status qn_runtime_load(const char *folder, const qn_runtime **out_runtime, hl_error *err);
// The same, but with no `device`, as the plugin is not looked for.
hl_status qn_runtime_load_alone(const qn_runtime **out_runtime, hl_error *err);

#endif
