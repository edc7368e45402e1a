#include "src/routes/qnn/ort/build.h"

#include <stdio.h>
#include <stdlib.h>

#include "src/graph/tensor.h"

#define MICROSOFT "com.microsoft"

// ONNX Runtime must own a constant that is smaller, as shape inference reads it.
enum { LEAST_BORROWED_BYTES = 128 };

typedef struct builder {
    const OrtApi *api;
    const OrtModelEditorApi *editor;
    const OrtMemoryInfo *host_memory;
    const qn_model *model;
    const char *const *port_names;
    OrtGraph *graph;
    qn_name *texts;
    const char **names; // Of all tensors.
} builder;

qn_name qn_tensor_name(qn_id tensor) {
    qn_name name = {""};
    if (tensor)
        snprintf(name.text, sizeof name.text, "t%u", tensor);
    return name;
}

size_t qn_node_named(const char *name) {
    return name[0] == 'n' && name[1] >= '0' && name[1] <= '9' ? strtoul(name + 1, NULL, 10)
                                                              : SIZE_MAX;
}

static OrtStatus *no_memory(const OrtApi *api) {
    return api->CreateStatus(ORT_FAIL, "bad_alloc");
}

static OrtStatus *describe(const builder *b, qn_id id, OrtValueInfo **out_info) {
    const qn_form *form = &b->model->tensors.items[id].form;
    OrtTensorTypeAndShapeInfo *shape;
    OrtTypeInfo *type = NULL;
    QN_ORT_TRY(b->api->CreateTensorTypeAndShapeInfo(&shape));
    OrtStatus *status = b->api->SetTensorElementType(shape, (ONNXTensorElementDataType)form->type);
    if (!status)
        status = b->api->SetDimensions(shape, form->dims, form->rank);
    if (!status)
        status = b->editor->CreateTensorTypeInfo(shape, &type);
    if (!status)
        status = b->editor->CreateValueInfo(b->names[id], type, out_info);
    b->api->ReleaseTypeInfo(type);
    b->api->ReleaseTensorTypeAndShapeInfo(shape);
    return status;
}

typedef OrtStatus *set_ports_fn(OrtGraph *graph, OrtValueInfo **ports, size_t count);

static OrtStatus *add_ports(const builder *b, const qn_id *ids, size_t count, set_ports_fn *set) {
    OrtValueInfo **ports = hl_zeroed(count, sizeof(OrtValueInfo *));
    OrtStatus *status = ports ? NULL : no_memory(b->api);
    for (size_t i = 0; !status && i < count; i++)
        status = describe(b, ids[i], &ports[i]);
    if (!status)
        status = set(b->graph, ports, count);
    for (size_t i = 0; status && ports && i < count; i++)
        b->api->ReleaseValueInfo(ports[i]);
    free(ports);
    return status;
}

static OrtStatus *copy_constant(const builder *b, const qn_tensor *tensor, OrtValue **out_value) {
    const qn_form *form = &tensor->form;
    OrtAllocator *allocator;
    void *data;
    QN_ORT_TRY(b->api->GetAllocatorWithDefaultOptions(&allocator));
    QN_ORT_TRY(b->api->CreateTensorAsOrtValue(allocator, form->dims, form->rank,
                                              (ONNXTensorElementDataType)form->type, out_value));
    QN_ORT_TRY(b->api->GetTensorMutableData(*out_value, &data));
    if (qn_bytes(form) > 0)
        memcpy(data, tensor->data->data, qn_bytes(form));
    return NULL;
}

static OrtStatus *add_constant(const builder *b, qn_id id) {
    const qn_tensor *tensor = &b->model->tensors.items[id];
    const qn_form *form = &tensor->form;
    const bool borrowed = qn_bytes(form) >= LEAST_BORROWED_BYTES;
    OrtValue *value = NULL;
    OrtStatus *status = borrowed
                            ? b->api->CreateTensorWithDataAsOrtValue(
                                  b->host_memory, tensor->data->data, qn_bytes(form), form->dims,
                                  form->rank, (ONNXTensorElementDataType)form->type, &value)
                            : copy_constant(b, tensor, &value);
    if (!status)
        status = b->editor->AddInitializerToGraph(b->graph, b->names[id], value, borrowed);
    if (status)
        b->api->ReleaseValue(value);
    return status;
}

static OrtStatus *make_attribute(const OrtApi *api, const qn_attribute *a, OrtOpAttr **out) {
    switch (a->kind) {
    case QN_INT:
        return api->CreateOpAttr(a->name, a->ints, 1, ORT_OP_ATTR_INT, out);
    case QN_INTS:
        return api->CreateOpAttr(a->name, a->ints, (int)a->count, ORT_OP_ATTR_INTS, out);
    case QN_REAL:
        return api->CreateOpAttr(a->name, &a->real, 1, ORT_OP_ATTR_FLOAT, out);
    default: // Only a context, which may hold NULs, has a count.
        return api->CreateOpAttr(a->name, a->text, (int)(a->count ? a->count : strlen(a->text)),
                                 ORT_OP_ATTR_STRING, out);
    }
}

typedef struct name_list {
    const char **names;
    size_t count;
} name_list;

static name_list list_names(const builder *b, const qn_id *ids, size_t count, const char **names) {
    while (count > 0 && !ids[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        names[i] = b->names[ids[i]];
    return (name_list){names, count};
}

static OrtStatus *add_node(const builder *b, const qn_node *node, const char *name,
                           name_list inputs, name_list outputs) {
    const char *colon = strchr(node->op, ':');
    char domain[32];
    snprintf(domain, sizeof domain, "%.*s", colon ? (int)(colon - node->op) : 0, node->op);
    OrtOpAttr *attributes[QN_MAX_ATTRIBUTES] = {0};
    OrtStatus *status = NULL;
    size_t count = 0;
    for (; !status && count < QN_MAX_ATTRIBUTES && node->attributes[count].name; count++)
        status = make_attribute(b->api, &node->attributes[count], &attributes[count]);
    OrtNode *made = NULL;
    if (!status)
        status = b->editor->CreateNode(colon ? colon + 1 : node->op, domain, name, inputs.names,
                                       inputs.count, outputs.names, outputs.count, attributes,
                                       count, &made);
    for (size_t i = 0; !made && i < count; i++)
        b->api->ReleaseOpAttr(attributes[i]);
    if (!status)
        status = b->editor->AddNodeToGraph(b->graph, made);
    if (status)
        b->api->ReleaseNode(made);
    return status;
}

static OrtStatus *add_body(const builder *b) {
    for (qn_id id = 1; id < b->model->tensors.count; id++)
        if (b->model->tensors.items[id].data && b->model->tensors.items[id].source != HL_NO_VALUE)
            QN_ORT_TRY(add_constant(b, id));
    for (size_t i = 0; i < b->model->nodes.count; i++) {
        const qn_node *node = &b->model->nodes.items[i];
        const char *inputs[QN_MAX_INPUTS], *outputs[QN_MAX_OUTPUTS];
        char name[24];
        snprintf(name, sizeof name, "n%zu", i);
        QN_ORT_TRY(add_node(b, node, name, list_names(b, node->inputs, QN_MAX_INPUTS, inputs),
                            list_names(b, node->outputs, QN_MAX_OUTPUTS, outputs)));
    }
    return NULL;
}

static OrtStatus *add_context(const builder *b, const qn_context *context) {
    const qn_model *m = b->model;
    if (!context->path && (context->bytes == 0 || context->bytes > INT_MAX))
        return b->api->CreateStatus(ORT_FAIL, "a context must have from 1 byte to 2 GiB");
    qn_attribute where = {"ep_cache_context", QN_TEXT, .count = (uint32_t)context->bytes,
                          .text = context->data};
    if (context->path) { // The session's options give its folder.
        const char *slash = strrchr(context->path, '/');
        where = qn_text(where.name, slash ? slash + 1 : context->path);
    }
    const qn_node node = {
        MICROSOFT ":EPContext",
        .attributes = {
            where,
            qn_int("embed_mode", !context->path),
            qn_int("main_context", 1),
            qn_text("source", "QNN"),
            qn_int("max_size", (int64_t)context->spill_fill_bytes),
            context->is_multi_soc ? qn_int("is_multi_soc_ep_context", 1) : (qn_attribute){0},
        }};
    const char **names = hl_zeroed(qn_port_count(m), sizeof *names);
    if (!names)
        return no_memory(b->api);
    OrtStatus *status =
        add_node(b, &node, context->graph_name ? context->graph_name : "context",
                 list_names(b, m->inputs.items, m->inputs.count, names),
                 list_names(b, m->outputs.items, m->outputs.count, names + m->inputs.count));
    free(names);
    return status;
}

static void name_tensors(const builder *b) {
    const qn_model *m = b->model;
    for (qn_id id = 0; id < m->tensors.count; id++) {
        b->texts[id] = qn_tensor_name(id);
        if (id && b->port_names) // Users call their ports "t1" too.
            snprintf(b->texts[id].text, sizeof b->texts[id].text, "hexlift.%u", id);
        b->names[id] = b->texts[id].text;
    }
    for (size_t i = 0; b->port_names && i < qn_port_count(m); i++)
        b->names[qn_port_at(m, i)] = b->port_names[i];
}

static OrtStatus *fill(builder *b, const qn_context *context, OrtModel **out_model) {
    static const char *const domains[] = {"", MICROSOFT, "com.ms.internal.nhwc"};
    static const int versions[] = {QN_OPSET, 1, QN_OPSET};
    const qn_model *m = b->model;
    name_tensors(b);
    QN_ORT_TRY(b->editor->CreateModel(domains, versions, HL_COUNT(domains), out_model));
    QN_ORT_TRY(b->editor->CreateGraph(&b->graph));
    QN_ORT_TRY(add_ports(b, m->inputs.items, m->inputs.count, b->editor->SetGraphInputs));
    QN_ORT_TRY(add_ports(b, m->outputs.items, m->outputs.count, b->editor->SetGraphOutputs));
    QN_ORT_TRY(context ? add_context(b, context) : add_body(b));
    return b->editor->AddGraphToModel(*out_model, b->graph);
}

OrtStatus *qn_build(const qn_runtime *runtime, const qn_model *model, const char *const *port_names,
                    const qn_context *context, OrtModel **out_model) {
    builder b = {runtime->api,
                 runtime->editor,
                 runtime->host_memory,
                 model,
                 port_names,
                 .texts = hl_zeroed(model->tensors.count, sizeof(qn_name)),
                 .names = hl_zeroed(model->tensors.count, sizeof(char *))};
    *out_model = NULL;
    OrtStatus *status = b.texts && b.names ? fill(&b, context, out_model) : no_memory(b.api);
    if (status)
        b.api->ReleaseGraph(b.graph);
    free(b.texts);
    free((void *)b.names);
    return status;
}

// CreateSessionFromModel leaves no session to ask when nodes are refused. One that starts from an
// empty model and is then edited outlives its failure, and is saved with a version of ONNX that
// older runtimes read.
OrtStatus *qn_start_session(const qn_runtime *r, OrtModel *model, const OrtSessionOptions *options,
                            OrtSession **out_session) {
    // ir_version: 11, graph {name: "g"}, opset_import {version: QN_OPSET}
    static const uint8_t empty[] = {0x08, 11, 0x3a, 3, 0x12, 1, 'g', 0x42, 2, 0x10, QN_OPSET};
    QN_ORT_TRY(r->editor->CreateModelEditorSessionFromArray(r->env, empty, sizeof empty, options,
                                                            out_session));
    QN_ORT_TRY(r->editor->ApplyModelToModelEditorSession(*out_session, model));
    return r->editor->FinalizeModelEditorSession(*out_session, options, NULL);
}
