#include "src/device/skel.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hexlift/doctor.h"
#include "src/base/array.h"
#include "src/base/cache_folder.h"
#include "src/base/error.h"
#include "src/base/files.h"
#include "src/base/hash.h"

enum { MAX_SKEL_BYTES = 256 << 20 }; // Qualcomm's have about 20 MB.

__asm__(".pushsection .rodata\n"
        ".hidden hl_skel_begin, hl_skel_end\n"
        "hl_skel_begin: .incbin \"" HL_SKEL_FILE "\"\n"
        "hl_skel_end:\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const char hl_skel_begin[], hl_skel_end[];

static size_t skel_bytes(void) {
    return (uintptr_t)hl_skel_end - (uintptr_t)hl_skel_begin;
}

uint64_t hl_build_id(void) {
    return hl_hash(0, hl_skel_begin, skel_bytes());
}

hl_status hl_skel_locate(hl_skel *skel, const char *cache_dir, hl_error *err) {
    HL_TRY(hl_cache_folder(skel->folder, cache_dir, "", err));
    if (strchr(skel->folder, ';'))
        return hl_fail(err, HL_INVALID,
                       "the cache folder %s has a semicolon, which splits the DSP's search path; "
                       "set cache_dir to another",
                       skel->folder);
    snprintf(skel->name, sizeof skel->name, "libhexlift_skel_%016" PRIx64 ".so", hl_build_id());
    return HL_OK;
}

static bool is_whole(const char *path) {
    char *data = NULL;
    size_t bytes = 0;
    const bool whole = hl_read_file(path, skel_bytes(), &data, &bytes) == 0 && data &&
                       bytes == skel_bytes() && memcmp(data, hl_skel_begin, bytes) == 0;
    free(data);
    return whole;
}

// Returns false if there is no memory.
static bool put_on_path(const char *variable, const char *folder) {
    const char *old = getenv(variable);
    const size_t length = strlen(folder);
    for (const char *entry = old; entry && *entry; entry += strspn(entry, ";")) {
        if (strncmp(entry, folder, length) == 0 && strchr(";", entry[length]))
            return true;
        entry += strcspn(entry, ";");
    }
    char *joined;
    if (asprintf(&joined, "%s%s%s", folder, old && *old ? ";" : "", old ? old : "") < 0)
        return false;
    const bool done = setenv(variable, joined, 1) == 0;
    free(joined);
    return done;
}

// Newer drivers read DSP_LIBRARY_PATH in the place of the other, but only if it is set.
const char *hl_dsp_path_variable(void) {
    return getenv("DSP_LIBRARY_PATH") ? "DSP_LIBRARY_PATH" : "ADSP_LIBRARY_PATH";
}

hl_status hl_dsp_path_add(const char *folder, hl_error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const bool done =
        put_on_path("ADSP_LIBRARY_PATH", folder) && put_on_path(hl_dsp_path_variable(), folder);
    pthread_mutex_unlock(&lock);
    return done ? HL_OK : hl_fail_memory(err);
}

bool hl_dsp_path_find(const char *name, char out[PATH_MAX]) {
    static const char *const subfolders[] = {"cdsp/", ""};
    const char *entry = getenv(hl_dsp_path_variable());
    for (; entry && *entry; entry += strspn(entry, ";")) {
        const int length = (int)strcspn(entry, ";");
        for (size_t i = 0; length > 0 && i < HL_COUNT(subfolders); i++)
            if (snprintf(out, PATH_MAX, "%.*s/%s%s", length, entry, subfolders[i], name) <
                    PATH_MAX &&
                access(out, R_OK) == 0)
                return true;
        entry += length;
    }
    return false;
}

// Gives 0 for a file that cannot be read.
static uint64_t build_id_of(const char *path, const struct stat *info) {
    char *data = NULL;
    size_t bytes = 0;
    const bool is_read = S_ISREG(info->st_mode) && info->st_size <= MAX_SKEL_BYTES &&
                         hl_read_file(path, (size_t)info->st_size, &data, &bytes) == 0;
    const uint64_t id = is_read ? hl_hash(0, data, bytes) : 0;
    free(data);
    return id;
}

hl_status hl_dsp_path_check(const char *folder, const char *name, hl_error *err) {
    char ours[PATH_MAX], found[PATH_MAX];
    struct stat our_file, found_file;
    snprintf(ours, sizeof ours, "%s/%s", folder, name);
    if (stat(ours, &our_file) != 0 || !hl_dsp_path_find(name, found) ||
        stat(found, &found_file) != 0 ||
        (our_file.st_dev == found_file.st_dev && our_file.st_ino == found_file.st_ino))
        return HL_OK;
    const uint64_t our_id = build_id_of(ours, &our_file),
                   found_id = build_id_of(found, &found_file);
    if (our_id == found_id)
        return HL_OK;
    return hl_fail(err, HL_UNAVAILABLE,
                   "the DSP would load %.350s (build %016" PRIx64 ") in the place of %.350s (build "
                   "%016" PRIx64 "); remove the first, or put the second's folder first in %s",
                   found, found_id, ours, our_id, hl_dsp_path_variable());
}

hl_status hl_skel_install(const hl_skel *skel, hl_error *err) {
    char path[sizeof skel->folder + sizeof skel->name];
    snprintf(path, sizeof path, "%s/%s", skel->folder, skel->name);
    if (!is_whole(path)) {
        int error = hl_make_folders(skel->folder);
        if (error == 0)
            error = hl_write_file(path, hl_skel_begin, skel_bytes());
        if (error != 0)
            return hl_fail(err, HL_UNAVAILABLE,
                           "cannot write the DSP library to the cache folder %s: %s; " HL_CACHE_FIX,
                           skel->folder, strerror(error));
    }
    HL_TRY(hl_dsp_path_add(skel->folder, err));
    return hl_dsp_path_check(skel->folder, skel->name, err);
}
