// Measures a model's layers against those of a reference, pooled over runs. Layers are paired by
// their tensors' names. In each run the reference goes first.
#ifndef HL_CLI_COMPARE_LAYERS_H
#define HL_CLI_COMPARE_LAYERS_H

#include "cli/cli.h"
#include "hexlift/onnx.h"

typedef struct hl_layers hl_layers;

// A bundle has been `rewritten`: its masks are clamped, and a layer of another shape has its axes
// in another order.
hl_layers *hl_layers_create(bool rewritten);
void hl_layers_destroy(hl_layers *layers); // Accepts NULL.

void hl_layers_expect(hl_layers *layers, const hl_onnx_layer *reference);
void hl_layers_measure(hl_layers *layers, const hl_onnx_layer *layer);

typedef struct hl_layer_result {
    const char *name, *node, *op;
    bool paired; // Whether the reference had a tensor of this name and size.
    double sqnr; // In dB. It is infinite for an exact match, and -infinite for a stray NaN.
} hl_layer_result;

// The measured layers are in the order in which they ran.
size_t hl_layers_count(const hl_layers *layers);
hl_layer_result hl_layers_at(const hl_layers *layers, size_t index);

#endif
