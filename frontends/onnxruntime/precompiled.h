// A partition that is one EPContext node of Qualcomm's provider.
#ifndef HL_ONNXRUNTIME_PRECOMPILED_H
#define HL_ONNXRUNTIME_PRECOMPILED_H

#include "frontends/onnxruntime/session.h"

// The node of a partition's graph if it is such a one, else NULL.
const OrtNode *ox_precompiled_node(const OrtGraph *graph);

// Makes `partitions[index]`, whose context may be held by another of them.
hl_status ox_precompiled_create(const ox_session *session, const OrtGraph *const *partitions,
                                size_t count, size_t index, const OrtNode *fused,
                                OrtNodeComputeInfo **out_partition, hl_error *err);

// Gives false, and does nothing, for any other kind of partition, or NULL.
bool ox_precompiled_destroy(OrtNodeComputeInfo *base);

#endif
