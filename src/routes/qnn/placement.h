// Which of a graph's origins QNN takes. It needs none of Qualcomm's libraries.
#ifndef HL_QNN_PLACEMENT_H
#define HL_QNN_PLACEMENT_H

#include "src/routes/qnn/split.h"
#include "src/routes/qnn/target.h"
#include "src/routes/route.h"

typedef struct qn_placement {
    hl_graph *graph; // A bound copy.
    char **reasons;  // For each origin: why QNN does not take it, or NULL.
    size_t refusals;
    qn_split split;
} qn_placement;

// `accesses` is as for qn_bind. The placement needs qn_placement_release in any case.
hl_status qn_placement_start(qn_placement *p, const hl_graph *graph, const hl_access *accesses,
                             hl_error *err);
void qn_placement_release(qn_placement *p);

// An origin keeps its first reason.
hl_status qn_placement_refuse(qn_placement *p, uint32_t origin, const char *reason, hl_error *err);
hl_status qn_placement_refuse_all(qn_placement *p, const char *reason, hl_error *err);

// Splits the graph and emits the parts for QNN, again and again until nothing more is refused.
hl_status qn_placement_settle(qn_placement *p, const qn_target *target, hl_error *err);

// HL_UNSUPPORTED, and the first reason with its origin's name, if there is one.
hl_status qn_placement_check_whole(const qn_placement *p, hl_error *err);

// Sets `why_hvx` for each origin, and names the ops of those on QNN.
void qn_placement_describe(const qn_placement *p, hl_kernel_names *kernels);

#endif
