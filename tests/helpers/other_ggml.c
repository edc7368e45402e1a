// Makes the host's ggml claim to be a release that the plugin has not been tested with.
__attribute__((visibility("default"))) const char *ggml_version(void);

const char *ggml_version(void) {
    return "9.9.9";
}
