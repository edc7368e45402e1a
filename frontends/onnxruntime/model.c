#include "frontends/onnxruntime/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/onnxruntime/ops/op.h"
#include "frontends/onnxruntime/qnn_context.h"

// Placing a node looks at scales, biases and bounds, but not at weights.
enum { SMALL_ELEMENTS = 1024 };

typedef struct reader {
    ox_model *model;
    bool with_weights;
    hl_error *err;
    bool fixes_defaults;
} reader;

// One of a node's lists of values.
typedef struct value_list {
    OrtStatus *(*count)(const OrtNode *node, size_t *out_count);
    OrtStatus *(*get)(const OrtNode *node, const OrtValueInfo **out_values, size_t count);
} value_list;

#define LIST(name) ((value_list){ort->Node_GetNum##name, ort->Node_Get##name})

bool ox_value_is_static(const ox_value *value) {
    if (value->rank == OX_UNKNOWN || value->rank > HL_MAX_RANK)
        return false;
    for (int axis = 0; axis < value->rank; axis++)
        if (value->dims[axis] < 0)
            return false;
    return true;
}

static ox_value **find_slot(const ox_model *model, const char *name) {
    uint64_t hash = 0xcbf29ce484222325; // FNV-1a
    for (const char *c = name; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 0x100000001b3;
    size_t slot = (size_t)(hash % model->slot_count);
    while (model->by_name[slot] && strcmp(model->by_name[slot]->name, name) != 0)
        slot = (slot + 1) % model->slot_count;
    return &model->by_name[slot];
}

static hl_status read_shape(const OrtTensorTypeAndShapeInfo *tensor, ox_value *value,
                            hl_error *err) {
    ONNXTensorElementDataType type;
    size_t rank;
    OX_TRY_ORT(ort->GetTensorElementType(tensor, &type), err);
    OX_TRY_ORT(ort->GetDimensionsCount(tensor, &rank), err);
    value->element = ox_element_of(type);
    value->rank = ort->TensorTypeAndShape_HasShape(tensor) ? (int)rank : OX_UNKNOWN;
    return rank > HL_MAX_RANK ? HL_OK
                              : ox_from_ort(ort->GetDimensions(tensor, value->dims, rank), err);
}

static hl_status read_type(const OrtValueInfo *info, ox_value *value, hl_error *err) {
    const OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    value->element = ox_element_of(ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED);
    value->rank = OX_UNKNOWN;
    // A value may have no type, which is a reason to decline its nodes, and no error.
    ort->ReleaseStatus(ort->GetValueInfoTypeInfo(info, &type));
    if (type)
        OX_TRY_ORT(ort->CastTypeInfoToTensorInfo(type, &tensor), err);
    return tensor ? read_shape(tensor, value, err) : HL_OK;
}

static hl_status hold_data(const OrtValue *source, size_t count, ox_value *value, hl_error *err) {
    const void *data;
    OX_TRY_ORT(ort->GetTensorData(source, &data), err);
    hl_shape shape = {value->element->stored, (uint32_t)fe_max(value->rank, 1), {1}};
    memcpy(shape.dims, value->dims, (size_t)value->rank * sizeof *shape.dims);
    if (value->element->bits != 4)
        return hl_tensor_create(&shape, data, &value->tensor, err);
    uint8_t *bytes = malloc(count);
    if (!bytes)
        return fe_no_memory(err);
    ox_unpack_nibbles(value->element, count, data, bytes);
    const hl_status status = hl_tensor_create(&shape, bytes, &value->tensor, err);
    free(bytes);
    return status;
}

static bool is_weight(const ox_value *value) {
    double count = 1;
    for (int axis = 0; axis < value->rank; axis++)
        count *= (double)value->dims[axis];
    return value->rank > 1 && count > (double)SMALL_ELEMENTS;
}

static hl_status read_initializer(const reader *r, const OrtValueInfo *info, ox_value *value) {
    if (value->element->instead || value->rank > HL_MAX_RANK ||
        (!r->with_weights && ox_value_is_static(value) && is_weight(value)))
        return HL_OK;
    const OrtValue *source;
    OrtTensorTypeAndShapeInfo *tensor;
    size_t count = 0;
    OX_TRY_ORT(ort->ValueInfo_GetInitializerValue(info, &source), r->err);
    OX_TRY_ORT(ort->GetTensorTypeAndShape(source, &tensor), r->err);
    // A subgraph may declare less of an outer initialiser's shape than the data have.
    hl_status status = read_shape(tensor, value, r->err);
    if (status == HL_OK)
        status = ox_from_ort(ort->GetTensorShapeElementCount(tensor, &count), r->err);
    ort->ReleaseTensorTypeAndShapeInfo(tensor);
    if (status != HL_OK || count == 0 || !ox_value_is_static(value))
        return status;
    return hold_data(source, count, value, r->err);
}

static hl_status find_or_read_value(const reader *r, const OrtValueInfo *info,
                                    ox_value **out_value) {
    const char *name;
    OX_TRY_ORT(ort->GetValueInfoName(info, &name), r->err);
    ox_value **slot = find_slot(r->model, name);
    *out_value = *slot;
    if (*slot)
        return HL_OK;
    ox_value *value = &r->model->values[r->model->value_count++];
    value->name = fe_arena_text(&r->model->arena, name);
    if (!value->name)
        return fe_no_memory(r->err);
    *out_value = *slot = value;
    FE_TRY(read_type(info, value, r->err));
    OX_TRY_ORT(ort->ValueInfo_IsConstantInitializer(info, &value->is_initializer), r->err);
    if (r->fixes_defaults && !value->is_initializer)
        OX_TRY_ORT(ort->ValueInfo_IsOptionalGraphInput(info, &value->is_initializer), r->err);
    value->is_constant = value->is_initializer;
    return value->is_initializer ? read_initializer(r, info, value) : HL_OK;
}

// Reads several lists into one.
static hl_status read_values(const reader *r, const OrtNode *node, const value_list *lists,
                             size_t list_count, ox_value ***out_values, size_t *out_count) {
    size_t counts[2], total = 0;
    for (size_t i = 0; i < list_count; total += counts[i++])
        OX_TRY_ORT(lists[i].count(node, &counts[i]), r->err);
    const OrtValueInfo **infos = fe_arena_take(&r->model->arena, total, sizeof(OrtValueInfo *));
    *out_values = fe_arena_take(&r->model->arena, total, sizeof(ox_value *));
    if (!infos || !*out_values)
        return fe_no_memory(r->err);
    for (size_t i = 0, done = 0; i < list_count; done += counts[i++])
        if (counts[i] > 0)
            OX_TRY_ORT(lists[i].get(node, infos + done, counts[i]), r->err);
    for (size_t i = 0; i < total; i++)
        if (infos[i])
            FE_TRY(find_or_read_value(r, infos[i], &(*out_values)[i]));
    *out_count = total;
    return HL_OK;
}

static hl_status read_names(const reader *r, const OrtNode *source, ox_node *node) {
    const char *name, *domain, *op, *provider;
    OX_TRY_ORT(ort->Node_GetName(source, &name), r->err);
    OX_TRY_ORT(ort->Node_GetDomain(source, &domain), r->err);
    OX_TRY_ORT(ort->Node_GetOperatorType(source, &op), r->err);
    OX_TRY_ORT(ort->Node_GetEpName(source, &provider), r->err);
    OX_TRY_ORT(ort->Node_GetSinceVersion(source, &node->version), r->err);
    for (int i = 0; !*name && i < node->output_count; i++)
        if (node->outputs[i])
            name = node->outputs[i]->name;
    char op_name[256];
    const bool standard = !*domain || strcmp(domain, "ai.onnx") == 0;
    snprintf(op_name, sizeof op_name, "%s%s%s", standard ? "" : domain, standard ? "" : ".", op);
    node->name = fe_arena_text(&r->model->arena, name);
    node->op_name = fe_arena_text(&r->model->arena, op_name);
    node->op = ox_find_op(op_name);
    node->is_precompiled = ox_is_precompiled(source);
    node->taken = provider && *provider;
    return node->name && node->op_name ? HL_OK : fe_no_memory(r->err);
}

static void link_values(ox_node *node) {
    bool constant = node->op != NULL;
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        constant &= node->inputs[i]->is_constant;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        node->outputs[i]->producer = node;
        node->outputs[i]->is_constant = constant;
        if (ox_is_quantize(node) && node->inputs[0] && node->outputs[i]->element->bits <= 8)
            node->inputs[0]->quantized_to_bytes = true;
    }
}

static hl_status read_node(const reader *r, const OrtNode *source, ox_node *node) {
    size_t inputs, outputs;
    FE_TRY(read_values(r, source, (value_list[]){LIST(Inputs), LIST(ImplicitInputs)}, 2,
                       &node->inputs, &inputs));
    FE_TRY(read_values(r, source, &LIST(Outputs), 1, &node->outputs, &outputs));
    node->input_count = (int)inputs;
    node->output_count = (int)outputs;
    FE_TRY(read_names(r, source, node));
    link_values(node);
    return node->op ? ox_attributes_read(&r->model->arena, source, node, r->err) : HL_OK;
}

static hl_status count_uses(const OrtNode *node, size_t *total, hl_error *err) {
    const value_list lists[] = {LIST(Inputs), LIST(ImplicitInputs), LIST(Outputs)};
    for (size_t i = 0; i < FE_COUNT(lists); i++) {
        size_t count;
        OX_TRY_ORT(lists[i].count(node, &count), err);
        *total += count;
    }
    return HL_OK;
}

// Values never move, as there is room for each use to be of a new one.
static hl_status make_room(ox_model *model, const OrtGraph *graph, size_t uses, hl_error *err) {
    OX_TRY_ORT(ort->Graph_GetNumNodes(graph, &model->node_count), err);
    model->sources = fe_arena_take(&model->arena, model->node_count, sizeof(OrtNode *));
    model->nodes = fe_arena_take(&model->arena, model->node_count, sizeof *model->nodes);
    if (!model->sources || !model->nodes)
        return fe_no_memory(err);
    OX_TRY_ORT(ort->Graph_GetNodes(graph, model->sources, model->node_count), err);
    for (size_t i = 0; i < model->node_count; i++)
        FE_TRY(count_uses(model->sources[i], &uses, err));
    model->slot_count = 2 * uses + 1;
    model->values = fe_arena_take(&model->arena, uses, sizeof *model->values);
    model->by_name = fe_arena_take(&model->arena, model->slot_count, sizeof(ox_value *));
    return model->values && model->by_name ? HL_OK : fe_no_memory(err);
}

hl_status ox_model_read(ox_model *model, const OrtGraph *graph, const OrtNode *fused,
                        hl_error *err) {
    const reader r = {model, fused != NULL, err, false};
    size_t uses = 0;
    if (fused)
        FE_TRY(count_uses(fused, &uses, err));
    FE_TRY(make_room(model, graph, uses, err));
    for (size_t i = 0; i < model->node_count; i++)
        FE_TRY(read_node(&r, model->sources[i], &model->nodes[i]));
    if (!fused)
        return HL_OK;
    FE_TRY(read_values(&r, fused, &LIST(Inputs), 1, &model->inputs, &model->input_count));
    FE_TRY(read_values(&r, fused, &LIST(Outputs), 1, &model->outputs, &model->output_count));
    for (size_t i = 0; i < model->output_count; i++)
        model->outputs[i]->is_output = true;
    return HL_OK;
}

hl_status ox_model_read_whole(ox_model *model, const OrtGraph *graph, hl_error *err) {
    const reader r = {model, true, err, true};
    size_t inputs, outputs;
    OX_TRY_ORT(ort->Graph_GetNumInputs(graph, &inputs), err);
    OX_TRY_ORT(ort->Graph_GetNumOutputs(graph, &outputs), err);
    FE_TRY(make_room(model, graph, inputs + outputs, err));
    const OrtValueInfo **infos =
        fe_arena_take(&model->arena, inputs + outputs, sizeof(OrtValueInfo *));
    model->inputs = fe_arena_take(&model->arena, inputs, sizeof(ox_value *));
    model->outputs = fe_arena_take(&model->arena, outputs, sizeof(ox_value *));
    if (!infos || !model->inputs || !model->outputs)
        return fe_no_memory(err);
    OX_TRY_ORT(ort->Graph_GetInputs(graph, infos, inputs), err);
    OX_TRY_ORT(ort->Graph_GetOutputs(graph, infos + inputs, outputs), err);
    for (size_t i = 0; i < model->node_count; i++)
        FE_TRY(read_node(&r, model->sources[i], &model->nodes[i]));
    for (size_t i = 0; i < inputs + outputs; i++) {
        ox_value *value;
        FE_TRY(find_or_read_value(&r, infos[i], &value));
        value->is_output = i >= inputs;
        if (value->is_output)
            model->outputs[model->output_count++] = value;
        else if (!value->is_initializer)
            model->inputs[model->input_count++] = value;
    }
    return HL_OK;
}

void ox_model_release(ox_model *model) {
    for (size_t i = 0; i < model->value_count; i++)
        hl_tensor_destroy(model->values[i].tensor);
    fe_arena_release(&model->arena);
}
