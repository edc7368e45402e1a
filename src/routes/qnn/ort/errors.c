#include "src/routes/qnn/ort/errors.h"

#include <stdio.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/log.h"

static _Thread_local qn_transcript *listener;

void qn_listen(qn_transcript *transcript) {
    listener = transcript;
}

void qn_hear(void *unused, OrtLoggingLevel severity, const char *category, const char *id,
             const char *location, const char *message) {
    qn_transcript *t = listener;
    if (!t)
        return;
    hl_log(t->log_level, HL_LOG_DEBUG, "QNN: %s", message);
    if (severity < ORT_LOGGING_LEVEL_ERROR)
        return;
    if (!*t->first_error)
        snprintf(t->first_error, sizeof t->first_error, "%s", message);
    if (!*t->setup_failure && strstr(message, "SetupBackend"))
        snprintf(t->setup_failure, sizeof t->setup_failure, "%s", message);
}

hl_status qn_explain(const qn_transcript *transcript, const char *action, const char *message,
                     hl_error *err) {
    if (*transcript->setup_failure)
        return hl_fail(err, HL_UNAVAILABLE, "QNN does not start: %s", transcript->setup_failure);
    return hl_fail(err, HL_UNAVAILABLE, "QNN cannot %s: %.500s (%.400s)", action, message,
                   transcript->first_error);
}
