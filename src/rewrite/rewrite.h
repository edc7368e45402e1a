// Graph to graph passes. None of them turns a node that a route takes into one that it declines.
#ifndef HL_REWRITE_REWRITE_H
#define HL_REWRITE_REWRITE_H

#include "src/graph/graph.h"

// Runs every pass, and the verifier after each. The graph's aliases must be known.
hl_status hl_rewrite(hl_graph *graph, hl_error *err);

// Computes all that depends on constants alone, and prunes.
hl_status hl_fold_constants(hl_graph *graph, hl_error *err);

// Points the users of a node at an earlier one that computes the same.
hl_status hl_share_values(hl_graph *graph, hl_error *err);

// Folds an elementwise op into the node before it, where a kernel does both in one pass.
hl_status hl_fuse(hl_graph *graph, hl_error *err);

// Removes the nodes that no store depends on.
hl_status hl_prune(hl_graph *graph, hl_error *err);

#endif
