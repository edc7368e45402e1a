// What ONNX Runtime, the plugin and QNN say. They often log the cause of a failure, and return
// only its effect.
#ifndef HL_QNN_ORT_ERRORS_H
#define HL_QNN_ORT_ERRORS_H

#include <onnxruntime_c_api.h>
#include <stdbool.h>

#include "hexlift/error.h"

typedef struct qn_transcript {
    int log_level;
    char setup_failure[512], first_error[512];
} qn_transcript;

// What is logged on this thread goes to `transcript` from now on, or with NULL, nowhere.
void qn_listen(qn_transcript *transcript);

// The logging function of the environment and of each session.
void qn_hear(void *unused, OrtLoggingLevel severity, const char *category, const char *id,
             const char *location, const char *message);

// Words the failure to do `action`, with its cause and fix.
hl_status qn_explain(const qn_transcript *transcript, const char *action, const char *message,
                     hl_error *err);

#endif
