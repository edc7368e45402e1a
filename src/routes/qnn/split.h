// Cutting a graph into as few parts as can be, each for QNN or for HVX. The host does the loads and
// stores, and holds the values that cross from one part to another.
#ifndef HL_QNN_SPLIT_H
#define HL_QNN_SPLIT_H

#include "src/routes/qnn/model.h"

typedef struct qn_part {
    bool on_hvx;
    hl_graph *graph;            // Its loads and stores are dense, and in no buffer.
    HL_ARRAY(hl_value) values;  // For each of its accesses, the whole graph's value.
    HL_ARRAY(uint32_t) origins; // For each of its origins, the whole graph's.
    qn_model model;             // Of a part for QNN, once it is emitted.
} qn_part;

typedef struct qn_step {
    enum {
        QN_RUN_PART, // `index` is the part's. For the others, it is the node's.
        QN_BORROW,   // A load whose memory can be read where it is.
        QN_LOAD,
        QN_STORE,
    } action;
    uint32_t index;
} qn_step;

typedef struct qn_split {
    HL_ARRAY(qn_part) parts;
    HL_ARRAY(qn_step) steps;
} qn_split;

// An origin with a reason goes to HVX. The graph has no unused node, and its aliases are known.
// The split needs qn_split_release in any case.
hl_status qn_split_graph(const hl_graph *graph, char *const *reasons, qn_split *out_split,
                         hl_error *err);
void qn_split_release(qn_split *split);

#endif
