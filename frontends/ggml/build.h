// The plugin as compiled against the headers of one release of ggml.
#ifndef HL_GGML_BUILD_H
#define HL_GGML_BUILD_H

#include <stdbool.h>

struct ggml_backend_reg;

typedef struct hl_ggml_build {
    const char *version;
    // Whether the host's ggml numbers its ops as the headers do. Only for a host of that version.
    bool (*has_same_ops)(void);
    // NULL if the NPU is not to be used; the reason has been printed.
    struct ggml_backend_reg *(*start)(void);
} hl_ggml_build;

extern const hl_ggml_build hl_ggml_first;
__attribute__((weak)) extern const hl_ggml_build hl_ggml_second;

// Says why the plugin does not start. There is no backend yet, whose log could.
__attribute__((format(printf, 1, 2))) void hl_ggml_complain(const char *format, ...);

#endif
