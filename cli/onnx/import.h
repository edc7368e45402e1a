// Makes a bundle of an ONNX model, with the provider's importer.
#ifndef HL_CLI_ONNX_IMPORT_H
#define HL_CLI_ONNX_IMPORT_H

#include "cli/model/settings.h"
#include "cli/onnx/runtime.h"

#define HL_CONTEXT_OP "com.microsoft.EPContext" // As an observer is told of it.

// The model is a bundle if that can be done. If not, it only describes its inputs and outputs, and
// `why_not` says what would help. An EPContext model gives the bundle that it holds. It starts no
// device. With no options, it takes all that HVX does, as a bundle is for every chip.
int hl_try_import(const hl_ort *ort, const char *path, const hl_options *options,
                  const hl_shapes *shapes, hl_model *out_model, hl_error *why_not);

// The same with no options, and it fails if there is no bundle.
int hl_import(const hl_ort *ort, const char *path, const hl_shapes *shapes, hl_model *out_model);

#endif
