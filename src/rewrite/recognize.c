// The function takes the place of the last node that spells it. The others go if nothing else
// needs them.
#include "src/rewrite/match.h"
#include "wire/commands.h"

// Exporters write constants with as few as five digits.
static const hl_node *with_number(const hl_graph *graph, const hl_node *node, hl_binary kind,
                                  float wanted) {
    float number;
    const hl_node *other = hl_match_number(graph, node, kind, &number);
    return other && fabsf(number - wanted) <= 2e-5f * wanted ? other : NULL;
}

static void replace(const hl_graph *graph, hl_node *node, hl_op op, uint32_t kind, const hl_node *x,
                    float real) {
    *node = (hl_node){.op = op,
                      .kind = kind,
                      .inputs = {hl_value_of(graph, x), HL_NO_VALUE, HL_NO_VALUE, HL_NO_VALUE},
                      .shape = node->shape,
                      .real = real,
                      .origin = node->origin};
}

// The x of 1 + erf(x / sqrt(2)).
static const hl_node *gate_of(const hl_graph *graph, const hl_node *node) {
    const hl_node *erf = hl_match(with_number(graph, node, HL_ADD, 1), HL_OP_UNARY, HL_ERF);
    return with_number(graph, hl_input(graph, erf, 0), HL_MUL, (float)M_SQRT1_2);
}

// The x of a * b, if that is GELU: the product of x, its gate and a half, in any order.
static const hl_node *gelu_of(const hl_graph *graph, const hl_node *a, const hl_node *b) {
    const hl_node *half_of_a = with_number(graph, a, HL_MUL, 0.5f);
    if (half_of_a && gate_of(graph, b) == half_of_a)
        return half_of_a;
    return gate_of(graph, half_of_a) == b ? b : NULL;
}

static bool find_activation(const hl_graph *graph, hl_node *node) {
    const hl_node *halved = hl_match(with_number(graph, node, HL_MUL, 0.5f), HL_OP_BINARY, HL_MUL);
    for (int side = 0; side < 2; side++) {
        const hl_node *a = hl_input(graph, node, side), *b = hl_input(graph, node, 1 - side);
        const hl_node *x = hl_input(graph, halved, side);
        if (node->kind == HL_MUL && hl_input(graph, hl_match(b, HL_OP_UNARY, HL_SIGMOID), 0) == a) {
            replace(graph, node, HL_OP_UNARY, HL_SILU, a, 0);
            return true;
        }
        if (!x || gate_of(graph, hl_input(graph, halved, 1 - side)) != x)
            x = node->kind == HL_MUL ? gelu_of(graph, a, b) : NULL;
        if (x) {
            replace(graph, node, HL_OP_UNARY, HL_GELU, x, 0);
            return true;
        }
    }
    return false;
}

// The x of a mean along the last axis.
static const hl_node *averaged(const hl_graph *graph, const hl_node *node) {
    return hl_match(node, HL_OP_REDUCE, HL_MEAN) && node->axis + 1 == node->shape.rank
               ? hl_input(graph, node, 0)
               : NULL;
}

static const hl_node *squared(const hl_graph *graph, const hl_node *node) {
    const bool is_square =
        (hl_match(node, HL_OP_BINARY, HL_MUL) && node->inputs[0] == node->inputs[1]) ||
        (hl_match(node, HL_OP_BINARY, HL_POW) &&
         hl_number_of(graph, hl_input(graph, node, 1)) == 2);
    return is_square ? hl_input(graph, node, 0) : NULL;
}

// Replaces `node`, which is x / root, if the root is that of mean(x^2) + epsilon.
static bool find_norm(const hl_graph *graph, hl_node *node, const hl_node *x, const hl_node *root) {
    float epsilon = 0;
    const hl_node *mean = hl_match_number(
        graph, hl_input(graph, hl_match(root, HL_OP_UNARY, HL_SQRT), 0), HL_ADD, &epsilon);
    if (squared(graph, averaged(graph, mean)) != x || signbit(epsilon) ||
        hl_dim(&x->shape, -1) > HL_WIRE_MAX_REDUCED)
        return false;
    const hl_node *uncentred = hl_input(graph, hl_match(x, HL_OP_BINARY, HL_SUB), 0);
    if (uncentred && averaged(graph, hl_input(graph, x, 1)) == uncentred)
        replace(graph, node, HL_OP_LAYER_NORM, 0, uncentred, epsilon);
    else
        replace(graph, node, HL_OP_RMS_NORM, 0, x, epsilon);
    return true;
}

static const hl_node *inverted(const hl_graph *graph, const hl_node *node) {
    return hl_match(node, HL_OP_BINARY, HL_DIV) &&
                   hl_number_of(graph, hl_input(graph, node, 0)) == 1
               ? hl_input(graph, node, 1)
               : NULL;
}

hl_status hl_recognize(hl_graph *graph, hl_error *err) {
    for (hl_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++) {
        if (!hl_match(node, HL_OP_BINARY, HL_MUL) && !hl_match(node, HL_OP_BINARY, HL_DIV))
            continue;
        const hl_node *a = hl_input(graph, node, 0), *b = hl_input(graph, node, 1);
        if (find_activation(graph, node))
            continue;
        if (node->kind == HL_DIV)
            find_norm(graph, node, a, b);
        else if (!find_norm(graph, node, a, inverted(graph, b)))
            find_norm(graph, node, b, inverted(graph, a));
    }
    return HL_OK;
}
