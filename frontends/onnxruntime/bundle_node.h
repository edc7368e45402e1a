// The provider's own EPContext nodes, whose payload is a bundle. A node's inputs and outputs are
// the bundle's, in order.
#ifndef HL_ONNXRUNTIME_BUNDLE_NODE_H
#define HL_ONNXRUNTIME_BUNDLE_NODE_H

#include "frontends/onnxruntime/session.h"

// The graph's only node if it is such a one, else NULL.
const OrtNode *ox_bundle_node_of(const OrtGraph *graph);

hl_status ox_bundle_node_read(const ox_session *session, const OrtGraph *graph,
                              hl_bundle **out_bundle, hl_error *err);

// Makes the node that stands for `fused` in the model that ONNX Runtime saves, and if the bundle is
// not to be embedded, its file. `values` has an entry for each input, and then for each output.
hl_status ox_bundle_node_write(ox_session *session, const OrtGraph *graph, const OrtNode *fused,
                               const hl_bundle *bundle, const ox_value *const *values,
                               OrtNode **out_node, hl_error *err);

size_t ox_count_ports(const hl_bundle *bundle, const hl_port *(*get)(const hl_bundle *, size_t));

#endif
