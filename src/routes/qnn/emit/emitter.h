// What the emitter's files share.
//
// A value is held as one tensor. Floats are the target's floats, or coded. Integers of every type
// are QN_I32, or QN_BOOL if they are truths, or coded if they come from a quantisation. Loads and
// constants have no tensor until one is asked for, and then in that form.
//
// Failures are sticky: after qn_decline, calls give 0 until the next node.
#ifndef HL_QNN_EMIT_EMITTER_H
#define HL_QNN_EMIT_EMITTER_H

#include "src/graph/build.h"
#include "src/routes/qnn/emit/emit.h"

enum {
    QN_MAX_RANK = 5,       // The most axes that QNN takes in any op.
    QN_MOST_FOLDED = 4096, // A constant with more floats is not computed until it is compiled.
};

typedef struct qn_value {
    qn_id held;
    qn_id floats, integers, truths; // Once they have been asked for.
    uint32_t uses;
} qn_value;

typedef struct qn_emitter {
    // An op may add constant nodes, which moves the others.
    hl_graph *graph;
    const qn_target *target;
    qn_model *model;
    size_t count;     // Of the graph's nodes, before any were added.
    qn_value *values; // Of those.
    struct qn_codings *codings;
    hl_value at;      // The node that is being written.
    hl_status status; // HL_UNSUPPORTED if that node is declined.
    hl_error error;
} qn_emitter;

// Gives the tensor that holds the result of `node`, which is a copy of node `e->at`.
typedef qn_id qn_op_fn(qn_emitter *e, const hl_node *node);

// --- tensors.c ---

// The reason says what would help. It gives 0.
__attribute__((format(printf, 2, 3))) qn_id qn_decline(qn_emitter *e, const char *format, ...);
qn_id qn_out_of_memory(qn_emitter *e);

static inline hl_node qn_node_at(const qn_emitter *e, hl_value value) {
    return e->graph->nodes.items[value];
}

static inline qn_form qn_form_of(const qn_emitter *e, qn_id tensor) {
    return e->model->tensors.items[tensor].form;
}

// A form that is not coded, with the dims of `shape`, or one axis if QNN does not take that many.
qn_form qn_shaped(qn_type type, const hl_shape *shape);
// The type and coding of a tensor, with other dims.
qn_form qn_like(const qn_emitter *e, qn_id tensor, uint32_t rank, const int64_t *dims);
// The dims of a tensor, with another type and no coding.
qn_form qn_retyped(const qn_emitter *e, qn_id tensor, qn_type type);

// Nothing defines it until it is the output of a node.
qn_id qn_new_tensor(qn_emitter *e, qn_form form);

// Adds a node as it is, with a new first output.
qn_id qn_add_plain(qn_emitter *e, qn_form result, qn_node node);
// The same, but a coded input is dequantised first, and a coded result quantised last. The plugin
// makes one integer op of such a group.
qn_id qn_add(qn_emitter *e, qn_form result, qn_node node);
#define QN_ADD(e, result, name, ...) qn_add(e, result, (qn_node){.op = name, .inputs = __VA_ARGS__})

// A new node that gives the QN_F32 for which x stands, or x itself if it is not coded.
qn_id qn_dequantized(qn_emitter *e, qn_id x);
qn_id qn_quantized(qn_emitter *e, qn_id x, qn_form result); // From QN_F32.

// `source` depends on no load, and `fill` may be NULL. See qn_tensor.
qn_id qn_constant(qn_emitter *e, qn_form form, hl_value source, qn_fill_fn *fill);
qn_id qn_small_constant(qn_emitter *e, qn_form form, const void *data); // Copies the data.
qn_id qn_scalar(qn_emitter *e, qn_type type, uint32_t rank, double number);
qn_id qn_list(qn_emitter *e, uint32_t count, const int64_t *numbers); // Of QN_I64.

// What a tensor is a reshape of, or itself. In the HTP's tiled layout a reshape moves data, so an
// op that does not mind the dims had better take this.
static inline qn_id qn_unshaped(const qn_emitter *e, qn_id x) {
    return e->model->tensors.items[x].unshaped ? e->model->tensors.items[x].unshaped : x;
}

// These two keep a tensor's type and coding, and add nothing if nothing changes.
qn_id qn_reshape(qn_emitter *e, qn_id x, uint32_t rank, const int64_t *dims);
qn_id qn_transpose(qn_emitter *e, qn_id x, const int64_t *order);

// --- values.c ---

qn_id qn_held(qn_emitter *e, hl_value value);
qn_id qn_floats(qn_emitter *e, hl_value value);   // The target's, and not coded.
qn_id qn_integers(qn_emitter *e, hl_value value); // QN_I32.
qn_id qn_truths(qn_emitter *e, hl_value value);   // QN_BOOL: whether it is not 0.

// A load as an input of this form, to which the host converts it.
qn_id qn_input(qn_emitter *e, hl_value load, qn_form form);
// Makes a tensor the data of a store.
void qn_output(qn_emitter *e, qn_id x, uint32_t access);

// QN_I32 indices that are safe to use. The run fails if one was not from 0 to `bound` - 1.
qn_id qn_indices(qn_emitter *e, hl_value indices, int64_t bound);

// The run fails unless each magnitude in x, of QN_I32, is below `bound`.
void qn_require_below(qn_emitter *e, qn_id x, int64_t bound);

// --- codings.c, quantized.c and coded.c ---

// Finds what each value ends up coded as. The result is freed with free().
struct qn_codings *qn_find_codings(const qn_emitter *e);
// The form in which a load is best held.
qn_form qn_form_of_load(const qn_emitter *e, hl_value load);
// Writes a quantisation, a dequantisation, or an op that can work on coded tensors. Gives false,
// having done nothing, for a node that is left to the functions below.
bool qn_emit_quantized(qn_emitter *e, const hl_node *node, qn_id *out_result);

// A coded tensor in other dims, for a use that no dequantisation comes before. ONNX Runtime
// would else move a transposition past the last quantisation, where the plugin refuses it.
qn_id qn_anchored(qn_emitter *e, qn_id x);
// QN_I32 from a coded tensor that holds integers of `type`.
qn_id qn_integers_of_codes(qn_emitter *e, qn_id x, hl_type type);

// --- One for each op ---

qn_op_fn qn_emit_view, qn_emit_concat;                                 // views.c, moves.c
qn_op_fn qn_emit_gather_rows, qn_emit_gather, qn_emit_gather_elements, // indexed.c
    qn_emit_scatter_elements;
qn_op_fn qn_emit_cast, qn_emit_unary, qn_emit_binary, qn_emit_clamp, // elementwise.c
    qn_emit_select;
qn_op_fn qn_emit_reduce, qn_emit_scan, qn_emit_top_k;           // lines.c
qn_op_fn qn_emit_rms_norm, qn_emit_layer_norm, qn_emit_softmax; // rows.c
qn_op_fn qn_emit_matmul;                                        // matmul.c
qn_op_fn qn_emit_conv, qn_emit_pool, qn_emit_resample;          // conv.c, pool.c, resample.c
qn_op_fn qn_emit_rope, qn_emit_attention;                       // attention.c
qn_op_fn qn_emit_block_matmul; // blocks.c: with one constant matrix in blocks, as [1, m, n].

#endif
