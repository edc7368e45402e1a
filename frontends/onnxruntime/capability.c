// Telling ONNX Runtime which nodes the provider takes, and telling the user which it does not.
#include "frontends/onnxruntime/capability.h"

#include <string.h>

#include "frontends/onnxruntime/bundling.h"
#include "frontends/onnxruntime/qnn_context.h"
#include "frontends/onnxruntime/session.h"
#include "hexlift/report.h"

// The node that the option `strict` objects to, if there is one.
static const ox_node *strict_offender(const ox_session *session) {
    const ox_offer *offer = &session->offer;
    if (session->observer.place_only ||
        strcmp(hl_options_get(session->options, "strict"), "true") != 0)
        return NULL;
    for (size_t i = 0; i < offer->model.node_count; i++)
        if (offer->placements[i].reason && !offer->placements[i].follows)
            return &offer->model.nodes[i];
    return NULL;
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

static void withdraw(ox_offer *offer) {
    ox_model_release(&offer->model);
    *offer = (ox_offer){0};
}

void ox_settle_offer(ox_session *session) {
    ox_offer *offer = &session->offer;
    if (offer->placements && session->status == HL_OK) {
        for (size_t i = 0; i < offer->model.node_count; i++)
            if (!offer->model.nodes[i].taken)
                announce(session, &offer->model.nodes[i], offer->placements[i].reason);
        const ox_node *node = strict_offender(session);
        if (node)
            session->status =
                fe_error(&session->error, HL_UNSUPPORTED,
                         "strict is set, and %s '%.200s' cannot run on the NPU: %s", node->op_name,
                         node->name, offer->placements[ox_node_index(&offer->model, node)].reason);
    }
    withdraw(offer);
}

static OrtStatus *claim(OrtEpGraphSupportInfo *support, const OrtNode *const *nodes, size_t count) {
    // A precompiled graph has its weights already, and takes all of its inputs at each run.
    const OrtNodeFusionOptions options = {ORT_API_VERSION,
                                          .drop_constant_initializers = !ox_is_precompiled(*nodes)};
    return ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, nodes, count, &options);
}

static bool joins_stage(const ox_node *node, const ox_placement *placement) {
    return !placement->reason && !node->taken && !node->is_precompiled;
}

// Sorts the accepted nodes by stage, by counting, and claims each stage, and each precompiled node.
static hl_status claim_stages(ox_model *model, const ox_placement *placements,
                              OrtEpGraphSupportInfo *support, hl_error *err) {
    const size_t count = model->node_count;
    size_t *ends = fe_arena_take(&model->arena, count + 1, sizeof *ends);
    const OrtNode **sorted = fe_arena_take(&model->arena, count, sizeof(OrtNode *));
    if (!ends || !sorted)
        return fe_no_memory(err);
    for (size_t i = 0; i < count; i++)
        ends[placements[i].stage + 1] += joins_stage(&model->nodes[i], &placements[i]);
    for (size_t stage = 1; stage < count; stage++)
        ends[stage] += ends[stage - 1];
    for (size_t i = 0; i < count; i++)
        if (joins_stage(&model->nodes[i], &placements[i]))
            sorted[ends[placements[i].stage]++] = model->sources[i];
    for (size_t stage = 0, first = 0; stage < count; first = ends[stage++])
        if (ends[stage] > first)
            OX_TRY_ORT(claim(support, sorted + first, ends[stage] - first), err);
    for (size_t i = 0; i < count; i++)
        if (model->nodes[i].is_precompiled && !placements[i].reason && !model->nodes[i].taken)
            OX_TRY_ORT(claim(support, &model->sources[i], 1), err);
    return HL_OK;
}

// ONNX Runtime inlines a function of the model only if no provider has claimed it.
static bool may_be_function(const ox_node *node) {
    return strchr(node->op_name, '.') && strncmp(node->op_name, "ai.onnx.", 8) != 0 &&
           strncmp(node->op_name, "com.microsoft.", 14) != 0;
}

// Any one node will do, so that compiling it can fail the session.
static OrtStatus *claim_to_fail(const ox_session *session, OrtEpGraphSupportInfo *support) {
    const ox_model *model = &session->offer.model;
    for (size_t i = 0; model->nodes && i < model->node_count; i++) {
        const ox_node *node = &model->nodes[i];
        if (!node->taken && (session->status != HL_OK || !may_be_function(node)))
            return claim(support, &model->sources[i], 1);
    }
    return NULL;
}

// Whether this offer is the last word, although nothing will be compiled for it.
static bool is_final_refusal(const ox_offer *offer) {
    for (size_t i = 0; i < offer->model.node_count; i++) {
        const ox_node *node = &offer->model.nodes[i];
        if (!node->taken && (!offer->placements[i].reason || may_be_function(node)))
            return false;
    }
    return true;
}

typedef struct nesting {
    bool in_body, in_sequence_map;
} nesting;

static hl_status read_nesting(const OrtGraph *graph, nesting *out, hl_error *err) {
    *out = (nesting){0};
    while (graph) {
        const OrtNode *parent;
        const char *op;
        OX_TRY_ORT(ort->Graph_GetParentNode(graph, &parent), err);
        if (!parent)
            break;
        OX_TRY_ORT(ort->Node_GetOperatorType(parent, &op), err);
        OX_TRY_ORT(ort->Node_GetGraph(parent, &graph), err);
        out->in_body = true;
        out->in_sequence_map |= strcmp(op, "SequenceMap") == 0;
    }
    return HL_OK;
}

static hl_status make_offer(ox_session *session, const OrtGraph *graph, hl_error *err) {
    nesting where;
    FE_TRY(read_nesting(graph, &where, err));
    // ONNX Runtime rewrites a SequenceMap as a Loop, which it cannot do once the body has fused
    // nodes. It then asks about the Loop's body.
    if (where.in_sequence_map)
        return HL_OK;
    FE_TRY(ox_model_read(&session->offer.model, graph, NULL, err));
    if (session->status != HL_OK)
        return HL_OK;
    const char *refusal =
        session->fuses_once && (where.in_body || session->has_compiled)
            ? "it is in the body of another node, which needs ONNX Runtime 1.24.4 or later"
            : NULL;
    if (session->saving.is_on && where.in_body)
        refusal = "it is in the body of another node, where ONNX Runtime saves no EPContext; the "
                  "saved model keeps it as it is, and runs it on the NPU";
    FE_TRY(ox_place(&session->offer.model, session->options, refusal, &session->offer.placements,
                    err));
    if (session->request.bundle && !where.in_body)
        ox_hand_over(session, graph);
    return HL_OK;
}

OrtStatus *ox_get_capability(OrtEp *base, const OrtGraph *graph, OrtEpGraphSupportInfo *support) {
    ox_session *session = (ox_session *)base;
    ox_offer *offer = &session->offer;
    withdraw(offer);
    hl_error err;
    hl_status status = make_offer(session, graph, &err);
    const bool stands = status == HL_OK && offer->placements && !strict_offender(session);
    if (stands)
        status = claim_stages(&offer->model, offer->placements, support, &err);
    if (status != HL_OK && session->status == HL_OK) {
        session->status = status;
        session->error = err;
    }
    if (!stands || status != HL_OK)
        return claim_to_fail(session, support);
    if (is_final_refusal(offer))
        ox_settle_offer(session);
    return NULL;
}
