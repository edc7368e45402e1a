#ifndef HL_QNN_ORT_REFUSALS_H
#define HL_QNN_ORT_REFUSALS_H

#include "src/routes/qnn/ort/runtime.h"
#include "src/routes/qnn/ort/stack.h"

// Marks the nodes that the plugin did not take, and gives the position of the first, or SIZE_MAX.
// `failure` is why the session did not start, or NULL if it did.
size_t qn_mark_refused(const OrtApi *api, const OrtSession *session, const char *failure,
                       const qn_model *model, bool *refused);

#endif
