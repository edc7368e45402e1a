// An ONNX model in memory: what the emitter writes, and Qualcomm's plugin is given. It is plain
// data, so it can be built, judged and hashed where QNN is not installed.
#ifndef HL_QNN_MODEL_H
#define HL_QNN_MODEL_H

#include "src/graph/graph.h"

enum { QN_OPSET = 23 }; // Of the default domain, and of QN_NHWC.

// Put before an op's name. The second takes channels-last images, and weights as ONNX has them.
#define QN_MICROSOFT "com.microsoft:"
#define QN_NHWC "com.ms.internal.nhwc:"

// ONNX's own numbers.
typedef enum qn_type {
    QN_F32 = 1,
    QN_U8 = 2,
    QN_I8 = 3,
    QN_U16 = 4,
    QN_I16 = 5,
    QN_I32 = 6,
    QN_I64 = 7,
    QN_BOOL = 9,
    QN_F16 = 10,
    QN_BF16 = 16, // Only the host has it.
    QN_U4 = 21,
    QN_I4 = 22,
} qn_type;

typedef struct qn_form {
    qn_type type;
    uint32_t rank; // 0 for a scalar.
    int64_t dims[HL_MAX_RANK];
    hl_quant quant; // With a scale, the tensor is "coded": its integers stand for floats.
} qn_form;

// A position among a model's tensors. 0 is none, and ends a list.
typedef uint32_t qn_id;

// Writes a constant's data from that of its source, into zeros.
typedef void qn_fill_fn(const hl_tensor *source, const qn_form *form, void *data);

typedef struct qn_tensor {
    qn_form form;
    // Of a constant, else HL_NO_VALUE: a value of the emitter's graph. It is computed only if the
    // model has to be compiled, so a start from the cache does not touch the weights.
    hl_value source;
    qn_fill_fn *fill;       // NULL if the source's bytes are the constant's.
    hl_tensor *data;        // Set by qn_model_fill.
    qn_id unshaped;         // If it is a reshape, the tensor that was none.
    bool follows_transpose; // ONNX Runtime may move one from before it to after its user.
} qn_tensor;

typedef struct qn_attribute {
    const char *name; // NULL ends a list.
    enum { QN_INT, QN_INTS, QN_REAL, QN_TEXT } kind;
    uint32_t count;
    int64_t ints[HL_MAX_RANK];
    float real;
    const char *text;
} qn_attribute;

enum { QN_MAX_INPUTS = 16, QN_MAX_OUTPUTS = 2, QN_MAX_ATTRIBUTES = 6 };

// Its texts are literals. An input of 0 before others is an optional one that is left out.
typedef struct qn_node {
    const char *op;
    qn_id inputs[QN_MAX_INPUTS];
    qn_attribute attributes[QN_MAX_ATTRIBUTES];
    qn_id outputs[QN_MAX_OUTPUTS];
    uint32_t origin; // In the emitter's graph.
} qn_node;

// A tensor that crosses between QNN and a load or a store. The host converts its type.
typedef struct qn_port {
    qn_id tensor;
    uint32_t access;
} qn_port;

// An input or output of QN_I32, which the host checks to be from `least` to `bound` - 1. `least` is
// 0 for indices.
typedef struct qn_check {
    qn_id tensor;
    uint32_t origin;
    int64_t bound, least;
} qn_check;

typedef struct qn_model {
    HL_ARRAY(qn_tensor) tensors; // The first stands for none.
    HL_ARRAY(qn_node) nodes;
    HL_ARRAY(qn_id) inputs, outputs; // Each at most once, and none in both.
    HL_ARRAY(qn_port) loads, stores; // The loads are in the order of the inputs.
    HL_ARRAY(qn_check) checks;
} qn_model;

static inline qn_attribute qn_int(const char *name, int64_t number) {
    return (qn_attribute){name, QN_INT, .count = 1, .ints = {number}};
}

static inline qn_attribute qn_ints(const char *name, uint32_t count, const int64_t *numbers) {
    qn_attribute attribute = {name, QN_INTS, .count = count};
    memcpy(attribute.ints, numbers, count * sizeof *numbers);
    return attribute;
}

static inline qn_attribute qn_real(const char *name, float number) {
    return (qn_attribute){name, QN_REAL, .real = number};
}

static inline qn_attribute qn_text(const char *name, const char *text) {
    return (qn_attribute){name, QN_TEXT, .text = text};
}

static inline bool qn_is_coded(const qn_form *form) {
    return form->quant.scale != 0;
}

qn_type qn_type_of(hl_type type);   // Blocks are bytes.
hl_type qn_host_type(qn_type type); // Truths are HL_U8, as are pairs of nibbles.
int64_t qn_elements(const qn_form *form);
size_t qn_bytes(const qn_form *form);

// Removes the nodes, inputs and constants that no output depends on. Ids stay as they are.
hl_status qn_model_prune(qn_model *model, hl_error *err);

// Covers the model and the graph that its constants come from, but not the code that fills them.
uint64_t qn_model_hash(const qn_model *model, const hl_graph *graph);

// Computes the data of every constant.
hl_status qn_model_fill(qn_model *model, hl_graph *graph, hl_error *err);
void qn_model_drop_data(qn_model *model);

void qn_model_release(qn_model *model);

#endif
