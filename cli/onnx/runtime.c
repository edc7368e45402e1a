#include "cli/onnx/runtime.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define RUNTIME_LIBRARY "libonnxruntime.so"
#define PROVIDER_LIBRARY "libonnxruntime_providers_hexlift.so"
#define OUR_PREFIX "hexlift: "
#define HOW_TO_GET_IT                                                                           \
    "run `make build`, or get ONNX Runtime 1.24 or later (`pip install onnxruntime` has it in " \
    "onnxruntime/capi), and link to it as " RUNTIME_LIBRARY " in a folder of LD_LIBRARY_PATH"

int hl_ort_check(const hl_ort *ort, OrtStatus *status, const char *action, const char *subject) {
    if (!status)
        return HL_EXIT_OK;
    // ONNX Runtime puts the partition's made-up name before the provider's own words.
    const char *message = ort->api->GetErrorMessage(status), *ours = strstr(message, OUR_PREFIX);
    hl_print_error("cannot %s %s: %s", action, subject, ours ? ours + strlen(OUR_PREFIX) : message);
    ort->api->ReleaseStatus(status);
    return HL_EXIT_FAILED;
}

// Our wheel's lib/ is a neighbour of ONNX Runtime's onnxruntime/capi/, where the library's name
// ends with its version.
static bool find_in_wheel(char out[PATH_MAX]) {
    char path[PATH_MAX];
    if (hl_library_path("../../onnxruntime/capi", path) != HL_EXIT_OK)
        return false;
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = strncmp(entry->d_name, RUNTIME_LIBRARY, strlen(RUNTIME_LIBRARY)) == 0 &&
                snprintf(out, PATH_MAX, "%s/%s", path, entry->d_name) < PATH_MAX;
    closedir(folder);
    return found;
}

// Neither library is ever unloaded, as both leave threads and exit handlers behind.
static int load_runtime(hl_ort *ort) {
    char beside[PATH_MAX], target[PATH_MAX];
    const int status = hl_library_path(RUNTIME_LIBRARY, beside);
    if (status != HL_EXIT_OK)
        return status;
    // Or it would keep a device id in the cache folder, and record events to send to its maker.
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);
    // It looks for its own parts in its folder, so the link to it is followed first.
    const bool is_near = realpath(beside, target) || find_in_wheel(target);
    void *library = dlopen(is_near ? target : RUNTIME_LIBRARY, RTLD_NOW);
    const OrtApiBase *(*get_base)(void) = library ? dlsym(library, "OrtGetApiBase") : NULL;
    if (!get_base)
        return hl_complain(HL_EXIT_FAILED, "cannot load ONNX Runtime: %s; " HOW_TO_GET_IT,
                           dlerror());
    ort->api = get_base()->GetApi(ORT_API_VERSION);
    if (!ort->api)
        return hl_complain(HL_EXIT_FAILED, "ONNX Runtime %s is too old; " HOW_TO_GET_IT,
                           get_base()->GetVersionString());
    return HL_EXIT_OK;
}

static OrtStatus *find_device(hl_ort *ort) {
    const OrtApi *api = ort->api;
    const OrtEpDevice *const *devices;
    size_t count;
    HL_ORT_TRY(api->GetEpDevices(ort->env, &devices, &count));
    for (size_t i = 0; i < count && !ort->device; i++)
        if (strcmp(api->EpDevice_EpName(devices[i]), HL_ONNX_PROVIDER) == 0)
            ort->device = devices[i];
    return NULL;
}

static OrtStatus *start(hl_ort *ort, const char *provider, bool verbose) {
    const OrtApi *api = ort->api;
    // Its errors come back as statuses, and logging them too would say everything twice.
    HL_ORT_TRY(api->CreateEnv(verbose ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_FATAL,
                              "hexlift", &ort->env));
    // A process has one environment, and the QNN route keeps it alive from an earlier opening.
    HL_ORT_TRY(find_device(ort));
    if (ort->device)
        return NULL;
    HL_ORT_TRY(api->RegisterExecutionProviderLibrary(ort->env, HL_ONNX_PROVIDER, provider));
    HL_ORT_TRY(find_device(ort));
    return ort->device ? NULL : api->CreateStatus(ORT_EP_FAIL, "it offers no device");
}

int hl_ort_open(const hl_options *options, hl_ort *out_ort) {
    *out_ort = (hl_ort){0};
    char path[PATH_MAX];
    int status = load_runtime(out_ort);
    if (status == HL_EXIT_OK)
        status = hl_library_path(PROVIDER_LIBRARY, path);
    if (status != HL_EXIT_OK)
        return status;
    void *provider = dlopen(path, RTLD_NOW);
    out_ort->observe = provider ? dlsym(provider, "hl_onnx_observe") : NULL;
    out_ort->observe_fallback = provider ? dlsym(provider, "hl_onnx_observe_fallback") : NULL;
    out_ort->observe_bundle = provider ? dlsym(provider, "hl_onnx_observe_bundle") : NULL;
    if (!out_ort->observe || !out_ort->observe_fallback || !out_ort->observe_bundle)
        return hl_complain(HL_EXIT_FAILED,
                           "cannot load the provider: %s; run `make build`, or install hexlift "
                           "again",
                           dlerror());
    // The options are all passed to each session, and the provider must not look for others.
    setenv("HEXLIFT_CONFIG", "/dev/null", 1);
    const bool verbose = strcmp(hl_options_get(options, "log_level"), "debug") == 0;
    return hl_ort_check(out_ort, start(out_ort, path, verbose), "register", path);
}

void hl_ort_close(hl_ort *ort) {
    if (ort->env)
        ort->api->ReleaseEnv(ort->env);
}
