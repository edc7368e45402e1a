#include "src/routes/qnn/ort/refusals.h"

#include "src/routes/qnn/ort/build.h"

// Sets the entries of the nodes that went to QNN, or of those that went to the CPU, to `mark`.
static OrtStatus *mark_assigned(const OrtApi *api, const OrtSession *session, bool to_qnn,
                                bool mark, bool *entries, size_t entry_count) {
    const OrtEpAssignedSubgraph *const *parts;
    size_t part_count;
    QN_ORT_TRY(api->Session_GetEpGraphAssignmentInfo(session, &parts, &part_count));
    for (size_t p = 0; p < part_count; p++) {
        const OrtEpAssignedNode *const *nodes;
        const char *provider, *name;
        size_t count;
        QN_ORT_TRY(api->EpAssignedSubgraph_GetEpName(parts[p], &provider));
        QN_ORT_TRY(api->EpAssignedSubgraph_GetNodes(parts[p], &nodes, &count));
        for (size_t i = 0; i < count && (strcmp(provider, QN_PROVIDER) == 0) == to_qnn; i++) {
            QN_ORT_TRY(api->EpAssignedNode_GetName(nodes[i], &name));
            if (qn_node_named(name) < entry_count)
                entries[qn_node_named(name)] = mark;
        }
    }
    return NULL;
}

// Whether ONNX Runtime may remove or replace such a node when it changes layouts.
static bool may_vanish(const qn_node *node) {
    return strcmp(node->op, "Transpose") == 0 || strcmp(node->op, "QuantizeLinear") == 0 ||
           strcmp(node->op, "DequantizeLinear") == 0;
}

// A node that the CPU has no kernel for is assigned to no one, so all count as refused at first.
static OrtStatus *mark(const OrtApi *api, const OrtSession *session, const qn_model *model,
                       bool doubt_all, bool *refused) {
    for (size_t i = 0; i < model->nodes.count; i++)
        refused[i] = doubt_all || !may_vanish(&model->nodes.items[i]);
    QN_ORT_TRY(mark_assigned(api, session, true, false, refused, model->nodes.count));
    return mark_assigned(api, session, false, true, refused, model->nodes.count);
}

size_t qn_mark_refused(const OrtApi *api, const OrtSession *session, const qn_model *model,
                       bool *refused) {
    for (int pass = 0; pass < 2; pass++) {
        api->ReleaseStatus(mark(api, session, model, pass == 1, refused));
        for (size_t i = 0; i < model->nodes.count; i++)
            if (refused[i])
                return i;
    }
    return SIZE_MAX;
}
