// Making a bundle of a partition, or of a whole model.
#ifndef HL_ONNXRUNTIME_BUNDLING_H
#define HL_ONNXRUNTIME_BUNDLING_H

#include "frontends/onnxruntime/replay.h"
#include "frontends/onnxruntime/session.h"
#include "hexlift/bundle.h"

// The sizes that the observer or the model gives an input. They are left absent if any is open.
hl_status ox_foresee_shape(const hl_onnx_observer *observer, const ox_value *input,
                           fe_tensor *out_shape, hl_error *err);

// Its ports are the inputs and outputs of the script's model. It gives HL_UNSUPPORTED, and what
// would help, if their shapes are not fixed.
hl_status ox_bundle_script(const ox_script *script, const hl_onnx_observer *observer,
                           hl_bundle **out_bundle, hl_error *err);

// Answers hl_onnx_observe_bundle, from the session's offer for the model's main graph.
void ox_hand_over(const ox_session *session, const OrtGraph *graph);

#endif
