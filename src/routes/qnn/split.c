// Each node gets the earliest time that its operands allow. Times go round: the host, QNN, the
// host, HVX.
#include "src/routes/qnn/split.h"

#include <stdlib.h>

#include "src/graph/build.h"

enum { HOST = 0, QNN = 1, HVX = 3, ROUND = 4 };

typedef struct timing {
    uint32_t time;
    uint32_t last_use; // By a part other than its own, or by the host. 0 if there is none.
    bool is_exported;
    bool is_copied; // Into every part that needs it.
    uint32_t seen;  // The time of the last part that has taken it in or loaded it.
    hl_value inner; // Its value there.
} timing;

typedef struct group {
    uint32_t last_store, last_access;
    uint32_t next_store; // While walking backwards. 0 if there is none.
} group;

typedef struct entry {
    uint32_t time;
    hl_value value;
} entry;

typedef struct splitter {
    const hl_graph *graph;
    const hl_node *nodes;
    timing *timings;
    group *groups;
    entry *order; // The nodes that are not constant, by time.
    size_t count;
    entry *inner_origins; // For each origin, its number in the part of that time.
    HL_ARRAY(hl_value) members;
    qn_split *split;
} splitter;

static uint32_t later(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static uint32_t next_turn(uint32_t time, uint32_t whose) {
    return whose == HOST ? time + time % 2 : time + (whose + ROUND - time % ROUND) % ROUND;
}

static bool is_on_hvx(const splitter *s, hl_value value) {
    return s->timings[value].time % ROUND == HVX;
}

// Whether it makes floats of integers that may be far beyond FP16, as the sums of a product are.
static bool casts_sums(const splitter *s, const hl_node *node) {
    while (node->op == HL_OP_VIEW)
        node = &s->nodes[node->inputs[0]];
    return node->op == HL_OP_CAST && node->shape.type == HL_F32 &&
           s->nodes[node->inputs[0]].shape.type == HL_I32;
}

// A view or a change of scale is not worth a crossing. Sums cannot cross until they are scaled, and
// their scale, a product of two others, may be too small for FP16.
static bool follows_to_hvx(const splitter *s, const hl_node *node) {
    if (node->op == HL_OP_VIEW || (node->op == HL_OP_CAST && hl_is_quantized(node)) ||
        casts_sums(s, node))
        return is_on_hvx(s, node->inputs[0]);
    bool follows = false;
    for (int i = 0; i < 2 && node->op == HL_OP_BINARY && node->kind == HL_MUL; i++) {
        const hl_node *x = &s->nodes[node->inputs[i]];
        const bool is_scale = x->shape.type == HL_F32 && hl_shape_elements(&x->shape) == 1 &&
                              s->nodes[node->inputs[1 - i]].is_constant;
        follows |= is_on_hvx(s, node->inputs[i]) && (is_scale || casts_sums(s, x));
    }
    return follows;
}

static uint32_t ready_at(const splitter *s, const hl_node *node) {
    uint32_t time = 0;
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        hl_value x = node->inputs[i];
        if (x == HL_NO_VALUE || s->nodes[x].is_constant)
            continue;
        if (s->timings[x].is_copied && !hl_is_store(node))
            x = s->nodes[x].inputs[0];
        time = later(time, s->timings[x].time);
    }
    return time;
}

// A dequantisation goes with each of its users, so that integers cross and the ops stay quantised.
static void set_time(splitter *s, hl_value value, bool is_refused) {
    const hl_node *node = &s->nodes[value];
    timing *own = &s->timings[value];
    group *g = &s->groups[node->alias];
    if (node->op == HL_OP_LOAD) {
        own->time = g->last_store;
        g->last_access = later(g->last_access, own->time);
    } else if (hl_is_store(node)) {
        own->time = later(next_turn(ready_at(s, node), HOST), g->last_access);
        g->last_store = g->last_access = own->time;
    } else {
        own->time = next_turn(ready_at(s, node), is_refused || follows_to_hvx(s, node) ? HVX : QNN);
        own->is_copied = node->op == HL_OP_CAST && node->quants[0].scale != 0 && !is_refused;
    }
    s->order[s->count++] = (entry){own->time, value};
}

static int by_time(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return a->time != b->time ? (a->time < b->time ? -1 : 1)
                              : (a->value > b->value) - (a->value < b->value);
}

static int by_value(const void *left, const void *right) {
    const hl_value a = *(const hl_value *)left, b = *(const hl_value *)right;
    return (a > b) - (a < b);
}

static void export_for(splitter *s, hl_value value, uint32_t time) {
    s->timings[value].is_exported = true;
    s->timings[value].last_use = later(s->timings[value].last_use, time);
}

static bool is_made_at(const splitter *s, hl_value value, uint32_t time) {
    return s->nodes[value].is_constant || s->timings[value].is_copied ||
           s->timings[value].time == time;
}

static bool take_in(splitter *s, hl_value value, uint32_t time) {
    if (value == HL_NO_VALUE || s->timings[value].seen == time)
        return true;
    s->timings[value].seen = time;
    return HL_PUSH(s->members, &value);
}

// Finds what the exported values of one time are made from, as far back as the values to be loaded.
static bool find_members(splitter *s, const entry *first, const entry *end) {
    bool ok = true;
    s->members.count = 0;
    for (const entry *at = first; ok && at < end; at++)
        if (s->timings[at->value].is_exported)
            ok = take_in(s, at->value, first->time);
    for (size_t i = 0; ok && i < s->members.count; i++) {
        const hl_value value = s->members.items[i];
        for (int j = 0; ok && is_made_at(s, value, first->time) && j < HL_MAX_INPUTS; j++)
            ok = take_in(s, s->nodes[value].inputs[j], first->time);
    }
    if (s->members.count > 0)
        qsort(s->members.items, s->members.count, sizeof(hl_value), by_value);
    return ok;
}

static bool enter_origin(splitter *s, qn_part *part, uint32_t origin, uint32_t time) {
    entry *inner = &s->inner_origins[origin];
    if (inner->time == time) {
        part->graph->origin = inner->value;
        return true;
    }
    *inner = (entry){time, (uint32_t)part->origins.count};
    hl_graph_origin(part->graph, hl_origin_name(s->graph, origin), hl_origin_op(s->graph, origin));
    return HL_PUSH(part->origins, &origin);
}

// A value from elsewhere is loaded under the name of its first user.
static hl_value operand(splitter *s, qn_part *part, hl_value value, uint32_t time) {
    if (value == HL_NO_VALUE)
        return HL_NO_VALUE;
    timing *t = &s->timings[value];
    if (t->inner == HL_NO_VALUE && HL_PUSH(part->values, &value)) {
        const hl_memory memory = hl_dense_memory(NULL, 0, &s->nodes[value].shape);
        t->inner = hl_graph_load(part->graph, &memory);
        export_for(s, value, time);
    }
    return t->inner;
}

static bool copy_node(splitter *s, qn_part *part, hl_value value, uint32_t time) {
    hl_node node = s->nodes[value];
    timing *t = &s->timings[value];
    t->inner = HL_NO_VALUE;
    if (!is_made_at(s, value, time))
        return true;
    if (!enter_origin(s, part, node.origin, time))
        return false;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        node.inputs[i] = operand(s, part, node.inputs[i], time);
    hl_tensor *tensor = hl_constant_tensor(s->graph, value);
    t->inner = tensor ? hl_graph_tensor(part->graph, tensor) : hl_graph_add(part->graph, node);
    if (!t->is_exported || t->time != time)
        return true;
    const hl_memory memory = hl_dense_memory(NULL, 0, &node.shape);
    hl_graph_store(part->graph, &memory, t->inner);
    return HL_PUSH(part->values, &value);
}

static hl_status add_part(splitter *s, const entry *first, const entry *end, hl_error *err) {
    if (!find_members(s, first, end))
        return hl_fail_memory(err);
    if (s->members.count == 0)
        return HL_OK;
    const qn_step step = {QN_RUN_PART, (uint32_t)s->split->parts.count};
    if (!HL_PUSH(s->split->parts, &(qn_part){.on_hvx = first->time % ROUND == HVX}) ||
        !HL_PUSH(s->split->steps, &step))
        return hl_fail_memory(err);
    qn_part *part = &s->split->parts.items[step.index];
    HL_TRY(hl_graph_create(&part->graph, err));
    for (size_t i = 0; i < s->members.count; i++)
        if (!copy_node(s, part, s->members.items[i], first->time))
            return hl_fail_memory(err);
    return hl_graph_status(part->graph, err);
}

static hl_status add_access(splitter *s, entry at, hl_error *err) {
    const hl_node *node = &s->nodes[at.value];
    group *g = &s->groups[node->alias];
    qn_step step = {QN_STORE, at.value};
    if (hl_is_store(node)) {
        g->next_store = at.time + 1;
        for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++)
            export_for(s, node->inputs[i], at.time);
    } else {
        const bool stays = !g->next_store || s->timings[at.value].last_use + 1 < g->next_store;
        step.action = stays && hl_is_dense_access(node) ? QN_BORROW : QN_LOAD;
    }
    return HL_PUSH(s->split->steps, &step) ? HL_OK : hl_fail_memory(err);
}

// It goes backwards, as a part exports only what later steps use.
static hl_status add_steps(splitter *s, hl_error *err) {
    for (const entry *end = s->order + s->count, *first; end > s->order; end = first) {
        first = end - 1;
        while (first->time % 2 && first > s->order && first[-1].time == first->time)
            first--;
        HL_TRY(first->time % 2 ? add_part(s, first, end, err) : add_access(s, *first, err));
    }
    qn_step *steps = s->split->steps.items;
    for (size_t i = 0, j = s->split->steps.count; i + 1 < j; i++, j--) {
        const qn_step step = steps[i];
        steps[i] = steps[j - 1];
        steps[j - 1] = step;
    }
    return HL_OK;
}

hl_status qn_split_graph(const hl_graph *graph, char *const *reasons, qn_split *out_split,
                         hl_error *err) {
    *out_split = (qn_split){0};
    splitter s = {graph,
                  graph->nodes.items,
                  hl_zeroed(graph->nodes.count, sizeof *s.timings),
                  hl_zeroed(graph->accesses.count + 1, sizeof *s.groups),
                  hl_zeroed(graph->nodes.count, sizeof *s.order),
                  .inner_origins = hl_zeroed(graph->origins.count, sizeof *s.inner_origins),
                  .split = out_split};
    hl_status status =
        s.timings && s.groups && s.order && s.inner_origins ? HL_OK : hl_fail_memory(err);
    if (status == HL_OK) {
        for (hl_value i = 0; i < graph->nodes.count; i++)
            if (!s.nodes[i].is_constant)
                set_time(&s, i, reasons[s.nodes[i].origin] != NULL);
        qsort(s.order, s.count, sizeof *s.order, by_time);
        status = add_steps(&s, err);
    }
    free(s.timings);
    free(s.groups);
    free(s.order);
    free(s.inner_origins);
    free(s.members.items);
    return status;
}

void qn_split_release(qn_split *split) {
    for (size_t i = 0; i < split->parts.count; i++) {
        qn_part *part = &split->parts.items[i];
        hl_graph_destroy(part->graph);
        free(part->values.items);
        free(part->origins.items);
        qn_model_release(&part->model);
    }
    free(split->parts.items);
    free(split->steps.items);
    *split = (qn_split){0};
}
