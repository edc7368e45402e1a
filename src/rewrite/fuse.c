// The fused node takes the place of the later of the two, where all of its operands exist.
#include <stdlib.h>

#include "src/rewrite/match.h"

// The input of `inner` that takes the other operand of `binary`, or 0 if no kernel does both.
static int slot_for(const hl_node *binary, const hl_node *inner) {
    const bool is_norm = inner->op == HL_OP_RMS_NORM || inner->op == HL_OP_LAYER_NORM;
    if (inner->inputs[2] != HL_NO_VALUE)
        return 0;
    if (binary->kind == HL_MUL && inner->inputs[1] == HL_NO_VALUE)
        return is_norm || hl_match(inner, HL_OP_UNARY, HL_SILU) ? 1 : 0;
    return binary->kind == HL_ADD && inner->inputs[1] != HL_NO_VALUE &&
                   (inner->op == HL_OP_MATMUL || inner->op == HL_OP_LAYER_NORM)
               ? 2
               : 0;
}

static void take_over(hl_graph *graph, hl_node *later, hl_node fused) {
    graph->origins.items[later->origin].fused_into = fused.origin;
    *later = fused;
}

static void fuse_binary(hl_graph *graph, hl_node *binary, const uint32_t *uses) {
    for (int side = 0; side < 2; side++) {
        hl_node fused = *hl_input(graph, binary, side);
        const int slot = slot_for(binary, &fused);
        if (slot == 0 || uses[binary->inputs[side]] != 1 ||
            !hl_same_dims(&fused.shape, &binary->shape) ||
            hl_dim(&hl_input(graph, binary, 1 - side)->shape, -1) != hl_dim(&binary->shape, -1))
            continue;
        fused.inputs[slot] = binary->inputs[1 - side];
        if (fused.op == HL_OP_UNARY) {
            fused.op = HL_OP_BINARY;
            fused.kind = HL_SWIGLU;
        }
        take_over(graph, binary, fused);
        return;
    }
}

static void fuse_clamp(hl_graph *graph, hl_node *clamp, const uint32_t *uses) {
    hl_node conv = *hl_input(graph, clamp, 0);
    if (conv.op == HL_OP_CONV && uses[clamp->inputs[0]] == 1 && conv.low == -INFINITY &&
        conv.high == INFINITY && clamp->low <= clamp->high) {
        conv.low = clamp->low;
        conv.high = clamp->high;
        take_over(graph, clamp, conv);
    }
}

// Takes in the mask, and then the scale, of attention's scores.
static void fuse_softmax(hl_graph *graph, hl_node *softmax, const uint32_t *uses) {
    const hl_node *sum = hl_match(hl_input(graph, softmax, 0), HL_OP_BINARY, HL_ADD);
    for (int side = 0; sum && uses[hl_value_of(graph, sum)] == 1 && side < 2; side++) {
        if (softmax->real == 1 && softmax->inputs[1] == HL_NO_VALUE &&
            hl_same_dims(&hl_input(graph, sum, side)->shape, &sum->shape)) {
            softmax->inputs[0] = sum->inputs[side];
            softmax->inputs[1] = sum->inputs[1 - side];
            graph->origins.items[sum->origin].fused_into = softmax->origin;
        }
    }
    float scale;
    const hl_node *product = hl_input(graph, softmax, 0),
                  *x = hl_match_number(graph, product, HL_MUL, &scale);
    if (x && softmax->real == 1 && uses[softmax->inputs[0]] == 1 && scale > 0) {
        softmax->inputs[0] = hl_value_of(graph, x);
        softmax->real = scale;
        graph->origins.items[product->origin].fused_into = softmax->origin;
    }
}

hl_status hl_fuse(hl_graph *graph, hl_error *err) {
    uint32_t *uses = hl_graph_count_uses(graph);
    if (!uses)
        return hl_fail_memory(err);
    for (hl_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++) {
        if (node->op == HL_OP_BINARY && node->shape.type == HL_F32)
            fuse_binary(graph, node, uses);
        else if (node->op == HL_OP_CLAMP)
            fuse_clamp(graph, node, uses);
        else if (node->op == HL_OP_SOFTMAX)
            fuse_softmax(graph, node, uses);
    }
    free(uses);
    return HL_OK;
}
