// Which loads and stores touch the same memory. A plan depends on that, but not on where they are.
#include <stdlib.h>

#include "src/graph/graph.h"

typedef struct span {
    uintptr_t buffer;
    uint64_t begin, end;
    hl_node *node;
} span;

static int by_address(const void *left, const void *right) {
    const span *a = left, *b = right;
    if (a->buffer != b->buffer)
        return a->buffer < b->buffer ? -1 : 1;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static bool same_weights(const span *a, const span *b) {
    return a->node->op == HL_OP_LOAD && a->node->kind == 1 && a->begin == b->begin &&
           a->node->shape.type == b->node->shape.type &&
           hl_same_dims(&a->node->shape, &b->node->shape);
}

// A group is named after its first access, which does not depend on any address.
static void name_group(const span *group, size_t count) {
    uint32_t alias = UINT32_MAX;
    bool only_weights = true;
    for (size_t i = 0; i < count; i++) {
        alias = hl_min_u32(alias, group[i].node->access);
        only_weights &= same_weights(&group[i], &group[0]);
    }
    for (size_t i = 0; i < count; i++) {
        group[i].node->alias = alias;
        group[i].node->kind = only_weights;
    }
}

static bool can_read_packed(const hl_node *user, int input) {
    return hl_is_matmul(user) ? input == 1 : user->op == HL_OP_GATHER_ROWS && input == 0;
}

static void unmark_other_uses(hl_graph *graph) {
    for (const hl_node *user = graph->nodes.items; user < graph->nodes.items + graph->nodes.count;
         user++) {
        for (int i = 0; i < HL_MAX_INPUTS; i++) {
            hl_node *used =
                user->inputs[i] != HL_NO_VALUE ? &graph->nodes.items[user->inputs[i]] : NULL;
            if (used && used->op == HL_OP_LOAD && !can_read_packed(user, i))
                used->kind = 0;
        }
    }
}

hl_status hl_graph_find_aliases(hl_graph *graph, hl_error *err) {
    span *spans = hl_zeroed(graph->accesses.count, sizeof *spans);
    if (!spans)
        return hl_fail_memory(err);
    unmark_other_uses(graph);
    size_t count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        hl_node *node = &graph->nodes.items[i];
        if (!hl_is_access(node))
            continue;
        const hl_access *access = &graph->accesses.items[node->access];
        spans[count++] =
            (span){(uintptr_t)access->buffer, access->offset, access->offset + access->bytes, node};
    }
    qsort(spans, count, sizeof *spans, by_address);
    for (size_t first = 0, next = 0; first < count; first = next) {
        uint64_t end = spans[first].end;
        for (; next < count && spans[next].buffer == spans[first].buffer && spans[next].begin < end;
             next++)
            end = spans[next].end > end ? spans[next].end : end;
        name_group(spans + first, next - first);
    }
    free(spans);
    return HL_OK;
}
