#include "cli/apk/app.h"

#include <stdlib.h>

enum { MOST_LIBRARIES = 8192, MOST_MODELS = 4096 };

// The class in android/, as a dex file spells it.
#define UNPACKER "Ldev/hexlift/Hexlift;"

bool hl_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// --- Manifests ---

static int lacks_manifest(const hl_archive *archive) {
    if (zip_name_locate(archive->zip, "base/manifest/AndroidManifest.xml", 0) >= 0)
        return hl_complain(HL_EXIT_FAILED,
                           "%s is an app bundle; make its APKs with `bundletool build-apks "
                           "--mode=universal`, unzip those, and check them",
                           archive->path);
    return hl_complain(HL_EXIT_FAILED,
                       "%s has no AndroidManifest.xml, so it is not an APK; if it is a set of "
                       "them, unzip it and name each",
                       archive->path);
}

static int read_manifest(const hl_archive *archive, hl_manifest *out_manifest) {
    const zip_int64_t index = zip_name_locate(archive->zip, "AndroidManifest.xml", 0);
    if (index < 0)
        return lacks_manifest(archive);
    hl_entry entry;
    int status = hl_archive_map(archive, (size_t)index, &entry);
    if (status == HL_EXIT_OK && !hl_manifest_read(entry.contents, out_manifest))
        status = hl_complain(HL_EXIT_FAILED,
                             "%s: its AndroidManifest.xml is damaged, or is text as in an AAR; "
                             "name the .apk file of a build",
                             archive->path);
    hl_entry_release(&entry);
    return status;
}

// Until the base APK is met, the app's manifest is the first split's.
static int merge_manifest(hl_app *app, const char *path, const hl_manifest *next) {
    hl_manifest *own = &app->manifest;
    const bool is_first = app->apk_count++ == 0, is_base = !*next->split.text;
    if (!is_first && strcmp(own->package.text, next->package.text) != 0)
        return hl_complain(HL_EXIT_FAILED, "%s is of %s, and not of %s; check one app at a time",
                           path, next->package.text, own->package.text);
    if (!is_first && own->version_code != next->version_code)
        return hl_complain(HL_EXIT_FAILED,
                           "%s is of version %u, and not of %u; take all splits from one build",
                           path, next->version_code, own->version_code);
    if (!is_first && is_base && !*own->split.text)
        return hl_complain(HL_EXIT_FAILED, "%s is a second base APK; check one app at a time",
                           path);
    json_t *native_libraries = own->native_libraries;
    const bool unpacks = own->unpacks || next->unpacks;
    json_object_update(native_libraries, next->native_libraries);
    if (is_first || is_base)
        *own = *next;
    own->native_libraries = native_libraries;
    own->unpacks = unpacks;
    if (next->has_references)
        hl_print_warning("%s: its manifest takes a setting from a resource, which is not looked "
                         "up, so its default is assumed",
                         path);
    return HL_EXIT_OK;
}

// --- Entries ---

static int past_limit(const hl_archive *archive, int limit, const char *what) {
    return hl_complain(HL_EXIT_FAILED, "%s is past the limit of %d %s; name an app's APK",
                       archive->path, limit, what);
}

// Android takes only the files that are right in an ABI's folder.
static bool is_library(const char *path, char abi[16]) {
    *abi = '\0';
    if (!hl_has_suffix(path, ".so") || !hl_starts_with(path, "lib/"))
        return hl_has_suffix(path, ".so") && hl_starts_with(path, "assets/");
    const char *folder = path + strlen("lib/"), *slash = strchr(folder, '/');
    return slash && slash > folder && !strchr(slash + 1, '/') &&
           snprintf(abi, 16, "%.*s", (int)(slash - folder), folder) < 16;
}

static int add_library(hl_app *app, const hl_archive *archive, size_t index, const char *abi) {
    if (app->library_count == MOST_LIBRARIES)
        return past_limit(archive, MOST_LIBRARIES, "libraries");
    hl_library *library = &app->libraries[app->library_count++];
    library->path = hl_format("%s", hl_archive_name(archive, index));
    library->name = strrchr(library->path, '/') + 1;
    snprintf(library->abi, sizeof library->abi, "%s", abi);
    HL_CLI_TRY(hl_archive_map(archive, index, &library->entry));
    library->is_sound = hl_elf_read(library->entry.contents, &library->elf);
    if (!library->is_sound)
        hl_elf_release(&library->elf);
    return HL_EXIT_OK;
}

// By its contents, as shrinkers rename resources. ONNX has no signature, so it needs its suffix.
static bool is_model(const hl_archive *archive, size_t index) {
    char start[8];
    const hl_file_format format =
        hl_file_format_of(start, hl_archive_peek(archive, index, start, sizeof start));
    return format != HL_FILE_UNKNOWN &&
           (format != HL_FILE_ONNX || hl_has_suffix(hl_archive_name(archive, index), ".onnx"));
}

static int add_model(hl_app *app, const hl_archive *archive, size_t index) {
    if (app->model_count == MOST_MODELS)
        return past_limit(archive, MOST_MODELS, "models");
    hl_app_model *model = &app->models[app->model_count++];
    model->path = hl_format("%s", hl_archive_name(archive, index));
    hl_entry entry;
    const int status = hl_archive_map(archive, index, &entry);
    const hl_variant variant = {NULL, entry.contents.data, entry.contents.bytes};
    hl_error err;
    if (status == HL_EXIT_OK && hl_needs_read(&variant, &model->needs, &err) != HL_OK)
        model->fault = hl_format("%s", err.message);
    hl_entry_release(&entry);
    return status;
}

static int look_for_unpacker(hl_app *app, const hl_archive *archive, size_t index) {
    hl_entry entry;
    const int status = hl_archive_map(archive, index, &entry);
    app->has_unpacker = entry.contents.data && memmem(entry.contents.data, entry.contents.bytes,
                                                      UNPACKER, sizeof UNPACKER);
    hl_entry_release(&entry);
    return status;
}

static int read_entry(hl_app *app, const hl_archive *archive, size_t index) {
    const char *path = hl_archive_name(archive, index);
    json_object_set_new_nocheck(app->paths, path, json_true());
    char abi[16];
    if (is_library(path, abi))
        return add_library(app, archive, index, abi);
    if (!strchr(path, '/') && hl_has_suffix(path, ".dex"))
        return app->has_unpacker ? HL_EXIT_OK : look_for_unpacker(app, archive, index);
    return is_model(archive, index) ? add_model(app, archive, index) : HL_EXIT_OK;
}

static int read_apk(hl_app *app, const char *path) {
    hl_archive archive;
    hl_manifest manifest = {0};
    int status = hl_archive_open(path, &archive);
    if (status == HL_EXIT_OK)
        status = read_manifest(&archive, &manifest);
    if (status == HL_EXIT_OK)
        status = merge_manifest(app, path, &manifest);
    for (size_t i = 0; status == HL_EXIT_OK && i < archive.count; i++)
        status = read_entry(app, &archive, i);
    json_decref(manifest.native_libraries);
    hl_archive_close(&archive);
    return status;
}

// --- The app ---

static int compare_libraries(const void *first, const void *second) {
    const hl_library *a = first, *b = second;
    const int order = strcmp(a->abi, b->abi);
    return order != 0 ? order : strcmp(a->name, b->name);
}

int hl_app_read(char **paths, hl_app *out_app) {
    *out_app = (hl_app){.manifest.native_libraries = json_object(),
                        .paths = json_object(),
                        .libraries = hl_allocate(MOST_LIBRARIES, sizeof(hl_library)),
                        .models = hl_allocate(MOST_MODELS, sizeof(hl_app_model))};
    for (; *paths; paths++)
        HL_CLI_TRY(read_apk(out_app, *paths));
    if (*out_app->manifest.split.text)
        return hl_complain(HL_EXIT_FAILED,
                           "there is no base APK, but only splits such as %s; name base.apk too",
                           out_app->manifest.split.text);
    if (out_app->manifest.needs_splits && out_app->apk_count == 1)
        return hl_complain(HL_EXIT_FAILED,
                           "this base APK cannot be installed without its splits; name them too, "
                           "as `adb shell pm path %s` lists them",
                           out_app->manifest.package.text);
    qsort(out_app->libraries, out_app->library_count, sizeof(hl_library), compare_libraries);
    return HL_EXIT_OK;
}

void hl_app_release(hl_app *app) {
    for (size_t i = 0; i < app->library_count; i++) {
        free(app->libraries[i].path);
        hl_elf_release(&app->libraries[i].elf);
        hl_entry_release(&app->libraries[i].entry);
    }
    for (size_t i = 0; i < app->model_count; i++) {
        free(app->models[i].path);
        free(app->models[i].fault);
        hl_needs_destroy(app->models[i].needs);
    }
    free(app->libraries);
    free(app->models);
    json_decref(app->paths);
    json_decref(app->manifest.native_libraries);
}

const hl_library *hl_app_library(const hl_app *app, const char *abi, const char *name) {
    hl_library key = {.name = name};
    snprintf(key.abi, sizeof key.abi, "%s", abi);
    return bsearch(&key, app->libraries, app->library_count, sizeof key, compare_libraries);
}

const hl_library *hl_app_npu_library(const hl_app *app, const char *name) {
    const hl_library *library = hl_app_library(app, HL_NPU_ABI, name);
    return library ? library : hl_app_library(app, "", name);
}

bool hl_is_for_npu_abi(const hl_library *library) {
    return !*library->abi || strcmp(library->abi, HL_NPU_ABI) == 0;
}
