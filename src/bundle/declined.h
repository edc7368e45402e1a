// The nodes of a bundle's model that were left to a framework's CPU, for the report of each run.
#ifndef HL_BUNDLE_DECLINED_H
#define HL_BUNDLE_DECLINED_H

#include "hexlift/bundle.h"
#include "src/bundle/fields.h"

typedef HL_ARRAY(hl_declined_info) hl_declined_nodes; // They own their texts.

void hl_declined_release(hl_declined_nodes *nodes);

void hl_put_declined(hl_writer *w, const hl_declined_nodes *nodes);
// Appends to `nodes`.
hl_status hl_take_declined(hl_reader *r, hl_declined_nodes *nodes);

#endif
