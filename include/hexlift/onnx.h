// Watching a session of the ONNX Runtime provider. This is exported by
// libonnxruntime_providers_hexlift.so, not by libhexlift: find it with dlsym.
#ifndef HEXLIFT_ONNX_H
#define HEXLIFT_ONNX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hexlift/backend.h"
#include "hexlift/bundle.h"

#define HL_ONNX_PROVIDER "HexliftExecutionProvider"

// The sizes of one of the model's inputs.
typedef struct hl_onnx_shape {
    const char *name;
    uint32_t rank;
    int64_t dims[HL_MAX_RANK];
} hl_onnx_shape;

// A layer's result. A quantised model has one for each quantised activation and each output. The
// former is dequantised, and has the names of the tensor that was quantised and of the node that
// made it, which are those of the float model. Any other model has one for each computed tensor.
typedef struct hl_onnx_layer {
    const char *name; // Of the tensor.
    const char *node, *op;
    uint32_t rank; // 0 for a scalar.
    const int64_t *dims;
    size_t count;
    const float *data;
} hl_onnx_layer;

// Any callback may be NULL. What it is given lasts only for the call. A node with no name goes by
// that of its first output.
typedef struct hl_onnx_observer {
    void *context;

    // Place the nodes, but start no device. The session cannot run. Creating it fails if the model
    // does not work with `shapes`, which fix inputs' symbolic sizes and may leave inputs out.
    bool place_only;
    const hl_onnx_shape *shapes;
    size_t shape_count;

    // Leave out the quantisation of activations, in QLinear ops too, but keep a ReLU or
    // ReLU6 that the quantiser folded into one. The layers are the same, in the same order.
    bool unquantized;

    // These three are called while the session is created. The backend lasts as long as the
    // session, for hl_backend_describe and the report. `reason` is NULL if the route takes the
    // node.
    void (*started)(void *context, hl_backend *backend);
    void (*placed)(void *context, const char *node, const char *op, const char *reason);
    void (*warned)(void *context, const char *node, const char *op, const char *warning);

    // Called during each run, in the order of the nodes, but not for those left to the CPU.
    void (*layer)(void *context, const hl_onnx_layer *layer);
} hl_onnx_observer;

// Gives the observer to every session that this thread creates from now on, or with NULL, stops
// that. It is copied, but its `context` and `shapes` must outlive those sessions.
HL_API void hl_onnx_observe(const hl_onnx_observer *observer);
typedef void hl_onnx_observe_fn(const hl_onnx_observer *observer);

// Adds to the observer that was given last, if that only places nodes. After `placed`, it tells of
// each node that QNN would leave to HVX. It needs the sizes of all inputs.
HL_API void hl_onnx_observe_fallback(hl_fallback_fn *falls_back);
typedef void hl_onnx_observe_fallback_fn(hl_fallback_fn *falls_back);

// Adds to the observer that was given last, for the next session alone. Once that has been created,
// *out_bundle is the whole model at the observer's `shapes`, with its own inputs and outputs. Or it
// is NULL, and `why_not` says what would help. The caller destroys it, even if the session failed.
// A model that is one of the provider's EPContext nodes gives the bundle in it.
HL_API void hl_onnx_observe_bundle(hl_bundle **out_bundle, hl_error *why_not);
typedef void hl_onnx_observe_bundle_fn(hl_bundle **out_bundle, hl_error *why_not);

#endif
