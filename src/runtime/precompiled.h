#ifndef HL_RUNTIME_PRECOMPILED_H
#define HL_RUNTIME_PRECOMPILED_H

#include "src/routes/qnn/precompiled.h"

// Checks the route and the ports, and gives the graph that stands for a precompiled one in a plan:
// one origin, and a load for each port, so that it has their accesses. The caller destroys it, even
// after a failure.
hl_status hl_precompiled_stand_in(const hl_backend_info *info, const hl_precompiled *precompiled,
                                  hl_graph **out_graph, hl_error *err);

// Puts the graph's name in front of the message.
void hl_precompiled_blame(const hl_precompiled *precompiled, hl_error *err);

#endif
