// What the readers of each format fill in. Their errors say what is wrong, and not in which file.
#ifndef HL_VARIANT_NEEDS_H
#define HL_VARIANT_NEEDS_H

#include "hexlift/variant.h"
#include "src/base/error.h"
#include "src/bundle/context.h"
#include "src/formats/span.h"

typedef struct hl_needs_entry {
    hl_part part;        // It owns its texts and its spec.
    hl_contexts targets; // They have no compiled graphs.
} hl_needs_entry;

struct hl_needs {
    hl_file_format format;
    HL_ARRAY(hl_needs_entry) entries;
    // Parts may share their bytes. What each reads or copies of them is paid for from this, which
    // keeps time and memory in proportion to the file.
    uint64_t allowance;
};

#define hl_fail_damaged(err, what) \
    hl_fail(err, HL_INVALID, what " is cut short or damaged; copy or export the model again")

hl_status hl_needs_pay(hl_needs *needs, uint64_t bytes, hl_error *err);

// The entry lasts until the next is added.
hl_status hl_needs_add(hl_needs *needs, hl_part_kind kind, hl_span name, hl_span backend,
                       hl_needs_entry **out_entry, hl_error *err);

// Gives a copy with a NUL at its end, which the caller frees.
hl_status hl_needs_copy(hl_needs *needs, hl_span span, char **out_copy, hl_error *err);

// Adds a target. `chip` may be NULL, and fills in the figures that are 0.
hl_status hl_needs_add_target(hl_needs *needs, hl_needs_entry *entry, const hl_chip *chip,
                              const hl_context_info *info, hl_error *err);

// Takes the size of a part's payload. A bundle makes the part ours, and gives it its targets. A
// context gives the targets that the part has so far their version of QNN, if they lack one.
hl_status hl_needs_take_payload(hl_needs *needs, hl_needs_entry *entry, hl_span payload,
                                hl_error *err);

// The same for one graph of a bundle. With no name, it is the first.
hl_status hl_needs_take_bundle(hl_needs *needs, hl_needs_entry *entry, hl_span bundle,
                               hl_span graph_name, hl_error *err);

hl_status hl_read_pte(hl_needs *needs, hl_span file, hl_error *err);
hl_status hl_read_tflite(hl_needs *needs, hl_span file, hl_error *err);
hl_status hl_read_litertlm(hl_needs *needs, hl_span file, hl_error *err);
hl_status hl_read_onnx(hl_needs *needs, hl_span file, hl_error *err);

static inline hl_span hl_span_of(const char *text) {
    return (hl_span){(const uint8_t *)text, strlen(text)};
}

#endif
