#include "src/routes/qnn/ort/libraries.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/error.h"
#include "src/base/options.h"
#include "src/device/skel.h"
#include "src/routes/qnn/ort/find.h"

#define SYSTEM "libQnnSystem.so"
#define DEVICE_FIX                                                                              \
    "copy them there from one release of Qualcomm's runtime; an Android app must also extract " \
    "its native libraries"

#ifdef __aarch64__
enum { HOST_MACHINE = EM_AARCH64 };
#else
enum { HOST_MACHINE = EM_X86_64 };
#endif

enum { DSP_MACHINE = 164 }; // glibc and bionic have different names for it.

typedef struct library {
    char name[48];
    const char *purpose;
    int machine;
} library;

enum { MOST_LIBRARIES = 8 };

const char *qn_backend_library(const hl_options *options) {
    return hl_option_is(options, HL_OPTION_BACKEND, "gpu") ? "libQnnGpu.so" : "libQnnHtp.so";
}

static size_t list_needs(const hl_options *options, const qn_target *target, library *needs) {
    size_t count = 0;
    needs[count++] = (library){QN_PLUGIN, "Qualcomm's plugin", HOST_MACHINE};
    needs[count] = (library){"", "the backend", HOST_MACHINE};
    snprintf(needs[count++].name, sizeof needs->name, "%s", qn_backend_library(options));
    needs[count++] = (library){SYSTEM, "which reads compiled graphs", HOST_MACHINE};
    if (*hl_option_text(options, HL_OPTION_SAVER_DIR))
        needs[count++] = (library){QN_SAVER, "for saver_dir", HOST_MACHINE};
    if (*hl_option_text(options, HL_OPTION_DLC_DIR))
        needs[count++] = (library){QN_IR, "for dlc_dir", HOST_MACHINE};
    if (!target->has_dsp || hl_option_is(options, HL_OPTION_BACKEND, "gpu"))
        return count;
    if (!hl_option_is(options, HL_OPTION_PREPARE, "ahead_of_time"))
        needs[count++] = (library){"libQnnHtpPrepare.so",
                                   "the compiler, unless prepare=ahead_of_time", HOST_MACHINE};
    const unsigned version = target->chip.hexagon_version;
    if (version == 0)
        return count;
    needs[count] = (library){"", "the host's end of calls to this DSP", HOST_MACHINE};
    snprintf(needs[count++].name, sizeof needs->name, "libQnnHtpV%uStub.so", version);
    needs[count] = (library){"", "the code for this DSP", DSP_MACHINE};
    snprintf(needs[count++].name, sizeof needs->name, "libQnnHtpV%uSkel.so", version);
    return count;
}

// The DSP's loader also looks along its own search path.
static bool locate(const char *folder, const library *need, char out[PATH_MAX]) {
    return (qn_join(out, folder, need->name) && access(out, F_OK) == 0) ||
           (need->machine == DSP_MACHINE && hl_dsp_path_find(need->name, out));
}

static const char *machine_name(int machine) {
    return machine == EM_X86_64     ? "x86-64"
           : machine == EM_AARCH64  ? "arm64"
           : machine == DSP_MACHINE ? "Hexagon"
                                    : "another processor";
}

static hl_status check_file(const char *path, int machine, hl_error *err) {
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header = {0};
    struct stat facts = {0};
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool is_elf = file >= 0 && fstat(file, &facts) == 0 &&
                        read(file, &header, sizeof header) == sizeof header &&
                        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) == 0;
    if (file >= 0)
        close(file);
    if (!is_elf)
        return hl_fail(err, HL_UNAVAILABLE, "%.500s cannot be read as a library; " QN_INSTALL_FIX,
                       path);
    if (header.wide.e_machine != machine)
        return hl_fail(err, HL_UNAVAILABLE,
                       "%.500s is for %s, but must be for %s; set qnn_dir to Qualcomm's libraries "
                       "for this machine",
                       path, machine_name(header.wide.e_machine), machine_name(machine));
    const uint64_t sections =
        header.wide.e_ident[EI_CLASS] == ELFCLASS64 ? header.wide.e_shoff : header.narrow.e_shoff;
    if (sections > (uint64_t)facts.st_size)
        return hl_fail(err, HL_UNAVAILABLE, "%.500s has been cut short; " QN_INSTALL_FIX, path);
    return HL_OK;
}

hl_status qn_libraries_check(const char *folder, const hl_options *options, const qn_target *target,
                             hl_error *err) {
    library needs[MOST_LIBRARIES];
    const size_t count = list_needs(options, target, needs);
    char path[PATH_MAX], missing[MOST_LIBRARIES * 64] = "";
    for (size_t i = 0, at = 0; i < count && at < sizeof missing; i++)
        if (!locate(folder, &needs[i], path))
            at += (size_t)snprintf(missing + at, sizeof missing - at, "%s%.47s (%s)",
                                   at ? ", " : "", needs[i].name, needs[i].purpose);
    if (*missing)
        return hl_fail(err, HL_UNAVAILABLE, "%.300s lacks %s; %s", folder, missing,
                       target->has_dsp ? DEVICE_FIX : QN_INSTALL_FIX);
    for (size_t i = 0; i < count; i++)
        if (locate(folder, &needs[i], path))
            HL_TRY(check_file(path, needs[i].machine, err));
    if (target->has_dsp)
        HL_TRY(hl_dsp_path_add(folder, err));
    for (size_t i = 0; i < count; i++)
        if (needs[i].machine == DSP_MACHINE)
            HL_TRY(hl_dsp_path_check(folder, needs[i].name, err));
    return HL_OK;
}

// The simulator prints a line as it loads, which would spoil a program's output. Where standard
// output is fully buffered, as for a pipe or a file, the line is alone there and can be dropped.
static void *load_quietly(const char *path) {
    void *loaded = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (loaded)
        return loaded;
    flockfile(stdout);
    const bool is_empty = fflush(stdout) == 0;
    void *handle = dlopen(path, RTLD_NOW);
    if (is_empty)
        __fpurge(stdout);
    funlockfile(stdout);
    return handle;
}

hl_status qn_libraries_keep(const char *folder, const hl_options *options, bool simulated,
                            hl_error *err) {
    const char *const names[] = {qn_backend_library(options), SYSTEM};
    for (size_t i = 0; i < HL_COUNT(names); i++) {
        char path[PATH_MAX];
        qn_join(path, folder, names[i]);
        if (!(simulated ? load_quietly(path) : dlopen(path, RTLD_NOW)))
            return hl_fail(err, HL_UNAVAILABLE,
                           "%s does not load (%.500s); keep the wheel's onnxruntime_qnn.libs "
                           "beside its folder, or " QN_INSTALL_FIX,
                           names[i], dlerror());
    }
    return HL_OK;
}
