// Each entry is a file in the cache folder's qnn/, named by its key. It is written as a draft and
// renamed, so no reader waits for a writer. There is no fsync, as the checksum catches what a power
// cut leaves. An entry's modification time is when it was last used.
#include "src/routes/qnn/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "src/base/cache_folder.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/log.h"
#include "src/base/options.h"

#define MAGIC "HLQNNCTX"
#define ENTRY_SUFFIX ".context"
#define DRAFT_SUFFIX ".draft-XXXXXX"

enum { FORMAT = 1, KEY_DIGITS = 16, NAME_BYTES = 32, UNLOCKED_DRAFT_SECONDS = 60 };

typedef struct header {
    char magic[8];
    uint64_t format, key, bytes, checksum;
} header;

struct qn_cache {
    char folder[PATH_MAX]; // Empty if nothing is to be cached.
    uint64_t limit_bytes;
    int log_level;
    bool has_warned; // A model may have hundreds of graphs, and one warning says it all.
};

typedef struct entry_path {
    char text[PATH_MAX + NAME_BYTES];
} entry_path;

static entry_path path_of(const qn_cache *cache, uint64_t key, const char *suffix) {
    entry_path path;
    snprintf(path.text, sizeof path.text, "%s/%016" PRIx64 "%s", cache->folder, key, suffix);
    return path;
}

static header header_of(uint64_t key, const qn_context *context) {
    header h = {.format = FORMAT, .key = key, .bytes = context->bytes};
    h.checksum = hl_hash(key, context->data, context->bytes);
    memcpy(h.magic, MAGIC, sizeof h.magic);
    return h;
}

// The file system's own clock is too coarse to order the graphs of one model.
static void mark_used(int fd) {
    struct timespec now[2];
    clock_gettime(CLOCK_REALTIME, &now[0]);
    now[1] = now[0];
    futimens(fd, now);
}

hl_status qn_cache_open(const hl_options *options, qn_cache **out_cache, hl_error *err) {
    qn_cache *cache = *out_cache = calloc(1, sizeof *cache);
    if (!cache)
        return hl_fail_memory(err);
    cache->log_level = hl_option_number(options, HL_OPTION_LOG_LEVEL);
    cache->limit_bytes = (uint64_t)hl_option_number(options, HL_OPTION_CACHE_LIMIT) << 20;
    if (cache->limit_bytes == 0)
        return HL_OK;
    hl_error why;
    if (hl_cache_folder(cache->folder, hl_option_text(options, HL_OPTION_CACHE_DIR), "/qnn",
                        &why) != HL_OK) {
        hl_log(cache->log_level, HL_LOG_WARNING, "compiled graphs are not kept: %s", why.message);
        *cache->folder = '\0';
    }
    return HL_OK;
}

void qn_cache_close(qn_cache *cache) {
    free(cache);
}

// --- Reading ---

static bool read_all(int fd, void *data, size_t bytes) {
    for (size_t at = 0; at < bytes;) {
        const ssize_t done = read(fd, (char *)data + at, bytes - at);
        if (done > 0)
            at += (size_t)done;
        else if (done == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool read_entry(int fd, uint64_t key, qn_context *context) {
    struct stat info;
    header stored;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || !read_all(fd, &stored, sizeof stored) ||
        stored.bytes == 0 || stored.bytes != (uint64_t)info.st_size - sizeof stored)
        return false;
    context->bytes = (size_t)stored.bytes;
    context->data = malloc(context->bytes);
    if (!context->data)
        return false;
    hl_prepare_pages(context->data, context->bytes);
    if (!read_all(fd, context->data, context->bytes))
        return false;
    const header wanted = header_of(key, context);
    return memcmp(&stored, &wanted, sizeof stored) == 0;
}

bool qn_cache_read(qn_cache *cache, uint64_t key, qn_context *out_context) {
    *out_context = (qn_context){0};
    if (!*cache->folder)
        return false;
    const entry_path path = path_of(cache, key, ENTRY_SUFFIX);
    const int fd = open(path.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe would block.
    if (fd < 0)
        return false;
    const bool is_whole = read_entry(fd, key, out_context);
    if (is_whole) {
        mark_used(fd);
    } else {
        hl_log(cache->log_level, HL_LOG_WARNING, "%s is damaged, so its graph is compiled again",
               path.text);
        free(out_context->data);
        *out_context = (qn_context){0};
    }
    close(fd);
    return is_whole;
}

// --- Eviction. It touches only files that are named as ours are. ---

typedef struct listed {
    char name[NAME_BYTES];
    struct timespec used;
    uint64_t bytes;
} listed;

static int by_use(const void *a, const void *b) {
    const struct timespec *x = &((const listed *)a)->used, *y = &((const listed *)b)->used;
    return x->tv_sec != y->tv_sec ? (x->tv_sec > y->tv_sec) - (x->tv_sec < y->tv_sec)
                                  : (x->tv_nsec > y->tv_nsec) - (x->tv_nsec < y->tv_nsec);
}

static bool is_named(const char *name, const char *suffix) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           strlen(name) == KEY_DIGITS + strlen(suffix) &&
           strncmp(name + KEY_DIGITS, suffix, strcspn(suffix, "X")) == 0;
}

// A writer locks its draft before the first byte, and the lock dies with it.
static bool is_abandoned(int folder, const char *name, const struct stat *info) {
    if (info->st_size == 0 && time(NULL) - info->st_mtime < UNLOCKED_DRAFT_SECONDS)
        return false;
    const int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    const bool is_held = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return !is_held;
}

// Removes abandoned drafts, and the least recently used entries until the rest fit in `room`.
static void evict(const qn_cache *cache, uint64_t room) {
    DIR *folder = opendir(cache->folder);
    if (!folder)
        return;
    const int fd = dirfd(folder);
    HL_ARRAY(listed) entries = {0};
    uint64_t total = 0;
    for (const struct dirent *file; fd >= 0 && (file = readdir(folder));) {
        struct stat info;
        if (fstatat(fd, file->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(info.st_mode))
            continue;
        if (is_named(file->d_name, DRAFT_SUFFIX) && is_abandoned(fd, file->d_name, &info))
            unlinkat(fd, file->d_name, 0);
        if (!is_named(file->d_name, ENTRY_SUFFIX))
            continue;
        listed entry = {.used = info.st_mtim, .bytes = (uint64_t)info.st_size};
        memcpy(entry.name, file->d_name, KEY_DIGITS + sizeof ENTRY_SUFFIX);
        if (HL_PUSH(entries, &entry))
            total += entry.bytes;
    }
    if (entries.items && total > room)
        qsort(entries.items, entries.count, sizeof *entries.items, by_use);
    for (size_t i = 0; entries.items && i < entries.count && total > room; i++) {
        unlinkat(fd, entries.items[i].name, 0);
        total -= entries.items[i].bytes;
    }
    free(entries.items);
    closedir(folder);
}

// --- Writing. These give 0 or an errno value. ---

static int publish(const char *draft, const char *path) {
    if (rename(draft, path) == 0)
        return 0;
    // A folder in the entry's place goes only if it is empty, as what it holds is not ours.
    return errno == EISDIR && rmdir(path) == 0 && rename(draft, path) == 0 ? 0 : errno;
}

static int write_entry(const qn_cache *cache, uint64_t key, const qn_context *context) {
    entry_path draft = path_of(cache, key, DRAFT_SUFFIX);
    const int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0)
        return errno;
    flock(fd, LOCK_EX | LOCK_NB);
    const header h = header_of(key, context);
    int error = hl_write_all(fd, &h, sizeof h);
    if (error == 0)
        error = hl_write_all(fd, context->data, context->bytes);
    mark_used(fd);
    if (error == 0)
        error = publish(draft.text, path_of(cache, key, ENTRY_SUFFIX).text);
    if (error != 0)
        unlink(draft.text);
    close(fd);
    return error;
}

static int store(const qn_cache *cache, uint64_t key, const qn_context *context, uint64_t bytes) {
    struct rlimit most; // To write past it would raise a signal that ends the process.
    if (getrlimit(RLIMIT_FSIZE, &most) == 0 && bytes > most.rlim_cur)
        return EFBIG;
    int error = hl_make_folders(cache->folder);
    if (error != 0)
        return error;
    evict(cache, cache->limit_bytes - bytes);
    error = write_entry(cache, key, context);
    evict(cache, cache->limit_bytes); // Another process may have taken the same room.
    return error;
}

void qn_cache_write(qn_cache *cache, uint64_t key, const qn_context *context) {
    if (!*cache->folder || context->bytes == 0)
        return;
    const uint64_t bytes = sizeof(header) + context->bytes;
    const bool fits = bytes <= cache->limit_bytes;
    const int error = fits ? store(cache, key, context, bytes) : 0;
    if ((fits && error == 0) || cache->has_warned)
        return;
    cache->has_warned = true;
    if (fits)
        hl_log(cache->log_level, HL_LOG_WARNING,
               "cannot write %s: %s, so the next start compiles again; make room, or set cache_dir "
               "to another folder",
               path_of(cache, key, ENTRY_SUFFIX).text, strerror(error));
    else
        hl_log(cache->log_level, HL_LOG_WARNING,
               "a compiled graph does not fit in the cache, so the next start compiles again; "
               "raise cache_limit to %" PRIu64 " or more",
               hl_round_up(bytes, 1 << 20) >> 20);
}
