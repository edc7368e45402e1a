#include "src/routes/qnn/binding.h"

#include <stdlib.h>

#include "src/base/hash.h"
#include "src/rewrite/match.h"
#include "src/rewrite/rebuild.h"
#include "src/routes/qnn/forwarding.h"

typedef struct weights {
    hl_value load;
    uint64_t version, offset, hash; // No storage has version 0.
} weights;

typedef struct reload {
    hl_value store, load;
} reload;

struct qn_weights_memo {
    HL_ARRAY(weights) weights;
    HL_ARRAY(reload) reloads;
};

static const hl_node *behind_views(const hl_graph *graph, const hl_node *node) {
    while (node && node->op == HL_OP_VIEW)
        node = hl_input(graph, node, 0);
    return node;
}

static bool is_positions(const hl_graph *graph, const hl_node *node) {
    node = behind_views(graph, node);
    return node && node->op == HL_OP_CAST && !hl_is_quantized(node) &&
           hl_is_integer(hl_input(graph, node, 0)->shape.type);
}

// Of the sine or cosine of integers * (constants / x), gives x. These are RoPE's factors, as in
// Llama 3: weights in all but name, without which hl_tabulate_angles cannot make its tables.
static const hl_node *frequency_factors(const hl_graph *graph, const hl_node *node) {
    if (!hl_match(node, HL_OP_UNARY, HL_SIN) && !hl_match(node, HL_OP_UNARY, HL_COS))
        return NULL;
    const hl_node *angles = hl_match(hl_input(graph, node, 0), HL_OP_BINARY, HL_MUL);
    const hl_node *quotient =
        hl_match(behind_views(graph, hl_input(graph, angles, 1)), HL_OP_BINARY, HL_DIV);
    return quotient && hl_input(graph, quotient, 0)->is_constant &&
                   is_positions(graph, hl_input(graph, angles, 0))
               ? behind_views(graph, hl_input(graph, quotient, 1))
               : NULL;
}

// Tells for each node whether it is a load that becomes a constant. The caller frees the array.
// Returns NULL if there is no memory.
static bool *find_weights(const hl_graph *graph) {
    const hl_node *nodes = graph->nodes.items, *end = nodes + graph->nodes.count;
    bool *is_stored = hl_zeroed(graph->accesses.count, sizeof *is_stored);
    bool *is_weights = is_stored ? hl_zeroed(graph->nodes.count, sizeof *is_weights) : NULL;
    for (const hl_node *node = nodes; is_weights && node < end; node++) {
        const hl_node *factors = frequency_factors(graph, node);
        if (factors && factors->op == HL_OP_LOAD && hl_is_dense_access(factors) &&
            !is_stored[factors->alias])
            is_weights[factors - nodes] = true;
        is_weights[node - nodes] = node->op == HL_OP_LOAD && node->kind == 1;
        if (hl_is_store(node))
            is_stored[node->alias] = true;
    }
    free(is_stored);
    return is_weights;
}

void qn_weights_memo_destroy(qn_weights_memo *memo) {
    if (!memo)
        return;
    free(memo->weights.items);
    free(memo->reloads.items);
    free(memo);
}

static qn_weights_memo *create_memo(const hl_graph *graph) {
    qn_weights_memo *memo = calloc(1, sizeof *memo);
    bool *is_weights = find_weights(graph);
    hl_value *stores = qn_find_row_stores(graph);
    bool ok = memo && is_weights && stores;
    for (hl_value i = 0; ok && i < graph->nodes.count; i++) {
        if (is_weights[i])
            ok = HL_PUSH(memo->weights, &(weights){.load = i});
        else if (stores[i] != HL_NO_VALUE)
            ok = HL_PUSH(memo->reloads, &(reload){stores[i], i});
    }
    free(is_weights);
    free(stores);
    if (!ok)
        qn_weights_memo_destroy(memo);
    return ok ? memo : NULL;
}

static const uint8_t *data_of(const hl_access *access) {
    return qn_storage_of(access)->memory + access->offset;
}

hl_status qn_binding_identify(const hl_graph *graph, const hl_access *accesses,
                              qn_weights_memo **memo, uint64_t *out_identity, hl_error *err) {
    if (!*memo)
        *memo = create_memo(graph);
    if (!*memo)
        return hl_fail_memory(err);
    const hl_node *nodes = graph->nodes.items;
    uint64_t identity = 0;
    for (size_t i = 0; i < (*memo)->weights.count; i++) {
        weights *w = &(*memo)->weights.items[i];
        const hl_access *access = &accesses[nodes[w->load].access];
        const uint64_t version = qn_storage_of(access)->version;
        if (w->version != version || w->offset != access->offset)
            *w = (weights){w->load, version, access->offset,
                           hl_hash(0, data_of(access), hl_shape_bytes(&nodes[w->load].shape))};
        identity = hl_hash(identity, &w->hash, sizeof w->hash);
    }
    for (size_t i = 0; i < (*memo)->reloads.count; i++) {
        const reload r = (*memo)->reloads.items[i];
        const int64_t distance = qn_distance(accesses, &nodes[r.store], &nodes[r.load]);
        identity = hl_hash(identity, &distance, sizeof distance);
    }
    *out_identity = identity;
    return HL_OK;
}

typedef struct binder {
    const hl_access *accesses;
    const bool *is_weights;
} binder;

// They are not sealed, so their pages are never touched, and judging a node costs little.
static hl_value zeros(hl_graph *graph, const hl_shape *shape) {
    hl_tensor *tensor = hl_tensor_allocate(shape);
    if (!tensor)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), HL_NO_VALUE);
    const hl_value value = hl_graph_tensor(graph, tensor);
    hl_tensor_destroy(tensor);
    return value;
}

static hl_value bind_weights(hl_rebuild *r, hl_value old) {
    const binder *b = r->context;
    const hl_node *node = &r->old[old];
    if (!b->is_weights[old])
        return hl_graph_add(r->graph, hl_renewed(r, old));
    return b->accesses
               ? hl_graph_constant(r->graph, &node->shape, data_of(&b->accesses[node->access]))
               : zeros(r->graph, &node->shape);
}

// Indices that are loaded only to be reshaped and used by a store are loaded in that shape. So a
// store of rows that is a graph of its own is the host's work alone.
static hl_status load_indices_as_used(hl_graph *graph, hl_error *err) {
    uint32_t *uses = hl_graph_count_uses(graph);
    if (!uses)
        return hl_fail_memory(err);
    hl_node *nodes = graph->nodes.items;
    for (hl_node *store = nodes; store < nodes + graph->nodes.count; store++) {
        const hl_node *view = store->op == HL_OP_STORE_ROWS ? &nodes[store->inputs[1]] : NULL;
        if (!view || view->op != HL_OP_VIEW || view->offset != 0 || uses[store->inputs[1]] != 1)
            continue;
        hl_node *load = &nodes[view->inputs[0]];
        if (load->op != HL_OP_LOAD || !hl_is_dense_access(load) || uses[view->inputs[0]] != 1)
            continue;
        load->shape = view->shape;
        for (uint32_t axis = 0; axis < HL_MAX_RANK; axis++)
            load->strides[axis] = view->strides[axis] * hl_wire_unit_bytes(load->shape.type);
        store->inputs[1] = view->inputs[0];
    }
    free(uses);
    return HL_OK;
}

hl_status qn_bind(hl_graph *graph, const hl_access *accesses, hl_error *err) {
    HL_TRY(load_indices_as_used(graph, err));
    HL_TRY(hl_prune(graph, err));
    bool *is_weights = find_weights(graph);
    const hl_status status =
        is_weights ? hl_graph_rebuild(graph, bind_weights, &(binder){accesses, is_weights}, err)
                   : hl_fail_memory(err);
    free(is_weights);
    return status == HL_OK && accesses ? qn_forward_rows(graph, accesses, err) : status;
}
