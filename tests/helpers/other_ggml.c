// Makes the host's ggml claim to be the release that OTHER_GGML names.
#include <stdlib.h>

__attribute__((visibility("default"))) const char *ggml_version(void);

const char *ggml_version(void) {
    return getenv("OTHER_GGML");
}
