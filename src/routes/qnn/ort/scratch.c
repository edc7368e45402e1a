#include "src/routes/qnn/ort/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/find.h"

// A write past `ulimit -f` ends a process that has not dealt with the signal.
static bool writing_may_kill(void) {
    struct rlimit most;
    struct sigaction action;
    return getrlimit(RLIMIT_FSIZE, &most) == 0 && most.rlim_cur != RLIM_INFINITY &&
           sigaction(SIGXFSZ, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

bool qn_scratch_make(qn_scratch *scratch, const hl_options *options) {
    // An Android app has only the last.
    const char *const parents[] = {getenv("TMPDIR"), "/tmp",
                                   hl_option_text(options, HL_OPTION_CACHE_DIR)};
    for (size_t i = 0; i < HL_COUNT(parents) && !writing_may_kill(); i++)
        if (parents[i] && *parents[i] && qn_join(scratch->path, parents[i], "hexlift-XXXXXX") &&
            mkdtemp(scratch->path))
            return true;
    *scratch->path = '\0';
    return false;
}

// Older plugins do not check their writes. If one failed, for a full disk or a limit, so will this.
static bool can_grow(const char *path, int flags) {
    const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    const bool grew = write(file, "", 1) == 1;
    return close(file) == 0 && grew;
}

bool qn_scratch_is_full(const qn_scratch *scratch) {
    char path[PATH_MAX];
    return *scratch->path && qn_join(path, scratch->path, "probe") && !can_grow(path, O_CREAT);
}

bool qn_scratch_put(const qn_scratch *scratch, const char *name, const void *data, size_t bytes,
                    char out_path[PATH_MAX]) {
    FILE *file = qn_join(out_path, scratch->path, name) ? fopen(out_path, "wbe") : NULL;
    if (!file)
        return false;
    const bool whole = fwrite(data, 1, bytes, file) == bytes;
    return fclose(file) == 0 && whole;
}

char *qn_scratch_take(const qn_scratch *scratch, const char *name, size_t *out_bytes) {
    char path[PATH_MAX], *data = NULL;
    *out_bytes = 0;
    if (!*scratch->path || !qn_join(path, scratch->path, name))
        return NULL;
    if (can_grow(path, 0) && hl_read_file(path, INT_MAX, &data, out_bytes) == 0)
        --*out_bytes;
    unlink(path);
    return data;
}

void qn_scratch_remove(const qn_scratch *scratch) {
    DIR *folder = *scratch->path ? opendir(scratch->path) : NULL;
    if (!folder)
        return;
    char path[PATH_MAX];
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (qn_join(path, scratch->path, entry->d_name))
            unlink(path);
    closedir(folder);
    rmdir(scratch->path);
}
