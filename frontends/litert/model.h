// Our own view of one of LiteRT's subgraphs. It borrows names and weights, so it lasts only for the
// call that shows the subgraph.
#ifndef HL_LITERT_MODEL_H
#define HL_LITERT_MODEL_H

#include "frontends/common/tensor.h"
#include "frontends/litert/support.h"

// Weights in the forms that graphs hold. Each is made when it is first needed.
typedef struct lr_copies {
    hl_tensor *plain, *blocks;
} lr_copies;

typedef struct lr_value lr_value;
struct lr_value {
    lr_value *earlier; // In the list of all the model's values.
    LiteRtTensor *source;
    const char *name;
    uint32_t index; // In the file's subgraph. With the name, it tells a tensor in two partitions.
    lr_element element;
    int rank;
    int64_t dims[LR_MAX_RANK]; // With 1 for an open size, as LiteRT has until it is resized.
    bool is_open;
    bool is_used;     // By an op, or as an output.
    bool is_from_cpu; // Set while the ops are chosen.

    const void *data; // Of weights. Else NULL.
    size_t bytes;
    lr_copies *copies, own_copies; // Equal weights use the first one's.
    const lr_value *widens;        // The weights, if it is their DEQUANTIZE.

    lr_coding coding;
    lr_per_tensor per_tensor;
    lr_per_channel per_channel;
    const lr_value *scales,
        *zeros; // For LR_PER_BLOCK, along the last axis. The second may be NULL.
    int32_t block;

    fe_tensor stored; // In the graph that is being built, once it has been loaded or computed.
};

typedef struct fe_node {
    const lr_compiler_services *services;
    LiteRtOp *source;
    int32_t code;
    const char *name, *op_name;
    const struct lr_op *op; // NULL if the table has no row for it.
    size_t input_count, output_count;
    lr_value **inputs, **outputs; // LiteRT drops the inputs that are left out.
} lr_node;

typedef struct lr_model {
    const lr_compiler_services *services;
    fe_arena arena;
    size_t node_count, input_count, output_count;
    lr_node *nodes; // Each after those that it reads.
    lr_value **inputs, **outputs;
    lr_value *latest;
    lr_value **by_source; // A hash table.
    size_t slot_count;
} lr_model;

// `model` starts as zeros, and is to be released even on failure.
hl_status lr_model_read(lr_model *model, const lr_compiler_services *services,
                        LiteRtSubgraph *subgraph, hl_error *err);
void lr_model_release(lr_model *model);

#endif
