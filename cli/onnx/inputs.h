// The operands that follow a model. Each is FILE or NAME=FILE, and each run takes as many of them
// as the model has inputs. Within a run, those with no name fill the other inputs in order.
#ifndef HL_CLI_ONNX_INPUTS_H
#define HL_CLI_ONNX_INPUTS_H

#include "cli/onnx/settings.h"

// Gives the count of runs, once the operands are known to make whole runs of files that exist.
int hl_count_runs(const hl_model *model, char *const *operands, size_t *out_count);

typedef struct hl_inputs {
    size_t count;
    const char **paths; // These and the arrays are in the order of the model's inputs.
    hl_ndarray *arrays;
} hl_inputs;

// Reads those of one run. Free them whether or not this succeeds.
int hl_read_inputs(const hl_model *model, const hl_image_settings *settings, char *const *operands,
                   size_t run, hl_inputs *out_inputs);
void hl_free_inputs(hl_inputs *inputs);

#endif
