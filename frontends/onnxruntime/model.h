// Our own copy of one of ONNX Runtime's graphs, which lasts only for the call that shows it.
#ifndef HL_ONNXRUNTIME_MODEL_H
#define HL_ONNXRUNTIME_MODEL_H

#include "frontends/onnxruntime/element.h"

typedef struct fe_node ox_node;

enum { OX_UNKNOWN = -1 };

typedef struct ox_value {
    const char *name;
    const ox_element *element;
    int rank;                  // May be OX_UNKNOWN, or above HL_MAX_RANK.
    int64_t dims[HL_MAX_RANK]; // Each may be OX_UNKNOWN.
    const ox_node *producer;   // NULL for inputs and initialisers.
    hl_tensor *tensor;         // An initialiser's data, unless it is empty or was not read.
    bool is_initializer;
    bool is_constant; // It depends on initialisers alone.
    bool is_output;
    bool quantized_to_bytes; // By a QuantizeLinear.
} ox_value;

typedef struct ox_attribute {
    const char *name;
    OrtOpAttrType type;
    const ox_element *element; // Of a tensor, whose first element alone is kept.
    size_t bytes;
    const void *data; // int64_t, float, or texts that each end in a NUL.
} ox_attribute;

struct fe_node {
    const char *name;
    const char *op_name;    // With its domain in front, unless that is ONNX's own.
    const struct ox_op *op; // NULL if the provider lacks it.
    int version;            // The opset that last changed the op.
    bool taken;             // A provider already has it.
    bool is_precompiled;    // An EPContext node, of Qualcomm's provider or of ours.
    int input_count, output_count;
    ox_value **inputs, **outputs; // NULL where one is left out. Inputs include those of subgraphs.
    size_t attribute_count;
    ox_attribute *attributes;
};

typedef struct ox_model {
    fe_arena arena;
    size_t node_count, value_count;
    ox_node *nodes;          // Each after those that it reads.
    const OrtNode **sources; // For each node, while ONNX Runtime's graph lasts.
    ox_value *values;
    size_t input_count, output_count; // Of a partition, in the order of its fused node.
    ox_value **inputs, **outputs;
    ox_value **by_name; // A hash table.
    size_t slot_count;
} ox_model;

// Reads a partition, or with no `fused` node, a whole graph less the data of its large weights.
// `model` starts as zeros, and is to be released even on failure.
hl_status ox_model_read(ox_model *model, const OrtGraph *graph, const OrtNode *fused,
                        hl_error *err);
// Reads a whole graph with its weights, inputs and outputs. An input that has a default is fixed.
hl_status ox_model_read_whole(ox_model *model, const OrtGraph *graph, hl_error *err);
void ox_model_release(ox_model *model);

hl_status ox_attributes_read(fe_arena *arena, const OrtNode *source, ox_node *node, hl_error *err);

static inline size_t ox_value_index(const ox_model *model, const ox_value *value) {
    return (size_t)(value - model->values);
}

static inline size_t ox_node_index(const ox_model *model, const ox_node *node) {
    return (size_t)(node - model->nodes);
}

// Whether its rank and sizes are all known.
bool ox_value_is_static(const ox_value *value);

#endif
