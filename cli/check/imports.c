// Whether Android's loader can link each library. It looks for an import only in the libraries that
// DT_NEEDED leads to, and not in others that the app has loaded.
#include <elf.h>
#include <stdlib.h>

#include "cli/check/rules.h"

// --- The system's libraries ---

// Their lists of symbols are not at hand, so each is known by how its names start. Those of bionic
// have no pattern, but the NDK gives each a version, which names the library.
#define LOG "__android_log|android_set_abort_message"
#define FRAMEWORK "A|android_|" LOG

static const struct {
    const char *names, *starts; // With "|" between them. No starts means any name.
} system_libraries[] = {
    {"libc.so|libm.so|libdl.so", NULL},
    {"liblog.so", LOG},
    {"libz.so", "adler32|compress|crc32|deflate|get_crc_table|gz|inflate|uncompress|z"},
    {"libstdc++.so", "_Z|__cxa_"},
    {"libandroid.so|libjnigraphics.so|libnativewindow.so|libneuralnetworks.so|libbinder_ndk.so|"
     "libmediandk.so|libcamera2ndk.so|libaaudio.so|libamidi.so",
     FRAMEWORK},
    {"libEGL.so|libGLESv1_CM.so|libGLESv2.so|libGLESv3.so", "egl|gl|" FRAMEWORK},
    {"libvulkan.so", "vk|" FRAMEWORK},
    {"libOpenSLES.so|libOpenMAXAL.so", "sl|SL_|xa|XA_|" FRAMEWORK},
    {"libsync.so", "sync_"},
    {"libicu.so", "u"},
    {"libnativehelper.so", "JNI_|jni|AFileDescriptor_|" LOG},
};

enum { SYSTEM_COUNT = sizeof system_libraries / sizeof *system_libraries, BIONIC = 0 };

static bool matches(const char *text, const char *choices, bool whole) {
    while (*choices) {
        const size_t length = strcspn(choices, "|");
        if (strncmp(text, choices, length) == 0 && (!whole || !text[length]))
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

// SYSTEM_COUNT if it is none.
static size_t system_library_named(const char *name) {
    size_t i = 0;
    while (i < SYSTEM_COUNT && !matches(name, system_libraries[i].names, true))
        i++;
    return i;
}

// --- The app's ---

typedef struct definition {
    const char *name;
    const hl_library *library;
} definition;

typedef struct linker {
    hl_check *check;
    definition *definitions; // Of all libraries, sorted by name.
    size_t definition_count;

    // What the library that is being checked can reach.
    bool *reaches; // By index in the app.
    const hl_library **queue;
    bool reaches_system[SYSTEM_COUNT];
    bool reaches_unknown; // A library that may define anything.
    bool is_incomplete;   // One is missing or damaged, which has its own finding.
} linker;

// The DSP has a loader of its own, and its firmware has what a skel imports.
static bool is_linked(const hl_library *library) {
    return library->is_sound && *library->abi && library->elf.machine != EM_QDSP6;
}

static int compare_definitions(const void *first, const void *second) {
    const definition *a = first, *b = second;
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order : (a->library > b->library) - (a->library < b->library);
}

static void list_definitions(linker *l) {
    const hl_app *app = l->check->app;
    size_t count = 0;
    for (size_t i = 0; i < app->library_count; i++)
        count += app->libraries[i].elf.export_count;
    l->definitions = hl_allocate(count, sizeof *l->definitions);
    for (const hl_library *it = app->libraries; it < app->libraries + app->library_count; it++)
        for (size_t j = 0; is_linked(it) && j < it->elf.export_count; j++)
            l->definitions[l->definition_count++] = (definition){it->elf.exports[j].name, it};
    qsort(l->definitions, l->definition_count, sizeof *l->definitions, compare_definitions);
}

// An app may use a vendor's library that its manifest asks for. The driver has its own finding.
static bool is_vendors(const hl_app *app, const char *name) {
    return json_object_get(app->manifest.native_libraries, name) || strcmp(name, HL_DRIVER) == 0 ||
           (app->manifest.target_sdk < HL_SDK_THAT_HIDES_VENDORS &&
            strcmp(name, "libOpenCL.so") == 0);
}

static void lacks_dependency(linker *l, const hl_library *library, const char *name) {
    if (json_object_get(l->check->reported, name))
        return;
    const bool is_for_linux = strstr(name, ".so.");
    hl_add_finding(l->check, "missing-dependency", library->path,
                   hl_format("it needs %s, which is neither in lib/%s nor one of Android's", name,
                             library->abi),
                   is_for_linux ? hl_format("it was built for Linux; take it from a build for "
                                            "Android")
                                : hl_format("add %s; or if it is the phone's own, ask for it with "
                                            "<uses-native-library>",
                                            name));
}

// Gives the library if it is the app's, and is reached for the first time.
static const hl_library *reach(linker *l, const hl_library *from, const char *name, bool reports) {
    const hl_app *app = l->check->app;
    const hl_library *found = hl_app_library(app, from->abi, name);
    const size_t system = system_library_named(name);
    if (found && is_linked(found)) {
        const bool is_new = !l->reaches[found - app->libraries];
        l->reaches[found - app->libraries] = true;
        return is_new ? found : NULL;
    }
    if (system < SYSTEM_COUNT) {
        l->reaches_system[system] = true;
    } else if (is_vendors(app, name)) {
        l->reaches_unknown = true;
    } else {
        l->is_incomplete = true;
        if (reports && !found && !hl_app_library(app, "", name))
            lacks_dependency(l, from, name);
    }
    return NULL;
}

static void follow_needed(linker *l, const hl_library *library) {
    const hl_app *app = l->check->app;
    memset(l->reaches, 0, app->library_count * sizeof *l->reaches);
    memset(l->reaches_system, 0, sizeof l->reaches_system);
    l->reaches_unknown = l->is_incomplete = false;
    l->reaches[library - app->libraries] = true;
    l->queue[0] = library;
    for (size_t next = 0, count = 1; next < count; next++) {
        const hl_library *from = l->queue[next];
        for (size_t i = 0; i < from->elf.needed_count; i++) {
            const hl_library *found = reach(l, from, from->elf.needed[i], next == 0);
            if (found)
                l->queue[count++] = found;
        }
    }
}

// A library of this ABI that defines it, and if there is a choice, one that is reached; or NULL.
static const hl_library *find_definition(const linker *l, const char *abi, const char *name) {
    size_t low = 0;
    for (size_t high = l->definition_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(l->definitions[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const hl_library *found = NULL;
    for (; low < l->definition_count && strcmp(l->definitions[low].name, name) == 0; low++) {
        const hl_library *library = l->definitions[low].library;
        if (l->reaches[library - l->check->app->libraries])
            return library;
        if (!found && strcmp(library->abi, abi) == 0)
            found = library;
    }
    return found;
}

static bool system_has(const linker *l, const hl_library *library, const hl_elf_symbol *symbol) {
    if (symbol->source)
        return !hl_app_library(l->check->app, library->abi, symbol->source);
    for (size_t i = 0; i < SYSTEM_COUNT; i++)
        if (l->reaches_system[i] && system_libraries[i].starts &&
            matches(symbol->name, system_libraries[i].starts, false))
            return true;
    return false;
}

static bool has_versions_of_bionic(const hl_elf *elf) {
    for (size_t i = 0; i < elf->import_count; i++)
        if (elf->imports[i].source && system_library_named(elf->imports[i].source) == BIONIC)
            return true;
    return false;
}

// --- Findings ---

enum { MOST_NAMES_SHOWN = 3 };

// `owner` is "" if no library is known to have them.
static void report(hl_check *check, const hl_library *library, const char *owner,
                   const json_t *names) {
    char list[MOST_NAMES_SHOWN * 210 + 40] = "";
    const size_t count = json_array_size(names);
    size_t at = 0;
    for (size_t i = 0; i < count && i < MOST_NAMES_SHOWN; i++)
        at += (size_t)snprintf(list + at, sizeof list - at, "%s%.200s", i ? ", " : "",
                               json_string_value(json_array_get(names, i)));
    if (count > MOST_NAMES_SHOWN)
        snprintf(list + at, sizeof list - at, " and %zu more", count - MOST_NAMES_SHOWN);
    hl_add_finding(check, "undefined-symbol", library->path,
                   hl_format("it imports %s, which none of its DT_NEEDED libraries defines%s%s%s, "
                             "so it does not load",
                             list, *owner ? ", though " : "", owner, *owner ? " does" : ""),
                   *owner ? hl_format("link it with %s, or run `patchelf --add-needed %s %s`",
                                      owner, owner, library->name)
                          : hl_format("link it with -Wl,--no-undefined, and take it and the "
                                      "libraries that it needs from one release"));
}

static void check_library(linker *l, const hl_library *library) {
    follow_needed(l, library);
    if (l->is_incomplete)
        return;
    // Then an import is a fault only if it is plainly meant for another library.
    const bool may_be_anywhere =
        l->reaches_unknown || (l->reaches_system[BIONIC] && !has_versions_of_bionic(&library->elf));
    json_t *by_owner = json_object(), *names;
    for (size_t i = 0; i < library->elf.import_count; i++) {
        const hl_elf_symbol *symbol = &library->elf.imports[i];
        const hl_library *found = find_definition(l, library->abi, symbol->name);
        if ((found && l->reaches[found - l->check->app->libraries]) ||
            system_has(l, library, symbol) || (!found && !symbol->source && may_be_anywhere))
            continue;
        const char *owner = found                                            ? found->name
                            : hl_starts_with(symbol->name, "__android_log_") ? "liblog.so"
                                                                             : "";
        if (!json_object_get(by_owner, owner))
            json_object_set_new_nocheck(by_owner, owner, json_array());
        json_array_append_new(json_object_get(by_owner, owner), hl_json_text(symbol->name));
    }
    const char *owner;
    json_object_foreach (by_owner, owner, names)
        report(l->check, library, owner, names);
    json_decref(by_owner);
}

void hl_check_imports(hl_check *check) {
    const hl_app *app = check->app;
    linker l = {check, .reaches = hl_allocate(app->library_count, sizeof *l.reaches),
                .queue = (const hl_library **)hl_allocate(app->library_count, sizeof(void *))};
    list_definitions(&l);
    for (size_t i = 0; i < app->library_count; i++)
        if (is_linked(&app->libraries[i]))
            check_library(&l, &app->libraries[i]);
    free(l.definitions);
    free(l.reaches);
    free((void *)l.queue);
}
