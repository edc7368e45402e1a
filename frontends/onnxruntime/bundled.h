// A partition that runs as a bundle: one of the provider's own EPContext nodes, or any partition of
// a session that saves such nodes.
#ifndef HL_ONNXRUNTIME_BUNDLED_H
#define HL_ONNXRUNTIME_BUNDLED_H

#include "frontends/onnxruntime/session.h"

// It sets *out_node only if the session saves its nodes.
hl_status ox_bundled_create(ox_session *session, const OrtGraph *graph, const OrtNode *fused,
                            OrtNodeComputeInfo **out_partition, OrtNode **out_node, hl_error *err);

// Gives false, and does nothing, for any other kind of partition, or NULL.
bool ox_bundled_destroy(OrtNodeComputeInfo *base);

#endif
