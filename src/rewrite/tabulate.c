// Each elementwise node that depends on one tensor of bytes alone is also built on a constant with
// all 256 bytes. Where such a node gives bytes again, that constant twin is its table.
#include <stdlib.h>

#include "src/rewrite/rebuild.h"

typedef struct twin {
    hl_value source; // The old value whose bytes it depends on: its own, if on nothing earlier.
    hl_value sample; // A new value, or HL_NO_VALUE if there is none yet.
} twin;

static bool is_elementwise(const hl_node *node) {
    return node->op == HL_OP_UNARY || node->op == HL_OP_BINARY || node->op == HL_OP_CLAMP ||
           node->op == HL_OP_SELECT || (node->op == HL_OP_CAST && !hl_is_blocked(node->shape.type));
}

static bool is_number(const hl_node *node) {
    return node->is_constant && hl_shape_elements(&node->shape) == 1;
}

static hl_value source_of(const hl_rebuild *r, const hl_node *node) {
    hl_value source = HL_NO_VALUE;
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++) {
        const hl_value its = ((twin *)r->context)[node->inputs[i]].source;
        if (is_number(&r->old[node->inputs[i]]))
            continue;
        if (its == HL_NO_VALUE || (source != HL_NO_VALUE && its != source))
            return HL_NO_VALUE;
        source = its;
    }
    return source;
}

static hl_value sample_of(hl_rebuild *r, hl_value old) {
    twin *t = (twin *)r->context + old;
    if (is_number(&r->old[old]))
        return r->values[old];
    if (t->sample == HL_NO_VALUE) {
        uint8_t bytes[256];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)i;
        hl_shape shape = {r->old[old].shape.type, r->old[old].shape.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
        shape.dims[shape.rank - 1] = sizeof bytes;
        t->sample = hl_graph_constant(r->graph, &shape, bytes);
    }
    return t->sample;
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    hl_node node = r->old[old];
    twin *t = (twin *)r->context + old;
    const bool gives_bytes = hl_is_byte(node.shape.type);
    *t = (twin){is_elementwise(&node) && !node.is_constant ? source_of(r, &node) : HL_NO_VALUE,
                HL_NO_VALUE};
    if (t->source == HL_NO_VALUE) {
        t->source = gives_bytes ? old : HL_NO_VALUE;
        return hl_graph_add(r->graph, hl_renewed(r, old));
    }
    const bool is_one_cast = node.op == HL_OP_CAST && node.inputs[0] == t->source; // No dearer.
    for (int i = 0; i < HL_MAX_INPUTS && node.inputs[i] != HL_NO_VALUE; i++)
        node.inputs[i] = sample_of(r, node.inputs[i]);
    t->sample = hl_graph_add(r->graph, node);
    if (!gives_bytes || is_one_cast)
        return hl_graph_add(r->graph, hl_renewed(r, old));
    return hl_graph_add(
        r->graph, (hl_node){.op = HL_OP_TABLE,
                            .inputs = {r->values[t->source], HL_RESHAPE(r->graph, t->sample, 256),
                                       HL_NO_VALUE, HL_NO_VALUE}});
}

hl_status hl_tabulate(hl_graph *graph, hl_error *err) {
    twin *twins = hl_zeroed(graph->nodes.count, sizeof *twins);
    const hl_status status =
        twins ? hl_graph_rebuild(graph, visit, twins, err) : hl_fail_memory(err);
    free(twins);
    return status;
}
