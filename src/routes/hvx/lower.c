// Decides where each value lives. Loads and views cost nothing unless a store would overwrite them
// too early, and a result that is only stored is written straight to its place.
#include <stdlib.h>

#include "src/routes/hvx/lowering.h"

// A scatter converts rows of at least this length itself. Shorter ones would waste its vectors.
enum { LEAST_CONVERTED_ROW = 32 };

typedef struct facts {
    uint32_t uses;
    hl_value last_use;   // Its own, or that of a view of it.
    hl_value next_store; // Of a load: the first later store that may overlap it.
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

// Gives a tensor the dims and strides of a node. An axis of one unit keeps a stride that is dense.
static hl_wire_tensor with_strides(hl_wire_tensor t, const hl_node *node, uint32_t stride_bytes) {
    const hl_shape *shape = &node->shape;
    for (uint32_t axis = 0; axis < HL_WIRE_RANK; axis++) {
        const uint32_t ours = shape->rank - 1 - axis;
        const bool steps = axis < shape->rank && hl_axis_units(shape, ours) > 1;
        t.dims[axis] = hl_dims_of(shape).at[axis];
        t.strides[axis] = steps       ? (uint32_t)node->strides[ours] * stride_bytes
                          : axis == 0 ? hl_wire_unit_bytes(t.type)
                                      : 0;
    }
    return t;
}

static hl_wire_tensor access_tensor(lowering *l, const hl_node *node) {
    const uint64_t bytes = (uint64_t)hl_strided_extent(&node->shape, node->strides,
                                                       hl_wire_unit_bytes(node->shape.type));
    const hl_region region = {.kind = HL_REGION_ACCESS, .bytes = bytes, .node = node};
    return with_strides(
        hl_emit_region(&l->emitter, region, node->shape.type, hl_dims_of(&node->shape).at), node,
        1);
}

static hl_wire_tensor lower_load(lowering *l, hl_value value) {
    const hl_node *node = &l->graph->nodes.items[value];
    const facts *f = &l->facts[value];
    if (node->kind == 1) {
        const hl_wire_dims dims = hl_dims_of(&node->shape);
        const uint32_t layout = l->values[value].weights_layout =
            hl_weights_layout(node->shape.type);
        const hl_region region = {HL_REGION_ACCESS, hl_weights_bytes(&node->shape), node, true};
        return hl_emit_region(
            &l->emitter, region, HL_WIRE_BYTES,
            (uint32_t[]){(uint32_t)hl_packed_matrix_bytes(layout, dims.at[1], dims.at[0]), 1,
                         dims.at[2], dims.at[3]});
    }
    const hl_wire_tensor memory = access_tensor(l, node);
    if (f->next_store > f->last_use)
        return memory;
    const hl_wire_tensor snapshot = hl_emit_result(&l->emitter, node);
    hl_emit_copy(&l->emitter, snapshot, memory);
    return snapshot;
}

// Has the last command write to `memory`, if that command made x and nothing else needs x.
static bool redirect_result(lowering *l, hl_value store, hl_wire_tensor memory) {
    const hl_value x = l->graph->nodes.items[store].inputs[0];
    const hl_wire_tensor *result = &l->values[x].tensor;
    const hl_draft *draft = l->emitter.draft;
    if (x + 1 != store || l->facts[x].uses != 1 || l->graph->nodes.items[x].op == HL_OP_VIEW ||
        result->type != memory.type || !hl_is_dense(&memory) || draft->commands.count == 0)
        return false;
    hl_wire_command *last = &draft->commands.items[draft->commands.count - 1].wire;
    if (last->operands[0].binding != result->binding)
        return false;
    for (uint32_t i = 1; i < last->operand_count; i++) {
        const hl_node *read = draft->regions.items[last->operands[i].binding].node;
        if (read && read->alias == l->graph->nodes.items[store].alias)
            return false;
    }
    last->operands[0].binding = memory.binding;
    return true;
}

// Indices have one axis less than their rows, so each of theirs moves out by one.
static hl_wire_tensor indices_for(const hl_wire_tensor *rows, hl_wire_tensor indices) {
    for (int axis = HL_WIRE_RANK - 1; axis > 0; axis--) {
        indices.dims[axis] = indices.dims[axis - 1];
        indices.strides[axis] = indices.strides[axis - 1];
    }
    indices.dims[0] = 1;
    indices.strides[0] = hl_wire_unit_bytes(indices.type);
    return hl_broadcast(indices, rows->dims, 1);
}

static void lower_store_rows(lowering *l, const hl_node *node) {
    hl_emitter *e = &l->emitter;
    const hl_wire_tensor table = access_tensor(l, node);
    hl_wire_tensor x = l->values[node->inputs[0]].tensor;
    const bool strided = table.strides[0] != hl_wire_unit_bytes(table.type);
    x = strided || x.dims[0] < LEAST_CONVERTED_ROW ? hl_as_rows(e, x, table.type)
                                                   : hl_as_convertible(e, x, table.type);
    hl_wire_tensor indices = indices_for(&x, l->values[node->inputs[1]].tensor);
    if (indices.dims[1] > 1 && indices.strides[1] == 0)
        indices = hl_as_dense(e, indices);
    const bool scalar =
        strided || x.dims[0] == 1 || (x.type != table.type && hl_wire_is_blocked(table.type));
    hl_emit(e, scalar ? "scatter_scalar" : "scatter_hvx",
            (hl_wire_command){
                .op = HL_WIRE_SCATTER, .operand_count = 3, .operands = {table, x, indices}});
}

static hl_wire_tensor lower_gather(lowering *l, const hl_node *node) {
    hl_emitter *e = &l->emitter;
    const hl_wire_tensor y = hl_emit_result(e, node);
    const hl_wire_tensor table =
        hl_broadcast(hl_as_rows(e, l->values[node->inputs[0]].tensor, y.type), y.dims, 2);
    hl_emit(e, "gather_hvx",
            (hl_wire_command){
                .op = HL_WIRE_GATHER,
                .operand_count = 3,
                .operands = {y, table, indices_for(&y, l->values[node->inputs[1]].tensor)}});
    return y;
}

static hl_wire_tensor lower_node(lowering *l, hl_value value) {
    hl_emitter *e = &l->emitter;
    const hl_node *node = &l->graph->nodes.items[value];
    hl_wire_tensor t = {0};
    switch (node->op) {
    case HL_OP_CONSTANT:
        t = hl_emit_region(e, (hl_region){.kind = HL_REGION_CONSTANTS}, node->shape.type,
                           hl_dims_of(&node->shape).at);
        t.offset = (uint32_t)node->offset;
        break;
    case HL_OP_LOAD:
        return lower_load(l, value);
    case HL_OP_STORE:
        t = access_tensor(l, node);
        if (!redirect_result(l, value, t))
            hl_emit_copy(e, t, l->values[node->inputs[0]].tensor);
        break;
    case HL_OP_STORE_ROWS:
        lower_store_rows(l, node);
        break;
    case HL_OP_VIEW:
        t = hl_as_dense(e, l->values[node->inputs[0]].tensor);
        t.offset += (uint32_t)node->offset * hl_wire_unit_bytes(t.type);
        return with_strides(t, node, hl_wire_unit_bytes(t.type));
    case HL_OP_CAST:
        return hl_as_rows(e, l->values[node->inputs[0]].tensor, node->shape.type);
    case HL_OP_GATHER_ROWS:
        return lower_gather(l, node);
    case HL_OP_UNARY:
    case HL_OP_BINARY:
        return hl_lower_elementwise(e, l->values, node);
    case HL_OP_RMS_NORM:
    case HL_OP_SOFTMAX:
        return hl_lower_normalize(e, l->values, node);
    case HL_OP_ROPE:
        return hl_lower_rope(e, l->values, node);
    case HL_OP_MATMUL:
        return hl_lower_matmul(e, l->values, node);
    case HL_OP_ATTENTION:
        return hl_lower_attention(e, l->values, node);
    case HL_OP_COUNT:
        break;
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
        l.values[i].tensor = lower_node(&l, i);
        if (l.emitter.status != HL_OK)
            hl_blame(graph, l.emitter.origin, err);
    }
    free(l.values);
    free(l.facts);
    return l.emitter.status;
}
