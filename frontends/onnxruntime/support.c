#include "frontends/onnxruntime/support.h"

#include <stdio.h>

const OrtApi *ort;

hl_status ox_from_ort(OrtStatus *status, hl_error *err) {
    if (!status)
        return HL_OK;
    fe_error_set(err, "%s", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return HL_INVALID;
}

// Never ORT_EP_FAIL, on which ONNX Runtime's Python package moves the whole session to the CPU.
OrtStatus *ox_to_ort(hl_status status, const hl_error *err) {
    if (status == HL_OK)
        return NULL;
    char message[sizeof err->message + 16];
    snprintf(message, sizeof message, "hexlift: %s", err->message);
    return ort->CreateStatus(status == HL_INVALID ? ORT_INVALID_ARGUMENT : ORT_FAIL, message);
}

static OrtStatus *create_no_state(OrtNodeComputeInfo *base, OrtNodeComputeContext *context,
                                  void **out_state) {
    *out_state = NULL;
    return NULL;
}

static void release_no_state(OrtNodeComputeInfo *base, void *state) {}

OrtNodeComputeInfo ox_stateless(ox_compute_fn *compute) {
    return (OrtNodeComputeInfo){ORT_API_VERSION, create_no_state, compute, release_no_state};
}
