// From ggml's graphs to hexlift's.
#ifndef HL_GGML_TRANSLATE_H
#define HL_GGML_TRANSLATE_H

#include "frontends/ggml/tensor.h"

// Ones and then zeros, from which growing.c loads. Its owner destroys the buffer after the plans.
typedef struct hl_ggml_ramp {
    hl_backend *backend;
    hl_buffer *buffer; // NULL until it is needed.
} hl_ggml_ramp;

hl_status hl_ggml_out_of_memory(hl_error *err);

// Whether a node of a graph has work to do.
bool hl_ggml_computes(const struct ggml_tensor *node);

// Adds a slice of a ggml graph, whose tensors are all in our buffers, to an empty graph.
hl_status hl_ggml_translate(const hl_options *options, hl_ggml_ramp *ramp, hl_graph *graph,
                            const struct ggml_cgraph *cgraph, hl_error *err);

// Whether the options' route takes a node, which need not have any memory yet. If not, `err` has
// the reason.
hl_status hl_ggml_check(const hl_options *options, const struct ggml_tensor *node, hl_error *err);

#endif
