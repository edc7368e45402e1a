// Holding weights once, though several partitions use them: those of prefill and decode, for one.
#ifndef HL_LITERT_WEIGHTS_H
#define HL_LITERT_WEIGHTS_H

#include "frontends/litert/model.h"

// A tensor that an app or the CPU gives to one of the model's subgraphs.
typedef struct lr_given {
    const struct lr_given *next;
    const char *name;
    uint32_t index;
} lr_given;

// Has equal weights use one copy. Partitions that share large ones, even by way of others, are a
// family, and out_families[i] is the first partition of that of models[i].
hl_status lr_share_weights(lr_model *models, size_t count, const lr_given *given,
                           size_t *out_families, hl_error *err);

#endif
