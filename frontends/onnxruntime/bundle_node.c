#include "frontends/onnxruntime/bundle_node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "frontends/onnxruntime/qnn_context.h"

// Protocol buffers end at 2 GiB, and the rest of the model needs room too.
enum { LARGEST_EMBEDDED = INT32_MAX - (1 << 20) };

size_t ox_count_ports(const hl_bundle *bundle, const hl_port *(*get)(const hl_bundle *, size_t)) {
    size_t count = 0;
    while (get(bundle, count))
        count++;
    return count;
}

const OrtNode *ox_bundle_node_of(const OrtGraph *graph) {
    const OrtNode *node = ox_only_node(graph);
    return node && ox_is_context_of(node, HL_ONNX_PROVIDER) ? node : NULL;
}

hl_status ox_bundle_node_read(const ox_session *session, const OrtGraph *graph,
                              hl_bundle **out_bundle, hl_error *err) {
    const OrtNode *node = ox_bundle_node_of(graph);
    const char *name;
    *out_bundle = NULL;
    OX_TRY_ORT(ort->Node_GetName(node, &name), err);
    fe_arena arena = {0};
    hl_precompiled payload = {0};
    hl_error cause;
    hl_status status =
        ox_read_context(&arena, graph, node, session->context_file_path, &payload, &cause);
    if (status == HL_OK)
        status = payload.context_path
                     ? hl_bundle_load(payload.context_path, out_bundle, &cause)
                     : hl_bundle_decode(payload.context, payload.context_bytes, out_bundle, &cause);
    fe_arena_release(&arena);
    return status == HL_OK ? HL_OK
                           : fe_error(err, status, "EPContext '%.100s': %s", name, cause.message);
}

// The file goes beside the saved model, which unless it is named is the source's with "_ctx".
static hl_status save_beside(ox_session *session, const OrtGraph *graph, const hl_bundle *bundle,
                             char path[PATH_MAX], hl_error *err) {
    const char *model = session->context_file_path, *suffix = *model ? "" : "_ctx";
    if (!*model)
        OX_TRY_ORT(ort->Graph_GetModelPath(graph, &model), err);
    if (!*model)
        return fe_error(err, HL_INVALID,
                        "a bundle needs a folder to go to; set ep.context_file_path, or set "
                        "ep.context_embed_mode to 1");
    size_t stem = strlen(model);
    if (stem > 5 && strcasecmp(model + stem - 5, ".onnx") == 0)
        stem -= 5;
    if (snprintf(path, PATH_MAX, "%.*s%s_%zu.hxl", (int)stem, model, suffix,
                 session->saving.files++) >= PATH_MAX)
        return fe_error(err, HL_INVALID, "ep.context_file_path is too long");
    return hl_bundle_save(bundle, path, err);
}

static OrtStatus *create_node(const char *name, const char *const *values, size_t inputs,
                              size_t outputs, int64_t embed_mode, const void *payload, size_t bytes,
                              OrtNode **out_node) {
    const struct {
        const char *name;
        const void *data;
        size_t length;
        OrtOpAttrType type;
    } fields[] = {
        {"source", HL_ONNX_PROVIDER, strlen(HL_ONNX_PROVIDER), ORT_OP_ATTR_STRING},
        {"ep_sdk_version", hl_version(), strlen(hl_version()), ORT_OP_ATTR_STRING},
        {"partition_name", name, strlen(name), ORT_OP_ATTR_STRING},
        {"embed_mode", &embed_mode, 1, ORT_OP_ATTR_INT},
        {"ep_cache_context", payload, bytes, ORT_OP_ATTR_STRING},
    };
    OrtOpAttr *attributes[FE_COUNT(fields)] = {0};
    OrtStatus *status = NULL;
    for (size_t i = 0; !status && i < FE_COUNT(fields); i++)
        status = ort->CreateOpAttr(fields[i].name, fields[i].data, (int)fields[i].length,
                                   fields[i].type, &attributes[i]);
    if (!status)
        status = ort->GetModelEditorApi()->CreateNode("EPContext", "com.microsoft", name, values,
                                                      inputs, values + inputs, outputs, attributes,
                                                      FE_COUNT(fields), out_node);
    for (size_t i = 0; status && i < FE_COUNT(fields); i++)
        ort->ReleaseOpAttr(attributes[i]);
    return status;
}

static hl_status write_named(ox_session *session, const OrtGraph *graph, const char *name,
                             const hl_bundle *bundle, const char *const *names, OrtNode **out_node,
                             hl_error *err) {
    const size_t inputs = ox_count_ports(bundle, hl_bundle_input),
                 outputs = ox_count_ports(bundle, hl_bundle_output);
    if (!session->saving.embeds) {
        char path[PATH_MAX];
        FE_TRY(save_beside(session, graph, bundle, path, err));
        const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
        return ox_from_ort(
            create_node(name, names, inputs, outputs, 0, file, strlen(file), out_node), err);
    }
    void *data;
    size_t bytes;
    FE_TRY(hl_bundle_encode(bundle, &data, &bytes, err));
    const hl_status status =
        bytes > LARGEST_EMBEDDED
            ? fe_error(err, HL_UNSUPPORTED,
                       "a bundle of 2 GiB cannot be embedded; set ep.context_embed_mode to 0")
            : ox_from_ort(create_node(name, names, inputs, outputs, 1, data, bytes, out_node), err);
    free(data);
    return status;
}

hl_status ox_bundle_node_write(ox_session *session, const OrtGraph *graph, const OrtNode *fused,
                               const hl_bundle *bundle, const ox_value *const *values,
                               OrtNode **out_node, hl_error *err) {
    const char *name;
    OX_TRY_ORT(ort->Node_GetName(fused, &name), err);
    const size_t count =
        ox_count_ports(bundle, hl_bundle_input) + ox_count_ports(bundle, hl_bundle_output);
    const char **names = calloc(count + 1, sizeof *names);
    if (!names)
        return fe_no_memory(err);
    for (size_t i = 0; i < count; i++)
        names[i] = values[i] ? values[i]->name : "";
    const hl_status status = write_named(session, graph, name, bundle, names, out_node, err);
    free(names);
    return status;
}
