// Graph to graph passes. None of them turns a node that a route takes into one that it declines,
// and each takes time in proportion to the graph.
#ifndef HL_REWRITE_REWRITE_H
#define HL_REWRITE_REWRITE_H

#include "src/graph/graph.h"

// Each pass expects a graph with no unused node, and may leave some.
typedef hl_status hl_pass(hl_graph *graph, hl_error *err);

typedef struct hl_named_pass {
    const char *name;
    hl_pass *run;
} hl_named_pass;

// Runs passes, and the verifier after each.
hl_status hl_run_passes(hl_graph *graph, const hl_named_pass *passes, size_t count, hl_error *err);
hl_pass hl_rewrite; // Runs those that the HVX route needs.

hl_pass hl_prune;          // Removes the nodes that no store depends on.
hl_pass hl_fold_constants; // Computes all that depends on constants alone.
hl_pass hl_share_values;   // Points the users of a node at an earlier one that computes the same.
hl_pass hl_recognize;      // Finds SiLU, GELU and norms that are spelt out in simpler ops.
hl_pass hl_sink_views;     // Has ops work in the order in which their operands lie in memory.
hl_pass hl_sink_all_views; // The same, even past an enlargement, so a resize's two steps adjoin.
hl_pass hl_absorb_scales;  // Moves a batch norm into the convolution before it.
hl_pass hl_narrow_top_k;   // Finds no more of the greatest or least than are read.
hl_pass hl_fuse;           // Folds an op into its neighbour, where a kernel does both in one pass.
hl_pass hl_fuse_attention; // Finds attention on float16 keys and values.
hl_pass hl_fuse_quantized; // Has ops between a dequantisation and a quantisation work on integers.
hl_pass hl_tabulate;       // Turns any elementwise function of one byte into a table.
hl_pass hl_adapt_convs;    // Widens narrow convolutions, and makes matmuls of those with no kernel.
hl_pass hl_balance_matmuls;  // Scales the channels of x whose constant weights are all tiny.
hl_pass hl_tabulate_angles;  // Looks up the sines and cosines of integers times constants.
hl_pass hl_split_heads;      // Computes attention, and what leads to it, one head at a time.
hl_pass hl_merge_axes;       // Brings ops down to HL_MERGED_RANK axes.
hl_pass hl_merge_outer_axes; // The same, but elementwise ops keep their last axis.

enum { HL_MERGED_RANK = 4 };

#endif
