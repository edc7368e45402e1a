// Makes a model's input of an image.
#ifndef HL_CLI_ONNX_PIXELS_H
#define HL_CLI_ONNX_PIXELS_H

#include "cli/formats/file.h"
#include "cli/onnx/settings.h"

// An input of uint8 gets the pixels as they are. A float one gets float32, normalised.
int hl_image_to_input(const hl_file *file, const hl_image_settings *settings, const char *name,
                      const hl_model_input *input, hl_ndarray *out_array);

#endif
