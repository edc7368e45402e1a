#include <stdlib.h>

#include "src/rewrite/rewrite.h"

hl_status hl_prune(hl_graph *graph, hl_error *err) {
    hl_node *nodes = graph->nodes.items;
    hl_value *moved_to =
        hl_zeroed(graph->nodes.count, sizeof *moved_to); // At first: 1 if it is needed.
    if (!moved_to)
        return hl_fail_memory(err);
    for (size_t i = graph->nodes.count; i-- > 0;) {
        moved_to[i] |= hl_is_store(&nodes[i]);
        for (int j = 0; moved_to[i] && j < HL_MAX_INPUTS; j++)
            if (nodes[i].inputs[j] != HL_NO_VALUE)
                moved_to[nodes[i].inputs[j]] = 1;
    }
    hl_value kept = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        if (!moved_to[i])
            continue;
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (nodes[i].inputs[j] != HL_NO_VALUE)
                nodes[i].inputs[j] = moved_to[nodes[i].inputs[j]];
        moved_to[i] = kept;
        nodes[kept++] = nodes[i];
    }
    graph->nodes.count = kept;
    free(moved_to);
    return HL_OK;
}
