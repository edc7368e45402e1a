#include "cli/apk/archive.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"

// Code and weights shrink to a third at best, and deflated zeros to a thousandth.
enum { MOST_RATIO = 20, FREE_BYTES = 128 << 20, MOST_ENTRIES = 1 << 18 };

// Each entry counts in full, so those that share their data gain nothing by it.
static int check_sizes(const hl_archive *archive) {
    if (archive->count > MOST_ENTRIES)
        return hl_complain(HL_EXIT_FAILED,
                           "%s has %zu entries, and the limit is %d; name an app's APK",
                           archive->path, archive->count, MOST_ENTRIES);
    const uint64_t limit = FREE_BYTES + archive->bytes * MOST_RATIO;
    uint64_t left = limit;
    for (size_t i = 0; i < archive->count; i++) {
        zip_stat_t info;
        if (zip_stat_index(archive->zip, i, 0, &info) != 0 ||
            info.encryption_method != ZIP_EM_NONE ||
            (info.comp_method != ZIP_CM_STORE && info.comp_method != ZIP_CM_DEFLATE))
            return hl_complain(HL_EXIT_FAILED,
                               "%s: Android cannot unpack %.200s, which is encrypted, or neither "
                               "stored nor deflated; build the APK again",
                               archive->path, hl_archive_name(archive, i));
        // Deflate can also spend any number of bytes on saying nothing.
        const uint64_t bytes = info.size > info.comp_size ? info.size : info.comp_size;
        if (bytes > left)
            return hl_complain(HL_EXIT_FAILED,
                               "%s looks like a zip bomb: it has %s, and unpacks to over %s; if it "
                               "is an app, store its large files uncompressed",
                               archive->path, hl_describe_bytes(archive->bytes).text,
                               hl_describe_bytes(limit).text);
        left -= bytes;
    }
    return HL_EXIT_OK;
}

static int open_zip(hl_archive *archive) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_filep_create(archive->file, 0, -1, &error);
    if (!source)
        fclose(archive->file);
    archive->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!archive->zip) {
        zip_source_free(source);
        hl_print_error("%s is not an APK, or is cut short (%s); name the .apk file of a build",
                       archive->path, zip_error_strerror(&error));
    }
    zip_error_fini(&error);
    return archive->zip ? HL_EXIT_OK : HL_EXIT_FAILED;
}

int hl_archive_open(const char *path, hl_archive *out_archive) {
    *out_archive = (hl_archive){.path = path};
    struct stat info;
    const bool exists = stat(path, &info) == 0;
    if (exists && !S_ISREG(info.st_mode))
        return hl_complain(HL_EXIT_FAILED, "%s is a %s; name each .apk file", path,
                           S_ISDIR(info.st_mode) ? "folder" : "pipe or a device");
    out_archive->file = exists ? fopen(path, "rbe") : NULL;
    if (!out_archive->file)
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s", path, strerror(errno));
    HL_CLI_TRY(open_zip(out_archive));
    out_archive->bytes = (uint64_t)info.st_size;
    out_archive->count = (size_t)zip_get_num_entries(out_archive->zip, 0);
    return check_sizes(out_archive);
}

void hl_archive_close(hl_archive *archive) {
    if (archive->zip)
        zip_discard(archive->zip);
    *archive = (hl_archive){0};
}

const char *hl_archive_name(const hl_archive *archive, size_t index) {
    const char *name = zip_get_name(archive->zip, index, ZIP_FL_ENC_RAW);
    return name ? name : "";
}

size_t hl_archive_peek(const hl_archive *archive, size_t index, void *out, size_t bytes) {
    zip_file_t *stream = zip_fopen_index(archive->zip, index, 0);
    if (!stream)
        return 0;
    const zip_int64_t done = zip_fread(stream, out, bytes);
    zip_fclose(stream);
    return done < 0 ? 0 : (size_t)done;
}

static int damaged(const hl_archive *archive, size_t index) {
    return hl_complain(HL_EXIT_FAILED, "%s is damaged, at %.200s; copy or build it again",
                       archive->path, hl_archive_name(archive, index));
}

static int map_range(int fd, uint64_t offset, uint64_t bytes, hl_entry *entry) {
    const uint64_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    void *mapping = mmap(NULL, lead + bytes, PROT_READ, MAP_PRIVATE, fd, (off_t)(offset - lead));
    if (mapping == MAP_FAILED)
        return hl_complain(HL_EXIT_FAILED, "cannot map %s of an APK: %s",
                           hl_describe_bytes(bytes).text, strerror(errno));
    entry->mapping = mapping;
    entry->mapping_bytes = lead + bytes;
    entry->contents = (hl_span){(const uint8_t *)mapping + lead, bytes};
    return HL_EXIT_OK;
}

// libzip does not tell where an entry's data is, but leaves the file just after what it has read.
static int map_stored(const hl_archive *archive, size_t index, uint64_t bytes, hl_entry *entry) {
    char start[64];
    const size_t done =
        hl_archive_peek(archive, index, start, bytes < sizeof start ? bytes : sizeof start);
    entry->offset = (uint64_t)ftello(archive->file) - done;
    if (done == 0 || entry->offset > archive->bytes || bytes > archive->bytes - entry->offset)
        return damaged(archive, index);
    HL_CLI_TRY(map_range(fileno(archive->file), entry->offset, bytes, entry));
    if (memcmp(entry->contents.data, start, done) == 0)
        return HL_EXIT_OK;
    return hl_complain(
        HL_EXIT_FAILED,
        "libzip %s reads ahead, which hides where an entry is; build hexlift with libzip 1.7",
        zip_libzip_version());
}

static int no_room(int error) {
    return hl_complain(HL_EXIT_FAILED, "cannot unpack into %s: %s; set TMPDIR",
                       hl_temporary_folder(), strerror(error));
}

// It stops at the size that the directory gave, however much more there is.
static int inflate_to(int fd, const hl_archive *archive, size_t index, uint64_t bytes) {
    zip_file_t *stream = zip_fopen_index(archive->zip, index, 0);
    if (!stream)
        return damaged(archive, index);
    char block[1 << 16];
    zip_int64_t done;
    int error = 0;
    while ((done = zip_fread(stream, block, sizeof block)) > 0 && (uint64_t)done <= bytes &&
           (error = hl_write_all(fd, block, (size_t)done)) == 0)
        bytes -= (uint64_t)done;
    zip_fclose(stream);
    return error != 0                ? no_room(error)
           : done != 0 || bytes != 0 ? damaged(archive, index)
                                     : HL_EXIT_OK;
}

static int map_deflated(const hl_archive *archive, size_t index, uint64_t bytes, hl_entry *entry) {
    char *path = hl_format("%s/hexlift-XXXXXX", hl_temporary_folder());
    const int fd = mkstemp(path), error = errno;
    if (fd >= 0)
        unlink(path);
    free(path);
    if (fd < 0)
        return no_room(error);
    int status = inflate_to(fd, archive, index, bytes);
    if (status == HL_EXIT_OK)
        status = map_range(fd, 0, bytes, entry);
    close(fd);
    return status;
}

int hl_archive_map(const hl_archive *archive, size_t index, hl_entry *out_entry) {
    *out_entry = (hl_entry){0};
    zip_stat_t info;
    if (zip_stat_index(archive->zip, index, 0, &info) != 0)
        return damaged(archive, index);
    if (info.size == 0)
        return HL_EXIT_OK;
    out_entry->is_compressed = info.comp_method != ZIP_CM_STORE;
    return (out_entry->is_compressed ? map_deflated : map_stored)(archive, index, info.size,
                                                                  out_entry);
}

void hl_entry_release(hl_entry *entry) {
    if (entry->mapping)
        munmap(entry->mapping, entry->mapping_bytes);
    *entry = (hl_entry){0};
}
