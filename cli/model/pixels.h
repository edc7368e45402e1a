// Makes a model's input of an image.
#ifndef HL_CLI_MODEL_PIXELS_H
#define HL_CLI_MODEL_PIXELS_H

#include "cli/formats/file.h"
#include "cli/model/settings.h"

// For an input of 3 or 4 axes.
bool hl_wants_channels_last(const hl_dims *dims, hl_layout layout);

// An input of uint8 gets the pixels as they are. A float one gets float32, normalised.
int hl_image_to_input(const hl_file *file, const hl_image_settings *settings, const char *name,
                      const hl_model_input *input, hl_ndarray *out_array);

#endif
