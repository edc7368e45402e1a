// What `run` makes of a model's outputs.
#ifndef HL_CLI_MODEL_OUTPUTS_H
#define HL_CLI_MODEL_OUTPUTS_H

#include "cli/formats/ndarray.h"

// How many classes an output scores: C, if it is float and [C], [N, C] or [N, C, 1...]. Else 0.
size_t hl_class_count(const hl_ndarray *output);

// An output's name, type, shape and range, and its `top` best classes for each of its rows.
// `labels` may be NULL, and is used if it has one for each class.
json_t *hl_summarise_output(const char *name, const hl_ndarray *output, size_t top,
                            const json_t *labels);
void hl_print_output(const json_t *summary);

// Writes FOLDER/NAME.npy for each output, and puts its path in that output's summary. Gives the
// exit status.
int hl_save_outputs(const char *folder, const hl_ndarray *outputs, json_t *summaries);

#endif
