// Makes a bundle of an ONNX model, with the provider's importer.
#ifndef HL_CLI_ONNX_IMPORT_H
#define HL_CLI_ONNX_IMPORT_H

#include "cli/model/settings.h"
#include "cli/onnx/runtime.h"

// The model is a bundle if that can be done. If not, it only describes its inputs and outputs, and
// `why_not` says what would help. An EPContext model gives the bundle that it holds.
int hl_try_import(const hl_ort *ort, const char *path, const hl_shapes *shapes, hl_model *out_model,
                  hl_error *why_not);

// The same, but it fails if there is no bundle.
int hl_import(const hl_ort *ort, const char *path, const hl_shapes *shapes, hl_model *out_model);

#endif
