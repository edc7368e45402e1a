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
    static const char *const ops[] = {"Transpose", "Reshape",        "Squeeze",
                                      "Unsqueeze", "QuantizeLinear", "DequantizeLinear"};
    for (size_t i = 0; i < HL_COUNT(ops); i++)
        if (strcmp(node->op, ops[i]) == 0)
            return true;
    return false;
}

// A node that the CPU has no kernel for is assigned to no one, so all count as refused at first.
static OrtStatus *mark(const OrtApi *api, const OrtSession *session, const qn_model *model,
                       bool doubt_all, bool *refused) {
    for (size_t i = 0; i < model->nodes.count; i++)
        refused[i] = doubt_all || !may_vanish(&model->nodes.items[i]);
    QN_ORT_TRY(mark_assigned(api, session, true, false, refused, model->nodes.count));
    return mark_assigned(api, session, false, true, refused, model->nodes.count);
}

static bool is_about_leftovers(const char *failure) {
    return strstr(failure, "fallback to CPU EP has been explicitly disabled") ||
           strstr(failure, "Could not find an implementation") ||
           strstr(failure, "Kernel not found") || strstr(failure, "Failed to find kernel") ||
           strstr(failure, "inserted using the NHWC format");
}

// A session can start although a node was refused: ONNX Runtime then offers the op's definition in
// simpler ops, which may overflow FP16, and which become a graph of their own.
size_t qn_mark_refused(const OrtApi *api, const OrtSession *session, const char *failure,
                       const qn_model *model, bool *refused) {
    const int passes = !failure ? 1 : is_about_leftovers(failure) ? 2 : 0;
    for (int pass = 0; pass < passes; pass++) {
        api->ReleaseStatus(mark(api, session, model, pass == 1, refused));
        for (size_t i = 0; i < model->nodes.count; i++)
            if (refused[i])
                return i;
    }
    return SIZE_MAX;
}
