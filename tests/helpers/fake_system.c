// Preloaded, it moves the NPU's files in /dev to the folder FAKE_SYSTEM, and has file
// modes hold for root too.
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static const char *moved(const char *path, char out[PATH_MAX]) {
    static const char *const starts[] = {"/dev/fastrpc", "/dev/adsprpc", "/dev/dma_heap"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        if (strncmp(path, starts[i], strlen(starts[i])) == 0) {
            snprintf(out, PATH_MAX, "%s%s", getenv("FAKE_SYSTEM"), path);
            return out;
        }
    }
    return path;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
EXPORT int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const int mode =
        flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, moved(path, (char[PATH_MAX]){0}), flags, mode);
}

EXPORT int access(const char *path, int mode) {
    return faccessat(AT_FDCWD, moved(path, (char[PATH_MAX]){0}), mode, 0);
}

// Only root could give a file to another group, so FAKE_GROUP names that of the nodes.
EXPORT int stat(const char *restrict path, struct stat *restrict info) {
    char buffer[PATH_MAX];
    const char *real = moved(path, buffer), *group = getenv("FAKE_GROUP");
    const int result = fstatat(AT_FDCWD, real, info, 0);
    if (real != path)
        info->st_gid = group ? (gid_t)strtoul(group, NULL, 10) : 0;
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

__attribute__((constructor)) static void give_up_privileges(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capset, &header, none) != 0)
        abort();
}
