// Records of a graph, for debugging. The Saver and the Ir backend stand in for the real one and
// compute nothing, so each is given the graph in a session of its own.
#ifndef HL_QNN_ORT_RECORD_H
#define HL_QNN_ORT_RECORD_H

#include "src/routes/qnn/ort/inner.h"

// Makes the folders that the options name, and tells whether there are any.
hl_status qn_record_prepare(const hl_options *options, bool *out_records, hl_error *err);

// Adds the settings with which the real compile writes its graph as JSON.
void qn_record_json(const qn_stack *stack, qn_settings *settings);

// Needs the lock.
hl_status qn_record(const qn_stack *stack, const qn_model *model, hl_error *err);

#endif
