// Front ends compose freely, and rely on this: a model's layers, say, then share one RoPE table.
#include <stdlib.h>
#include <string.h>

#include "src/base/hash.h"
#include "src/rewrite/rewrite.h"

typedef struct candidate {
    const hl_graph *graph;
    const hl_node *node;
} candidate;

// The bytes that decide a node's value, beyond its op and shape.
static const void *essence(const hl_graph *graph, const hl_node *node, size_t *out_bytes) {
    const bool constant = node->op == HL_OP_CONSTANT;
    *out_bytes = constant ? hl_shape_bytes(&node->shape) : offsetof(hl_node, access);
    return constant ? graph->constants.items + node->offset : (const void *)node;
}

static bool computes_the_same(const void *wanted, uint32_t position) {
    const candidate *c = wanted;
    const hl_node *other = &c->graph->nodes.items[position];
    size_t bytes;
    if (other->op != c->node->op || other->shape.type != c->node->shape.type ||
        !hl_same_dims(&other->shape, &c->node->shape))
        return false;
    const void *theirs = essence(c->graph, other, &bytes);
    return memcmp(theirs, essence(c->graph, c->node, &bytes), bytes) == 0;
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
        size_t bytes;
        const void *data = essence(graph, node, &bytes);
        const uint64_t hash = hl_hash(0, data, bytes);
        const uint32_t earlier =
            hl_lookup_find(&seen, hash, computes_the_same, &(candidate){graph, node});
        if (earlier == HL_NOT_FOUND)
            ok = hl_lookup_add(&seen, hash, i);
        else
            first[i] = earlier;
    }
    free(first);
    free(seen.slots);
    return ok ? HL_OK : hl_fail_memory(err);
}
