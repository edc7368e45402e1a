// Which nodes the NPU takes, and which of them run together.
#ifndef HL_ONNXRUNTIME_PLACE_H
#define HL_ONNXRUNTIME_PLACE_H

#include "frontends/onnxruntime/model.h"
#include "hexlift/backend.h"

typedef struct ox_placement {
    const char *reason; // NULL if the route takes the node.
    bool follows;       // It is declined only because the nodes that read it are.
    uint32_t stage; // The accepted nodes of one stage are one partition, but for precompiled ones.
} ox_placement;

// Gives an entry for each node, in the model's arena. A `refusal` is a reason to decline all.
hl_status ox_place(ox_model *model, const hl_options *options, const char *refusal,
                   ox_placement **out_placements, hl_error *err);

// HL_OK if the route takes the node at any sizes that the model allows. HL_UNSUPPORTED if not.
hl_status ox_try_node(const ox_node *node, const hl_options *options, hl_error *reason);

// Whether a node will give poor or unexpected results, as for how it was quantised.
bool ox_find_warning(const ox_node *node, hl_error *warning);

#endif
