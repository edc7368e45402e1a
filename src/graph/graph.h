// The intermediate representation. Node i defines value i, and uses only values before it.
#ifndef HL_GRAPH_GRAPH_H
#define HL_GRAPH_GRAPH_H

#include "hexlift/graph.h"
#include "src/base/array.h"
#include "src/base/error.h"
#include "src/graph/numbers.h"
#include "src/graph/shape.h"
#include "src/graph/tensor.h"
#include "wire/attention.h"
#include "wire/window.h"

// include/hexlift/graph.h defines what they do. Inputs in [] may be HL_NO_VALUE.
typedef enum hl_op {
    HL_OP_CONSTANT,         // `offset` is the position of its data among the graph's constants.
    HL_OP_LOAD,             // Uses `access`, `alias` and `strides`. `kind` is 1 for weights.
    HL_OP_STORE,            // x. The shape and strides are the memory's. It defines no value.
    HL_OP_STORE_ROWS,       // x, indices. Likewise.
    HL_OP_VIEW,             // x. Uses `strides` and `offset`, in elements.
    HL_OP_CAST,             // x
    HL_OP_GATHER_ROWS,      // table, indices
    HL_OP_UNARY,            // x. `kind` is an hl_unary.
    HL_OP_BINARY,           // a, b. `kind` is an hl_binary.
    HL_OP_RMS_NORM,         // x, [weight that multiplies the result]. `real` is epsilon.
    HL_OP_SOFTMAX,          // x, [mask]. `real` is the scale.
    HL_OP_ROPE,             // x, cos, sin. `kind` is an hl_rope_pairs, `offset` the first element.
    HL_OP_MATMUL,           // x, w, [addend]
    HL_OP_ATTENTION,        // q, k, v, [mask]. An hl_query_kind; scale `real`, cap `high`.
    HL_OP_CONCAT,           // a, b, [c], [d], along `axis`
    HL_OP_GATHER,           // x, indices, along `axis`
    HL_OP_GATHER_ELEMENTS,  // x, indices, along `axis`
    HL_OP_SCATTER_ELEMENTS, // x, indices, updates, along `axis`. `kind` is an hl_scatter.
    HL_OP_TABLE,            // x, table. y = table[the byte x, as unsigned].
    HL_OP_CLAMP,            // x. Uses `low` and `high`.
    HL_OP_SELECT,           // condition, a, b
    HL_OP_REDUCE,           // x, along `axis`. `kind` is an hl_reduction.
    HL_OP_SCAN,             // Likewise.
    HL_OP_TOP_K,            // x. `kind` is an hl_reduction, and `offset` is k.
    HL_OP_LAYER_NORM,       // x, [weight that multiplies the result], [addend]. `real` is epsilon.
    HL_OP_CONV,     // x, w, [bias], in 2-D. Uses `window`, `low`, `high`, and `offset` groups.
    HL_OP_POOL,     // x, in 2-D. `kind` is an hl_reduction. Uses `window`.
    HL_OP_RESAMPLE, // x, constant i32 indices, constant f32 weights, along `axis`
    HL_OP_MATMUL_EXPERTS, // x, w, choices
    HL_OP_DELTA_RULE,     // q and k joined, v, beta and decay joined, state. `real` is the scale.
    HL_OP_COUNT,
} hl_op;

enum { HL_MAX_INPUTS = 4, HL_MAX_NODES = 1 << 20 };

// It has no padding, and what it does not use is zero, so nodes can be compared as bytes.
typedef struct hl_node {
    hl_op op;
    uint32_t kind;
    hl_value inputs[HL_MAX_INPUTS];
    hl_shape shape;
    int64_t strides[HL_MAX_RANK];
    int64_t offset;
    uint32_t axis;
    float real, low, high;
    hl_wire_window window;
    // An input with a scale is dequantised first, and a result with one is quantised last. Only
    // casts are built so; a rewrite folds them into their neighbours.
    hl_quant quants[HL_MAX_INPUTS], result;
    uint32_t alias;  // Accesses that may overlap have the same one. See hl_graph_find_aliases.
    uint32_t access; // From here on, fields do not affect what the node computes.
    uint32_t origin;
    uint32_t is_constant; // 1 if it depends on no load.
} hl_node;

// Where a load or store goes. It is kept apart from the nodes, as plans do not depend on it.
typedef struct hl_access {
    hl_buffer *buffer;
    uint64_t offset;
    uint64_t bytes;
} hl_access;

// A node of the caller's model.
typedef struct hl_origin {
    uint32_t name, op;   // Offsets in the graph's text.
    uint32_t fused_into; // The origin that does its work: itself, unless a rewrite has moved that.
} hl_origin;

struct hl_graph {
    HL_ARRAY(hl_node) nodes;
    HL_ARRAY(hl_access) accesses;
    HL_ARRAY(hl_origin) origins;
    HL_ARRAY(hl_tensor *) constants;
    HL_ARRAY(char) text;
    uint32_t origin; // Of the nodes to come.
    hl_status status;
    hl_error error;
};

// The data of a constant node, or NULL for any other value.
static inline hl_tensor *hl_constant_tensor(const hl_graph *graph, hl_value value) {
    const hl_node *node = value < graph->nodes.count ? &graph->nodes.items[value] : NULL;
    return node && node->op == HL_OP_CONSTANT ? graph->constants.items[node->offset] : NULL;
}

static inline bool hl_is_quantized(const hl_node *node) {
    bool any = node->result.scale != 0;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        any |= node->quants[i].scale != 0;
    return any;
}

static inline bool hl_is_matmul(const hl_node *node) {
    return node->op == HL_OP_MATMUL || node->op == HL_OP_MATMUL_EXPERTS;
}

static inline bool hl_is_store(const hl_node *node) {
    return node->op == HL_OP_STORE || node->op == HL_OP_STORE_ROWS;
}

static inline bool hl_is_access(const hl_node *node) {
    return node->op == HL_OP_LOAD || hl_is_store(node);
}

// Whether a load or store has the strides of hl_dense_memory.
bool hl_is_dense_access(const hl_node *node);

// A long name is cut between characters, so that it stays UTF-8.
size_t hl_kept_length(const char *text);

static inline const char *hl_origin_name(const hl_graph *graph, uint32_t origin) {
    return graph->text.items + graph->origins.items[origin].name;
}

static inline const char *hl_origin_op(const hl_graph *graph, uint32_t origin) {
    return graph->text.items + graph->origins.items[origin].op;
}

// Puts the user's name for a node before the message.
void hl_blame(const hl_graph *graph, uint32_t origin, hl_error *err);

hl_status hl_graph_clone(const hl_graph *graph, hl_graph **out_graph, hl_error *err);

// Frees the data of its constants, after which only its nodes may be looked at.
void hl_graph_drop_constants(hl_graph *graph);

// The size of the largest set of values that are live at once, less loads, constants and outputs.
hl_status hl_graph_live_bytes(const hl_graph *graph, uint64_t *out_bytes, hl_error *err);

// Whether the graphs differ in their accesses at most.
bool hl_graph_same_work(const hl_graph *a, const hl_graph *b);

// How often each value is used. The caller frees the array. Returns NULL if there is no memory.
uint32_t *hl_graph_count_uses(const hl_graph *graph);

// Checks a node against the first `position` nodes, and gives the shape that it must have.
hl_status hl_node_infer(const hl_graph *graph, size_t position, const hl_node *node,
                        hl_shape *out_shape, hl_error *err);

// Checks every node. `after` names the step that would be at fault.
hl_status hl_graph_verify(const hl_graph *graph, const char *after, hl_error *err);

// Computes a node in plain C, from dense inputs into dense `y`. `memory` is the first element of a
// load or store.
hl_status hl_node_evaluate(const hl_graph *graph, const hl_node *node,
                           const void *const x[HL_MAX_INPUTS], void *y, uint8_t *memory,
                           hl_error *err);

// Turns a value that depends on no load, and all that it depends on, into constant nodes.
hl_status hl_graph_fold(hl_graph *graph, hl_value value, hl_error *err);

uint64_t hl_node_macs(const hl_graph *graph, const hl_node *node);

// Numbers the groups of accesses that overlap, and keeps the mark of weights only on loads whose
// memory is used as nothing but those weights of matmuls. Every `alias` is then below the number of
// accesses.
hl_status hl_graph_find_aliases(hl_graph *graph, hl_error *err);

#endif
