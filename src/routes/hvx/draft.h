// A command list on its way from a graph to the wire: first lowered, then scheduled.
#ifndef HL_HVX_DRAFT_H
#define HL_HVX_DRAFT_H

#include "src/graph/graph.h"
#include "wire/commands.h"

// The first binding of every list. The others are constants and accesses.
enum { HL_BINDING_ARENA };

// Memory that commands name. Until they are scheduled, a tensor's `binding` is one of these.
typedef struct hl_region {
    enum { HL_REGION_TEMPORARY, HL_REGION_CONSTANT, HL_REGION_ACCESS } kind;
    uint64_t bytes;
    const hl_node *node; // The load or store of an access.
    bool packed;         // An access that is read as packed weights.
    hl_tensor *constant; // One of the draft's `constants`.
} hl_region;

enum { HL_KERNEL_NAME_BYTES = 32 };

typedef struct hl_draft_command {
    hl_wire_command wire;
    uint32_t origin;
    uint32_t stage; // Commands of one stage do not depend on each other.
    char kernel[HL_KERNEL_NAME_BYTES];
} hl_draft_command;

typedef struct hl_draft {
    const hl_graph *graph;
    uint32_t workers;
    HL_ARRAY(hl_region) regions; // Once scheduled: the bindings.
    HL_ARRAY(hl_draft_command) commands;
    HL_ARRAY(hl_tensor *) constants; // The graph's, and those that lowering has made of them.
} hl_draft;

void hl_draft_drop_constants(hl_draft *draft);
void hl_draft_release(hl_draft *draft);

// Whether hl_lower can take the node. That depends on its op, types and rank, and on sizes only
// where they are beyond what the DSP can address or sum.
hl_status hl_hvx_accepts(const hl_graph *graph, const hl_node *node, hl_error *err);

// Chooses kernels, and appends their commands to an empty draft in the graph's order.
hl_status hl_lower(hl_draft *draft, hl_error *err);

// Orders the commands into stages, shares them among the workers, and lays out the arena.
hl_status hl_schedule(hl_draft *draft, hl_error *err);

#endif
