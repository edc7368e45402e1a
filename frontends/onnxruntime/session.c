#include "frontends/onnxruntime/session.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "frontends/onnxruntime/bundle_node.h"
#include "frontends/onnxruntime/bundled.h"
#include "frontends/onnxruntime/dump.h"
#include "frontends/onnxruntime/partition.h"
#include "frontends/onnxruntime/precompiled.h"

static _Thread_local hl_onnx_observer next_observer;
static _Thread_local hl_fallback_fn *next_falls_back;
static _Thread_local ox_bundle_request next_request;

void hl_onnx_observe(const hl_onnx_observer *observer) {
    next_observer = observer ? *observer : (hl_onnx_observer){0};
    next_falls_back = NULL;
    next_request = (ox_bundle_request){0};
}

void hl_onnx_observe_fallback(hl_fallback_fn *falls_back) {
    next_falls_back = falls_back;
}

void hl_onnx_observe_bundle(hl_bundle **out_bundle, hl_error *why_not) {
    *out_bundle = NULL;
    fe_error_set(why_not, "the model has no node that depends on an input");
    next_request = (ox_bundle_request){out_bundle, why_not};
}

static const char *get_name(const OrtEp *base) {
    return HL_ONNX_PROVIDER;
}

static void release_partitions(OrtEp *base, OrtNodeComputeInfo **partitions, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!ox_precompiled_destroy(partitions[i]) && !ox_bundled_destroy(partitions[i]))
            ox_partition_destroy(partitions[i]);
}

static hl_status create_partition(ox_session *session, const OrtGraph *graph, const OrtNode *fused,
                                  OrtNodeComputeInfo **out_partition, OrtNode **out_node,
                                  hl_error *err) {
    return session->saving.is_on || ox_bundle_node_of(graph)
               ? ox_bundled_create(session, graph, fused, out_partition, out_node, err)
               : ox_partition_create(session, graph, fused, out_partition, err);
}

static OrtStatus *compile(OrtEp *base, const OrtGraph **graphs, const OrtNode **fused_nodes,
                          size_t count, OrtNodeComputeInfo **out_partitions,
                          OrtNode **out_context_nodes) {
    ox_session *session = (ox_session *)base;
    ox_settle_offer(session);
    session->has_compiled = true;
    if (session->status != HL_OK)
        return ox_to_ort(session->status, &session->error);
    memset((void *)out_partitions, 0, count * sizeof(OrtNodeComputeInfo *));
    if (session->saving.is_on)
        memset((void *)out_context_nodes, 0, count * sizeof(OrtNode *));
    hl_error err;
    hl_status status = HL_OK;
    // Precompiled ones go first, as where the others run may depend on them.
    for (size_t i = 0; status == HL_OK && i < count; i++)
        if (ox_precompiled_node(graphs[i]))
            status = ox_precompiled_create(session, graphs, count, i, fused_nodes[i],
                                           &out_partitions[i], &err);
    for (size_t i = 0; status == HL_OK && i < count; i++)
        if (!out_partitions[i])
            status = create_partition(session, graphs[i], fused_nodes[i], &out_partitions[i],
                                      &out_context_nodes[i], &err);
        else if (session->saving.is_on)
            status = fe_error(&err, HL_INVALID,
                              "Qualcomm's provider has compiled this model already; unset "
                              "ep.context_enable, or use the model that it was compiled from");
    if (status != HL_OK) {
        release_partitions(base, out_partitions, count);
        memset((void *)out_partitions, 0, count * sizeof(OrtNodeComputeInfo *));
    }
    for (size_t i = 0; status != HL_OK && session->saving.is_on && i < count; i++) {
        ort->ReleaseNode(out_context_nodes[i]);
        out_context_nodes[i] = NULL;
    }
    return ox_to_ort(status, &err);
}

// If nothing was compiled, this is the first chance to fail.
static OrtStatus *start_run(OrtEp *base, const OrtRunOptions *options) {
    ox_session *session = (ox_session *)base;
    pthread_mutex_lock(&session->lock);
    ox_settle_offer(session);
    pthread_mutex_unlock(&session->lock);
    if (session->status != HL_OK)
        return ox_to_ort(session->status, &session->error);
    hl_error err;
    return ox_to_ort(ox_read_run_options(session, options, &err), &err);
}

// ONNX Runtime keeps a provider's options among the session's, with the provider's name in front.
static hl_status set_options(hl_options *options, const OrtSessionOptions *source, hl_error *err) {
    static const char prefix[] = "ep." HL_ONNX_PROVIDER ".";
    OrtKeyValuePairs *entries;
    OX_TRY_ORT(ort->GetSessionOptionsConfigEntries(source, &entries), err);
    const char *const *keys, *const *values;
    size_t count;
    ort->GetKeyValuePairs(entries, &keys, &values, &count);
    hl_status status = HL_OK;
    for (size_t i = 0; status == HL_OK && i < count; i++)
        if (strncasecmp(keys[i], prefix, sizeof prefix - 1) == 0)
            status = hl_options_set(options, keys[i] + sizeof prefix - 1, values[i], err);
    ort->ReleaseKeyValuePairs(entries);
    return status;
}

// Leaves `out_text` alone if the option is not set.
static hl_status read_entry(const OrtSessionOptions *source, const char *key, char *out_text,
                            size_t room, hl_error *err) {
    int is_set = 0;
    OX_TRY_ORT(ort->HasSessionConfigEntry(source, key, &is_set), err);
    if (is_set)
        OX_TRY_ORT(ort->GetSessionConfigEntry(source, key, out_text, &room), err);
    return HL_OK;
}

static hl_status read_context_options(ox_session *session, const OrtSessionOptions *source,
                                      hl_error *err) {
    char enable[64] = "0", embed[64] = "0";
    FE_TRY(read_entry(source, "ep.context_enable", enable, sizeof enable, err));
    FE_TRY(read_entry(source, "ep.context_embed_mode", embed, sizeof embed, err));
    session->saving = (ox_saving){strcmp(enable, "1") == 0, strcmp(embed, "1") == 0, 0};
    if (session->saving.is_on && !session->saving.embeds && strcmp(embed, "0") != 0)
        return fe_error(err, HL_INVALID, "ep.context_embed_mode is '%s'; use 0 or 1", embed);
    return read_entry(source, "ep.context_file_path", session->context_file_path,
                      sizeof session->context_file_path, err);
}

static hl_status start(ox_session *session, const OrtSessionOptions *source, hl_error *err) {
    FE_TRY(hl_options_create(&session->options, err));
    FE_TRY(hl_options_load(session->options, NULL, err));
    FE_TRY(set_options(session->options, source, err));
    FE_TRY(read_context_options(session, source, err));
    if (session->observer.place_only)
        return hl_options_set(session->options, "route", hl_route_choose(session->options, NULL),
                              err);
    FE_TRY(ox_dump_prepare(hl_options_get(session->options, "dump_dir"), err));
    FE_TRY(hl_backend_create(session->options, &session->backend, err));
    if (strcmp(hl_options_get(session->options, "qnn_graph"), "whole") != 0)
        hl_backend_log(session->backend, HL_LOG_WARNING,
                       "qnn_graph has no effect on an ONNX model, as it is for ggml; unset it");
    if (session->observer.started)
        session->observer.started(session->observer.context, session->backend);
    return hl_options_set(session->options, "route", hl_backend_describe(session->backend)->route,
                          err);
}

hl_status ox_session_create(const OrtSessionOptions *options, const char *runtime_version,
                            ox_session **out_session, hl_error *err) {
    ox_session *session = *out_session = calloc(1, sizeof *session);
    if (!session)
        return fe_no_memory(err);
    session->base = (OrtEp){.ort_version_supported = ORT_API_VERSION,
                            .GetName = get_name,
                            .GetCapability = ox_get_capability,
                            .OnRunStart = start_run,
                            .Compile = compile,
                            .ReleaseNodeComputeInfos = release_partitions};
    session->observer = next_observer;
    session->falls_back = next_falls_back;
    session->request = next_request;
    next_request = (ox_bundle_request){0};
    session->fuses_once =
        strncmp(runtime_version, "1.24.", 5) == 0 && strtol(runtime_version + 5, NULL, 10) < 4;
    pthread_mutex_init(&session->lock, NULL);
    session->status = start(session, options, &session->error);
    return HL_OK;
}

void ox_session_destroy(ox_session *session) {
    ox_settle_offer(session);
    pthread_mutex_destroy(&session->lock);
    hl_backend_destroy(session->backend);
    hl_options_destroy(session->options);
    free(session);
}
