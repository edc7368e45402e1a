#include "frontends/onnxruntime/session.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "frontends/onnxruntime/dump.h"
#include "frontends/onnxruntime/partition.h"
#include "frontends/onnxruntime/place.h"
#include "hexlift/report.h"

static _Thread_local hl_onnx_observer next_observer;

void hl_onnx_observe(const hl_onnx_observer *observer) {
    next_observer = observer ? *observer : (hl_onnx_observer){0};
}

static const char *get_name(const OrtEp *base) {
    return HL_ONNX_PROVIDER;
}

static hl_status check_strict(const ox_session *session, const ox_model *model,
                              const ox_placement *placements, hl_error *err) {
    if (session->observer.place_only ||
        strcmp(hl_options_get(session->options, "strict"), "true") != 0)
        return HL_OK;
    for (size_t i = 0; i < model->node_count; i++)
        if (placements[i].reason && !placements[i].follows)
            return ox_error(err, HL_UNSUPPORTED,
                            "strict is set, and %s '%.200s' cannot run on the NPU: %s",
                            model->nodes[i].op_name, model->nodes[i].name, placements[i].reason);
    return HL_OK;
}

static void announce(const ox_session *session, const ox_node *node, const char *reason) {
    const hl_onnx_observer *observer = &session->observer;
    if (reason && session->backend)
        hl_report_declined(session->backend, node->name, node->op_name, reason);
    if (observer->placed)
        observer->placed(observer->context, node->name, node->op_name, reason);
    hl_error warning;
    if (!ox_find_warning(node, &warning))
        return;
    if (observer->warned)
        observer->warned(observer->context, node->name, node->op_name, warning.message);
    else if (session->backend)
        hl_backend_log(session->backend, HL_LOG_WARNING, "%s '%s': %s", node->op_name, node->name,
                       warning.message);
}

static OrtStatus *claim(OrtEpGraphSupportInfo *support, const OrtNode *const *nodes, size_t count) {
    const OrtNodeFusionOptions options = {ORT_API_VERSION, .drop_constant_initializers = true};
    return ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, nodes, count, &options);
}

// Sorts the accepted nodes by stage, by counting, and claims each stage.
static hl_status claim_stages(ox_model *model, const ox_placement *placements,
                              OrtEpGraphSupportInfo *support, hl_error *err) {
    const size_t count = model->node_count;
    size_t *ends = ox_arena_take(&model->arena, count + 1, sizeof *ends);
    const OrtNode **sorted = ox_arena_take(&model->arena, count, sizeof(OrtNode *));
    if (!ends || !sorted)
        return ox_no_memory(err);
    for (size_t i = 0; i < count; i++)
        ends[placements[i].stage + 1] += !placements[i].reason && !model->nodes[i].taken;
    for (size_t stage = 1; stage < count; stage++)
        ends[stage] += ends[stage - 1];
    for (size_t i = 0; i < count; i++)
        if (!placements[i].reason && !model->nodes[i].taken)
            sorted[ends[placements[i].stage]++] = model->sources[i];
    for (size_t stage = 0, first = 0; stage < count; first = ends[stage++])
        if (ends[stage] > first)
            OX_TRY_ORT(claim(support, sorted + first, ends[stage] - first), err);
    return HL_OK;
}

static hl_status place(const ox_session *session, ox_model *model, OrtEpGraphSupportInfo *support,
                       hl_error *err) {
    const char *route = session->backend ? hl_backend_describe(session->backend)->route
                                         : hl_options_get(session->options, "route");
    ox_placement *placements;
    OX_TRY(ox_place(model, route, &placements, err));
    for (size_t i = 0; i < model->node_count; i++)
        if (!model->nodes[i].taken)
            announce(session, &model->nodes[i], placements[i].reason);
    OX_TRY(check_strict(session, model, placements, err));
    return claim_stages(model, placements, support, err);
}

// ONNX Runtime rewrites a SequenceMap as a Loop, which it cannot do once the body has fused nodes.
// It then asks about the Loop's body.
static hl_status check_settled(const OrtGraph *graph, bool *out_settled, hl_error *err) {
    for (*out_settled = true; graph && *out_settled;) {
        const OrtNode *parent;
        const char *op;
        OX_TRY_ORT(ort->Graph_GetParentNode(graph, &parent), err);
        if (!parent)
            break;
        OX_TRY_ORT(ort->Node_GetOperatorType(parent, &op), err);
        OX_TRY_ORT(ort->Node_GetGraph(parent, &graph), err);
        *out_settled = strcmp(op, "SequenceMap") != 0;
    }
    return HL_OK;
}

// After a failure, any one node is claimed, so that compiling it can fail the session.
static OrtStatus *get_capability(OrtEp *base, const OrtGraph *graph,
                                 OrtEpGraphSupportInfo *support) {
    ox_session *session = (ox_session *)base;
    ox_model model = {0};
    hl_error err;
    bool settled;
    hl_status status = check_settled(graph, &settled, &err);
    if (status == HL_OK && !settled)
        return NULL;
    if (status == HL_OK)
        status = ox_model_read(&model, graph, NULL, &err);
    if (status == HL_OK && session->status == HL_OK)
        status = place(session, &model, support, &err);
    if (status != HL_OK && session->status == HL_OK) {
        session->status = status;
        session->error = err;
    }
    size_t node = 0;
    while (model.nodes && node < model.node_count && model.nodes[node].taken)
        node++;
    OrtStatus *result = NULL;
    if (session->status != HL_OK && model.nodes && node < model.node_count)
        result = claim(support, &model.sources[node], 1);
    ox_model_release(&model);
    return result;
}

static void release_partitions(OrtEp *base, OrtNodeComputeInfo **partitions, size_t count) {
    for (size_t i = 0; i < count; i++)
        ox_partition_destroy(partitions[i]);
}

static OrtStatus *compile(OrtEp *base, const OrtGraph **graphs, const OrtNode **fused_nodes,
                          size_t count, OrtNodeComputeInfo **out_partitions,
                          OrtNode **out_context_nodes) {
    ox_session *session = (ox_session *)base;
    if (session->status != HL_OK)
        return ox_to_ort(session->status, &session->error);
    for (size_t i = 0; i < count; i++) {
        hl_error err;
        const hl_status status =
            ox_partition_create(session, graphs[i], fused_nodes[i], &out_partitions[i], &err);
        if (status != HL_OK) {
            release_partitions(base, out_partitions, i);
            memset((void *)out_partitions, 0, count * sizeof(OrtNodeComputeInfo *));
            return ox_to_ort(status, &err);
        }
    }
    return NULL;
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

static hl_status start(ox_session *session, const OrtSessionOptions *source, hl_error *err) {
    OX_TRY(hl_options_create(&session->options, err));
    OX_TRY(hl_options_load(session->options, NULL, err));
    OX_TRY(set_options(session->options, source, err));
    if (session->observer.place_only)
        return HL_OK;
    OX_TRY(ox_dump_prepare(hl_options_get(session->options, "dump_dir"), err));
    OX_TRY(hl_backend_create(session->options, &session->backend, err));
    if (session->observer.started)
        session->observer.started(session->observer.context, session->backend);
    return HL_OK;
}

hl_status ox_session_create(const OrtSessionOptions *options, ox_session **out_session,
                            hl_error *err) {
    ox_session *session = *out_session = calloc(1, sizeof *session);
    if (!session)
        return ox_no_memory(err);
    session->base = (OrtEp){.ort_version_supported = ORT_API_VERSION,
                            .GetName = get_name,
                            .GetCapability = get_capability,
                            .Compile = compile,
                            .ReleaseNodeComputeInfos = release_partitions};
    session->observer = next_observer;
    session->status = start(session, options, &session->error);
    return HL_OK;
}

void ox_session_destroy(ox_session *session) {
    hl_backend_destroy(session->backend);
    hl_options_destroy(session->options);
    free(session);
}
