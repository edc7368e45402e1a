// An ONNX model, in an ordinary session that has our provider first and the CPU's behind it.
#ifndef HL_CLI_ONNX_SESSION_H
#define HL_CLI_ONNX_SESSION_H

#include "cli/model/model.h"
#include "cli/onnx/runtime.h"

// Close the model before `ort`. With no options, the CPU's provider runs it all.
// `observer` may be NULL. If it looks at layers, ONNX Runtime leaves the graph as it is.
int hl_session_open(const hl_ort *ort, const char *path, const hl_options *options,
                    const hl_onnx_observer *observer, hl_model *out_model);

#endif
