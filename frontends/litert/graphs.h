// Making graphs of a model: of one node, to ask about it, and of a whole partition.
#ifndef HL_LITERT_GRAPHS_H
#define HL_LITERT_GRAPHS_H

#include "frontends/litert/model.h"
#include "hexlift/bundle.h"

// Whether the options' route takes the node. If not, HL_UNSUPPORTED and what would help.
hl_status lr_try_node(const lr_node *node, const hl_options *options, hl_error *reason);

// All of the model's nodes have been taken.
hl_status lr_bundle_model(const lr_model *model, hl_bundle **out_bundle, hl_error *err);

#endif
