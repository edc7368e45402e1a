#include <stdlib.h>

#include "src/rewrite/rewrite.h"

// Makes `fused` from a binary op, its operand `inner` and its `other` one, if a kernel does both.
static bool combine(const hl_node *binary, const hl_node *inner, hl_value other, hl_node *fused) {
    *fused = *inner;
    if (binary->kind == HL_MUL && inner->op == HL_OP_UNARY && inner->kind == HL_SILU) {
        fused->op = HL_OP_BINARY;
        fused->kind = HL_SWIGLU;
        fused->inputs[1] = other;
        return true;
    }
    const int slot = binary->kind == HL_MUL && inner->op == HL_OP_RMS_NORM ? 1
                     : binary->kind == HL_ADD && inner->op == HL_OP_MATMUL ? 2
                                                                           : 0;
    if (slot == 0 || inner->inputs[slot] != HL_NO_VALUE)
        return false;
    fused->inputs[slot] = other;
    return true;
}

// The fused node takes the binary op's place, where both of its operands exist.
static void fuse_binary(hl_graph *graph, hl_node *binary, const uint32_t *uses) {
    for (int side = 0; side < 2; side++) {
        const hl_value value = binary->inputs[side], other = binary->inputs[1 - side];
        const hl_node *inner = &graph->nodes.items[value];
        hl_node fused;
        if (uses[value] == 1 && hl_same_dims(&inner->shape, &binary->shape) &&
            hl_dim(hl_graph_shape(graph, other), -1) == hl_dim(&binary->shape, -1) &&
            combine(binary, inner, other, &fused)) {
            graph->origins.items[binary->origin].fused_into = fused.origin;
            *binary = fused;
            return;
        }
    }
}

hl_status hl_fuse(hl_graph *graph, hl_error *err) {
    uint32_t *uses = hl_graph_count_uses(graph);
    if (!uses)
        return hl_fail_memory(err);
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i].op == HL_OP_BINARY)
            fuse_binary(graph, &graph->nodes.items[i], uses);
    free(uses);
    return HL_OK;
}
