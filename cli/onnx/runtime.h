// ONNX Runtime, loaded at run time, with our provider registered. Throughout this folder, a
// function that gives an int says why it failed, and gives the exit status.
#ifndef HL_CLI_ONNX_RUNTIME_H
#define HL_CLI_ONNX_RUNTIME_H

#include <onnxruntime_c_api.h>

#include "cli/cli.h"
#include "hexlift/onnx.h"

typedef struct hl_ort {
    const OrtApi *api;
    OrtEnv *env;
    const OrtEpDevice *device;
    hl_onnx_observe_fn *observe;
    hl_onnx_observe_fallback_fn *observe_fallback;
    hl_onnx_observe_bundle_fn *observe_bundle;

    // For the sessions to come. Each may be NULL.
    hl_fallback_fn *falls_back;
    hl_bundle **out_bundle;
    hl_error *why_no_bundle;
} hl_ort;

// Close it whether or not this succeeds.
int hl_ort_open(const hl_options *options, hl_ort *out_ort);
void hl_ort_close(hl_ort *ort);

// Releases a call's status. For a failure, it prints "cannot ACTION SUBJECT: " and the reason.
int hl_ort_check(const hl_ort *ort, OrtStatus *status, const char *action, const char *subject);

// Passes on a call's failure, within a function that gives an OrtStatus.
#define HL_ORT_TRY(call)                    \
    do {                                    \
        OrtStatus *const failure_ = (call); \
        if (failure_)                       \
            return failure_;                \
    } while (0)

#endif
