// Making ordinary ONNX of an emitted model: float32, channels first, and a bundle's own ports.
#ifndef HL_QNN_PLAIN_H
#define HL_QNN_PLAIN_H

#include "hexlift/bundle.h"
#include "src/routes/qnn/target.h"

// A port, and the emitted model's access that it is. An input that is not read has no access.
typedef struct qn_plain_port {
    const hl_port *port;
    uint32_t access;
} qn_plain_port;

// Changes the model, which was emitted from `graph`, and fills it. Its inputs and outputs are then
// the ports: `inputs` of them, and after those `outputs`.
hl_status qn_model_make_plain(qn_model *model, hl_graph *graph, const qn_plain_port *ports,
                              size_t inputs, size_t outputs, hl_error *err);

#endif
