#include "src/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int hl_read_file(const char *path, size_t limit, char **out_data, size_t *out_bytes) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    char *data = malloc(limit + 1);
    const size_t bytes = data ? fread(data, 1, limit + 1, file) : 0;
    const int error = !data ? ENOMEM : ferror(file) ? errno : bytes > limit ? EFBIG : 0;
    fclose(file);
    if (error != 0) {
        free(data);
        return error;
    }
    data[bytes] = '\0';
    *out_data = data;
    *out_bytes = bytes;
    return 0;
}

int hl_write_all(int fd, const void *data, size_t bytes) {
    for (size_t at = 0; at < bytes;) {
        const ssize_t done = write(fd, (const char *)data + at, bytes - at);
        if (done >= 0)
            at += (size_t)done;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int write_new(const char *path, int flags, const char *data, size_t bytes) {
    const int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return errno;
    const int error = hl_write_all(fd, data, bytes);
    return close(fd) != 0 && error == 0 ? errno : error;
}

// Links count, as /dev/stderr is one, and renaming a file over one would break it.
static bool is_written_in_place(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && !S_ISREG(info.st_mode);
}

// The file has no name until it is whole, so a process that is killed leaves nothing. Some file
// systems cannot do that, and Android's apps may not make links.
static int write_unnamed(const char *draft, const char *data, size_t bytes) {
    char folder[PATH_MAX], link[32];
    snprintf(folder, sizeof folder, "%s", draft);
    const int fd = open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return ENOTSUP;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int error = hl_write_all(fd, data, bytes);
    if (error == 0 && linkat(AT_FDCWD, link, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) != 0)
        error = ENOTSUP;
    return close(fd) != 0 && error == 0 ? errno : error;
}

int hl_write_file(const char *path, const void *data, size_t bytes) {
    if (is_written_in_place(path))
        return write_new(path, O_CREAT | O_TRUNC, data, bytes);
    static atomic_uint serial;
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.%ld-%u.tmp", path, (long)getpid(), serial++) >= PATH_MAX)
        return ENAMETOOLONG;
    unlink(draft); // A killed process that had this id may have left one.
    int error = write_unnamed(draft, data, bytes);
    if (error == ENOTSUP)
        error = write_new(draft, O_CREAT | O_EXCL, data, bytes);
    struct stat old;
    if (error == 0 && stat(path, &old) == 0)
        chmod(draft,
              old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO)); // Some file systems have no modes.
    if (error == 0 && rename(draft, path) != 0)
        error = errno;
    if (error != 0)
        unlink(draft);
    return error;
}

const char *hl_follow_links(const char *path, char target[PATH_MAX]) {
    struct stat info;
    const bool is_link = lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
    return is_link && realpath(path, target) ? target : path;
}

int hl_probe_file(const char *path) {
    struct stat info;
    if (stat(path, &info) == 0 && is_written_in_place(path))
        return S_ISDIR(info.st_mode) ? EISDIR : access(path, W_OK) == 0 ? 0 : errno;
    char copy[PATH_MAX], folder[PATH_MAX + 2];
    if (snprintf(copy, sizeof copy, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    snprintf(folder, sizeof folder, "%s/.", dirname(copy));
    return access(folder, W_OK | X_OK) == 0 ? 0 : errno;
}

int hl_make_folders(const char *path) {
    char partial[PATH_MAX];
    if (snprintf(partial, sizeof partial, "%s/", path) >= PATH_MAX)
        return ENAMETOOLONG;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, 0700) != 0 && errno != EEXIST)
            return errno;
        *slash = '/';
    }
    return 0;
}

int hl_absolute_path(char out[PATH_MAX], const char *path) {
    char folder[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(folder, sizeof folder))
        return errno;
    return snprintf(out, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", path) < PATH_MAX
               ? 0
               : ENAMETOOLONG;
}
