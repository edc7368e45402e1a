// Chooses the build that fits the host's ggml. Its API number will not do for that, as ggml
// renumbers ops and moves fields with no change of it.
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifdef __ANDROID__
#include <syslog.h>
#endif

#include "frontends/ggml/build.h"

#define NOT_IN_USE "\nhexlift: the NPU is not in use"
#define BUILD_YOUR_OWN "build a plugin for it with `make ggml-plugin GGML_SRC=ITS_SOURCE_FOLDER`"

__attribute__((weak, visibility("default"))) const char *ggml_version(void);
__attribute__((visibility("default"))) struct ggml_backend_reg *ggml_backend_init(void);

// Releases that are tested with the build for another. conda-forge ships no private headers.
static const struct {
    const char *version, *built_for;
} alike[] = {{"0.12.0", "0.13.1"}};

static const hl_ggml_build *const builds[] = {&hl_ggml_first, &hl_ggml_second, NULL};
static struct ggml_backend_reg *registry;

// The `index`th version that a build serves, or NULL.
static const char *served_version(const hl_ggml_build *build, size_t index) {
    if (index == 0)
        return build->version;
    for (size_t i = 0; i < sizeof alike / sizeof *alike; i++)
        if (strcmp(alike[i].built_for, build->version) == 0 && --index == 0)
            return alike[i].version;
    return NULL;
}

// Some releases add "-dirty" or "-dev" to their number, by the state of their checkout.
static const hl_ggml_build *build_for(const char *version) {
    const size_t length = strcspn(version, "-");
    const char *served;
    for (const hl_ggml_build *const *build = builds; *build; build++)
        for (size_t i = 0; (served = served_version(*build, i)); i++)
            if (strlen(served) == length && strncmp(served, version, length) == 0)
                return *build;
    return NULL;
}

void hl_ggml_complain(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "hexlift: error: %s\n", text);
#ifdef __ANDROID__
    // An app's standard error is thrown away, and this reaches logcat.
    syslog(LOG_ERR, "hexlift: error: %s", text);
#endif
}

static void refuse_version(const char *version) {
    char list[256] = "";
    const char *served;
    for (const hl_ggml_build *const *build = builds; *build; build++) {
        for (size_t i = 0; (served = served_version(*build, i)); i++) {
            const size_t used = strlen(list);
            snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", served);
        }
    }
    hl_ggml_complain(
        "this program has ggml %s, and the plugin is for %s only; " BUILD_YOUR_OWN NOT_IN_USE,
        version, list);
}

static void start(void) {
    if (!ggml_version) {
        hl_ggml_complain("the plugin cannot see this program's ggml; link the program to "
                         "libggml-base.so, or load that with RTLD_GLOBAL" NOT_IN_USE);
        return;
    }
    const hl_ggml_build *build = build_for(ggml_version());
    if (!build)
        refuse_version(ggml_version());
    else if (!build->has_same_ops())
        hl_ggml_complain("this program has ggml %s, but with other ops than that "
                         "release; " BUILD_YOUR_OWN NOT_IN_USE,
                         ggml_version());
    else
        registry = build->start();
}

struct ggml_backend_reg *ggml_backend_init(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return registry;
}
