#ifndef HL_QNN_ORT_REFUSALS_H
#define HL_QNN_ORT_REFUSALS_H

#include "src/routes/qnn/ort/runtime.h"
#include "src/routes/qnn/ort/stack.h"

// Marks the nodes that the plugin did not take, in a session that failed to start. Gives the
// position of the first, or SIZE_MAX if it took all.
size_t qn_mark_refused(const OrtApi *api, const OrtSession *session, const qn_model *model,
                       bool *refused);

#endif
