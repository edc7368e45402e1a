// Looking at a graph's nodes, for passes that change them in place. A NULL node matches nothing,
// so matches can be chained.
#ifndef HL_REWRITE_MATCH_H
#define HL_REWRITE_MATCH_H

#include <math.h>

#include "src/rewrite/rewrite.h"

static inline const hl_node *hl_input(const hl_graph *graph, const hl_node *node, int input) {
    return node && node->inputs[input] != HL_NO_VALUE ? &graph->nodes.items[node->inputs[input]]
                                                      : NULL;
}

static inline hl_value hl_value_of(const hl_graph *graph, const hl_node *node) {
    return (hl_value)(node - graph->nodes.items);
}

// Gives the node if it is this op on floats.
static inline const hl_node *hl_match(const hl_node *node, hl_op op, uint32_t kind) {
    return node && node->op == op && node->kind == kind && node->shape.type == HL_F32 ? node : NULL;
}

// The number of a float constant with one element, else NaN.
static inline float hl_number_of(const hl_graph *graph, const hl_node *node) {
    float number = NAN;
    if (node && node->op == HL_OP_CONSTANT && !hl_is_integer(node->shape.type) &&
        hl_shape_elements(&node->shape) == 1)
        hl_convert(&number, HL_F32, graph->constants.items[node->offset]->data, node->shape.type,
                   1);
    return number;
}

// Of a sum or product with a number, gives the other operand. A quotient counts as a product.
static inline const hl_node *hl_match_number(const hl_graph *graph, const hl_node *node,
                                             hl_binary kind, float *out_number) {
    if (kind == HL_MUL && hl_match(node, HL_OP_BINARY, HL_DIV)) {
        *out_number = 1 / hl_number_of(graph, hl_input(graph, node, 1));
        return isnormal(*out_number) ? hl_input(graph, node, 0) : NULL;
    }
    for (int side = 0; side < 2 && hl_match(node, HL_OP_BINARY, kind); side++) {
        *out_number = hl_number_of(graph, hl_input(graph, node, side));
        if (isfinite(*out_number))
            return hl_input(graph, node, 1 - side);
    }
    return NULL;
}

#endif
