#include "src/rewrite/rebuild.h"

#include <stdlib.h>

hl_node hl_renewed(const hl_rebuild *r, hl_value old) {
    hl_node node = r->old[old];
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (node.inputs[i] != HL_NO_VALUE)
            node.inputs[i] = r->values[node.inputs[i]];
    return node;
}

hl_status hl_graph_rebuild(hl_graph *graph, hl_visit_fn *visit, void *context, hl_error *err) {
    hl_node *old = graph->nodes.items;
    hl_rebuild r = {graph, old, graph->nodes.count, hl_zeroed(graph->nodes.count, sizeof(hl_value)),
                    context};
    if (!r.values)
        return hl_fail_memory(err);
    memset(&graph->nodes, 0, sizeof graph->nodes);
    if (!HL_RESERVE(graph->nodes, r.count))
        graph->status = hl_fail_memory(&graph->error);
    for (hl_value i = 0; graph->status == HL_OK && i < r.count; i++) {
        graph->origin = old[i].origin;
        r.values[i] = visit(&r, i);
    }
    free(old);
    free(r.values);
    return hl_graph_status(graph, err);
}
