// Decides where each value lives. Loads and views cost nothing unless a store would overwrite them
// too early, and a result that is only stored is written straight to its place.
#include <stdlib.h>

#include "src/routes/hvx/lowering.h"

typedef struct facts {
    uint32_t uses;
    hl_value last_use;                  // Its own, or that of a view of it.
    hl_value next_store;                // Of a load: the first later store that may overlap it.
    size_t first_region, first_command; // Of those that its node added.
} facts;

typedef struct lowering {
    hl_emitter emitter;
    const hl_graph *graph;
    hl_placed *values;
    facts *facts;
} lowering;

static bool find_facts(const hl_graph *graph, facts *all) {
    hl_value *next_stores =
        hl_zeroed(graph->accesses.count, sizeof *next_stores); // By alias; 0 for none.
    if (!next_stores)
        return false;
    for (hl_value i = (hl_value)graph->nodes.count; i-- > 0;) {
        const hl_node *node = &graph->nodes.items[i];
        if (hl_is_store(node))
            next_stores[node->alias] = i;
        else if (node->op == HL_OP_LOAD)
            all[i].next_store = next_stores[node->alias] ? next_stores[node->alias] : HL_NO_VALUE;
        for (int j = 0; j < HL_MAX_INPUTS; j++) {
            if (node->inputs[j] == HL_NO_VALUE)
                continue;
            facts *input = &all[node->inputs[j]];
            input->uses++;
            input->last_use = hl_max_u32(
                input->last_use, node->op == HL_OP_VIEW ? hl_max_u32(all[i].last_use, i) : i);
        }
    }
    free(next_stores);
    return true;
}

static hl_wire_tensor access_tensor(lowering *l, const hl_node *node) {
    const uint64_t bytes = (uint64_t)hl_strided_extent(&node->shape, node->strides,
                                                       hl_wire_unit_bytes(node->shape.type));
    const hl_region region = {.kind = HL_REGION_ACCESS, .bytes = bytes, .node = node};
    const hl_wire_tensor dense =
        hl_emit_region(&l->emitter, region, node->shape.type, hl_dims_of(&node->shape).at);
    return node->shape.rank > HL_WIRE_RANK ? dense : hl_with_strides(dense, node, 1);
}

static hl_wire_tensor lower_load(lowering *l, hl_value value) {
    const hl_node *node = &l->graph->nodes.items[value];
    const facts *f = &l->facts[value];
    if (node->kind == 1) {
        const hl_wire_dims dims = hl_dims_of(&node->shape);
        const uint32_t type = l->values[value].weights_type = node->shape.type;
        const hl_region region = {.kind = HL_REGION_ACCESS,
                                  .bytes = hl_weights_bytes(&node->shape),
                                  .node = node,
                                  .packed = true};
        return hl_emit_region(&l->emitter, region, HL_WIRE_BYTES,
                              (uint32_t[]){(uint32_t)hl_tiles_bytes(type, dims.at[1], dims.at[0]),
                                           1, dims.at[2], dims.at[3]});
    }
    const hl_wire_tensor memory = access_tensor(l, node);
    if (f->next_store > f->last_use)
        return memory;
    const hl_wire_tensor snapshot = hl_emit_result(&l->emitter, node);
    hl_emit_copy(&l->emitter, snapshot, memory);
    return snapshot;
}

// Has the commands that made x write to `memory`, if they are the last and nothing else needs x.
static bool redirect_result(lowering *l, hl_value store, hl_wire_tensor memory) {
    const hl_node *nodes = l->graph->nodes.items;
    hl_value x = store;
    do { // A reshape changes no byte.
        if (nodes[x].inputs[0] + 1 != x || l->facts[x - 1].uses != 1 ||
            !hl_is_dense(&l->values[x - 1].tensor))
            return false;
        x--;
    } while (nodes[x].op == HL_OP_VIEW &&
             l->facts[x].first_command == l->facts[store].first_command);
    const hl_wire_tensor *result = &l->values[nodes[store].inputs[0]].tensor;
    const hl_draft *draft = l->emitter.draft;
    const hl_region *region = &draft->regions.items[result->binding];
    if (result->type != memory.type || !hl_is_dense(&memory) ||
        region->kind != HL_REGION_TEMPORARY || region->bytes != hl_wire_extent(&memory) ||
        result->binding < l->facts[x].first_region)
        return false;
    for (int pass = 0; pass < 2; pass++) { // The first only looks.
        for (size_t i = l->facts[x].first_command; i < draft->commands.count; i++) {
            hl_wire_command *command = &draft->commands.items[i].wire;
            for (hl_wire_tensor *t = command->operands;
                 t < command->operands + command->operand_count; t++) {
                const hl_node *access = draft->regions.items[t->binding].node;
                if (pass == 0 && ((access && access->alias == nodes[store].alias) ||
                                  (t->binding == result->binding && t->type != memory.type)))
                    return false;
                if (pass == 1 && t->binding == result->binding)
                    t->binding = memory.binding;
            }
        }
    }
    return true;
}

hl_lower_fn *hl_lowering_of(const hl_node *node) {
    static hl_lower_fn *const plain[HL_OP_COUNT] = {
        [HL_OP_VIEW] = hl_lower_view,
        [HL_OP_CAST] = hl_lower_cast,
        [HL_OP_GATHER_ROWS] = hl_lower_gather_rows,
        [HL_OP_UNARY] = hl_lower_elementwise,
        [HL_OP_BINARY] = hl_lower_elementwise,
        [HL_OP_RMS_NORM] = hl_lower_normalize,
        [HL_OP_SOFTMAX] = hl_lower_normalize,
        [HL_OP_ROPE] = hl_lower_rope,
        [HL_OP_MATMUL] = hl_lower_matmul,
        [HL_OP_MATMUL_EXPERTS] = hl_lower_matmul_experts,
        [HL_OP_ATTENTION] = hl_lower_attention,
        [HL_OP_CONCAT] = hl_lower_concat,
        [HL_OP_GATHER] = hl_lower_gather,
        [HL_OP_GATHER_ELEMENTS] = hl_lower_gather_elements,
        [HL_OP_SCATTER_ELEMENTS] = hl_lower_scatter_elements,
        [HL_OP_TABLE] = hl_lower_table,
        [HL_OP_CLAMP] = hl_lower_clamp,
        [HL_OP_SELECT] = hl_lower_select,
        [HL_OP_REDUCE] = hl_lower_reduce,
        [HL_OP_SCAN] = hl_lower_scan,
        [HL_OP_TOP_K] = hl_lower_top_k,
        [HL_OP_LAYER_NORM] = hl_lower_layer_norm,
        [HL_OP_CONV] = hl_lower_conv,
        [HL_OP_POOL] = hl_lower_pool,
        [HL_OP_RESAMPLE] = hl_lower_resample,
        [HL_OP_DELTA_RULE] = hl_lower_delta_rule,
    };
    // The other ops that rewrites quantise have one function for both forms.
    static hl_lower_fn *const quantized[HL_OP_COUNT] = {
        [HL_OP_BINARY] = hl_lower_quantized_binary,
        [HL_OP_REDUCE] = hl_lower_quantized_reduce,
        [HL_OP_SOFTMAX] = hl_lower_quantized_softmax,
    };
    return hl_is_quantized(node) && quantized[node->op] ? quantized[node->op] : plain[node->op];
}

static hl_wire_tensor lower_node(lowering *l, hl_value value) {
    hl_emitter *e = &l->emitter;
    const hl_node *node = &l->graph->nodes.items[value];
    hl_wire_tensor t = {0};
    switch (node->op) {
    case HL_OP_CONSTANT:
        return hl_emit_tensor(e, hl_tensor_retain(hl_constant_tensor(l->graph, value)),
                              node->shape.type, hl_dims_of(&node->shape).at);
    case HL_OP_LOAD:
        return lower_load(l, value);
    case HL_OP_STORE:
        t = access_tensor(l, node);
        if (e->status == HL_OK && !redirect_result(l, value, t))
            hl_emit_copy(e, t, l->values[node->inputs[0]].tensor);
        break;
    case HL_OP_STORE_ROWS:
        hl_lower_store_rows(e, l->values, node, access_tensor(l, node));
        break;
    default:
        t = hl_lowering_of(node)(e, l->values, node);
        t.scale = 0; // Each user says how it reads the value.
        t.zero = 0;
    }
    return t;
}

hl_status hl_lower(hl_draft *draft, hl_error *err) {
    const hl_graph *graph = draft->graph;
    lowering l = {
        .emitter = {.draft = draft, .err = err},
        .graph = graph,
        .values = hl_zeroed(graph->nodes.count, sizeof *l.values),
        .facts = hl_zeroed(graph->nodes.count, sizeof *l.facts),
    };
    if (!l.values || !l.facts || !find_facts(graph, l.facts))
        l.emitter.status = hl_fail_memory(err);
    for (hl_value i = 0; l.emitter.status == HL_OK && i < graph->nodes.count; i++) {
        l.emitter.origin = graph->nodes.items[i].origin;
        l.facts[i].first_region = draft->regions.count;
        l.facts[i].first_command = draft->commands.count;
        l.values[i].tensor = lower_node(&l, i);
        if (l.emitter.status != HL_OK)
            hl_blame(graph, l.emitter.origin, err);
    }
    free(l.values);
    free(l.facts);
    return l.emitter.status;
}

void hl_draft_drop_constants(hl_draft *draft) {
    while (draft->constants.count > 0)
        hl_tensor_destroy(draft->constants.items[--draft->constants.count]);
}

void hl_draft_release(hl_draft *draft) {
    hl_draft_drop_constants(draft);
    free((void *)draft->constants.items);
    free(draft->regions.items);
    free(draft->commands.items);
}
