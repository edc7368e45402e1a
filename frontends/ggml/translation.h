// What the two halves of translation share: translate.c follows ggml's memory, and ops/ its ops.
#ifndef HL_GGML_TRANSLATION_H
#define HL_GGML_TRANSLATION_H

#include "frontends/ggml/tensor.h"

typedef struct hl_translation {
    const hl_options *options;
    struct hl_ggml_ramp *ramp;
    hl_graph *graph;
    struct hl_tensor_state *states; // NULL while a single node is being checked.
    size_t state_count;
    hl_status status; // Like the graph's, the first failure sticks.
    hl_error *err;
} hl_translation;

// Fails with a reason that says what would help.
__attribute__((format(printf, 2, 3))) hl_value hl_ggml_decline(hl_translation *t,
                                                               const char *format, ...);

// What a tensor holds at this point of the graph. HL_NO_VALUE for NULL.
hl_value hl_ggml_value(hl_translation *t, const struct ggml_tensor *tensor);
// The same for the first operand of a matmul, which may be repacked.
hl_value hl_ggml_weights(hl_translation *t, const struct ggml_tensor *tensor);
// The same for a table of rows, which may also be such weights.
hl_value hl_ggml_table(hl_translation *t, const struct ggml_tensor *tensor);
hl_memory hl_ggml_memory(hl_translation *t, const struct ggml_tensor *tensor);
// The keys in the value of a mask that growing.h has padded. 0 for any other, and for NULL.
int64_t hl_ggml_padded_keys(const hl_translation *t, const struct ggml_tensor *mask);

// Gives the node's result, with its dims, in any type. Gives HL_NO_VALUE if it has stored it
// itself.
hl_value hl_ggml_op(hl_translation *t, const struct ggml_tensor *node);

#endif
