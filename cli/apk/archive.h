// An APK as a zip file. The functions that can fail say why, and give the exit status.
#ifndef HL_CLI_APK_ARCHIVE_H
#define HL_CLI_APK_ARCHIVE_H

#include <zip.h>

#include "cli/cli.h"
#include "src/formats/span.h"

typedef struct hl_archive {
    const char *path; // Borrowed.
    FILE *file;       // Owned by `zip`.
    zip_t *zip;
    size_t count;
    uint64_t bytes;
} hl_archive;

// An entry's contents are mapped, from the APK itself or from a nameless file in TMPDIR, so only
// what is read of them takes memory. They outlast the archive.
typedef struct hl_entry {
    hl_span contents;
    bool is_compressed;
    uint64_t offset; // In the APK, if it is not compressed.
    void *mapping;
    size_t mapping_bytes;
} hl_entry;

// Refuses a zip bomb by its directory. The caller closes it in any case.
int hl_archive_open(const char *path, hl_archive *out_archive);
void hl_archive_close(hl_archive *archive);

const char *hl_archive_name(const hl_archive *archive, size_t index);

// Reads up to `bytes` of an entry's start, and gives how many there were.
size_t hl_archive_peek(const hl_archive *archive, size_t index, void *out, size_t bytes);

// The caller releases it in any case.
int hl_archive_map(const hl_archive *archive, size_t index, hl_entry *out_entry);
void hl_entry_release(hl_entry *entry);

#endif
