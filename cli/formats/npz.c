#include "cli/formats/npz.h"

#include <stdlib.h>
#include <zip.h>

#include "cli/formats/npy.h"

enum { MOST_NAMES_SHOWN = 8 };

bool hl_is_npz(const hl_file *file) {
    return hl_file_starts_with(file, "PK\3\4") || hl_file_starts_with(file, "PK\5\6");
}

static int unreadable(const char *path, const char *why) {
    return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s; write it with numpy.savez", path, why);
}

// Frees the name.
static zip_int64_t locate(zip_t *archive, char *name) {
    const zip_int64_t index = zip_name_locate(archive, name, 0);
    free(name);
    return index;
}

static zip_int64_t choose_member(zip_t *archive, const char *name, size_t position, size_t count) {
    const zip_int64_t named = locate(archive, hl_format("%s.npy", name));
    if (named >= 0 || zip_get_num_entries(archive, 0) != (zip_int64_t)count)
        return named;
    return count == 1 ? 0 : locate(archive, hl_format("arr_%zu.npy", position));
}

static int lacks(const hl_file *file, zip_t *archive, const char *name) {
    const zip_int64_t count = zip_get_num_entries(archive, 0);
    char *names = hl_format("%s", count > 0 ? "" : "none");
    for (zip_int64_t i = 0; i < count && i <= MOST_NAMES_SHOWN; i++) {
        const char *member =
            i < MOST_NAMES_SHOWN ? zip_get_name(archive, (zip_uint64_t)i, 0) : NULL;
        char *longer = hl_format("%s%s%.100s", names, i ? ", " : "", member ? member : "...");
        free(names);
        names = longer;
    }
    hl_print_error("%s has no array for the input '%s' (it has %s); give numpy.savez each input by "
                   "its name",
                   file->path, name, names);
    free(names);
    return HL_EXIT_FAILED;
}

static int unpack(zip_t *archive, zip_uint64_t index, hl_file *member) {
    zip_stat_t info;
    if (zip_stat_index(archive, index, 0, &info) != 0)
        return unreadable(member->path, zip_strerror(archive));
    if (info.size > HL_MAX_FILE_BYTES)
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: the limit is 1 GiB", member->path);
    zip_file_t *stream = zip_fopen_index(archive, index, 0);
    if (!stream)
        return unreadable(member->path, zip_strerror(archive));
    member->bytes = info.size;
    member->data = hl_allocate(member->bytes + 1, 1);
    // The checksum is tested only by a read past the end.
    char extra;
    const bool whole = zip_fread(stream, member->data, info.size) == (zip_int64_t)info.size &&
                       zip_fread(stream, &extra, 1) == 0;
    zip_fclose(stream);
    if (!whole)
        return unreadable(member->path, "it is damaged");
    return hl_is_npy(member) ? HL_EXIT_OK : unreadable(member->path, "it is not an array");
}

static int decode_member(const hl_file *file, zip_t *archive, zip_uint64_t index,
                         hl_ndarray *out_array) {
    const char *name = zip_get_name(archive, index, 0);
    char *path = hl_format("%.100s in %s", name ? name : "an array", file->path);
    hl_file member = {.path = path};
    int status = unpack(archive, index, &member);
    if (status == HL_EXIT_OK)
        status = hl_npy_decode(&member, out_array);
    free(member.data);
    free(path);
    return status;
}

int hl_npz_decode(const hl_file *file, const char *name, size_t position, size_t count,
                  hl_ndarray *out_array) {
    zip_source_t *source = zip_source_buffer_create(file->data, file->bytes, 0, NULL);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    if (!archive) {
        zip_source_free(source);
        return unreadable(file->path, "it is cut short or damaged");
    }
    const zip_int64_t index = choose_member(archive, name, position, count);
    const int status = index < 0 ? lacks(file, archive, name)
                                 : decode_member(file, archive, (zip_uint64_t)index, out_array);
    zip_discard(archive);
    return status;
}
