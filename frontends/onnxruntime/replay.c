#include "frontends/onnxruntime/replay.h"

#include <stdlib.h>
#include <string.h>

#include "frontends/onnxruntime/translate.h"

enum { SLOT_ALIGNMENT = 128 };

typedef struct binding {
    fe_tensor tensor; // Absent until it is first read or made.
    const ox_feed *feed;
    bool varies; // Between runs of the same graph.
} binding;

typedef struct replay {
    const ox_script *script;
    fe_builder builder;
    hl_buffer *buffer;
    binding *bindings;
    ox_slot *slots;
    uint64_t bytes;
} replay;

static bool has_argument_output(const ox_script *script, const ox_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] &&
            script->is_argument[ox_value_index(script->model, node->outputs[i])])
            return true;
    return false;
}

// Whether it gives integers with a scale: it is a QuantizeLinear or a QLinear op.
static bool quantizes_activation(const ox_node *node) {
    return (ox_is_quantize(node) || strstr(node->op_name, "QLinear")) && node->outputs[0] &&
           !node->outputs[0]->is_constant;
}

hl_status ox_script_prepare(ox_script *script, ox_model *model, hl_error *err) {
    script->model = model;
    script->is_argument = fe_arena_take(&model->arena, model->value_count, sizeof(bool));
    if (!script->is_argument)
        return fe_no_memory(err);
    for (size_t n = model->node_count; n-- > 0;) {
        const ox_node *node = &model->nodes[n];
        if (!node->op)
            return fe_error(err, HL_UNSUPPORTED, "the provider lacks %s", node->op_name);
        script->is_quantized |= quantizes_activation(node);
        const bool on_host = has_argument_output(script, node);
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] &&
                (ox_in_set(node->op->arguments, i) || (on_host && !ox_in_set(node->op->unread, i))))
                script->is_argument[ox_value_index(model, node->inputs[i])] = true;
    }
    return HL_OK;
}

hl_status ox_input_shape(const ox_value *value, size_t rank, const int64_t *dims,
                         fe_tensor *out_shape, hl_error *err) {
    fe_builder b = {0};
    *out_shape = fe_shaped(&b, value->element->stored, (int)rank, dims);
    return fe_ok(&b)
               ? HL_OK
               : fe_error(err, HL_INVALID, "input '%.200s': %s", value->name, b.error.message);
}

static ox_slot *add_slot(replay *r, size_t index, fe_tensor shape, hl_type type) {
    ox_slot *slot = &r->slots[index];
    *slot = (ox_slot){.shape = shape, .offset = r->bytes};
    slot->shape.type = type;
    r->bytes += (ox_slot_bytes(slot) + SLOT_ALIGNMENT - 1) / SLOT_ALIGNMENT * SLOT_ALIGNMENT;
    return slot;
}

// Inputs and initialisers enter the graph under the name of the first node that reads them.
static const binding *bound(replay *r, const ox_value *value) {
    fe_builder *b = &r->builder;
    const size_t index = ox_value_index(r->script->model, value);
    binding *own = &r->bindings[index];
    const ox_feed *feed = own->feed;
    if (own->tensor.present)
        return own;
    if (value->is_initializer) {
        own->tensor = ox_initializer(b, value);
    } else if (!feed) {
        own->tensor = fe_invalid(b, "ONNX Runtime does not supply its input '%.200s'", value->name);
    } else if (r->script->is_argument[index]) {
        own->tensor =
            fe_constant(b, value->element->stored, feed->shape.rank, feed->shape.dims, feed->data);
        own->tensor = fe_cast(b, own->tensor, value->element->held);
    } else {
        const ox_slot *slot = add_slot(r, index, feed->shape, value->element->stored);
        own->tensor = ox_load(b, value, feed->shape, r->buffer, slot->offset);
        own->varies = true;
    }
    return own;
}

static void store(replay *r, size_t index, const fe_tensor *x, hl_type type) {
    const ox_slot *slot = add_slot(r, index, *x, type);
    if (!fe_needs_value(&r->builder, x))
        return;
    const hl_shape shape = fe_graph_shape(&slot->shape);
    const hl_memory memory = hl_dense_memory(r->buffer, slot->offset, &shape);
    hl_graph_store(r->builder.graph, &memory, x->value);
}

// In a quantised model, to store the floats between two ops would keep them from using integers.
static void store_if_wanted(replay *r, const ox_value *value, const binding *made) {
    const ox_model *model = r->script->model;
    const size_t index = ox_value_index(model, value);
    fe_tensor x = made->tensor;
    if (value->is_output)
        store(r, ox_output_slot(model, value), &x, value->element->stored);
    if (!r->script->shows_layers ||
        !(value->is_output || (made->varies && (!r->script->is_quantized || x.scale != 0))))
        return;
    const bool unrounded = x.scale != 0 && x.unrounded != HL_NO_VALUE;
    if (unrounded)
        x = fe_finish(&r->builder, x, x.unrounded);
    store(r, model->value_count + index, &x,
          value->is_output && !unrounded ? value->element->stored : x.type);
}

static hl_status replay_node(replay *r, const ox_node *node, hl_error *err) {
    fe_builder *b = &r->builder;
    hl_graph_origin(b->graph, node->name, node->op_name);
    const bool begun = ox_begin_node(b, node);
    bool varies = false;
    for (int i = 0; begun && i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        const binding *input = bound(r, node->inputs[i]);
        b->inputs[i] = input->tensor;
        varies |= input->varies && !ox_in_set(node->op->unread, i);
    }
    ox_translate_node(b);
    for (int i = 0; fe_ok(b) && i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        binding *made = &r->bindings[ox_value_index(r->script->model, node->outputs[i])];
        *made = (binding){.tensor = b->outputs[i], .varies = varies};
        store_if_wanted(r, node->outputs[i], made);
    }
    // The graph's own messages name the node already.
    hl_error failure;
    const hl_status status = hl_graph_status(b->graph, &failure);
    if (status != HL_OK && (fe_ok(b) || strcmp(failure.message, b->error.message) == 0))
        return fe_error(err, status, "%s", failure.message);
    if (!fe_ok(b))
        return fe_error(err, b->status, "%s '%.200s': %s", node->op_name, node->name,
                        b->error.message);
    return HL_OK;
}

// A whole model may give one of its inputs or initialisers as an output.
static hl_status pass_through(replay *r, const ox_value *output, hl_error *err) {
    fe_builder *b = &r->builder;
    hl_graph_origin(b->graph, output->name, "Identity");
    store(r, ox_output_slot(r->script->model, output), &bound(r, output)->tensor,
          output->element->stored);
    return fe_ok(b) ? hl_graph_status(b->graph, err)
                    : fe_error(err, b->status, "%s", b->error.message);
}

hl_status ox_replay(const ox_script *script, const ox_feed *feeds, hl_buffer *buffer,
                    ox_slot *slots, uint64_t *out_bytes, hl_graph **out_graph, hl_error *err) {
    const ox_model *model = script->model;
    replay r = {.script = script,
                .builder.unquantized = script->unquantized,
                .buffer = buffer,
                .bindings = calloc(model->value_count, sizeof *r.bindings),
                .slots = slots};
    hl_status status = r.bindings ? fe_builder_start(&r.builder, err) : fe_no_memory(err);
    for (size_t i = 0; status == HL_OK && i < model->input_count; i++)
        r.bindings[ox_value_index(model, model->inputs[i])].feed = &feeds[i];
    for (size_t i = 0; status == HL_OK && i < model->node_count; i++)
        status = replay_node(&r, &model->nodes[i], err);
    for (size_t i = 0; status == HL_OK && i < model->output_count; i++)
        if (!model->outputs[i]->producer)
            status = pass_through(&r, model->outputs[i], err);
    *out_bytes = r.bytes;
    *out_graph = status == HL_OK ? r.builder.graph : NULL;
    if (status == HL_OK)
        r.builder.graph = NULL;
    fe_builder_release(&r.builder);
    free(r.bindings);
    return status;
}
