#ifndef HL_QNN_ORT_SESSION_H
#define HL_QNN_ORT_SESSION_H

#include "src/routes/qnn/ort/inner.h"

struct qn_session {
    qn_stack *stack;
    OrtSession *inner;
    size_t input_count, port_count;
    // For the inputs, then the outputs:
    qn_form *forms;
    char **names;
    OrtValue **values;    // They last for one run, unless `shared` owns their data.
    OrtAllocator *shared; // NULL without the option shared_buffers.
    size_t node_count;
    uint32_t *origins;
};

#endif
