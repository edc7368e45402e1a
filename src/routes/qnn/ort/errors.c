#include "src/routes/qnn/ort/errors.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/array.h"
#include "src/base/error.h"
#include "src/base/log.h"

#define ONE_RELEASE "take the plugin and all of QNN's libraries from one release"
#define COMPILE_AGAIN "compile the model again with these libraries, for this chip"

// The plugin gives a number in some messages, and a name or only its own words in others.
static const struct cause {
    int number;
    const char *words;
    hl_status status;
    const char *meaning, *fix;
} causes[] = {
    {0, "op package", HL_INVALID, "an op package does not load",
     "correct op_packages: its library must be built for this release of QNN, and its target be "
     "CPU or HTP"},
    {0, "find device with ID", HL_INVALID, "there is no such NPU", "correct device_id"},
    {0, "valid interface", HL_UNAVAILABLE, "a library is older than the plugin", ONE_RELEASE},
    {0, "QNN providers", HL_UNAVAILABLE, "a library is not the one that its name says",
     ONE_RELEASE},
    {0, "BACKEND_ERROR_CANNOT_INITIALIZE", HL_UNAVAILABLE, "the backend finds no hardware",
     "backend=gpu needs an Adreno with its OpenCL driver, and backend=htp a Hexagon NPU"},
    {0, "context binary info", HL_UNAVAILABLE, "it is damaged, or from a newer QNN", COMPILE_AGAIN},
    {0, "data size does not match", HL_INVALID, "an input or output is not of its compiled size",
     "declare the types and shapes that the graph was compiled with"},
    {0, "FromBinary failed. Error: QNN_COMMON_ERROR_NOT_SUPPORTED", HL_UNAVAILABLE,
     "it needs a feature that is missing here, as shared weights are on the simulator",
     "run it on the chip that it is for, or compile the model again without that"},
    {0, "SSR", HL_DEVICE_FAILED, "the DSP crashed and was restarted", "create the session again"},
    {0, "bad_alloc", HL_NO_MEMORY, "the host is out of memory", "use a smaller model"},
    {1000, "COMMON_ERROR_NOT_SUPPORTED", HL_UNAVAILABLE, "this chip or release lacks a feature",
     "unset the QNN options that you can do without, or set route to hvx"},
    {1002, "MEM_ALLOC", HL_NO_MEMORY, "the graph does not fit the memory or the chip",
     "use smaller inputs or quantised weights, and check that soc and vtcm_mb fit the chip"},
    {1003, "COMMON_ERROR_SYSTEM:", HL_DEVICE_FAILED, "a call to the system failed",
     "read the system's log, and restart the device"},
    {1004, "COMMON_ERROR_INVALID_ARGUMENT", HL_UNAVAILABLE, "QNN rejects an argument",
     "unset the QNN options that you can do without, or set route to hvx"},
    {1005, "NOT_PERMITTED", HL_UNAVAILABLE, "this process may not use the DSP",
     "give its user access to /dev/fastrpc-cdsp"},
    {1006, "PLATFORM_NOT_SUPPORTED", HL_UNAVAILABLE, "this release of QNN does not know the chip",
     "install a newer onnxruntime-qnn, or set route to hvx"},
    {1007, "SYSTEM_COMMUNICATION", HL_DEVICE_FAILED, "the DSP does not answer",
     "create the session again, or restart the device"},
    {1008, "INCOMPATIBLE_BINARIES", HL_UNAVAILABLE, "the libraries are of different releases",
     ONE_RELEASE ", the stub and the skel too"},
    {1100, "COMMON_ERROR_GENERAL", HL_DEVICE_FAILED,
     "there is no known cause, but the simulator fails so once a graph of another VTCM size is "
     "loaded",
     "give all graphs in the process one soc and vtcm_mb, or see more with log_level=debug"},
    {3110, "OP_PACKAGE_ERROR_VALIDATION", HL_UNAVAILABLE, "an op is not valid for this chip",
     "set route to hvx"},
    {5000, "CONTEXT_ERROR_UNSUPPORTED_FEATURE", HL_UNAVAILABLE, "the graph is from a newer QNN",
     COMPILE_AGAIN},
    {14001, "DEVICE_ERROR_INVALID_CONFIG", HL_UNAVAILABLE,
     "the DSP cannot load QNN's skel, or this release does not know the chip",
     "check that the skel is a real file of the same release, or install a newer onnxruntime-qnn"},
};

// A _Thread_local would make the library depend on the dynamic loader.
static pthread_key_t listener_key;
static bool has_listener_key;

static void make_listener_key(void) {
    has_listener_key = pthread_key_create(&listener_key, NULL) == 0;
}

static bool can_listen(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_listener_key);
    return has_listener_key;
}

void qn_listen(qn_transcript *transcript) {
    if (can_listen())
        pthread_setspecific(listener_key, transcript);
}

static const char *after(const char *text, const char *mark) {
    const char *found = strstr(text, mark);
    return found ? found + strlen(mark) : NULL;
}

static void keep_first(char *line, size_t bytes, const char *text) {
    if (text && !*line)
        snprintf(line, bytes, "%.*s", (int)strcspn(text, "\n"), text);
}

void qn_hear(void *unused, OrtLoggingLevel severity, const char *category, const char *id,
             const char *location, const char *message) {
    qn_transcript *t = can_listen() ? pthread_getspecific(listener_key) : NULL;
    if (!t)
        return;
    hl_log(t->log_level, severity >= ORT_LOGGING_LEVEL_WARNING ? HL_LOG_DEBUG : HL_LOG_VERBOSE,
           "QNN: %s", message);
    keep_first(t->build, sizeof t->build, after(message, "Backend build version: v"));
    if (strstr(message, "error code 3110"))
        t->has_invalid_op = true;
    if (severity >= ORT_LOGGING_LEVEL_ERROR) {
        keep_first(t->error, sizeof t->error, message);
        keep_first(t->setup_failure, sizeof t->setup_failure,
                   after(message, "SetupBackend failed "));
    }
}

// Leaves out the source lines and made-up names that ONNX Runtime puts first.
static const char *own_words(const char *message) {
    static const char *const marks[] = {"Status Message: ", "FAIL : "};
    for (size_t i = 0; i < HL_COUNT(marks); i++)
        while (after(message, marks[i]))
            message = after(message, marks[i]);
    return message;
}

static const struct cause *find_cause(const char *said) {
    const char *digits = after(said, "ode: ");
    const long number = digits ? strtol(digits, NULL, 10) : 0;
    for (size_t i = 0; i < HL_COUNT(causes); i++)
        if ((number != 0 && causes[i].number == number) || strstr(said, causes[i].words))
            return &causes[i];
    return NULL;
}

hl_status qn_explain(const qn_transcript *transcript, qn_action action, const char *message,
                     hl_error *err) {
    static const char *const failures[] = {
        [QN_START] = "QNN does not start",
        [QN_COMPILE] = "QNN cannot compile the graph",
        [QN_LOAD] = "QNN cannot load the compiled graph",
        [QN_RUN] = "QNN cannot run the graph",
    };
    const bool unstarted = *transcript->setup_failure;
    const char *said = unstarted ? transcript->setup_failure : own_words(message);
    if (!unstarted && !find_cause(said) && find_cause(transcript->error))
        said = own_words(transcript->error);
    const char *failure = failures[unstarted ? QN_START : action];
    const size_t line = strcspn(said, "\n");
    const int length = line < 400 ? (int)line : 400;
    const struct cause *cause = find_cause(said);
    if (!cause)
        return hl_fail(err, action == QN_RUN ? HL_DEVICE_FAILED : HL_UNAVAILABLE,
                       "%s (it says: %.*s); %s, or see more with log_level=debug", failure, length,
                       said, action == QN_LOAD ? COMPILE_AGAIN : "set route to hvx");
    char number[24] = "";
    if (cause->number != 0)
        snprintf(number, sizeof number, "error %d; ", cause->number);
    return hl_fail(err, cause->status, "%s: %s (%sit says: %.*s); %s", failure, cause->meaning,
                   number, length, said, cause->fix);
}
