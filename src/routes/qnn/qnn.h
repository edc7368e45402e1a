// What the runtime may ask of the QNN route with no device.
#ifndef HL_QNN_QNN_H
#define HL_QNN_QNN_H

#include "src/routes/route.h"

// Whether Qualcomm's libraries are installed. It does not load them.
hl_status hl_qnn_find(const hl_options *options, hl_error *err);

// Whether QNN itself takes every node. A front end asks about one node at a time, when a quantised
// op cannot be told from one on floats. So a chip's lack of FP16 does not count here.
hl_status hl_qnn_accepts(const hl_options *options, const hl_graph *graph, hl_error *err);

// As hl_options_explain.
hl_status hl_qnn_explain(const hl_options *options, const hl_graph *graph,
                         hl_fallback_fn *falls_back, void *context, hl_error *err);

#endif
