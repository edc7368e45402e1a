// The provider's part of one ONNX Runtime session.
#ifndef HL_ONNXRUNTIME_SESSION_H
#define HL_ONNXRUNTIME_SESSION_H

#include "frontends/onnxruntime/support.h"
#include "hexlift/onnx.h"

typedef struct ox_session {
    OrtEp base;
    hl_options *options;
    hl_backend *backend; // NULL if the nodes are only placed.
    hl_onnx_observer observer;
    size_t numbered_values; // By all partitions so far, so that dumps have distinct names.
    // Why the session must not start. ONNX Runtime answers an earlier failure by using the CPU, so
    // this waits until it compiles.
    hl_status status;
    hl_error error;
} ox_session;

// Fails only for want of memory.
hl_status ox_session_create(const OrtSessionOptions *options, ox_session **out_session,
                            hl_error *err);
void ox_session_destroy(ox_session *session);

#endif
