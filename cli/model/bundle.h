// A model that is a bundle. It needs no ONNX Runtime.
#ifndef HL_CLI_MODEL_BUNDLE_H
#define HL_CLI_MODEL_BUNDLE_H

#include "cli/model/model.h"

// The contents decide, and not the file's name.
bool hl_is_bundle_file(const char *path);

int hl_model_load_bundle(const char *path, hl_model *out_model);
// The model then owns the bundle.
void hl_model_of_bundle(const char *path, hl_bundle *bundle, hl_model *out_model);

// Opens a backend for it, after which it can be run. `out_backend` may be NULL.
int hl_model_start_bundle(hl_model *model, const hl_options *options,
                          const hl_backend_info **out_backend);

hl_model_input hl_describe_port(const hl_port *port);

#endif
