// Each entry is a file in the cache folder's qnn/. It holds the context alone, so that QNN can load
// it where it is, and is named by its key and its checksum. It is written as a draft and renamed,
// so no reader waits for a writer. There is no fsync, as the checksum catches what a power cut
// leaves. An entry's modification time is when it was last used.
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

#define ENTRY_SUFFIX ".context"
#define DRAFT_SUFFIX ".draft-XXXXXX"

enum { KEY_DIGITS = 16, NAME_BYTES = 48, PIECE_BYTES = 1 << 16, UNLOCKED_DRAFT_SECONDS = 60 };

struct qn_cache {
    char folder[PATH_MAX]; // Empty if nothing is to be cached.
    uint64_t limit_bytes;
    int log_level;
    bool has_warned; // A model may have hundreds of graphs, and one warning says it all.
};

typedef struct entry_name {
    char text[NAME_BYTES];
} entry_name;

static entry_name name_of(uint64_t key, uint64_t checksum, const char *suffix) {
    entry_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "%s", key, checksum, suffix);
    return name;
}

static bool is_named(const char *name, const char *suffix) {
    const size_t digits = 2 * (size_t)KEY_DIGITS;
    return strspn(name, "0123456789abcdef") == digits && strlen(name) == digits + strlen(suffix) &&
           strncmp(name + digits, suffix, strcspn(suffix, "X")) == 0;
}

static bool is_entry_for(const char *name, uint64_t key) {
    return strncmp(name, name_of(key, 0, "").text, KEY_DIGITS) == 0 && is_named(name, ENTRY_SUFFIX);
}

static qn_cached path_of(const qn_cache *cache, const char *name) {
    qn_cached entry = {0};
    snprintf(entry.path, sizeof entry.path, "%s/%.*s", cache->folder, NAME_BYTES, name);
    return entry;
}

// A reader goes piece by piece, as fresh pages for a whole context cost more than to hash it.
static size_t piece_at(size_t at, size_t bytes) {
    return bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES;
}

static uint64_t checksum_of(uint64_t key, const qn_context *context) {
    uint64_t checksum = key;
    for (size_t at = 0; at < context->bytes; at += PIECE_BYTES)
        checksum = hl_hash(checksum, context->data + at, piece_at(at, context->bytes));
    return checksum;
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

static bool is_whole(int fd, uint64_t key, const char *name, size_t *out_bytes) {
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return false;
    const size_t bytes = *out_bytes = (size_t)info.st_size;
    char *piece = malloc(PIECE_BYTES);
    uint64_t checksum = key;
    size_t at = 0;
    for (; piece && at < bytes && read_all(fd, piece, piece_at(at, bytes)); at += PIECE_BYTES)
        checksum = hl_hash(checksum, piece, piece_at(at, bytes));
    free(piece);
    return at >= bytes && strcmp(name, name_of(key, checksum, ENTRY_SUFFIX).text) == 0;
}

static bool check_entry(const qn_cache *cache, uint64_t key, const char *name, qn_cached *entry) {
    *entry = path_of(cache, name);
    const int fd = open(entry->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe would block.
    if (fd < 0)
        return false;
    const bool whole = is_whole(fd, key, name, &entry->bytes);
    if (whole)
        mark_used(fd);
    else
        hl_log(cache->log_level, HL_LOG_WARNING, "%s is damaged, so its graph is compiled again",
               entry->path);
    close(fd);
    return whole;
}

bool qn_cache_find(qn_cache *cache, uint64_t key, qn_cached *out_entry) {
    DIR *folder = *cache->folder ? opendir(cache->folder) : NULL;
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *file; !found && (file = readdir(folder));)
        found = is_entry_for(file->d_name, key) && check_entry(cache, key, file->d_name, out_entry);
    closedir(folder);
    return found;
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

// Removes abandoned drafts, any entry for the key of `newest` but that one, and the least recently
// used entries until the rest fit in `room`.
static void evict(const qn_cache *cache, const entry_name *newest, uint64_t room) {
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
        if (strncmp(file->d_name, newest->text, KEY_DIGITS) == 0 &&
            strcmp(file->d_name, newest->text) != 0) {
            unlinkat(fd, file->d_name, 0);
            continue;
        }
        listed entry = {.used = info.st_mtim, .bytes = (uint64_t)info.st_size};
        memcpy(entry.name, file->d_name, strlen(file->d_name) + 1);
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

static int write_entry(const qn_cache *cache, const entry_name *name, const qn_context *context) {
    qn_cached draft = path_of(cache, name_of(0, 0, DRAFT_SUFFIX).text);
    const int fd = mkostemp(draft.path, O_CLOEXEC);
    if (fd < 0)
        return errno;
    flock(fd, LOCK_EX | LOCK_NB);
    int error = hl_write_all(fd, context->data, context->bytes);
    mark_used(fd);
    if (error == 0)
        error = publish(draft.path, path_of(cache, name->text).path);
    if (error != 0)
        unlink(draft.path);
    close(fd);
    return error;
}

static int store(const qn_cache *cache, uint64_t key, const qn_context *context) {
    struct rlimit most; // To write past it would raise a signal that ends the process.
    if (getrlimit(RLIMIT_FSIZE, &most) == 0 && context->bytes > most.rlim_cur)
        return EFBIG;
    int error = hl_make_folders(cache->folder);
    if (error != 0)
        return error;
    const entry_name name = name_of(key, checksum_of(key, context), ENTRY_SUFFIX);
    evict(cache, &name, cache->limit_bytes - context->bytes);
    error = write_entry(cache, &name, context);
    evict(cache, &name, cache->limit_bytes); // Another process may have taken the same room.
    return error;
}

void qn_cache_write(qn_cache *cache, uint64_t key, const qn_context *context) {
    if (!*cache->folder || context->bytes == 0)
        return;
    const uint64_t bytes = context->bytes;
    const bool fits = bytes <= cache->limit_bytes;
    const int error = fits ? store(cache, key, context) : 0;
    if ((fits && error == 0) || cache->has_warned)
        return;
    cache->has_warned = true;
    if (fits)
        hl_log(
            cache->log_level, HL_LOG_WARNING,
            "cannot write to %s: %s, so the next start compiles again; make room, or set cache_dir "
            "to another folder",
            cache->folder, strerror(error));
    else
        hl_log(cache->log_level, HL_LOG_WARNING,
               "a compiled graph does not fit in the cache, so the next start compiles again; "
               "raise cache_limit to %" PRIu64 " or more",
               hl_round_up(bytes, 1 << 20) >> 20);
}
