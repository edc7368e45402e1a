// The options of one run. ONNX Runtime shows them when the run starts, and not to its partitions.
#ifndef HL_ONNXRUNTIME_RUN_OPTIONS_H
#define HL_ONNXRUNTIME_RUN_OPTIONS_H

#include "frontends/onnxruntime/capability.h"

// A performance mode as it was typed, or "" for the session's.
typedef struct ox_mode {
    char text[64];
} ox_mode;

hl_status ox_read_run_options(ox_session *session, const OrtRunOptions *options, hl_error *err);

// That of the run that this thread started. A worker of the parallel executor gets the latest.
ox_mode ox_mode_of_run(ox_session *session);

#endif
