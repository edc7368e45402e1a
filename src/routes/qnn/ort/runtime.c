#include "src/routes/qnn/ort/runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "src/routes/qnn/ort/errors.h"
#include "src/routes/qnn/ort/find.h"

#define RUNTIME_FIX                                                                               \
    "run `pip install --upgrade onnxruntime`, or put libonnxruntime.so, 1.24.2 or later, beside " \
    "Qualcomm's plugin"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static qn_runtime runtime;

void qn_runtime_lock(void) {
    pthread_mutex_lock(&lock);
}

void qn_runtime_unlock(void) {
    pthread_mutex_unlock(&lock);
}

static bool is_recent(const char *version) {
    long number = 0;
    for (int part = 0; part < 3; part++) {
        char *end;
        number = number * 1000 + strtol(version, &end, 10) % 1000;
        version = end + (*end == '.');
    }
    return number >= 1024002;
}

// This must come before any of QNN's libraries is opened. Otherwise, in a program without a C++
// runtime, their own unwinder takes over ONNX Runtime's exceptions, and crashes.
static hl_status open_library(const char *folder, hl_error *err) {
    char path[PATH_MAX];
    qn_find_runtime(folder, path);
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    if (!library) {
        // Or it would keep a device id in the cache folder, and record events to send to its maker.
        setenv("ORT_DISABLE_TELEMETRY", "1", 0);
        library = dlopen(path, RTLD_NOW);
    }
    const OrtApiBase *(*get_base)(void) = library ? dlsym(library, "OrtGetApiBase") : NULL;
    if (!get_base)
        return hl_fail(
            err, HL_UNAVAILABLE,
            "QNN is reached through ONNX Runtime, which does not load (%s); " RUNTIME_FIX,
            dlerror());
    runtime.version = get_base()->GetVersionString();
    const OrtApi *api = is_recent(runtime.version) ? get_base()->GetApi(ORT_API_VERSION) : NULL;
    if (!api)
        return hl_fail(err, HL_UNAVAILABLE,
                       "ONNX Runtime %.32s (%.500s) is too old for QNN; " RUNTIME_FIX,
                       runtime.version, path);
    runtime.editor = api->GetModelEditorApi();
    if (!runtime.editor)
        return hl_fail(err, HL_UNAVAILABLE,
                       "ONNX Runtime (%.500s) is a minimal build, which cannot make "
                       "models; " RUNTIME_FIX,
                       path);
    runtime.api = api;
    return HL_OK;
}

// Where the host has made the environment, this is the same one, with the host's logger.
static OrtStatus *make_environment(void) {
    const OrtApi *api = runtime.api;
    if (!runtime.env)
        QN_ORT_TRY(api->CreateEnvWithCustomLogger(qn_hear, NULL, ORT_LOGGING_LEVEL_WARNING,
                                                  "hexlift", &runtime.env));
    if (!runtime.host_memory)
        QN_ORT_TRY(
            api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &runtime.host_memory));
    return NULL;
}

static OrtStatus *register_plugin(const char *path) {
    const OrtApi *api = runtime.api;
    QN_ORT_TRY(make_environment());
    QN_ORT_TRY(api->RegisterExecutionProviderLibrary(runtime.env, QN_PROVIDER, path));
    const OrtEpDevice *const *devices;
    size_t count;
    QN_ORT_TRY(api->GetEpDevices(runtime.env, &devices, &count));
    // Any of its devices will do, as each session names its backend.
    for (size_t i = 0; i < count && !runtime.device; i++)
        if (strcmp(api->EpDevice_EpName(devices[i]), QN_PROVIDER) == 0)
            runtime.device = devices[i];
    if (!runtime.device) {
        QN_ORT_TRY(api->UnregisterExecutionProviderLibrary(runtime.env, QN_PROVIDER));
        return api->CreateStatus(ORT_EP_FAIL, "it finds no Qualcomm device");
    }
    const char *version = api->GetKeyValue(api->EpDevice_EpMetadata(runtime.device), "version");
    runtime.plugin_version = version ? version : "?";
    return NULL;
}

hl_status qn_runtime_load(const char *folder, const qn_runtime **out_runtime, hl_error *err) {
    *out_runtime = &runtime;
    if (runtime.device && strcmp(runtime.folder, folder) != 0)
        return hl_fail(err, HL_UNAVAILABLE,
                       "this process has loaded QNN from %.400s, and cannot load that of %.400s "
                       "too; give all backends the same qnn_dir",
                       runtime.folder, folder);
    if (runtime.device)
        return HL_OK;
    if (!runtime.api)
        HL_TRY(open_library(folder, err));
    char path[PATH_MAX];
    qn_join(path, folder, QN_PLUGIN);
    snprintf(runtime.folder, sizeof runtime.folder, "%s", folder);
    OrtStatus *status = register_plugin(path);
    if (!status)
        return HL_OK;
    hl_error_set(err,
                 "ONNX Runtime %s cannot use Qualcomm's plugin %.300s (%.400s); " QN_INSTALL_FIX,
                 runtime.version, path, runtime.api->GetErrorMessage(status));
    runtime.api->ReleaseStatus(status);
    return HL_UNAVAILABLE;
}

hl_status qn_runtime_load_alone(const qn_runtime **out_runtime, hl_error *err) {
    *out_runtime = &runtime;
    if (!runtime.api)
        HL_TRY(open_library(NULL, err));
    OrtStatus *status = make_environment();
    if (!status)
        return HL_OK;
    hl_error_set(err, "ONNX Runtime %s does not start (%.400s); " RUNTIME_FIX, runtime.version,
                 runtime.api->GetErrorMessage(status));
    runtime.api->ReleaseStatus(status);
    return HL_UNAVAILABLE;
}
