#include "src/routes/qnn/model.h"

#include <stdlib.h>

#include "src/base/hash.h"

qn_type qn_type_of(hl_type type) {
    static const uint8_t types[] = {
        [HL_F32] = QN_F32, [HL_F16] = QN_F16,   [HL_I32] = QN_I32,
        [HL_I64] = QN_I64, [HL_BF16] = QN_BF16, [HL_U8] = QN_U8,
        [HL_I8] = QN_I8,   [HL_U16] = QN_U16,   [HL_I16] = QN_I16,
    };
    return hl_is_blocked(type) ? QN_U8 : (qn_type)types[type];
}

hl_type qn_host_type(qn_type type) {
    static const hl_type types[] = {
        [QN_F32] = HL_F32, [QN_U8] = HL_U8,   [QN_I8] = HL_I8,   [QN_U16] = HL_U16,
        [QN_I16] = HL_I16, [QN_I32] = HL_I32, [QN_I64] = HL_I64, [QN_BOOL] = HL_U8,
        [QN_F16] = HL_F16, [QN_U4] = HL_U8,   [QN_I4] = HL_U8,   [QN_BF16] = HL_BF16,
    };
    return types[type];
}

int64_t qn_elements(const qn_form *form) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < form->rank; axis++)
        count *= form->dims[axis];
    return count;
}

size_t qn_bytes(const qn_form *form) {
    const size_t count = (size_t)qn_elements(form);
    if (form->type == QN_U4 || form->type == QN_I4)
        return (count + 1) / 2;
    return count * hl_wire_unit_bytes(qn_host_type(form->type));
}

// Walks backwards, and moves the nodes that stay to the end. Gives the first of them.
static size_t keep_needed_nodes(qn_model *model, bool *needed) {
    size_t first = model->nodes.count;
    for (size_t i = model->nodes.count; i-- > 0;) {
        const qn_node *node = &model->nodes.items[i];
        bool stays = false;
        for (int j = 0; j < QN_MAX_OUTPUTS; j++)
            stays |= node->outputs[j] && needed[node->outputs[j]];
        for (int j = 0; stays && j < QN_MAX_INPUTS; j++)
            needed[node->inputs[j]] = true;
        if (stays)
            model->nodes.items[--first] = *node;
    }
    return first;
}

// The items of `array` stay, in order, for whose index `i` the condition holds.
#define KEEP_IF(array, condition)                         \
    do {                                                  \
        size_t kept = 0;                                  \
        for (size_t i = 0; i < (array).count; i++)        \
            if (condition)                                \
                (array).items[kept++] = (array).items[i]; \
        (array).count = kept;                             \
    } while (0)

hl_status qn_model_prune(qn_model *model, hl_error *err) {
    bool *needed = hl_zeroed(model->tensors.count, sizeof *needed);
    if (!needed)
        return hl_fail_memory(err);
    for (size_t i = 0; i < model->outputs.count; i++)
        needed[model->outputs.items[i]] = true;
    const size_t first = keep_needed_nodes(model, needed);
    KEEP_IF(model->nodes, i >= first);
    KEEP_IF(model->inputs, needed[model->inputs.items[i]]);
    KEEP_IF(model->loads, needed[model->loads.items[i].tensor]);
    KEEP_IF(model->checks, needed[model->checks.items[i].tensor]);
    for (size_t i = 0; i < model->tensors.count; i++)
        if (!needed[i])
            model->tensors.items[i].source = HL_NO_VALUE;
    free(needed);
    return HL_OK;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return hl_hash(hash, text, text ? strlen(text) : 0);
}

static uint64_t hash_tensor(uint64_t hash, const qn_tensor *tensor) {
    const uint32_t facts[] = {tensor->form.type, tensor->source, tensor->fill != NULL};
    hash = hl_hash(hash, facts, sizeof facts);
    hash = hl_hash(hash, tensor->form.dims, tensor->form.rank * sizeof *tensor->form.dims);
    return hl_hash(hash, &tensor->form.quant, sizeof tensor->form.quant);
}

static uint64_t hash_node(uint64_t hash, const qn_node *node) {
    hash = hash_text(hash, node->op);
    hash = hl_hash(hash, node->inputs, sizeof node->inputs);
    hash = hl_hash(hash, node->outputs, sizeof node->outputs);
    hash = hl_hash(hash, &node->origin, sizeof node->origin);
    for (int i = 0; i < QN_MAX_ATTRIBUTES && node->attributes[i].name; i++) {
        const qn_attribute *attribute = &node->attributes[i];
        hash = hash_text(hash_text(hash, attribute->name), attribute->text);
        hash = hl_hash(hash, attribute->ints, attribute->count * sizeof *attribute->ints);
        hash = hl_hash(hash, &attribute->real, sizeof attribute->real);
    }
    return hash;
}

uint64_t qn_model_hash(const qn_model *model, const hl_graph *graph) {
    uint64_t hash = hl_hash(0, model->inputs.items, model->inputs.count * sizeof(qn_id));
    hash = hl_hash(hash, model->outputs.items, model->outputs.count * sizeof(qn_id));
    for (size_t i = 0; i < model->tensors.count; i++)
        hash = hash_tensor(hash, &model->tensors.items[i]);
    for (size_t i = 0; i < model->nodes.count; i++)
        hash = hash_node(hash, &model->nodes.items[i]);
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        const hl_tensor *tensor = hl_constant_tensor(graph, i);
        hash = hl_hash(hash, &graph->nodes.items[i], offsetof(hl_node, alias));
        if (tensor)
            hash = hl_hash(hash, &tensor->hash, sizeof tensor->hash);
    }
    return hash;
}

static hl_status fill_tensor(qn_tensor *tensor, hl_graph *graph, hl_error *err) {
    HL_TRY(hl_graph_fold(graph, tensor->source, err));
    hl_tensor *source = hl_constant_tensor(graph, tensor->source);
    const size_t bytes = qn_bytes(&tensor->form);
    if (!tensor->fill && source->bytes != bytes)
        return hl_fail(err, HL_INVALID,
                       "a fault in hexlift, to be reported: %s cannot be a constant of %zu bytes",
                       hl_shape_describe(&source->shape).text, bytes);
    tensor->data = tensor->fill ? hl_tensor_allocate(&(hl_shape){HL_U8, 1, {(int64_t)bytes}})
                                : hl_tensor_retain(source);
    if (!tensor->data)
        return hl_fail_memory(err);
    if (tensor->fill)
        tensor->fill(source, &tensor->form, tensor->data->data);
    return HL_OK;
}

hl_status qn_model_fill(qn_model *model, hl_graph *graph, hl_error *err) {
    for (size_t i = 0; i < model->tensors.count; i++)
        if (model->tensors.items[i].source != HL_NO_VALUE && !model->tensors.items[i].data)
            HL_TRY(fill_tensor(&model->tensors.items[i], graph, err));
    return HL_OK;
}

void qn_model_drop_data(qn_model *model) {
    for (size_t i = 0; i < model->tensors.count; i++) {
        hl_tensor_destroy(model->tensors.items[i].data);
        model->tensors.items[i].data = NULL;
    }
}

void qn_model_release(qn_model *model) {
    qn_model_drop_data(model);
    free(model->tensors.items);
    free(model->nodes.items);
    free(model->inputs.items);
    free(model->outputs.items);
    free(model->loads.items);
    free(model->stores.items);
    free(model->checks.items);
    *model = (qn_model){0};
}
