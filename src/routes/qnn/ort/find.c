#include "src/routes/qnn/ort/find.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/array.h"
#include "src/base/error.h"

#define PACKAGE "onnxruntime_qnn"
#define RUNTIME "libonnxruntime.so"
#define PYTHON_MODULE "onnxruntime_pybind11_state"

bool qn_join(char out[PATH_MAX], const char *folder, const char *name) {
    return snprintf(out, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static void cut_to_folder(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

// Sets `out` to the real path of a file that matches `pattern` under `folder`, which is no pattern.
static bool match(const char *folder, const char *pattern, char out[PATH_MAX]) {
    if (!folder || !*folder || strlen(folder) >= PATH_MAX)
        return false;
    char escaped[3 * PATH_MAX], *end = escaped;
    for (; *folder; *end++ = *folder++)
        if (strchr("*?[\\", *folder))
            *end++ = '\\';
    snprintf(end, PATH_MAX, "/%s", pattern);
    glob_t paths = {0};
    bool found = false;
    if (glob(escaped, 0, NULL, &paths) == 0)
        for (size_t i = 0; i < paths.gl_pathc && !found; i++)
            found = realpath(paths.gl_pathv[i], out) != NULL;
    globfree(&paths);
    return found;
}

typedef struct search {
    const char *prefix;
    char *path;
} search;

static int visit_library(struct dl_phdr_info *library, size_t bytes, void *wanted) {
    const search *s = wanted;
    const char *slash = library->dlpi_name ? strrchr(library->dlpi_name, '/') : NULL;
    return slash && strncmp(slash + 1, s->prefix, strlen(s->prefix)) == 0 &&
           snprintf(s->path, PATH_MAX, "%s", library->dlpi_name) < PATH_MAX;
}

// A library of this process whose file name starts with `prefix`.
static bool find_loaded(const char *prefix, char out[PATH_MAX]) {
    return dl_iterate_phdr(visit_library, &(search){prefix, out}) != 0;
}

static bool folder_of_loaded(const char *prefix, char out[PATH_MAX]) {
    char path[PATH_MAX];
    if (!find_loaded(prefix, path) || !realpath(path, out))
        return false;
    cut_to_folder(out);
    return true;
}

static bool own_folder(char out[PATH_MAX]) {
    static const char anchor;
    Dl_info self;
    if (!dladdr(&anchor, &self) || !realpath(self.dli_fname, out))
        return false;
    cut_to_folder(out);
    return true;
}

static bool match_in_site_packages(const char *pattern, char out[PATH_MAX]) {
    char user[PATH_MAX] = "", inner[128];
    const char *home = getenv("HOME");
    if (home)
        qn_join(user, home, ".local");
    const char *const prefixes[] = {getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX"), user,
                                    "/usr/local", "/usr"};
    snprintf(inner, sizeof inner, "lib*/python3*/*-packages/%s", pattern);
    for (size_t i = 0; i < HL_COUNT(prefixes); i++)
        if (match(prefixes[i], inner, out))
            return true;
    return false;
}

static bool match_plugin(const char *folder, char out[PATH_MAX]) {
    return match(folder, QN_PLUGIN, out) || match(folder, PACKAGE "/" QN_PLUGIN, out);
}

// The wheels are neighbours: hexlift/lib/, onnxruntime/capi/ and onnxruntime_qnn/.
static bool match_beside_loaded(const char *prefix, char out[PATH_MAX]) {
    char folder[PATH_MAX];
    return folder_of_loaded(prefix, folder) &&
           (match(folder, QN_PLUGIN, out) || match(folder, "../../" PACKAGE "/" QN_PLUGIN, out));
}

static bool search_for_plugin(char out[PATH_MAX]) {
    char folder[PATH_MAX];
    return (own_folder(folder) &&
            (match_plugin(folder, out) || match(folder, "../../" PACKAGE "/" QN_PLUGIN, out))) ||
           match_beside_loaded(QN_PLUGIN, out) || match_beside_loaded(PYTHON_MODULE, out) ||
           match_beside_loaded(RUNTIME, out) || match_in_site_packages(PACKAGE "/" QN_PLUGIN, out);
}

hl_status qn_find_plugin(const char *qnn_dir, char out_folder[PATH_MAX], hl_error *err) {
    if (*qnn_dir ? match_plugin(qnn_dir, out_folder) : search_for_plugin(out_folder)) {
        cut_to_folder(out_folder);
        return HL_OK;
    }
    if (!*qnn_dir)
        return hl_fail(err, HL_UNAVAILABLE,
                       "QNN is not installed: " QN_PLUGIN " is neither beside libhexlift nor in a "
                       "Python package; " QN_INSTALL_FIX);
    if (access(qnn_dir, R_OK | X_OK) != 0)
        return hl_fail(err, HL_UNAVAILABLE,
                       "cannot read qnn_dir, %.500s: %s; set it to the folder of " QN_PLUGIN
                       ", or unset it",
                       qnn_dir, strerror(errno));
    return hl_fail(err, HL_UNAVAILABLE,
                   "qnn_dir, %.500s, has no " QN_PLUGIN "; set it to the " PACKAGE
                   " folder of the onnxruntime-qnn wheel, or unset it",
                   qnn_dir);
}

// Python's module has ONNX Runtime inside and does not export it, so its twin beside it is taken.
void qn_find_runtime(const char *plugin_folder, char out_path[PATH_MAX]) {
    char folder[PATH_MAX];
    const bool found =
        find_loaded(RUNTIME, out_path) ||
        (folder_of_loaded(PYTHON_MODULE, folder) && match(folder, RUNTIME "*", out_path)) ||
        (plugin_folder && (match(plugin_folder, RUNTIME "*", out_path) ||
                           match(plugin_folder, "../" RUNTIME "*", out_path) ||
                           match(plugin_folder, "../onnxruntime/capi/" RUNTIME "*", out_path))) ||
        (own_folder(folder) && (match(folder, RUNTIME, out_path) ||
                                match(folder, "../../onnxruntime/capi/" RUNTIME "*", out_path))) ||
        match_in_site_packages("onnxruntime/capi/" RUNTIME "*", out_path);
    if (!found)
        snprintf(out_path, PATH_MAX, RUNTIME);
}
