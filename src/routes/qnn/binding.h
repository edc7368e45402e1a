// A plan may run on any memory, but QNN compiles weights in, and cannot read back within a graph
// what it has stored. So a graph is first bound: to its weights' contents, and to where its
// overlapping accesses lie in relation to each other.
#ifndef HL_QNN_BINDING_H
#define HL_QNN_BINDING_H

#include "src/routes/qnn/storage.h"

// Remembers where a graph is bound, and its weights, so that they are hashed again only after a
// write. NULL is empty.
typedef struct qn_weights_memo qn_weights_memo;
void qn_weights_memo_destroy(qn_weights_memo *memo);

// Gives a number that is equal for accesses to which the graph is bound alike. It is called at
// every run.
hl_status qn_binding_identify(const hl_graph *graph, const hl_access *accesses,
                              qn_weights_memo **memo, uint64_t *out_identity, hl_error *err);

// Makes constants of the weights, and has a load that follows a store of rows take them from the
// stored value. Each load and store keeps its `access` and `alias`, and stays within its range
// or that of its group. With no `accesses`, weights are zeros: the graph can then only be judged.
hl_status qn_bind(hl_graph *graph, const hl_access *accesses, hl_error *err);

#endif
