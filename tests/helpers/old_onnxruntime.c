// An ONNX Runtime that only tells its version.
#include <onnxruntime_c_api.h>

static const OrtApi *get_api(uint32_t version) {
    return NULL;
}

static const char *get_version(void) {
    return "1.24.1";
}

__attribute__((visibility("default"))) const OrtApiBase *OrtGetApiBase(void) {
    static const OrtApiBase base = {get_api, get_version};
    return &base;
}
