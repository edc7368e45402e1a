// Reading the EPContext nodes that Qualcomm's provider writes, and what ours share with them.
#ifndef HL_ONNXRUNTIME_QNN_CONTEXT_H
#define HL_ONNXRUNTIME_QNN_CONTEXT_H

#include "frontends/onnxruntime/support.h"
#include "hexlift/precompiled.h"

// NULL unless the graph has exactly one.
const OrtNode *ox_only_node(const OrtGraph *graph);

bool ox_is_context_of(const OrtNode *node, const char *provider);
bool ox_is_qnn_context(const OrtNode *node);
bool ox_is_precompiled(const OrtNode *node); // By Qualcomm's provider or by ours.

// A main node holds a context. Each other one names a graph in some main node's.
bool ox_is_main_context(const OrtNode *node);

// Sets what `node`, and the model that `graph` is part of, say of the context's needs. Like the
// next, it keeps what it reads in `arena`.
hl_status ox_read_context_needs(fe_arena *arena, const OrtGraph *graph, const OrtNode *node,
                                hl_precompiled *out, hl_error *err);

// Sets the context of a main node. `other_path` stands for the path of a model that has none.
hl_status ox_read_context(fe_arena *arena, const OrtGraph *graph, const OrtNode *node,
                          const char *other_path, hl_precompiled *out, hl_error *err);

// Whether the graph's name is anywhere in its context. Qualcomm's provider runs a context's only
// graph whatever name it is asked for, so it cannot be left to find that this is the wrong one.
bool ox_context_mentions_graph(const hl_precompiled *graph);

#endif
