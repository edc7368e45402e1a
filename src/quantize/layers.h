// What a run did to each node of the user's model.
#ifndef HL_QUANTIZE_LAYERS_H
#define HL_QUANTIZE_LAYERS_H

#include "src/quantize/job.h"

typedef struct qz_layers {
    hl_layer_info *items;
    size_t count;
    char *text; // Holds their names.
} qz_layers;

// The layers need releasing even if it fails.
hl_status qz_describe_layers(const qz_job *job, qz_layers *out_layers, hl_error *err);
void qz_layers_release(qz_layers *layers);

#endif
