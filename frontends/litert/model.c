#include "frontends/litert/model.h"

#include <stdio.h>
#include <string.h>

#include "frontends/litert/ops/op.h"

static hl_status read_type(const lr_compiler_services *services, lr_value *value, hl_error *err) {
    lr_tensor_type type;
    LR_ASK(services->tensor_type(value->source, &type), err);
    value->element = type.element;
    value->rank = type.rank;
    for (int axis = 0; axis < value->rank && axis < LR_MAX_RANK; axis++) {
        value->is_open |= type.dims[axis] < 0;
        value->dims[axis] = type.dims[axis] < 0 ? 1 : type.dims[axis];
    }
    return HL_OK;
}

static hl_status read_plain(lr_model *model, LiteRtTensor *source, lr_value **out_value,
                            hl_error *err) {
    const lr_compiler_services *services = model->services;
    lr_value *value = *out_value = fe_arena_take(&model->arena, 1, sizeof *value);
    if (!value)
        return fe_no_memory(err);
    value->source = source;
    value->copies = &value->own_copies;
    value->earlier = model->latest;
    model->latest = value;
    LiteRtWeights *weights;
    LR_ASK(services->tensor_name(source, &value->name), err);
    LR_ASK(services->tensor_index(source, &value->index), err);
    LR_ASK(services->weights(source, &weights), err);
    LR_ASK(services->weights_data(weights, &value->data, &value->bytes), err);
    FE_TRY(read_type(services, value, err));
    // To LiteRT an empty list is a constant. It is the shape of a scalar, for one.
    if (value->bytes == 0)
        value->data = value->rank == 1 && value->dims[0] == 0 ? "" : NULL;
    return HL_OK;
}

static hl_status read_blocks(lr_model *model, lr_value *value, hl_error *err) {
    lr_per_block blocks;
    lr_value *scales, *zeros = NULL;
    LR_ASK(model->services->per_block(value->source, &blocks), err);
    FE_TRY(read_plain(model, blocks.scales, &scales, err));
    if (blocks.zeros)
        FE_TRY(read_plain(model, blocks.zeros, &zeros, err));
    value->scales = scales;
    value->zeros = zeros;
    value->block = blocks.block;
    return HL_OK;
}

static hl_status read_coding(lr_model *model, lr_value *value, hl_error *err) {
    const lr_compiler_services *services = model->services;
    LR_ASK(services->coding(value->source, &value->coding), err);
    if (value->coding == LR_PER_TENSOR)
        LR_ASK(services->per_tensor(value->source, &value->per_tensor), err);
    if (value->coding == LR_PER_CHANNEL)
        LR_ASK(services->per_channel(value->source, &value->per_channel), err);
    // Converters leave scales on floats, and scales of 0 on plain integers.
    if (value->element == LR_FLOAT32 || value->element == LR_FLOAT16 || value->element == LR_BOOL ||
        (value->coding == LR_PER_TENSOR && value->per_tensor.scale == 0))
        value->coding = LR_PLAIN;
    return value->coding == LR_PER_BLOCK ? read_blocks(model, value, err) : HL_OK;
}

static hl_status find_value(lr_model *model, LiteRtTensor *source, lr_value **out_value,
                            hl_error *err) {
    size_t slot = ((uintptr_t)source * UINT64_C(0x9e3779b97f4a7c15) >> 32) % model->slot_count;
    while (model->by_source[slot] && model->by_source[slot]->source != source)
        slot = (slot + 1) % model->slot_count;
    if (!model->by_source[slot]) {
        FE_TRY(read_plain(model, source, &model->by_source[slot], err));
        FE_TRY(read_coding(model, model->by_source[slot], err));
    }
    *out_value = model->by_source[slot];
    return HL_OK;
}

static lr_value **take_list(lr_model *model, size_t count) {
    return (lr_value **)fe_arena_take(&model->arena, count, sizeof(lr_value *));
}

static hl_status read_operands(lr_model *model, lr_node *node, hl_error *err) {
    node->inputs = take_list(model, node->input_count + node->output_count);
    if (!node->inputs)
        return fe_no_memory(err);
    node->outputs = node->inputs + node->input_count;
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        LiteRtTensor *tensor;
        if (i < node->input_count)
            LR_ASK(model->services->op_input(node->source, i, &tensor), err);
        else
            LR_ASK(model->services->op_output(node->source, i - node->input_count, &tensor), err);
        FE_TRY(find_value(model, tensor, &node->inputs[i], err));
        node->inputs[i]->is_used |= i < node->input_count;
    }
    return HL_OK;
}

static const char *numbered(lr_model *model, const char *word, long long number) {
    char text[48];
    snprintf(text, sizeof text, "%s %lld", word, number);
    return fe_arena_text(&model->arena, text);
}

// An op has no name, so it goes by that of its first output.
static hl_status read_names(lr_model *model, lr_node *node, hl_error *err) {
    LR_ASK(model->services->op_code(node->source, &node->code), err);
    const char *own = NULL;
    if (node->code == LR_CUSTOM)
        LR_ASK(model->services->custom_code(node->source, &own), err);
    if (node->code == LR_COMPOSITE)
        LR_ASK(model->services->composite_name(node->source, &own), err);
    node->op = lr_find_op(node->code, own);
    node->op_name = own ? own : node->op ? node->op->name : numbered(model, "builtin", node->code);
    const lr_value *result = node->output_count > 0 ? node->outputs[0] : NULL;
    node->name = !result         ? numbered(model, "op", node - model->nodes)
                 : *result->name ? result->name
                                 : numbered(model, "tensor", result->index);
    return node->name && node->op_name ? HL_OK : fe_no_memory(err);
}

static hl_status read_ports(lr_model *model, LiteRtSubgraph *subgraph, hl_error *err) {
    model->inputs = take_list(model, model->input_count + model->output_count);
    if (!model->inputs)
        return fe_no_memory(err);
    model->outputs = model->inputs + model->input_count;
    for (size_t i = 0; i < model->input_count + model->output_count; i++) {
        LiteRtTensor *tensor;
        if (i < model->input_count)
            LR_ASK(model->services->input(subgraph, i, &tensor), err);
        else
            LR_ASK(model->services->output(subgraph, i - model->input_count, &tensor), err);
        FE_TRY(find_value(model, tensor, &model->inputs[i], err));
        model->inputs[i]->is_used |= i >= model->input_count;
    }
    return HL_OK;
}

// Makes room for the nodes and for every tensor that they name.
static hl_status count_all(lr_model *model, LiteRtSubgraph *subgraph, hl_error *err) {
    const lr_compiler_services *services = model->services;
    LR_ASK(services->op_count(subgraph, &model->node_count), err);
    LR_ASK(services->input_count(subgraph, &model->input_count), err);
    LR_ASK(services->output_count(subgraph, &model->output_count), err);
    model->nodes = fe_arena_take(&model->arena, model->node_count, sizeof *model->nodes);
    if (!model->nodes)
        return fe_no_memory(err);
    size_t mentions = model->input_count + model->output_count;
    for (size_t i = 0; i < model->node_count; i++) {
        lr_node *node = &model->nodes[i];
        node->services = services;
        LR_ASK(services->op(subgraph, i, &node->source), err);
        LR_ASK(services->op_input_count(node->source, &node->input_count), err);
        LR_ASK(services->op_output_count(node->source, &node->output_count), err);
        mentions += node->input_count + node->output_count;
    }
    model->slot_count = 2 * mentions + 1;
    model->by_source = take_list(model, model->slot_count);
    return model->by_source ? HL_OK : fe_no_memory(err);
}

hl_status lr_model_read(lr_model *model, const lr_compiler_services *services,
                        LiteRtSubgraph *subgraph, hl_error *err) {
    model->services = services;
    FE_TRY(count_all(model, subgraph, err));
    for (lr_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        FE_TRY(read_operands(model, node, err));
        FE_TRY(read_names(model, node, err));
        if (node->code == LR_DEQUANTIZE && node->input_count == 1 && node->output_count == 1 &&
            node->inputs[0]->data)
            node->outputs[0]->widens = node->inputs[0];
    }
    return read_ports(model, subgraph, err);
}

void lr_model_release(lr_model *model) {
    for (lr_value *value = model->latest; value; value = value->earlier) {
        hl_tensor_destroy(value->own_copies.plain);
        hl_tensor_destroy(value->own_copies.blocks);
    }
    fe_arena_release(&model->arena);
}
