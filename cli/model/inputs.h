// The files that a model's runs take their inputs from.
#ifndef HL_CLI_MODEL_INPUTS_H
#define HL_CLI_MODEL_INPUTS_H

#include "cli/formats/folder.h"
#include "cli/model/settings.h"

typedef struct hl_runs {
    size_t count;
    hl_paths paths; // For each run, one for each of the model's inputs, in their order.
    bool has_folder;
} hl_runs;

// Reads the operands that follow a model. A .npz file is a whole run, and so is each sample in a
// folder. The others are FILE or NAME=FILE, and a run takes as many as the model has inputs: those
// with no name fill the other inputs in order. Free the paths whether or not this succeeds.
int hl_list_runs(const hl_model *model, char *const *operands, hl_runs *out_runs);

// Adds a run for each of these files.
int hl_add_whole_runs(const hl_model *model, const hl_paths *files, hl_runs *runs);

typedef struct hl_inputs {
    size_t count;
    char *const *paths; // These and the arrays are in the order of the model's inputs.
    hl_ndarray *arrays;
} hl_inputs;

// Reads those of one run. Free them whether or not this succeeds.
int hl_read_inputs(const hl_model *model, const hl_image_settings *settings, const hl_runs *runs,
                   size_t run, hl_inputs *out_inputs);
void hl_free_inputs(hl_inputs *inputs);

#endif
