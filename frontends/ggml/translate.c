// ggml keeps every tensor in memory, and views and in-place ops share it. Here a result stays a
// value, for the backend to fuse and place, unless something outside the slice may look at it.
#include "frontends/ggml/translate.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "frontends/ggml/growing.h"
#include "frontends/ggml/translation.h"

typedef struct hl_tensor_state {
    const struct ggml_tensor *tensor;
    int uses;        // Within the slice.
    bool multiplied; // It is the first operand of a matmul of the slice, even an empty one.
    bool has_value;
    bool padded; // See growing.h.
    hl_value value;
    // Of a root:
    bool escapes;     // It, or a view of it, may be read after the slice.
    bool overwritten; // A node writes to it through a view, so it is read from memory each time.
    bool computed;    // `value` is a result, and may be in no memory.
} tensor_state;

static tensor_state *state_of(const hl_translation *t, const struct ggml_tensor *tensor) {
    size_t i = ggml_hash(tensor) % t->state_count;
    while (t->states[i].tensor && t->states[i].tensor != tensor)
        i = (i + 1) % t->state_count;
    t->states[i].tensor = tensor;
    return &t->states[i];
}

hl_value hl_ggml_decline(hl_translation *t, const char *format, ...) {
    if (t->status == HL_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(t->err->message, sizeof t->err->message, format, arguments);
        va_end(arguments);
        t->status = HL_UNSUPPORTED;
    }
    return HL_NO_VALUE;
}

hl_status hl_ggml_out_of_memory(hl_error *err) {
    snprintf(err->message, sizeof err->message,
             "the host is out of memory; free some, or use a smaller model");
    return HL_NO_MEMORY;
}

hl_memory hl_ggml_memory(hl_translation *t, const struct ggml_tensor *tensor) {
    hl_memory memory = {.offset = tensor->view_offs};
    if (!hl_ggml_shape(tensor, &memory.shape))
        hl_ggml_decline(t,
                        "there is no kernel for the type %s; quantise to one that has, such as "
                        "q4_K, iq4_xs or q8_0",
                        ggml_type_name(tensor->type));
    for (int axis = 0; axis < GGML_MAX_DIMS; axis++)
        memory.strides[GGML_MAX_DIMS - 1 - axis] = (int64_t)tensor->nb[axis];
    ggml_backend_buffer_t buffer = hl_ggml_root(tensor)->buffer;
    if (t->states && buffer && buffer->iface.get_base &&
        (uintptr_t)buffer->iface.get_base(buffer) == HL_GGML_BASE) {
        memory.buffer = buffer->context;
        memory.offset = hl_ggml_offset(tensor);
    }
    return memory;
}

static hl_value view_of_result(hl_translation *t, const hl_memory *memory,
                               const struct ggml_tensor *view, hl_value result) {
    const int64_t unit = (int64_t)ggml_type_size(view->type);
    int64_t strides[GGML_MAX_DIMS];
    for (int axis = 0; axis < GGML_MAX_DIMS; axis++)
        strides[axis] = memory->strides[axis] / unit;
    return hl_graph_view(t->graph, result, GGML_MAX_DIMS, memory->shape.dims, strides,
                         (int64_t)view->view_offs / unit);
}

hl_value hl_ggml_value(hl_translation *t, const struct ggml_tensor *tensor) {
    if (!tensor)
        return HL_NO_VALUE;
    const hl_memory memory = hl_ggml_memory(t, tensor);
    const tensor_state *root = t->states ? state_of(t, hl_ggml_root(tensor)) : NULL;
    if (!root || root->overwritten)
        return hl_graph_load(t->graph, &memory);
    tensor_state *state = state_of(t, tensor);
    if (!state->has_value)
        state->value = root->computed ? view_of_result(t, &memory, tensor, root->value)
                                      : hl_graph_load(t->graph, &memory);
    state->has_value = true;
    return state->value;
}

// While it loads a model, llama.cpp asks about each matrix of weights with an empty buffer.
static enum ggml_backend_buffer_usage usage_of(const struct ggml_tensor *tensor) {
    if (!tensor->buffer)
        return GGML_BACKEND_BUFFER_USAGE_ANY;
    return tensor->buffer->size == 0 ? GGML_BACKEND_BUFFER_USAGE_WEIGHTS : tensor->buffer->usage;
}

// Repacking rounds floats, so that waits for ggml's word that they are weights. A check must judge
// as the run will, since operands that are packed at each run have a lower limit.
static bool is_weights(const struct ggml_tensor *tensor) {
    const enum ggml_backend_buffer_usage usage = usage_of(tensor);
    return hl_ggml_may_be_weights(tensor) &&
           (usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS ||
            (usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE && ggml_is_quantized(tensor->type)));
}

hl_value hl_ggml_weights(hl_translation *t, const struct ggml_tensor *tensor) {
    if (!is_weights(tensor))
        return hl_ggml_value(t, tensor);
    const hl_memory memory = hl_ggml_memory(t, tensor);
    return hl_graph_load_weights(t->graph, &memory);
}

// A plain reader would have tied weights unpacked at each run. Any other table stays exact.
hl_value hl_ggml_table(hl_translation *t, const struct ggml_tensor *tensor) {
    return t->states && state_of(t, tensor)->multiplied ? hl_ggml_weights(t, tensor)
                                                        : hl_ggml_value(t, tensor);
}

static bool does_nothing(const struct ggml_tensor *node) {
    return ggml_op_is_empty(node->op) || ggml_is_empty(node);
}

bool hl_ggml_computes(const struct ggml_tensor *node) {
    return !does_nothing(node) && hl_ggml_is_selected(node);
}

static void translate_node(hl_translation *t, const struct ggml_tensor *node) {
    const hl_memory memory = hl_ggml_memory(t, node);
    const hl_value result = hl_ggml_op(t, node);
    if (result == HL_NO_VALUE)
        return;
    tensor_state *state = t->states && !node->view_src ? state_of(t, node) : NULL;
    // A tensor of blocks has no views as a value, so it is always read back from memory.
    const bool keeps_value = state && !state->overwritten && !ggml_is_quantized(node->type);
    if (!keeps_value || state->escapes)
        hl_graph_store(t->graph, &memory, result);
    if (keeps_value) {
        state->value = hl_graph_cast(t->graph, result, memory.shape.type);
        state->has_value = state->computed = true;
    }
}

// Returns false for any other node. The value has more keys than the tensor, so it cannot be
// stored.
static bool translate_growing_mask(hl_translation *t, const struct ggml_cgraph *cgraph,
                                   const struct ggml_tensor *node) {
    tensor_state *state = state_of(t, node);
    const int64_t keys = node->view_src || state->escapes ? 0 : hl_ggml_planned_keys(cgraph, node);
    if (keys == 0)
        return false;
    state->value = hl_graph_cast(t->graph, hl_ggml_padded_mask(t, node, keys), HL_F16);
    state->has_value = state->computed = state->padded = true;
    return true;
}

int64_t hl_ggml_padded_keys(const hl_translation *t, const struct ggml_tensor *mask) {
    const tensor_state *state = t->states && mask ? state_of(t, mask) : NULL;
    const hl_shape *shape = state && state->padded ? hl_graph_shape(t->graph, state->value) : NULL;
    return shape ? shape->dims[3] : 0;
}

// Only the scheduler's own splits, which have an id, promise that nobody reads a tensor in passing.
// With a callback, llama-imatrix for one reads the inputs of each slice's last node.
static void find_escapes(const hl_translation *t, const struct ggml_cgraph *cgraph) {
    for (int i = 0; i < cgraph->n_nodes; i++)
        for (int j = 0; j < GGML_MAX_SRC; j++)
            if (cgraph->nodes[i]->src[j])
                state_of(t, cgraph->nodes[i]->src[j])->uses++;
    for (int i = 0; i < cgraph->n_nodes; i++) {
        const struct ggml_tensor *node = cgraph->nodes[i], *root = hl_ggml_root(node);
        const bool in_passing = hl_ggml_graph_id(cgraph) != 0 && root->buffer &&
                                root->buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE &&
                                !(node->flags & GGML_TENSOR_FLAG_OUTPUT) && i + 1 < cgraph->n_nodes;
        const int uses = state_of(t, node)->uses;
        state_of(t, root)->escapes |=
            !in_passing || uses == 0 || uses != ggml_node_get_use_count(cgraph, i);
        if (node->op == GGML_OP_MUL_MAT)
            state_of(t, node->src[0])->multiplied = true;
        state_of(t, root)->overwritten |= node->view_src && hl_ggml_computes(node);
    }
}

hl_status hl_ggml_translate(const hl_options *options, hl_ggml_ramp *ramp, hl_graph *graph,
                            const struct ggml_cgraph *cgraph, hl_error *err) {
    size_t tensors = 0;
    for (int i = 0; i < cgraph->n_nodes; i++)
        for (int j = -1; j < GGML_MAX_SRC; j++)
            tensors += j < 0 || cgraph->nodes[i]->src[j] ? 2 : 0; // It and its root.
    hl_error reason;
    hl_translation t = {.options = options,
                        .ramp = ramp,
                        .graph = graph,
                        .state_count = 2 * tensors + 1,
                        .err = &reason};
    t.states = calloc(t.state_count, sizeof *t.states);
    if (!t.states)
        return hl_ggml_out_of_memory(err);
    find_escapes(&t, cgraph);
    for (int i = 0; i < cgraph->n_nodes && t.status == HL_OK; i++) {
        const struct ggml_tensor *node = cgraph->nodes[i];
        if (!hl_ggml_computes(node))
            continue;
        hl_graph_origin(graph, node->name, ggml_op_desc(node));
        if (!translate_growing_mask(&t, cgraph, node))
            translate_node(&t, node);
        if (t.status != HL_OK)
            snprintf(err->message, sizeof err->message, "%s '%s': %.800s", ggml_op_desc(node),
                     node->name, reason.message);
    }
    free(t.states);
    return t.status;
}

hl_status hl_ggml_check(const hl_options *options, const struct ggml_tensor *node, hl_error *err) {
    if (does_nothing(node))
        return HL_OK;
    hl_translation t = {.options = options, .err = err};
    t.status = hl_graph_create(&t.graph, err);
    if (t.status == HL_OK)
        translate_node(&t, node);
    if (t.status == HL_OK)
        t.status = hl_options_accept(options, t.graph, err);
    hl_graph_destroy(t.graph);
    return t.status;
}
