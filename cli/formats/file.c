#include "cli/formats/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "src/base/files.h"

int hl_file_read(const char *path, hl_file *out_file) {
    *out_file = (hl_file){.path = path};
    struct stat info;
    const bool sized = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    const size_t bytes = sized ? (size_t)info.st_size : HL_MAX_FILE_BYTES;
    const int error = bytes > HL_MAX_FILE_BYTES
                          ? EFBIG
                          : hl_read_file(path, bytes, &out_file->data, &out_file->bytes);
    if (error != 0)
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s%s", path, strerror(error),
                           error == EFBIG ? "; the limit is 1 GiB" : "");
    return HL_EXIT_OK;
}

hl_file hl_file_peek(const char *path, hl_file_start *start) {
    *start = (hl_file_start){0};
    hl_file peeked = {.path = path, .data = start->bytes};
    struct stat info;
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    if (file) {
        peeked.bytes = fread(start->bytes, 1, sizeof start->bytes - 1, file);
        fclose(file);
    }
    return peeked;
}

bool hl_file_starts_with(const hl_file *file, const char *signature) {
    return strncmp(file->data, signature, strlen(signature)) == 0;
}
