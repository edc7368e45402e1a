// What all of the provider uses: ONNX Runtime's functions and errors. Its own names begin with ox_,
// for ONNX.
#ifndef HL_ONNXRUNTIME_SUPPORT_H
#define HL_ONNXRUNTIME_SUPPORT_H

#include <onnxruntime_c_api.h>

#include "frontends/common/support.h"

// Set when the library is registered.
extern const OrtApi *ort;

// Releases `status`.
hl_status ox_from_ort(OrtStatus *status, hl_error *err);
OrtStatus *ox_to_ort(hl_status status, const hl_error *err);

#define OX_TRY_ORT(call, err) FE_TRY(ox_from_ort(call, err))

// How ONNX Runtime runs a partition that keeps all of its state itself.
typedef OrtStatus *ox_compute_fn(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context);
OrtNodeComputeInfo ox_stateless(ox_compute_fn *compute);

#endif
