#include "cli/formats/folder.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/formats/image.h"
#include "cli/formats/npy.h"

// Files and folders. Links can make a small tree all but endless.
enum { MAX_ENTRIES = 1 << 20 };

typedef struct walk {
    const char *folder;
    hl_paths *samples;
    hl_paths foreign; // Pictures in formats that we do not read.
} walk;

void hl_paths_add(hl_paths *paths, const char *path) {
    if (paths->count == paths->capacity) {
        paths->capacity = 2 * paths->capacity + 16;
        paths->items =
            (char **)hl_reallocate((void *)paths->items, paths->capacity, sizeof(char *));
    }
    paths->items[paths->count++] = hl_format("%s", path);
}

void hl_paths_free(hl_paths *paths) {
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free((void *)paths->items);
    *paths = (hl_paths){0};
}

bool hl_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool has_any_suffix(const char *name, const char *const *suffixes) {
    while (*suffixes && !hl_has_suffix(name, *suffixes))
        suffixes++;
    return *suffixes;
}

// A file with such a name counts whatever it holds, so that damage to it is reported.
static bool is_named_as_sample(const char *name) {
    return has_any_suffix(name, (const char *[]){".jpg", ".jpeg", ".png", ".npy", ".npz", NULL});
}

static bool is_named_as_foreign(const char *name) {
    return has_any_suffix(name, (const char *[]){".avif", ".bmp", ".gif", ".heic", ".heif", ".jxl",
                                                 ".ppm", ".tif", ".tiff", ".webp", NULL});
}

static bool starts_as_sample(const char *path) {
    hl_file_start start;
    const hl_file file = hl_file_peek(path, &start);
    return hl_is_image(&file) || hl_is_npy(&file);
}

// What file managers and archivers leave behind, some of it with thumbnails inside.
static bool is_litter(const char *name) {
    return *name == '.' || strcmp(name, "__MACOSX") == 0 || strcmp(name, "@eaDir") == 0;
}

static int visit(walk *w, FTS *tree, FTSENT *entry) {
    const char *name = entry->fts_name, *path = entry->fts_path;
    if (entry->fts_level > FTS_ROOTLEVEL && is_litter(name)) {
        fts_set(tree, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
               entry->fts_info == FTS_NS) {
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s", path, strerror(entry->fts_errno));
    } else if (entry->fts_info == FTS_SLNONE && is_named_as_sample(name)) {
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: it is a link to nothing", path);
    } else if (entry->fts_info == FTS_F) {
        if (is_named_as_sample(name) || starts_as_sample(path))
            hl_paths_add(w->samples, path);
        else if (is_named_as_foreign(name))
            hl_paths_add(&w->foreign, path);
    }
    return HL_EXIT_OK;
}

static int visit_all(walk *w) {
    FTS *tree = fts_open((char *[]){(char *)w->folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s", w->folder, strerror(errno));
    int status = HL_EXIT_OK;
    size_t count = 0;
    for (FTSENT *entry; status == HL_EXIT_OK && (entry = fts_read(tree));) {
        count += entry->fts_info != FTS_DP;
        status =
            count <= MAX_ENTRIES
                ? visit(w, tree, entry)
                : hl_complain(HL_EXIT_FAILED, "%s has more than %d files; give a smaller folder",
                              w->folder, MAX_ENTRIES);
    }
    fts_close(tree);
    return status;
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int hl_list_samples(const char *folder, hl_paths *paths) {
    struct stat info;
    if (stat(folder, &info) != 0)
        return hl_complain(HL_EXIT_FAILED, "cannot read the folder %s: %s", folder,
                           strerror(errno));
    if (!S_ISDIR(info.st_mode))
        return hl_complain(HL_EXIT_FAILED,
                           "%s is not a folder; give the one that holds the samples", folder);
    const size_t first = paths->count;
    walk w = {.folder = folder, .samples = paths};
    const int status = visit_all(&w);
    if (status == HL_EXIT_OK && w.foreign.count > 0)
        hl_print_warning("only JPEG and PNG pictures are read, which leaves out %zu, such as %s",
                         w.foreign.count, *w.foreign.items);
    hl_paths_free(&w.foreign);
    HL_CLI_TRY(status);
    if (paths->count == first)
        return hl_complain(HL_EXIT_FAILED,
                           "the folder %s has no samples; put JPEG, PNG, .npy or .npz files in it",
                           folder);
    qsort((void *)(paths->items + first), paths->count - first, sizeof(char *), by_bytes);
    return HL_EXIT_OK;
}
