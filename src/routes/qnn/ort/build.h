// Our model in ONNX Runtime's terms. Tensor 7 is named "t7", and node 7 "n7".
#ifndef HL_QNN_ORT_BUILD_H
#define HL_QNN_ORT_BUILD_H

#include "src/routes/qnn/ort/runtime.h"
#include "src/routes/qnn/ort/stack.h"

typedef struct qn_name {
    char text[24];
} qn_name;

qn_name qn_tensor_name(qn_id tensor);

// A model's inputs, then its outputs.
static inline size_t qn_port_count(const qn_model *model) {
    return model->inputs.count + model->outputs.count;
}

static inline qn_id qn_port_at(const qn_model *model, size_t i) {
    return i < model->inputs.count ? model->inputs.items[i]
                                   : model->outputs.items[i - model->inputs.count];
}

// The position of the node that `name` was derived from. SIZE_MAX if it is none of ours.
size_t qn_node_named(const char *name);

// With a context, the model has that one node between its inputs and outputs. The caller releases
// *out_model, even after a failure. `port_names` may be NULL.
OrtStatus *qn_build(const qn_runtime *runtime, const qn_model *model, const char *const *port_names,
                    const qn_context *context, OrtModel **out_model);

// The caller releases *out_session, even after a failure.
OrtStatus *qn_start_session(const qn_runtime *r, OrtModel *model, const OrtSessionOptions *options,
                            OrtSession **out_session);

#endif
