#include "src/device/skel.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/cache_folder.h"
#include "src/base/error.h"
#include "src/base/files.h"
#include "src/base/hash.h"

__asm__(".pushsection .rodata\n"
        ".hidden hl_skel_begin, hl_skel_end\n"
        "hl_skel_begin: .incbin \"" HL_SKEL_FILE "\"\n"
        "hl_skel_end:\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const char hl_skel_begin[], hl_skel_end[];

static size_t skel_bytes(void) {
    return (uintptr_t)hl_skel_end - (uintptr_t)hl_skel_begin;
}

hl_status hl_skel_locate(hl_skel *skel, const char *cache_dir, hl_error *err) {
    HL_TRY(hl_cache_folder(skel->folder, cache_dir, "", err));
    if (strchr(skel->folder, ';'))
        return hl_fail(err, HL_INVALID,
                       "the cache folder %s has a semicolon, which splits the DSP's search path; "
                       "set cache_dir to another",
                       skel->folder);
    snprintf(skel->name, sizeof skel->name, "libhexlift_skel_%016" PRIx64 ".so",
             hl_hash(0, hl_skel_begin, skel_bytes()));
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

hl_status hl_dsp_path_add(const char *folder, hl_error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    // Newer drivers read DSP_LIBRARY_PATH in the place of the other, but only if it is set.
    const bool done = put_on_path("ADSP_LIBRARY_PATH", folder) &&
                      (!getenv("DSP_LIBRARY_PATH") || put_on_path("DSP_LIBRARY_PATH", folder));
    pthread_mutex_unlock(&lock);
    return done ? HL_OK : hl_fail_memory(err);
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
    return hl_dsp_path_add(skel->folder, err);
}
