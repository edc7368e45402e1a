// Graphs as wholes: their lifetime, comparison and verification.
#include "src/graph/graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/graph/op.h"

_Static_assert(sizeof(hl_node) == (2 + HL_MAX_INPUTS + 8) * sizeof(uint32_t) + sizeof(hl_shape) +
                                      (HL_MAX_RANK + 1) * sizeof(int64_t) + sizeof(hl_wire_window) +
                                      (HL_MAX_INPUTS + 1) * sizeof(hl_quant),
               "a node has no padding");

hl_status hl_graph_create(hl_graph **out_graph, hl_error *err) {
    *out_graph = calloc(1, sizeof **out_graph);
    return *out_graph ? HL_OK : hl_fail_memory(err);
}

void hl_graph_drop_constants(hl_graph *graph) {
    for (size_t i = 0; i < graph->constants.count; i++) {
        hl_tensor_destroy(graph->constants.items[i]);
        graph->constants.items[i] = NULL;
    }
}

void hl_graph_destroy(hl_graph *graph) {
    if (!graph)
        return;
    free(graph->nodes.items);
    free(graph->accesses.items);
    free(graph->origins.items);
    hl_graph_drop_constants(graph);
    free((void *)graph->constants.items);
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

bool hl_is_dense_access(const hl_node *node) {
    const hl_memory dense = hl_dense_memory(NULL, 0, &node->shape);
    for (uint32_t axis = 0; axis < node->shape.rank; axis++)
        if (node->shape.dims[axis] > 1 && node->strides[axis] != dense.strides[axis])
            return false;
    return true;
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
        COPY(copy->origins, graph->origins) && COPY(copy->text, graph->text) &&
        HL_RESERVE(copy->constants, graph->constants.count)) {
        for (; copy->constants.count < graph->constants.count; copy->constants.count++)
            copy->constants.items[copy->constants.count] =
                hl_tensor_retain(graph->constants.items[copy->constants.count]);
        *out_graph = copy;
        return HL_OK;
    }
    hl_graph_destroy(copy);
    return hl_fail_memory(err);
}

bool hl_graph_same_work(const hl_graph *a, const hl_graph *b) {
    bool same = EQUAL(a->nodes, b->nodes) && EQUAL(a->origins, b->origins) &&
                EQUAL(a->text, b->text) && a->constants.count == b->constants.count;
    for (size_t i = 0; same && i < a->constants.count; i++)
        same = hl_tensor_equal(a->constants.items[i], b->constants.items[i]);
    return same;
}

uint32_t *hl_graph_count_uses(const hl_graph *graph) {
    uint32_t *uses = hl_zeroed(graph->nodes.count, sizeof *uses);
    for (size_t i = 0; uses && i < graph->nodes.count; i++)
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (graph->nodes.items[i].inputs[j] != HL_NO_VALUE)
                uses[graph->nodes.items[i].inputs[j]]++;
    return uses;
}

// Walks backwards, so a value comes to life at its last use. A view lives in its input, and a
// result that is only stored, in the caller's memory.
hl_status hl_graph_live_bytes(const hl_graph *graph, uint64_t *out_bytes, hl_error *err) {
    const hl_node *nodes = graph->nodes.items;
    hl_value *holders = hl_zeroed(graph->nodes.count, sizeof *holders);
    uint64_t *held = hl_zeroed(graph->nodes.count, sizeof *held), live = 0;
    const bool ok = holders && held;
    for (hl_value i = 0; ok && i < graph->nodes.count; i++)
        holders[i] = nodes[i].op == HL_OP_VIEW ? holders[nodes[i].inputs[0]] : i;
    *out_bytes = 0;
    for (size_t i = graph->nodes.count; ok && i-- > 0;) {
        if (nodes[i].op == HL_OP_STORE && nodes[nodes[i].inputs[0]].op != HL_OP_VIEW)
            continue;
        for (int j = 0; j < HL_MAX_INPUTS; j++) {
            if (nodes[i].inputs[j] == HL_NO_VALUE)
                continue;
            const hl_value input = holders[nodes[i].inputs[j]];
            if (held[input] == 0 && !nodes[input].is_constant && nodes[input].op != HL_OP_LOAD)
                live += held[input] = hl_shape_bytes(&nodes[input].shape);
        }
        *out_bytes = live > *out_bytes ? live : *out_bytes;
        live -= held[i];
    }
    free(holders);
    free(held);
    return ok ? HL_OK : hl_fail_memory(err);
}

static hl_status check_quant(hl_quant quant, hl_type type, hl_error *err) {
    if (!hl_is_narrow(type))
        return hl_fail(err, HL_INVALID, "a quantised type is u8, i8, u16 or i16");
    if (!isnormal(quant.scale) || quant.scale < 0 || quant.zero < hl_wire_least(type) ||
        quant.zero > hl_wire_greatest(type))
        return hl_fail(err, HL_INVALID,
                       "the scale %g must be positive and finite, and the zero %d must fit in %s",
                       (double)quant.scale, quant.zero, hl_type_name(type));
    return HL_OK;
}

hl_status hl_node_infer(const hl_graph *graph, size_t position, const hl_node *node,
                        hl_shape *out_shape, hl_error *err) {
    const hl_op_def *def = hl_ops[node->op];
    const hl_shape *inputs[HL_MAX_INPUTS] = {NULL};
    hl_shape dequantized[HL_MAX_INPUTS];
    for (uint32_t i = 0; i < HL_MAX_INPUTS; i++) {
        const hl_value input = node->inputs[i];
        if (input == HL_NO_VALUE && i >= def->required_inputs)
            continue;
        if (input >= position || hl_is_store(&graph->nodes.items[input]))
            return hl_fail(err, HL_INVALID, "operand %u of %s is not a value of this graph", i + 1,
                           def->name);
        inputs[i] = &graph->nodes.items[input].shape;
        if (node->quants[i].scale != 0) {
            HL_TRY(check_quant(node->quants[i], inputs[i]->type, err));
            dequantized[i] = *inputs[i];
            dequantized[i].type = HL_F32;
            inputs[i] = &dequantized[i];
        }
        if (def->takes == HL_TAKES_FLOATS && hl_is_integer(inputs[i]->type))
            return hl_fail(err, HL_INVALID, "%s takes no integers; cast %s first", def->name,
                           hl_shape_describe(inputs[i]).text);
    }
    *out_shape = node->shape;
    hl_status status = def->infer(node, inputs, out_shape, err);
    if (def->takes != HL_TAKES_ANYTHING && !hl_is_integer(out_shape->type))
        out_shape->type = HL_F32;
    if (status == HL_OK && node->result.scale != 0) {
        out_shape->type = node->shape.type;
        status = check_quant(node->result, out_shape->type, err);
    }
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
    if (node->op == HL_OP_DELTA_RULE && !node->is_constant) // A token reads, writes and reads.
        return 3 * (uint64_t)hl_shape_elements(hl_graph_shape(graph, node->inputs[1])) *
               (uint64_t)hl_dim(&node->shape, -1);
    if (node->is_constant ||
        (!hl_is_matmul(node) && node->op != HL_OP_CONV && node->op != HL_OP_ATTENTION))
        return 0;
    const hl_shape *second = hl_graph_shape(graph, node->inputs[1]);
    const uint64_t outputs = (uint64_t)hl_shape_elements(&node->shape);
    if (hl_is_matmul(node))
        return outputs * (uint64_t)hl_dim(second, -1);
    if (node->op == HL_OP_CONV)
        return outputs * (uint64_t)hl_axes_size(second, 1, second->rank);
    const uint64_t queries = outputs / (uint64_t)hl_dim(&node->shape, -1);
    return (queries * (uint64_t)hl_dim(second, -1) + outputs) * (uint64_t)hl_dim(second, -2);
}
