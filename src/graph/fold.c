// Computing values that depend on constants alone.
#include <stdlib.h>

#include "src/graph/build.h"

// The node's inputs are constants.
static hl_status fold_node(hl_graph *graph, hl_node *node, hl_error *err) {
    const void *x[HL_MAX_INPUTS] = {NULL};
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (node->inputs[i] != HL_NO_VALUE)
            x[i] = hl_constant_tensor(graph, node->inputs[i])->data;
    hl_tensor *tensor = HL_RESERVE(graph->constants, 1) ? hl_tensor_allocate(&node->shape) : NULL;
    if (!tensor)
        return hl_fail_memory(err);
    graph->constants.items[graph->constants.count++] = tensor;
    HL_TRY(hl_node_evaluate(graph, node, x, tensor->data, NULL, err));
    hl_tensor_seal(tensor);
    *node = (hl_node){.op = HL_OP_CONSTANT,
                      .inputs = {HL_NO_VALUE, HL_NO_VALUE, HL_NO_VALUE, HL_NO_VALUE},
                      .shape = node->shape,
                      .offset = (int64_t)graph->constants.count - 1,
                      .origin = node->origin,
                      .is_constant = 1};
    return HL_OK;
}

static hl_value unfolded_input(const hl_graph *graph, const hl_node *node) {
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (node->inputs[i] != HL_NO_VALUE && !hl_constant_tensor(graph, node->inputs[i]))
            return node->inputs[i];
    return HL_NO_VALUE;
}

// A chain may be as long as the graph, so the path to the current node is kept on the heap.
hl_status hl_graph_fold(hl_graph *graph, hl_value value, hl_error *err) {
    HL_ARRAY(hl_value) path = {0};
    hl_status status = HL_OK;
    for (hl_value at = value; status == HL_OK && !hl_constant_tensor(graph, value);) {
        hl_node *node = &graph->nodes.items[at];
        const hl_value input = unfolded_input(graph, node);
        if (input != HL_NO_VALUE) {
            status = HL_PUSH(path, &at) ? HL_OK : hl_fail_memory(err);
            at = input;
        } else {
            status = fold_node(graph, node, err);
            at = path.count > 0 ? path.items[--path.count] : value;
        }
    }
    free(path.items);
    return status;
}

const void *hl_graph_read(hl_graph *graph, hl_value value) {
    hl_shape shape;
    if (!hl_graph_operand(graph, value, &shape) || !graph->nodes.items[value].is_constant)
        return NULL;
    graph->status = hl_graph_fold(graph, value, &graph->error);
    return graph->status == HL_OK ? hl_constant_tensor(graph, value)->data : NULL;
}
