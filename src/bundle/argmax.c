// Turning an output of scores into one of class indices.
#include <stdlib.h>

#include "src/bundle/bundle.h"
#include "src/graph/build.h"

static hl_port without_axis(hl_port port, uint32_t axis) {
    hl_shape *shape = &port.shape;
    port.is_scalar = shape->rank == 1;
    port.is_truth = false;
    shape->type = HL_I32;
    shape->dims[axis] = 1;
    if (!port.is_scalar)
        memmove(&shape->dims[axis], &shape->dims[axis + 1],
                (--shape->rank - axis) * sizeof *shape->dims);
    return port;
}

// `graph` is a copy of the bundle's.
static void store_indices(const hl_bundle *bundle, hl_graph *graph, size_t output, uint32_t axis,
                          const hl_port *port) {
    hl_node *store = graph->nodes.items;
    while (!hl_is_store(store) || hl_bundle_port_of(bundle, store) != output)
        store++;
    const hl_value scores = store->inputs[0];
    store->op = HL_OP_CAST; // Which nothing uses, so it is dropped.
    hl_graph_origin(graph, port->name, "ArgMax");
    const hl_value best = hl_graph_reduce(graph, HL_ARG_GREATEST, scores, 1u << axis);
    const hl_memory memory = hl_dense_memory(NULL, port->offset, &port->shape);
    hl_graph_store(graph, &memory,
                   hl_graph_reshape(graph, best, port->shape.rank, port->shape.dims));
}

static hl_status rebuild(const hl_bundle *bundle, size_t output, uint32_t axis, hl_port *outputs,
                         hl_bundle **out_bundle, hl_error *err) {
    memcpy(outputs, bundle->outputs.items, bundle->outputs.count * sizeof *outputs);
    outputs[output] = without_axis(outputs[output], axis);
    outputs[output].offset = bundle->memory_bytes; // Indices may be larger than the scores.
    hl_graph *graph;
    HL_TRY(hl_graph_clone(bundle->graph, &graph, err));
    store_indices(bundle, graph, output, axis, &outputs[output]);
    const hl_status status = hl_bundle_create(graph, bundle->inputs.items, bundle->inputs.count,
                                              outputs, bundle->outputs.count, out_bundle, err);
    hl_graph_destroy(graph);
    return status;
}

hl_status hl_bundle_argmax(hl_bundle *bundle, size_t output, uint32_t axis, hl_error *err) {
    const hl_port *port = hl_bundle_output(bundle, output);
    if (!port)
        return hl_fail(err, HL_INVALID, "there is no output %zu, as the bundle has %zu", output,
                       bundle->outputs.count);
    if (port->is_scalar || axis >= port->shape.rank)
        return hl_fail(err, HL_INVALID, "the output '%.200s' is %s, which has no axis %u",
                       port->name,
                       port->is_scalar ? "a scalar" : hl_shape_describe(&port->shape).text, axis);
    hl_port *outputs = hl_zeroed(bundle->outputs.count, sizeof *outputs);
    if (!outputs)
        return hl_fail_memory(err);
    hl_bundle *made = NULL;
    const hl_status status = rebuild(bundle, output, axis, outputs, &made, err);
    free(outputs);
    if (status == HL_OK) {
        const hl_bundle old = *bundle;
        *bundle = *made;
        *made = old;
        bundle->declined = old.declined;
        made->declined = (hl_declined_nodes){0};
    }
    hl_bundle_destroy(made);
    return status;
}
