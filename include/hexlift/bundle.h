// Bundles: a model with fixed shapes, in one file that runs on every chip. docs/bundles.md has the
// format and its limits.
#ifndef HEXLIFT_BUNDLE_H
#define HEXLIFT_BUNDLE_H

#include "hexlift/backend.h"

// The first bytes of every bundle's file.
#define HL_BUNDLE_SIGNATURE "\x89HXL\r\n\x1a\n"

typedef struct hl_bundle hl_bundle;

// An input or output. Its data is dense.
typedef struct hl_port {
    const char *name;
    hl_shape shape;
    bool is_scalar;  // The model gives it no axes, where `shape` has one of size 1.
    bool is_truth;   // The model calls its HL_U8 a bool.
    uint64_t offset; // Of its data, in the graph's one buffer.
} hl_port;

// Each load of the graph is exactly an input, and each store exactly an output, which do not
// overlap. Their buffers are ignored, and may be NULL. Everything is borrowed during the call only.
// The bundle gives the ports offsets of its own.
HL_API hl_status hl_bundle_create(const hl_graph *graph, const hl_port *inputs, size_t input_count,
                                  const hl_port *outputs, size_t output_count,
                                  hl_bundle **out_bundle, hl_error *err);
HL_API void hl_bundle_destroy(hl_bundle *bundle); // Accepts NULL.

// These give NULL past the last one. A port lasts until the bundle changes.
HL_API const hl_port *hl_bundle_input(const hl_bundle *bundle, size_t index);
HL_API const hl_port *hl_bundle_output(const hl_bundle *bundle, size_t index);

// Both check everything but the insides of contexts, which only QNN can read. Nothing is borrowed.
// HL_UNSUPPORTED means that a later release wrote the file.
HL_API hl_status hl_bundle_load(const char *path, hl_bundle **out_bundle, hl_error *err);
HL_API hl_status hl_bundle_decode(const void *data, size_t bytes, hl_bundle **out_bundle,
                                  hl_error *err);

// The file is replaced whole or not at all. The caller frees *out_data with free().
HL_API hl_status hl_bundle_save(const hl_bundle *bundle, const char *path, hl_error *err);
HL_API hl_status hl_bundle_encode(const hl_bundle *bundle, void **out_data, size_t *out_bytes,
                                  hl_error *err);

// Several in one file, such as a model's methods, with equal tensors held once. The names differ,
// and have 1 to 1,024 bytes. hl_bundle_decode gives the first, and the rest are had by name.
HL_API hl_status hl_bundle_encode_many(const hl_bundle *const *bundles, const char *const *names,
                                       size_t count, void **out_data, size_t *out_bytes,
                                       hl_error *err);
HL_API hl_status hl_bundle_decode_named(const void *data, size_t bytes, const char *name,
                                        hl_bundle **out_bundle, hl_error *err);

// Writes the graph as ordinary ONNX, in the forms that QNN takes and gets right on the options'
// chip, for apps that keep Qualcomm's provider. It needs ONNX Runtime, and fails if QNN would
// decline a node. The file is replaced whole or not at all.
HL_API hl_status hl_bundle_save_onnx(const hl_bundle *bundle, const hl_options *options,
                                     const char *path, hl_error *err);

// Makes an output of scores one of HL_I32 class indices, without `axis`. It drops the contexts.
HL_API hl_status hl_bundle_argmax(hl_bundle *bundle, size_t output, uint32_t axis, hl_error *err);

// Compiles it with QNN for the options' chip, whatever their route, and keeps the result in the
// place of any earlier one for that chip and size of VTCM.
HL_API hl_status hl_bundle_add_context(hl_bundle *bundle, const hl_options *options, hl_error *err);

// What a context needs. Later releases may add fields at the end.
typedef struct hl_context_info {
    const char *soc; // That it was compiled for.
    uint32_t hexagon_version;
    uint32_t vtcm_mib; // 0 if the chip's size is not published.
    bool needs_fp16;
    const char *qnn_version; // The least, such as "2.51.0".
    uint64_t bytes;
} hl_context_info;

HL_API const hl_context_info *hl_bundle_context(const hl_bundle *bundle, size_t index);

// The context that suits the options' route and chip, else NULL and the reason. It needs no device,
// so auto counts as HVX, and the version of QNN is not compared.
HL_API const hl_context_info *hl_bundle_find_context(const hl_bundle *bundle,
                                                     const hl_options *options, hl_error *why_not);

// A node of the model that a framework runs on its own CPU, beside the bundle.
typedef struct hl_declined_info {
    const char *name, *op, *reason;
} hl_declined_info;

// The file keeps such nodes, and hl_runner_create reports them, or if `strict` is set, fails.
HL_API hl_status hl_bundle_add_declined(hl_bundle *bundle, const char *name, const char *op,
                                        const char *reason, hl_error *err);
// Gives NULL past the last one. It lasts until the bundle changes.
HL_API const hl_declined_info *hl_bundle_declined(const hl_bundle *bundle, size_t index);

// --- Looking inside ---

// Lists the nodes of the model that it was made from. Gives false past the last one.
HL_API bool hl_bundle_node(const hl_bundle *bundle, size_t index, const char **out_name,
                           const char **out_op);

// Whether it rounds any activation to integers.
HL_API bool hl_bundle_is_quantized(const hl_bundle *bundle);

// As hl_options_explain, for its portable graph.
HL_API hl_status hl_bundle_explain(const hl_bundle *bundle, const hl_options *options,
                                   hl_fallback_fn *falls_back, void *context, hl_error *err);

// Makes a copy whose outputs are the results of its nodes: dequantised, as HL_F32, by the nodes'
// names and in their order. Axes are in the order that the node works in. A
// node is left out if it only moves data, or if showing it would keep an op from using integers.
HL_API hl_status hl_bundle_expose_layers(const hl_bundle *bundle, hl_bundle **out_bundle,
                                         hl_error *err);

// --- Running ---

typedef struct hl_runner hl_runner;

// It uses a context that fits, else compiles the portable graph, and the report says which. It
// borrows the bundle during the call only, and must be destroyed before the backend.
HL_API hl_status hl_runner_create(hl_backend *backend, const hl_bundle *bundle,
                                  hl_runner **out_runner, hl_error *err);
HL_API void hl_runner_destroy(hl_runner *runner); // Accepts NULL.

// Takes the data of each input and output, in the bundle's order. An output may be NULL.
HL_API hl_status hl_runner_run(hl_runner *runner, const void *const *inputs, void *const *outputs,
                               hl_error *err);

#endif
