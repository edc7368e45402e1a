// Front ends compose freely, and rely on this: a model's layers, say, then share one RoPE table.
#include <stdlib.h>
#include <string.h>

#include "src/base/hash.h"
#include "src/rewrite/rewrite.h"

typedef struct candidate {
    const hl_graph *graph;
    hl_value value;
} candidate;

static bool computes_the_same(const void *wanted, uint32_t position) {
    const candidate *c = wanted;
    const hl_tensor *ours = hl_constant_tensor(c->graph, c->value),
                    *theirs = hl_constant_tensor(c->graph, position);
    const hl_node *node = &c->graph->nodes.items[c->value],
                  *other = &c->graph->nodes.items[position];
    if (ours && theirs)
        return hl_tensor_equal(ours, theirs);
    return memcmp(node, other, offsetof(hl_node, access)) == 0;
}

hl_status hl_share_values(hl_graph *graph, hl_error *err) {
    hl_lookup seen = {0};
    hl_value *first = hl_zeroed(graph->nodes.count, sizeof *first);
    bool ok = first != NULL;
    for (hl_value i = 0; ok && i < graph->nodes.count; i++) {
        hl_node *node = &graph->nodes.items[i];
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (node->inputs[j] != HL_NO_VALUE)
                node->inputs[j] = first[node->inputs[j]];
        first[i] = i;
        if (hl_is_access(node)) // Where it goes is not known until the plan runs.
            continue;
        const hl_tensor *tensor = hl_constant_tensor(graph, i);
        const uint64_t hash = tensor ? tensor->hash : hl_hash(0, node, offsetof(hl_node, access));
        const uint32_t earlier =
            hl_lookup_find(&seen, hash, computes_the_same, &(candidate){graph, i});
        if (earlier == HL_NOT_FOUND)
            ok = hl_lookup_add(&seen, hash, i);
        else
            first[i] = earlier;
    }
    free(first);
    free(seen.slots);
    return ok ? HL_OK : hl_fail_memory(err);
}
