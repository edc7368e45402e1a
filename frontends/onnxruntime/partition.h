// Nodes that run together: to ONNX Runtime, one fused node, and to the NPU, one call.
#ifndef HL_ONNXRUNTIME_PARTITION_H
#define HL_ONNXRUNTIME_PARTITION_H

#include "frontends/onnxruntime/session.h"

// If its inputs' shapes are known, it is planned now, so that any failure comes early.
hl_status ox_partition_create(ox_session *session, const OrtGraph *graph, const OrtNode *fused,
                              OrtNodeComputeInfo **out_partition, hl_error *err);
void ox_partition_destroy(OrtNodeComputeInfo *base);

#endif
