// What a model's file needs of a device, and which of several builds of a model to use on this one.
// Only headers are read, so a file's size does not matter, and none of the frameworks is needed.
#ifndef HEXLIFT_VARIANT_H
#define HEXLIFT_VARIANT_H

#include "hexlift/bundle.h"
#include "hexlift/chip.h"

// A file, or if `data` is set, its contents, such as an app's asset. Then `path` only names it in
// messages, and may be NULL.
typedef struct hl_variant {
    const char *path;
    const void *data;
    size_t bytes;
} hl_variant;

// Gives the index of the one with the best hl_fit on this device, and the first of equals. With no
// usable Hexagon NPU, that is only ever a file for the CPU, unless there is no DSP at all and the
// option `soc` names a chip to stand for one. HL_UNSUPPORTED means that none fits. On success
// `err` has the reason for the choice.
HL_API hl_status hl_variant_pick(const hl_options *options, const hl_variant *variants,
                                 size_t count, size_t *out_index, hl_error *err);

// --- One file ---

typedef enum hl_file_format {
    HL_FILE_UNKNOWN = 0,
    HL_FILE_BUNDLE = 1,
    HL_FILE_PTE = 2,
    HL_FILE_TFLITE = 3,
    HL_FILE_LITERTLM = 4,
    HL_FILE_ONNX = 5,
} hl_file_format;

// Judges by the first 8 bytes. ONNX has no signature, so other files can start as it does.
HL_API hl_file_format hl_file_format_of(const void *start, size_t bytes);

typedef enum hl_part_kind {
    HL_PART_CPU = 0,         // For a delegate that any phone can have, such as XNNPACK.
    HL_PART_BUNDLE = 1,      // Ours. Its targets are its contexts, and it also runs with none.
    HL_PART_QNN_CONTEXT = 2, // Compiled for the Hexagon NPU by one of Qualcomm's backends.
    HL_PART_QNN_GRAPH = 3,   // One of those compiles it on the device.
    HL_PART_QNN_OTHER = 4,   // For QNN on a chip's GPU, older DSP or low-power engine.
    HL_PART_FOREIGN = 5,     // For another maker's accelerator, or an unknown one.
} hl_part_kind;

// What the framework hands to a backend: a delegate, a dispatch op or an EPContext node. Texts are
// never NULL, and may hold any bytes. Later releases may add fields at the end.
typedef struct hl_part {
    hl_part_kind kind;
    const char *name;
    const char *backend; // The delegate's id, the maker in LiteRT's stamp, or the node's source.
    const char *file;    // The file beside the model that has its payload, or "".
    uint64_t bytes;
    const void *qnn_spec; // ExecuTorch's qnn_compile_spec, or NULL.
    size_t qnn_spec_bytes;
} hl_part;

typedef struct hl_needs hl_needs;

// The file is not borrowed. The payloads' checksums are not tested, and the files beside a model
// are looked at only if it is read from its path.
HL_API hl_status hl_needs_read(const hl_variant *variant, hl_needs **out_needs, hl_error *err);
HL_API void hl_needs_destroy(hl_needs *needs); // Accepts NULL.

HL_API hl_file_format hl_needs_format(const hl_needs *needs);

// These give NULL past the last one. A target's texts are "", and its numbers 0, where the file
// does not say.
HL_API const hl_part *hl_needs_part(const hl_needs *needs, size_t index);
HL_API const hl_context_info *hl_needs_target(const hl_needs *needs, size_t part, size_t index);

// From the worst to the best.
typedef enum hl_fit {
    HL_FIT_NONE = 0,     // It does not run, or does not say what it needs.
    HL_FIT_OLDER = 1,    // For an earlier Hexagon, which only Qualcomm's ONNX provider accepts.
    HL_FIT_CPU = 2,      // It runs anywhere, and has nothing for the NPU.
    HL_FIT_PORTABLE = 3, // It is compiled for the NPU when it is loaded.
    HL_FIT_VERSION = 4,  // Compiled for another chip with this Hexagon version.
    HL_FIT_CHIP = 5,     // Compiled for this chip.
} hl_fit;

// That of its worst part, and the reason. `chip` is NULL for a device with no Hexagon NPU.
// `qnn_version` is the device's, such as "2.51", or "" if that is not known.
HL_API hl_fit hl_needs_fit(const hl_needs *needs, const hl_chip *chip, const char *qnn_version,
                           hl_error *why);

#endif
