// An ONNX model, in an ordinary session that has our provider first and the CPU's behind it.
#ifndef HL_CLI_ONNX_MODEL_H
#define HL_CLI_ONNX_MODEL_H

#include "cli/formats/ndarray.h"
#include "cli/onnx/runtime.h"

typedef struct hl_model_input {
    hl_dtype type; // Of kind 0 if it is not a tensor of numbers.
    bool has_dims;
    hl_dims dims;
} hl_model_input;

typedef struct hl_model {
    const hl_ort *ort;
    const char *path;
    OrtSession *session;
    OrtAllocator *allocator;
    size_t input_count, output_count;
    char **input_names, **output_names;
    hl_model_input *inputs;
} hl_model;

// Borrows `ort` and `path` until it is closed, which it must be whether or not this succeeds.
// `observer` may be NULL. If it watches layers, ONNX Runtime leaves the graph as it is.
int hl_model_open(const hl_ort *ort, const char *path, const hl_options *options,
                  const hl_onnx_observer *observer, hl_model *out_model);
// The provider writes its report now. A model may be closed twice.
void hl_model_close(hl_model *model);

// The index of the input whose name is the first `length` characters, else the count of inputs.
size_t hl_model_find_input(const hl_model *model, const char *name, size_t length);

// Such as "'ids' int64 [?, ?], 'mask' int64 [?, ?]", for messages. The caller frees it.
char *hl_model_describe_inputs(const hl_model *model);

// Takes an array for each input, and fills one for each output, unless `outputs` is NULL. The
// caller frees those, even on failure.
int hl_model_run(const hl_model *model, const hl_ndarray *inputs, hl_ndarray *outputs);

#endif
