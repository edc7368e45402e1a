// A model that a command has opened: an ONNX session, or a bundle. Throughout this folder, a
// function that gives an int says why it failed, and gives the exit status.
#ifndef HL_CLI_MODEL_MODEL_H
#define HL_CLI_MODEL_MODEL_H

#include "cli/formats/ndarray.h"
#include "hexlift/bundle.h"

typedef struct hl_model_input {
    hl_dtype type; // Of kind 0 if it is not a tensor of numbers.
    bool has_dims;
    hl_dims dims;
} hl_model_input;

typedef struct hl_model hl_model;
struct hl_model {
    const char *path; // Borrowed.
    size_t input_count, output_count;
    char **input_names, **output_names;
    hl_model_input *inputs;
    hl_bundle *bundle; // NULL for a session.

    // What runs it, once it has been started.
    void *engine;
    int (*run)(const hl_model *model, const hl_ndarray *inputs, hl_ndarray *outputs);
    void (*stop)(void *engine);
};

// The report is written now. A model may be closed twice, and must be even if opening it failed.
void hl_model_close(hl_model *model);

// Takes an array for each input, and gives one for each output. Free those even on failure.
int hl_model_run(const hl_model *model, const hl_ndarray *inputs, hl_ndarray **out_outputs);
void hl_free_outputs(const hl_model *model, hl_ndarray *outputs); // Accepts NULL.

// The index of the input whose name is the first `length` characters, else the count of inputs.
size_t hl_model_find_input(const hl_model *model, const char *name, size_t length);

// Such as "'ids' int64 [?, ?], 'mask' int64 [?, ?]", for messages. The caller frees it.
char *hl_model_describe_inputs(const hl_model *model);

#endif
