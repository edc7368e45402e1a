// Knowing a file's format, and finding the files beside it. Files are mapped, so only the pages
// that a reader looks at take memory.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/variant/needs.h"

enum { ALLOWANCE_PER_BYTE = 16, LEAST_ALLOWANCE = 1 << 16 };
enum { IDENTIFIER_AT = 4, ONNX_VERSION_KEY = 1 << 3 };

hl_file_format hl_file_format_of(const void *start, size_t bytes) {
    const hl_span file = {start, bytes};
    // One whose signature was changed in transfer is told so by the reader of bundles.
    if (hl_span_has(file, 1, "HXL"))
        return HL_FILE_BUNDLE;
    if (hl_span_has(file, 0, "LITERTLM"))
        return HL_FILE_LITERTLM;
    if (hl_span_has(file, IDENTIFIER_AT, "ET12"))
        return HL_FILE_PTE;
    if (hl_span_has(file, IDENTIFIER_AT, "TFL3"))
        return HL_FILE_TFLITE;
    return hl_span_number(file, 0, 1) == ONNX_VERSION_KEY ? HL_FILE_ONNX : HL_FILE_UNKNOWN;
}

static hl_status map_open_file(int fd, hl_span *out_file, hl_error *err) {
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return hl_fail(err, HL_UNAVAILABLE, "cannot read it: %s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return hl_fail(err, HL_INVALID, "this is a %s; name a file",
                       S_ISDIR(info.st_mode) ? "folder" : "pipe or a device");
    const size_t bytes = (size_t)info.st_size;
    if (bytes == 0)
        return HL_OK;
    void *data = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return hl_fail(err, HL_UNAVAILABLE, "cannot map it: %s", strerror(errno));
    madvise(data, bytes, MADV_RANDOM);
    *out_file = (hl_span){data, bytes};
    return HL_OK;
}

static hl_status map_file(const char *path, hl_span *out_file, hl_error *err) {
    *out_file = (hl_span){0};
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe would wait for a writer.
    const hl_status status = map_open_file(fd, out_file, err);
    if (fd >= 0)
        close(fd);
    return status;
}

static void unmap_file(hl_span file) {
    if (file.data)
        munmap((void *)file.data, file.bytes);
}

static hl_status read_bundle(hl_needs *needs, hl_span file, hl_error *err) {
    hl_needs_entry *entry;
    HL_TRY(hl_needs_add(needs, HL_PART_BUNDLE, hl_span_of("main"), hl_span_of("hexlift"), &entry,
                        err));
    return hl_needs_take_payload(needs, entry, file, err);
}

static hl_status refuse(hl_needs *needs, hl_span file, hl_error *err) {
    if (file.bytes == 0)
        return hl_fail(err, HL_INVALID, "the file is empty; copy or export the model again");
    if (hl_span_has(file, 0, "version https://git-lfs"))
        return hl_fail(err, HL_INVALID, "this is Git LFS's pointer to a file; run `git lfs pull`");
    return hl_fail(err, HL_INVALID,
                   "this is not a .hxl, .pte, .tflite, .litertlm or ONNX file; name one of those");
}

static hl_status read_contents(hl_needs *needs, hl_span file, hl_error *err) {
    static hl_status (*const readers[])(hl_needs *, hl_span, hl_error *) = {
        [HL_FILE_UNKNOWN] = refuse,
        [HL_FILE_BUNDLE] = read_bundle,
        [HL_FILE_PTE] = hl_read_pte,
        [HL_FILE_TFLITE] = hl_read_tflite,
        [HL_FILE_LITERTLM] = hl_read_litertlm,
        [HL_FILE_ONNX] = hl_read_onnx,
    };
    needs->format = hl_file_format_of(file.data, file.bytes);
    needs->allowance = LEAST_ALLOWANCE + (uint64_t)file.bytes * ALLOWANCE_PER_BYTE;
    return readers[needs->format](needs, file, err);
}

static bool leaves_folder(const char *name) {
    for (const char *part = name; *part; part += strcspn(part, "/"), part += strspn(part, "/"))
        if (strncmp(part, "..", 2) == 0 && strchr("/", part[2]))
            return true;
    return *name == '/';
}

static hl_status read_beside(hl_needs *needs, hl_needs_entry *entry, const char *model,
                             hl_error *err) {
    const char *slash = strrchr(model, '/'), *name = entry->part.file;
    if (leaves_folder(name))
        return hl_fail(err, HL_INVALID,
                       "its context '%.200s' is outside the model's folder; put the file in that "
                       "folder, and name it by a relative path",
                       name);
    char path[PATH_MAX + 1]; // So that a path that is cut short is still too long.
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - model) : 0, model, name);
    hl_span file;
    hl_error cause;
    hl_status status = map_file(path, &file, &cause);
    if (status != HL_OK)
        return hl_fail(err, status, "its context %.300s: %.300s; keep that file beside the model",
                       path, cause.message);
    status = hl_needs_take_payload(needs, entry, file, err);
    unmap_file(file);
    if (status != HL_OK)
        hl_error_prefix(err, "its context %.300s", path);
    return status;
}

static hl_status read_path(hl_needs *needs, const char *path, hl_error *err) {
    hl_span file;
    HL_TRY(map_file(path, &file, err));
    hl_status status = read_contents(needs, file, err);
    unmap_file(file);
    for (size_t i = 0; status == HL_OK && i < needs->entries.count; i++) {
        hl_needs_entry *entry = &needs->entries.items[i];
        if (*entry->part.file && entry->part.kind != HL_PART_FOREIGN)
            status = read_beside(needs, entry, path, err);
    }
    return status;
}

hl_status hl_needs_read(const hl_variant *variant, hl_needs **out_needs, hl_error *err) {
    *out_needs = NULL;
    if (!variant->path && !variant->data)
        return hl_fail(err, HL_INVALID, "a variant has neither a path nor data; set one of them");
    hl_needs *needs = calloc(1, sizeof *needs);
    if (!needs)
        return hl_fail_memory(err);
    const hl_status status =
        variant->data ? read_contents(needs, (hl_span){variant->data, variant->bytes}, err)
                      : read_path(needs, variant->path, err);
    if (status == HL_OK) {
        *out_needs = needs;
        return HL_OK;
    }
    if (variant->path)
        hl_error_prefix(err, "%.200s", variant->path);
    hl_needs_destroy(needs);
    return status;
}
