#include "src/routes/qnn/placement.h"

#include <stdlib.h>

#include "src/rewrite/rewrite.h"
#include "src/routes/qnn/binding.h"
#include "src/routes/qnn/emit/emit.h"

// A refusal can undo a fusion, and so lead to another. This bounds the time that such chains take.
enum { MOST_ROUNDS = 16 };

typedef struct refuser {
    qn_placement *placement;
    const qn_part *part;
    bool any;
} refuser;

hl_status qn_placement_start(qn_placement *p, const hl_graph *graph, const hl_access *accesses,
                             hl_error *err) {
    *p = (qn_placement){0};
    HL_TRY(hl_graph_clone(graph, &p->graph, err));
    p->reasons = (char **)hl_zeroed(graph->origins.count, sizeof *p->reasons);
    if (!p->reasons)
        return hl_fail_memory(err);
    HL_TRY(qn_bind(p->graph, accesses, err));
    return hl_prune(p->graph, err);
}

void qn_placement_release(qn_placement *p) {
    for (size_t i = 0; p->reasons && i < p->graph->origins.count; i++)
        free(p->reasons[i]);
    free((void *)p->reasons);
    qn_split_release(&p->split);
    hl_graph_destroy(p->graph);
}

hl_status qn_placement_refuse(qn_placement *p, uint32_t origin, const char *reason, hl_error *err) {
    if (p->reasons[origin])
        return HL_OK;
    p->reasons[origin] = strdup(reason);
    p->refusals++;
    return p->reasons[origin] ? HL_OK : hl_fail_memory(err);
}

hl_status qn_placement_refuse_all(qn_placement *p, const char *reason, hl_error *err) {
    for (uint32_t origin = 0; origin < p->graph->origins.count; origin++)
        HL_TRY(qn_placement_refuse(p, origin, reason, err));
    return HL_OK;
}

static hl_status refuse(void *context, uint32_t origin, const char *reason, hl_error *err) {
    refuser *r = context;
    r->any = true;
    return qn_placement_refuse(r->placement, r->part->origins.items[origin], reason, err);
}

hl_status qn_placement_settle(qn_placement *p, const qn_target *target, hl_error *err) {
    refuser r = {.placement = p, .any = true};
    for (int round = 0; r.any; round++) {
        if (round == MOST_ROUNDS)
            HL_TRY(qn_placement_refuse_all(
                p, "QNN declines too many of the nodes around it; use route=hvx", err));
        qn_split_release(&p->split);
        HL_TRY(qn_split_graph(p->graph, p->reasons, &p->split, err));
        r.any = false;
        for (size_t i = 0; i < p->split.parts.count; i++) {
            qn_part *part = &p->split.parts.items[i];
            r.part = part;
            if (!part->on_hvx)
                HL_TRY(qn_emit(part->graph, target, refuse, &r, &part->model, err));
        }
    }
    return HL_OK;
}

hl_status qn_placement_check_whole(const qn_placement *p, hl_error *err) {
    for (uint32_t origin = 0; origin < p->graph->origins.count; origin++) {
        if (p->reasons[origin]) {
            hl_error_set(err, "%s", p->reasons[origin]);
            hl_blame(p->graph, origin, err);
            return HL_UNSUPPORTED;
        }
    }
    return HL_OK;
}

// The quantisations around an op are part of it, and are named only where they stand alone.
static void name_ops(const qn_part *part, hl_kernel_names *kernels) {
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < part->model.nodes.count; i++) {
            const qn_node *node = &part->model.nodes.items[i];
            hl_kernel_names *names = &kernels[part->origins.items[node->origin]];
            const char *colon = strchr(node->op, ':');
            if (strstr(node->op, "uantizeLinear") ? pass == 1 && !*names->text : pass == 0)
                hl_kernel_names_add(names, colon ? colon + 1 : node->op);
        }
    }
    for (size_t i = 0; i < part->origins.count; i++) {
        hl_kernel_names *names = &kernels[part->origins.items[i]];
        if (!*names->text)
            *names = kernels[part->origins.items[part->graph->origins.items[i].fused_into]];
    }
}

void qn_placement_describe(const qn_placement *p, hl_kernel_names *kernels) {
    const qn_part *parts = p->split.parts.items;
    const size_t count = p->split.parts.count;
    for (size_t i = 0; i < count; i++)
        if (!parts[i].on_hvx)
            name_ops(&parts[i], kernels);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; parts[i].on_hvx && j < parts[i].origins.count; j++)
            if (!*kernels[parts[i].origins.items[j]].text)
                kernels[parts[i].origins.items[j]].why_hvx =
                    "it goes with a neighbour that is on HVX; see that one's reason";
    for (uint32_t origin = 0; origin < p->graph->origins.count; origin++)
        if (p->reasons[origin])
            kernels[origin].why_hvx = p->reasons[origin];
}
