// An ONNX model of one EPContext node around a bundle, which ONNX Runtime runs with our provider.
#ifndef HL_CLI_ONNX_CONTEXT_MODEL_H
#define HL_CLI_ONNX_CONTEXT_MODEL_H

#include "cli/onnx/runtime.h"
#include "hexlift/bundle.h"

// The bundle is embedded, and the file is replaced whole or not at all. It starts no device.
int hl_write_context_model(const hl_ort *ort, const hl_bundle *bundle, const char *path);

#endif
