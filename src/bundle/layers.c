// Looking into a bundle: its model's nodes, and their results.
#include <stdlib.h>

#include "src/bundle/bundle.h"
#include "src/bundle/limits.h"
#include "src/rewrite/rewrite.h"

bool hl_bundle_node(const hl_bundle *bundle, size_t index, const char **out_name,
                    const char **out_op) {
    if (index >= bundle->graph->origins.count)
        return false;
    *out_name = hl_origin_name(bundle->graph, (uint32_t)index);
    *out_op = hl_origin_op(bundle->graph, (uint32_t)index);
    return true;
}

hl_status hl_bundle_explain(const hl_bundle *bundle, const hl_options *options,
                            hl_fallback_fn *falls_back, void *context, hl_error *err) {
    return hl_options_explain(options, bundle->graph, falls_back, context, err);
}

static bool quantizes(const hl_node *node) {
    return node->result.scale != 0 && !node->is_constant;
}

static bool dequantizes(const hl_node *node) {
    return node->op == HL_OP_CAST && node->quants[0].scale != 0 && !node->is_constant;
}

bool hl_bundle_is_quantized(const hl_bundle *bundle) {
    for (size_t i = 0; i < bundle->graph->nodes.count; i++)
        if (quantizes(&bundle->graph->nodes.items[i]))
            return true;
    return false;
}

typedef struct fact {
    hl_value quantized; // The integers that are made of this value, or 0.
    bool is_rounded;    // It is dequantised integers, or a view of them.
    bool follows_integers, precedes_integers;
    bool is_needed_whole; // It is not just that its greatest or least values are picked.
} fact;

static bool needs_whole(const hl_node *node, const fact *f) {
    if (node->op == HL_OP_POOL || node->op == HL_OP_REDUCE)
        return node->kind != HL_GREATEST && node->kind != HL_LEAST;
    return f->is_needed_whole || (node->op != HL_OP_VIEW && node->op != HL_OP_CAST);
}

static void find_facts(const hl_graph *graph, fact *facts) {
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        facts[i].follows_integers = facts[i].is_rounded =
            dequantizes(node) || (node->op == HL_OP_VIEW && facts[node->inputs[0]].is_rounded);
        for (int k = 0; k < HL_MAX_INPUTS; k++)
            facts[i].follows_integers |=
                node->inputs[k] != HL_NO_VALUE && facts[node->inputs[k]].follows_integers;
    }
    for (hl_value i = (hl_value)graph->nodes.count; i-- > 0;) {
        const hl_node *node = &graph->nodes.items[i];
        if (quantizes(node))
            facts[node->inputs[0]].quantized = i;
        for (int k = 0; k < HL_MAX_INPUTS; k++) {
            if (node->inputs[k] == HL_NO_VALUE)
                continue;
            fact *input = &facts[node->inputs[k]];
            input->precedes_integers |= quantizes(node) || facts[i].precedes_integers;
            input->is_needed_whole |= needs_whole(node, &facts[i]);
        }
    }
}

// The floats that show an origin's last value, or HL_NO_VALUE. To store the floats between two
// quantised values would keep the ops there from running on integers.
static hl_value show(hl_graph *graph, const fact *facts, hl_value last) {
    const hl_node node = graph->nodes.items[last];
    const fact *f = &facts[last];
    // ONNX's QuantizeLinear and DequantizeLinear: the node before them shows their value.
    if ((quantizes(&node) || dequantizes(&node)) &&
        graph->nodes.items[node.inputs[0]].origin != node.origin)
        return HL_NO_VALUE;
    // A quantiser may clip what would never be picked, which is no fault. A clamp has done that.
    hl_value made = last;
    while (quantizes(&graph->nodes.items[made]) || dequantizes(&graph->nodes.items[made]))
        made = graph->nodes.items[made].inputs[0];
    if (!f->is_needed_whole && (made != last || f->quantized != 0) &&
        graph->nodes.items[made].op != HL_OP_CLAMP)
        return HL_NO_VALUE;
    graph->origin = node.origin;
    if (quantizes(&node) || f->quantized != 0) {
        const hl_value integers = quantizes(&node) ? last : f->quantized;
        const hl_quant quant = graph->nodes.items[integers].result;
        return hl_graph_dequantize(graph, integers, quant.scale, quant.zero);
    }
    const bool is_float = node.shape.type == HL_F32 || node.shape.type == HL_F16;
    return is_float && (f->is_rounded || !f->follows_integers || !f->precedes_integers)
               ? last
               : HL_NO_VALUE;
}

typedef struct layer {
    const char *name;
    hl_value last; // HL_NO_VALUE if it is left out.
} layer;

static int by_name(const void *left, const void *right) {
    const layer *a = left, *b = right;
    const int order = strcmp(a->name, b->name);
    return order ? order : (a->last > b->last) - (a->last < b->last);
}

static int by_value(const void *left, const void *right) {
    const layer *a = left, *b = right;
    return (a->last > b->last) - (a->last < b->last);
}

// In the order in which they run. Of origins with one name, the first is kept. A view adds no
// error, and may have been moved far from its node.
static void list_layers(const hl_graph *graph, layer *layers) {
    const size_t count = graph->origins.count;
    for (uint32_t i = 0; i < count; i++)
        layers[i] = (layer){hl_origin_name(graph, i), HL_NO_VALUE};
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        if (!node->is_constant && !hl_is_access(node) && node->op != HL_OP_VIEW)
            layers[node->origin].last = i;
    }
    qsort(layers, count, sizeof *layers, by_name);
    for (size_t i = 0; i < count; i++)
        if (!*layers[i].name || strlen(layers[i].name) > HL_LONGEST_NAME ||
            (i > 0 && strcmp(layers[i].name, layers[i - 1].name) == 0))
            layers[i].last = HL_NO_VALUE;
    qsort(layers, count, sizeof *layers, by_value);
}

// Puts them in the place of the graph's own stores, from `offset` on, and gives their count.
static size_t store_layers(hl_graph *graph, uint64_t offset, const fact *facts, const layer *layers,
                           hl_port *outputs) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (hl_is_store(&graph->nodes.items[i]))
            graph->nodes.items[i].op = HL_OP_CAST; // Which nothing uses, so it is dropped.
    size_t count = 0;
    for (size_t i = 0; i < graph->origins.count && layers[i].last != HL_NO_VALUE; i++) {
        const hl_value shown = show(graph, facts, layers[i].last);
        if (shown == HL_NO_VALUE)
            continue;
        hl_port *port = &outputs[count++];
        *port = (hl_port){layers[i].name, *hl_graph_shape(graph, shown), .offset = offset};
        port->shape.type = HL_F32;
        const hl_memory memory = hl_dense_memory(NULL, offset, &port->shape);
        hl_graph_store(graph, &memory, shown);
        offset += hl_shape_bytes(&port->shape);
    }
    return count;
}

// `graph` is a copy of the bundle's.
static hl_status expose(const hl_bundle *bundle, hl_graph *graph, hl_bundle **out_bundle,
                        hl_error *err) {
    // The quantiser does these, so a float graph needs them for its values to be laid out alike.
    static const hl_named_pass passes[] = {{"sharing values", hl_share_values},
                                           {"recognising functions", hl_recognize},
                                           {"sinking views", hl_sink_views}};
    HL_TRY(hl_run_passes(graph, passes, HL_COUNT(passes), err));
    fact *facts = hl_zeroed(graph->nodes.count, sizeof *facts);
    layer *layers = hl_zeroed(graph->origins.count, sizeof *layers);
    hl_port *outputs = hl_zeroed(graph->origins.count, sizeof *outputs);
    hl_status status = facts && layers && outputs ? HL_OK : hl_fail_memory(err);
    if (status == HL_OK) {
        find_facts(graph, facts);
        list_layers(graph, layers);
        const size_t count = store_layers(graph, bundle->memory_bytes, facts, layers, outputs);
        status = count > 0 ? hl_bundle_create(graph, bundle->inputs.items, bundle->inputs.count,
                                              outputs, count, out_bundle, err)
                           : hl_fail(err, HL_UNSUPPORTED, "the bundle has no layer of floats");
    }
    free(outputs);
    free(layers);
    free(facts);
    return status;
}

hl_status hl_bundle_expose_layers(const hl_bundle *bundle, hl_bundle **out_bundle, hl_error *err) {
    *out_bundle = NULL;
    hl_graph *graph;
    HL_TRY(hl_graph_clone(bundle->graph, &graph, err));
    const hl_status status = expose(bundle, graph, out_bundle, err);
    hl_graph_destroy(graph);
    return status;
}
