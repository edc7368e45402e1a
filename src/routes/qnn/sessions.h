// Getting the session for a model: one that is in use already, else lent, else from the cache,
// else compiled.
#ifndef HL_QNN_SESSIONS_H
#define HL_QNN_SESSIONS_H

#include "src/routes/qnn/device.h"

typedef struct qn_shared {
    struct qn_shared *next;
    size_t references;
    uint64_t key;
    qn_session *session;
    qn_piece piece; // It has data only if the device keeps pieces.
    bool is_from_loan, has_fp16;
} qn_shared;

// `graph` is the one that the model was emitted from. `refused` is as for qn_session_compile.
hl_status qn_shared_obtain(qn_device *device, qn_model *model, hl_graph *graph, bool *refused,
                           qn_shared **out_shared, hl_error *err);
void qn_shared_release(qn_device *device, qn_shared *shared); // Accepts NULL.

#endif
