#include "src/device/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "src/base/array.h"
#include "src/base/error.h"
#include "src/device/nodes.h"

#define DRIVER_NAME "libcdsprpc.so"

enum { SESSION_UNSIGNED_PD = 2, SESSION_CLOSE = 7, HANDLE_LATENCY = 1, HANDLE_DSP_INFO = 2 };
enum { INFO_HVX_UNITS = 3, INFO_VTCM_PAGE_BYTES = 4, INFO_VTCM_PAGES = 5, INFO_ARCHITECTURE = 6 };

// Whether dlopen failed because `name` itself is absent, and not something that it needs.
static bool is_absent(const char *message, const char *name) {
    const char *mention = strstr(message, name);
    return mention && mention[strlen(name)] == ':' && !strstr(message, "needed by") &&
           strstr(message, strerror(ENOENT));
}

static hl_status open_emulator(void **out_library, hl_error *err) {
    static const char anchor;
    Dl_info self = {.dli_fname = ""};
    dladdr(&anchor, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*shexlift/" DRIVER_NAME,
             slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname);
    *out_library = dlopen(path, RTLD_NOW);
    if (!*out_library)
        return hl_fail(err, HL_UNAVAILABLE,
                       "this machine has no Hexagon DSP, and the emulator does not load (%s); run "
                       "`make build`, or install hexlift again",
                       dlerror());
    return HL_OK;
}

// Gives HL_OK and no library where there is neither a driver nor a sign of a DSP.
static hl_status open_library(void **out_library, hl_error *err) {
    static const char *const names[] = {DRIVER_NAME, DRIVER_NAME ".1"};
    for (size_t i = 0; i < HL_COUNT(names); i++) {
        *out_library = dlopen(names[i], RTLD_NOW);
        if (*out_library)
            return HL_OK;
        const char *message = dlerror();
#ifdef __ANDROID__
        return hl_fail(err, HL_UNAVAILABLE,
                       "the FastRPC driver does not load (%s); on a Snapdragon, add "
                       "<uses-native-library android:name=\"" DRIVER_NAME
                       "\" android:required=\"false\"/> to the app's manifest",
                       message);
#endif
        if (!is_absent(message, names[i]))
            return hl_fail(
                err, HL_UNAVAILABLE,
                "the FastRPC driver %s is present but does not load (%s); repair or remove it",
                names[i], message);
    }
    const char *node = hl_dsp_node();
    if (node)
        return hl_fail(err, HL_UNAVAILABLE,
                       "%s shows that there is a DSP, but " DRIVER_NAME
                       " is missing; install the fastrpc package",
                       node);
    return HL_OK;
}

static hl_status find_symbols(void *library, hl_driver *driver, hl_error *err) {
#define SYMBOL(name, required)                     \
    {                                              \
        #name, offsetof(hl_driver, name), required \
    }
    static const struct {
        const char *name;
        size_t offset;
        bool required;
    } symbols[] = {
        SYMBOL(rpcmem_alloc, true),
        SYMBOL(rpcmem_free, true),
        SYMBOL(rpcmem_to_fd, true),
        SYMBOL(fastrpc_mmap, true),
        SYMBOL(fastrpc_munmap, true),
        SYMBOL(remote_session_control, true),
        SYMBOL(remote_handle_control, true),
        SYMBOL(remote_handle64_open, true),
        SYMBOL(remote_handle64_invoke, true),
        SYMBOL(remote_handle64_close, true),
        SYMBOL(remote_handle64_control, false),
        SYMBOL(hexlift_emulator_play, false),
    };
    for (size_t i = 0; i < HL_COUNT(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address && symbols[i].required)
            return hl_fail(
                err, HL_UNAVAILABLE,
                DRIVER_NAME
                " lacks %s, so it is too old or damaged; update the system's FastRPC driver",
                symbols[i].name);
        memcpy((char *)driver + symbols[i].offset, (const void *)&address, sizeof address);
    }
    return HL_OK;
}

hl_status hl_driver_load(hl_driver *driver, hl_error *err) {
    void *library;
    HL_TRY(open_library(&library, err));
    if (!library)
        HL_TRY(open_emulator(&library, err));
    return find_symbols(library, driver, err);
}

hl_status hl_driver_load_real(hl_driver *driver, bool *out_has_dsp, hl_error *err) {
    void *library;
    HL_TRY(open_library(&library, err));
    if (library)
        HL_TRY(find_symbols(library, driver, err));
    *out_has_dsp = library && !driver->hexlift_emulator_play;
    return HL_OK;
}

static uint32_t ask(const hl_driver *driver, uint32_t attribute) {
    uint32_t query[] = {HL_CDSP_DOMAIN, attribute, 0};
    return driver->remote_handle_control(HANDLE_DSP_INFO, query, sizeof query) == 0 ? query[2] : 0;
}

uint32_t hl_driver_hexagon_version(const hl_driver *driver) {
    const uint32_t digits = ask(driver, INFO_ARCHITECTURE);
    return (digits >> 4 & 15) * 10 + (digits & 15);
}

uint32_t hl_driver_hvx_contexts(const hl_driver *driver) {
    return ask(driver, INFO_HVX_UNITS);
}

uint64_t hl_driver_vtcm_bytes(const hl_driver *driver) {
    return (uint64_t)ask(driver, INFO_VTCM_PAGE_BYTES) * ask(driver, INFO_VTCM_PAGES);
}

int hl_driver_request_unsigned(const hl_driver *driver) {
    int request[] = {HL_CDSP_DOMAIN, 1};
    return driver->remote_session_control(SESSION_UNSIGNED_PD, request, sizeof request);
}

void hl_driver_request_low_latency(const hl_driver *driver, uint64_t handle) {
    enum { PM_QOS = 1, LATENCY_US = 100 };
    uint32_t request[] = {PM_QOS, LATENCY_US};
    if (driver->remote_handle64_control)
        driver->remote_handle64_control(handle, HANDLE_LATENCY, request, sizeof request);
}

void hl_driver_end_session(const hl_driver *driver) {
    int domain = HL_CDSP_DOMAIN;
    driver->remote_session_control(SESSION_CLOSE, &domain, sizeof domain);
}

// The DSP adds an offset to the numbers that the host also uses.
static uint32_t bare_code(int error) {
    const uint32_t from_dsp = 0x80000400;
    return (uint32_t)error >= from_dsp ? (uint32_t)error - from_dsp : (uint32_t)error;
}

bool hl_driver_blames_skel(int error) {
    const uint32_t code = bare_code(error);
    return code == 0x06 || code == 0x38 || code == 0x42 || code == 0x45;
}

const char *hl_driver_explain(int error) {
    if (hl_driver_blames_skel(error))
        return "the DSP did not load hexlift's library; set cache_dir to a folder that the driver "
               "may read, and start hexlift before any other user of the NPU in this process";
    switch (bare_code(error)) {
    case 0x02:
        return "the DSP is out of memory; use a smaller model or context, or close other users of "
               "the NPU";
    case 0x3b:
    case 0x43:
        return "the DSP's device node did not open; check that /dev/fastrpc-cdsp or "
               "/dev/adsprpc-smd exists and that the DSP's firmware is running";
    case 0x4e:
        return "permission was denied; give this user access to /dev/fastrpc-cdsp and "
               "/dev/dma_heap/system";
    case 0x8a:
        return "the DSP has no free session; close other users of the NPU";
    case 0x27:
    case 0x68:
        return "the DSP's process died, or the DSP was restarted; run again, which starts a new "
               "session, and report it with the output of `hexlift selftest` if it happens again";
    default:
        return "the driver gave no known reason; see the system log (logcat or journalctl) for "
               "lines from fastrpc";
    }
}
