// Making a bundle from a graph, and its ports.
#include "src/bundle/bundle.h"

#include <stdlib.h>

#include "src/bundle/limits.h"
#include "src/rewrite/rewrite.h"

enum { PORT_ALIGNMENT = 128 };

static void release_ports(hl_ports *ports) {
    for (size_t i = 0; i < ports->count; i++)
        free((void *)ports->items[i].name);
    free(ports->items);
}

static void drop_contexts(hl_bundle *bundle) {
    for (size_t i = 0; i < bundle->contexts.count; i++)
        hl_context_destroy(bundle->contexts.items[i]);
    free((void *)bundle->contexts.items);
    bundle->contexts = (hl_contexts){0};
}

void hl_bundle_destroy(hl_bundle *bundle) {
    if (!bundle)
        return;
    hl_graph_destroy(bundle->graph);
    release_ports(&bundle->inputs);
    release_ports(&bundle->outputs);
    drop_contexts(bundle);
    hl_declined_release(&bundle->declined);
    free(bundle);
}

const hl_port *hl_bundle_input(const hl_bundle *bundle, size_t index) {
    return index < bundle->inputs.count ? &bundle->inputs.items[index] : NULL;
}

const hl_port *hl_bundle_output(const hl_bundle *bundle, size_t index) {
    return index < bundle->outputs.count ? &bundle->outputs.items[index] : NULL;
}

const hl_context_info *hl_bundle_context(const hl_bundle *bundle, size_t index) {
    return index < bundle->contexts.count ? &bundle->contexts.items[index]->info : NULL;
}

void hl_bundle_replace_graph(hl_bundle *bundle, hl_graph *graph) {
    drop_contexts(bundle);
    hl_graph_destroy(bundle->graph);
    bundle->graph = graph;
}

static hl_status check_form(const hl_port *port, hl_error *err) {
    HL_TRY(hl_shape_check(&port->shape, err));
    if (hl_is_blocked(port->shape.type) || hl_shape_elements(&port->shape) > HL_MOST_ELEMENTS)
        return hl_fail(err, HL_INVALID, "%s must have no blocks, and fewer than 2^31 elements",
                       hl_shape_describe(&port->shape).text);
    if (port->shape.type == HL_BF16)
        return hl_fail(err, HL_INVALID, "a port cannot be bf16; make it f32, and cast it");
    if (port->is_scalar && (port->shape.rank != 1 || port->shape.dims[0] != 1))
        return hl_fail(err, HL_INVALID, "a scalar has one axis of size 1");
    if (port->is_truth && port->shape.type != HL_U8)
        return hl_fail(err, HL_INVALID, "truth values are u8");
    return HL_OK;
}

hl_status hl_bundle_add_port(hl_bundle *bundle, hl_ports *ports, const hl_port *port,
                             hl_error *err) {
    const size_t length = port->name ? strlen(port->name) : 0;
    const char *kind = ports == &bundle->inputs ? "input" : "output";
    if (ports->count == HL_MOST_PORTS)
        return hl_fail(err, HL_INVALID, "a bundle may have %d %ss at most", HL_MOST_PORTS, kind);
    if (length == 0 || length > HL_LONGEST_NAME)
        return hl_fail(err, HL_INVALID, "%s %zu needs a name of 1 to %d bytes", kind,
                       ports->count + 1, HL_LONGEST_NAME);
    if (check_form(port, err) != HL_OK) {
        hl_error_prefix(err, "%s '%.200s'", kind, port->name);
        return HL_INVALID;
    }
    char *name = HL_RESERVE(*ports, 1) ? strdup(port->name) : NULL;
    if (!name)
        return hl_fail_memory(err);
    hl_port *copy = &ports->items[ports->count++];
    *copy = (hl_port){name,
                      {port->shape.type, port->shape.rank, {0}},
                      port->is_scalar,
                      port->is_truth,
                      bundle->memory_bytes};
    memcpy(copy->shape.dims, port->shape.dims, port->shape.rank * sizeof *port->shape.dims);
    bundle->memory_bytes += hl_round_up(hl_shape_bytes(&port->shape), PORT_ALIGNMENT);
    return HL_OK;
}

static int by_name(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

hl_status hl_ports_check_names(const hl_ports *ports, hl_error *err) {
    const char **names = (const char **)hl_zeroed(ports->count, sizeof *names);
    if (!names)
        return hl_fail_memory(err);
    for (size_t i = 0; i < ports->count; i++)
        names[i] = ports->items[i].name;
    qsort((void *)names, ports->count, sizeof *names, by_name);
    hl_status status = HL_OK;
    for (size_t i = 1; status == HL_OK && i < ports->count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            status = hl_fail(err, HL_INVALID, "two inputs or two outputs have the name '%.200s'",
                             names[i]);
    free((void *)names);
    return status;
}

static int by_offset(const void *left, const void *right) {
    const hl_port *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

size_t hl_bundle_port_of(const hl_bundle *bundle, const hl_node *access) {
    const hl_ports *ports = hl_is_store(access) ? &bundle->outputs : &bundle->inputs;
    const hl_port wanted = {.offset = bundle->graph->accesses.items[access->access].offset};
    const hl_port *port =
        ports->count > 0 ? bsearch(&wanted, ports->items, ports->count, sizeof *port, by_offset)
                         : NULL;
    return port ? (size_t)(port - ports->items) : ports->count;
}

// A port, by the offset that the caller gave it.
typedef struct place {
    uint64_t given;
    const hl_port *port;
    bool is_output, is_stored;
} place;

static int by_given(const void *left, const void *right) {
    const place *a = left, *b = right;
    return (a->given > b->given) - (a->given < b->given);
}

static hl_status move_access(hl_graph *graph, hl_node *node, place *places, size_t count,
                             hl_error *err) {
    hl_access *access = &graph->accesses.items[node->access];
    place *at = bsearch(&(place){.given = access->offset}, places, count, sizeof *at, by_given);
    if (!at || at->is_output != hl_is_store(node) || at->is_stored ||
        node->op == HL_OP_STORE_ROWS || !hl_is_dense_access(node) ||
        node->shape.type != at->port->shape.type || !hl_same_dims(&node->shape, &at->port->shape)) {
        hl_error_set(err, "in a bundle, each load is exactly an input, and each store is exactly "
                          "an output that no other store writes");
        hl_blame(graph, node->origin, err);
        return HL_INVALID;
    }
    at->is_stored = at->is_output;
    node->kind = 0; // An input is never repacked as weights.
    *access = (hl_access){NULL, at->port->offset, hl_shape_bytes(&node->shape)};
    return HL_OK;
}

// Has the loads and stores go to where the bundle has put its ports.
static hl_status move_accesses(hl_graph *graph, place *places, size_t count, hl_error *err) {
    qsort(places, count, sizeof *places, by_given);
    for (size_t i = 1; i < count; i++)
        if (places[i].given - places[i - 1].given < hl_shape_bytes(&places[i - 1].port->shape))
            return hl_fail(err, HL_INVALID,
                           "'%.200s' and '%.200s' overlap; give them other offsets",
                           places[i - 1].port->name, places[i].port->name);
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (hl_is_access(&graph->nodes.items[i]))
            HL_TRY(move_access(graph, &graph->nodes.items[i], places, count, err));
    for (size_t i = 0; i < count; i++)
        if (places[i].is_output && !places[i].is_stored)
            return hl_fail(err, HL_INVALID, "nothing stores the output '%.200s'",
                           places[i].port->name);
    return HL_OK;
}

static hl_status add_ports(hl_bundle *bundle, hl_ports *ports, const hl_port *given, size_t count,
                           hl_error *err) {
    for (size_t i = 0; i < count; i++)
        HL_TRY(hl_bundle_add_port(bundle, ports, &given[i], err));
    return hl_ports_check_names(ports, err);
}

// Keeps only the accesses and the constants that a node uses.
static hl_status drop_unused(hl_graph *graph, hl_error *err) {
    hl_graph kept = {0};
    if (!HL_RESERVE(kept.constants, graph->constants.count))
        return hl_fail_memory(err);
    graph->accesses.count = 0;
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        hl_node *node = &graph->nodes.items[i];
        if (hl_is_access(node)) {
            graph->accesses.items[graph->accesses.count] = graph->accesses.items[node->access];
            node->access = (uint32_t)graph->accesses.count++;
        } else if (node->op == HL_OP_CONSTANT) {
            kept.constants.items[kept.constants.count] =
                hl_tensor_retain(hl_constant_tensor(graph, i));
            node->offset = (int64_t)kept.constants.count++;
        }
    }
    hl_graph_drop_constants(graph);
    free((void *)graph->constants.items);
    graph->constants = kept.constants;
    return HL_OK;
}

static hl_status fill(hl_bundle *bundle, const hl_graph *graph, const hl_port *inputs,
                      size_t input_count, const hl_port *outputs, size_t output_count,
                      hl_error *err) {
    HL_TRY(add_ports(bundle, &bundle->inputs, inputs, input_count, err));
    HL_TRY(add_ports(bundle, &bundle->outputs, outputs, output_count, err));
    HL_TRY(hl_graph_clone(graph, &bundle->graph, err));
    HL_TRY(hl_prune(bundle->graph, err));
    HL_TRY(drop_unused(bundle->graph, err));
    place *places = hl_zeroed(input_count + output_count, sizeof *places);
    if (!places)
        return hl_fail_memory(err);
    for (size_t i = 0; i < input_count; i++)
        places[i] = (place){inputs[i].offset, &bundle->inputs.items[i], false, false};
    for (size_t i = 0; i < output_count; i++)
        places[input_count + i] =
            (place){outputs[i].offset, &bundle->outputs.items[i], true, false};
    const hl_status status = move_accesses(bundle->graph, places, input_count + output_count, err);
    free(places);
    return status;
}

hl_status hl_bundle_create(const hl_graph *graph, const hl_port *inputs, size_t input_count,
                           const hl_port *outputs, size_t output_count, hl_bundle **out_bundle,
                           hl_error *err) {
    *out_bundle = NULL;
    HL_TRY(hl_graph_status(graph, err));
    if (output_count == 0)
        return hl_fail(err, HL_INVALID, "a bundle needs an output");
    hl_bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle)
        return hl_fail_memory(err);
    const hl_status status = fill(bundle, graph, inputs, input_count, outputs, output_count, err);
    if (status == HL_OK)
        *out_bundle = bundle;
    else
        hl_bundle_destroy(bundle);
    return status;
}

hl_status hl_bundle_copy_portable(const hl_bundle *bundle, hl_bundle **out_copy, hl_error *err) {
    return hl_bundle_create(bundle->graph, bundle->inputs.items, bundle->inputs.count,
                            bundle->outputs.items, bundle->outputs.count, out_copy, err);
}
