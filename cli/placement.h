// Where a model's nodes would run, found with no device.
#ifndef HL_CLI_PLACEMENT_H
#define HL_CLI_PLACEMENT_H

#include "cli/model/model.h"

typedef struct hl_placement {
    const char *route;
    hl_error why_not_qnn;
    json_t *nodes, *warnings;
    json_t *by_name;  // The same nodes.
    json_t *contexts; // NULL unless the model is a bundle.
    json_t *bundles;  // Which of those would be used, as the report says it. NULL if it has none.
    json_int_t placed, declined;
} hl_placement;

hl_placement hl_placement_create(const hl_options *options);
void hl_placement_free(hl_placement *placement);

// These are callbacks of an hl_onnx_observer, and their context is the placement.
hl_fallback_fn hl_placement_add, hl_placement_fall_back, hl_placement_warn;

// Puts the nodes of a bundle in the place of any others. Gives the exit status.
int hl_place_bundle(const hl_model *model, const hl_options *options, hl_placement *placement);

json_t *hl_placement_to_json(const hl_placement *placement);

// What each of a bundle's QNN contexts needs.
json_t *hl_list_contexts(const hl_bundle *bundle);
void hl_print_contexts(const json_t *contexts);

#endif
