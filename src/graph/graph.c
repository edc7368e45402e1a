// Graphs as wholes: their lifetime, comparison and verification.
#include "src/graph/graph.h"

#include <stdlib.h>
#include <string.h>

#include "src/graph/op.h"

_Static_assert(sizeof(hl_node) ==
                   2 * 4 + 4 * HL_MAX_INPUTS + (8 + 8 * HL_MAX_RANK) + 8 * HL_MAX_RANK + 8 + 4 * 4,
               "a node has no padding");

hl_status hl_graph_create(hl_graph **out_graph, hl_error *err) {
    *out_graph = calloc(1, sizeof **out_graph);
    return *out_graph ? HL_OK : hl_fail_memory(err);
}

void hl_graph_destroy(hl_graph *graph) {
    if (!graph)
        return;
    free(graph->nodes.items);
    free(graph->accesses.items);
    free(graph->origins.items);
    free(graph->constants.items);
    free(graph->text.items);
    free(graph);
}

hl_status hl_graph_status(const hl_graph *graph, hl_error *err) {
    if (graph->status != HL_OK && err)
        *err = graph->error;
    return graph->status;
}

const hl_shape *hl_graph_shape(const hl_graph *graph, hl_value value) {
    return value < graph->nodes.count ? &graph->nodes.items[value].shape : NULL;
}

void hl_blame(const hl_graph *graph, uint32_t origin, hl_error *err) {
    if (origin < graph->origins.count && *hl_origin_name(graph, origin))
        hl_error_prefix(err, "%s '%s'", hl_origin_op(graph, origin), hl_origin_name(graph, origin));
}

#define BYTES(array) ((array).count * sizeof *(array).items)
#define COPY(to, from) HL_APPEND(to, (from).items, (from).count)
#define EQUAL(a, b) \
    ((a).count == (b).count && ((a).count == 0 || memcmp((a).items, (b).items, BYTES(a)) == 0))

hl_status hl_graph_clone(const hl_graph *graph, hl_graph **out_graph, hl_error *err) {
    hl_graph *copy;
    HL_TRY(hl_graph_create(&copy, err));
    if (COPY(copy->nodes, graph->nodes) && COPY(copy->accesses, graph->accesses) &&
        COPY(copy->origins, graph->origins) && COPY(copy->constants, graph->constants) &&
        COPY(copy->text, graph->text)) {
        *out_graph = copy;
        return HL_OK;
    }
    hl_graph_destroy(copy);
    return hl_fail_memory(err);
}

bool hl_graph_same_work(const hl_graph *a, const hl_graph *b) {
    return EQUAL(a->nodes, b->nodes) && EQUAL(a->constants, b->constants) &&
           EQUAL(a->origins, b->origins) && EQUAL(a->text, b->text);
}

uint32_t *hl_graph_count_uses(const hl_graph *graph) {
    uint32_t *uses = hl_zeroed(graph->nodes.count, sizeof *uses);
    for (size_t i = 0; uses && i < graph->nodes.count; i++)
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (graph->nodes.items[i].inputs[j] != HL_NO_VALUE)
                uses[graph->nodes.items[i].inputs[j]]++;
    return uses;
}

hl_status hl_node_infer(const hl_graph *graph, size_t position, const hl_node *node,
                        hl_shape *out_shape, hl_error *err) {
    const hl_op_def *def = hl_ops[node->op];
    const hl_shape *inputs[HL_MAX_INPUTS] = {NULL};
    for (uint32_t i = 0; i < HL_MAX_INPUTS; i++) {
        const hl_value input = node->inputs[i];
        if (input == HL_NO_VALUE && i >= def->required_inputs)
            continue;
        if (input >= position || hl_is_store(&graph->nodes.items[input]))
            return hl_fail(err, HL_INVALID, "operand %u of %s is not a value of this graph", i + 1,
                           def->name);
        inputs[i] = &graph->nodes.items[input].shape;
        if (def->is_arithmetic && hl_is_integer(inputs[i]->type))
            return hl_fail(err, HL_INVALID, "%s takes no integers; cast %s first", def->name,
                           hl_shape_describe(inputs[i]).text);
    }
    *out_shape = node->shape;
    hl_status status = def->infer(node, inputs, out_shape, err);
    if (def->is_arithmetic)
        out_shape->type = HL_F32;
    if (status == HL_OK)
        status = hl_shape_check(out_shape, err);
    if (status != HL_OK)
        hl_error_prefix(err, "%s", def->name);
    return status;
}

hl_status hl_graph_verify(const hl_graph *graph, const char *after, hl_error *err) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        hl_shape shape;
        hl_status status = hl_node_infer(graph, i, node, &shape, err);
        if (status == HL_OK &&
            (shape.type != node->shape.type || !hl_same_dims(&shape, &node->shape)))
            status = hl_fail(err, HL_INVALID, "%s should be %s",
                             hl_shape_describe(&node->shape).text, hl_shape_describe(&shape).text);
        if (status != HL_OK) {
            hl_blame(graph, node->origin, err);
            hl_error_prefix(err, "a fault in hexlift, to be reported: after %s", after);
            return status;
        }
    }
    return HL_OK;
}

uint64_t hl_node_macs(const hl_graph *graph, const hl_node *node) {
    if (node->op != HL_OP_MATMUL && node->op != HL_OP_ATTENTION)
        return 0;
    const hl_shape *second = hl_graph_shape(graph, node->inputs[1]);
    const uint64_t outputs = (uint64_t)hl_shape_elements(&node->shape);
    if (node->op == HL_OP_MATMUL)
        return outputs * (uint64_t)hl_dim(second, -1);
    const uint64_t queries = (uint64_t)hl_shape_elements(hl_graph_shape(graph, node->inputs[0]));
    return (queries + outputs) * (uint64_t)hl_dim(second, -2);
}
