#include <stdlib.h>

#include "src/rewrite/rewrite.h"

// Weights pass through several forms on the way, so each is freed after its last use.
hl_status hl_fold_constants(hl_graph *graph, hl_error *err) {
    uint32_t *uses = hl_graph_count_uses(graph);
    hl_status status = uses ? HL_OK : hl_fail_memory(err);
    for (hl_value i = 0; status == HL_OK && i < graph->nodes.count; i++) {
        const hl_node node = graph->nodes.items[i];
        if (!node.is_constant)
            continue;
        status = hl_graph_fold(graph, i, err);
        for (int j = 0; status == HL_OK && j < HL_MAX_INPUTS; j++) {
            if (node.inputs[j] != HL_NO_VALUE && --uses[node.inputs[j]] == 0) {
                hl_tensor **spent =
                    &graph->constants.items[graph->nodes.items[node.inputs[j]].offset];
                hl_tensor_destroy(*spent);
                *spent = NULL;
            }
        }
    }
    free(uses);
    return status;
}
