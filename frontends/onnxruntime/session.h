// The provider's part of one ONNX Runtime session.
#ifndef HL_ONNXRUNTIME_SESSION_H
#define HL_ONNXRUNTIME_SESSION_H

#include <limits.h>
#include <pthread.h>

#include "frontends/onnxruntime/capability.h"
#include "frontends/onnxruntime/run_options.h"
#include "hexlift/onnx.h"

// Where hl_onnx_observe_bundle wants its answer.
typedef struct ox_bundle_request {
    hl_bundle **bundle; // NULL if there is no request.
    hl_error *why_not;
} ox_bundle_request;

// Whether, and how, ONNX Runtime saves the model with its partitions as EPContext nodes.
typedef struct ox_saving {
    bool is_on, embeds;
    size_t files; // That have been written beside it.
} ox_saving;

struct ox_session {
    OrtEp base;
    hl_options *options;
    hl_backend *backend; // NULL if the nodes are only placed.
    hl_onnx_observer observer;
    hl_fallback_fn *falls_back; // May be NULL.
    ox_bundle_request request;
    char context_file_path[PATH_MAX]; // The session option ep.context_file_path, or empty.
    ox_saving saving;
    ox_offer offer;
    pthread_mutex_t lock; // Of the offer, once runs have begun.
    ox_mode latest_mode;  // Under the lock.
    // Before 1.24.4, ONNX Runtime gives the fused nodes of two offers the same names.
    bool fuses_once, has_compiled;
    size_t numbered_values; // By all partitions so far, so that dumps have distinct names.
    // Why the session must not start. ONNX Runtime answers an earlier failure by using the CPU, so
    // this waits until it compiles.
    hl_status status;
    hl_error error;
};

// Fails only for want of memory.
hl_status ox_session_create(const OrtSessionOptions *options, const char *runtime_version,
                            ox_session **out_session, hl_error *err);
void ox_session_destroy(ox_session *session);

#endif
