// What ONNX Runtime, the plugin and QNN say. They often log the cause of a failure, and return
// only its effect: a device that does not start looks like one that refuses every node.
#ifndef HL_QNN_ORT_ERRORS_H
#define HL_QNN_ORT_ERRORS_H

#include <onnxruntime_c_api.h>
#include <stdbool.h>

#include "hexlift/error.h"

// The first line of each kind, or "".
typedef struct qn_transcript {
    int log_level;
    bool has_invalid_op;
    char setup_failure[400], error[400];
    char build[48]; // QNN's, such as "2.51.0.260929181845". Only a verbose session logs it.
} qn_transcript;

// What is logged on this thread goes to `transcript` from now on, or with NULL, nowhere.
void qn_listen(qn_transcript *transcript);

// The logging function of the environment and of each session.
void qn_hear(void *unused, OrtLoggingLevel severity, const char *category, const char *id,
             const char *location, const char *message);

typedef enum qn_action { QN_START, QN_COMPILE, QN_LOAD, QN_RUN } qn_action;

// Words a failure, with its cause and fix. `message` is ONNX Runtime's.
hl_status qn_explain(const qn_transcript *transcript, qn_action action, const char *message,
                     hl_error *err);

#endif
