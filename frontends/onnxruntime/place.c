#include "frontends/onnxruntime/place.h"

#include "frontends/onnxruntime/ops/op.h"

// When the host can know a value. A graph is built for given shapes, and for given values of the
// short lists that come in as arguments. Anything larger is data, which the host never computes on.
typedef enum knowledge { FROM_SHAPES, FROM_ARGUMENTS, FROM_DATA } knowledge;

enum { LONGEST_ARGUMENT = 64 };

typedef struct placer {
    ox_model *model;
    ox_placement *placements;
    knowledge *computed; // For each node that is accepted, of its outputs.
} placer;

static bool could_be_argument(const ox_value *value) {
    if (value->rank == OX_UNKNOWN || (value->rank == 1 && value->dims[0] < 0))
        return value->element->held != HL_F32;
    return value->rank == 0 || (value->rank == 1 && value->dims[0] <= LONGEST_ARGUMENT);
}

static ox_placement *placement_of(const placer *p, const ox_node *node) {
    return &p->placements[ox_node_index(p->model, node)];
}

// A precompiled node has no reason against it, but stands between partitions as a declined one
// does.
static bool is_accepted(const placer *p, const ox_node *node) {
    return node && !node->taken && !node->is_precompiled && !placement_of(p, node)->reason;
}

static knowledge knowledge_of(const placer *p, const ox_value *value) {
    if (!value || value->is_initializer)
        return FROM_SHAPES;
    const knowledge made = is_accepted(p, value->producer)
                               ? p->computed[ox_node_index(p->model, value->producer)]
                               : FROM_ARGUMENTS;
    return made == FROM_ARGUMENTS && !could_be_argument(value) ? FROM_DATA : made;
}

static hl_status check_arguments(const placer *p, const ox_node *node, hl_error *reason) {
    knowledge *computed = &p->computed[ox_node_index(p->model, node)];
    for (int i = 0; i < node->input_count; i++) {
        const knowledge input = knowledge_of(p, node->inputs[i]);
        if (input == FROM_DATA && ox_in_set(node->op->arguments, i))
            return fe_error(reason, HL_UNSUPPORTED,
                            "its shape depends on '%.200s', which is computed from the data, or is "
                            "not known to be short; make "
                            "that a constant, give it a fixed length, or compute it from shapes",
                            node->inputs[i]->name);
        if (input > *computed && !ox_in_set(node->op->unread, i))
            *computed = input;
    }
    return HL_OK;
}

static hl_status decide(const placer *p, const ox_node *node, const hl_options *options,
                        hl_error *err) {
    hl_status status = ox_try_node(node, options, err);
    if (status == HL_OK)
        status = check_arguments(p, node, err);
    if (status != HL_UNSUPPORTED)
        return status;
    placement_of(p, node)->reason = fe_arena_text(&p->model->arena, err->message);
    return placement_of(p, node)->reason ? HL_OK : fe_no_memory(err);
}

// A stage ends wherever a value leaves for the CPU, so no path leaves a partition and comes back.
static void set_stage(const placer *p, const ox_node *node) {
    ox_placement *own = placement_of(p, node);
    for (int i = 0; i < node->input_count; i++) {
        const ox_node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
        if (!producer)
            continue;
        const uint32_t stage =
            placement_of(p, producer)->stage + (is_accepted(p, producer) && !is_accepted(p, node));
        own->stage = stage > own->stage ? stage : own->stage;
    }
}

static bool is_constant(const ox_node *node) {
    return node->output_count > 0 && node->outputs[0] && node->outputs[0]->is_constant;
}

// For each node, the latest stage that its readers allow, and whether they are on the NPU.
typedef struct readers {
    uint32_t latest;
    bool on_npu, on_cpu;
} readers;

// Weights and DequantizeLinear go with their readers. Else floats would cross between partitions,
// and the ops that read them would not run on integers.
static hl_status follow_readers(const placer *p, hl_error *err) {
    readers *all = fe_arena_take(&p->model->arena, p->model->node_count, sizeof *all);
    if (!all)
        return fe_no_memory(err);
    for (size_t n = p->model->node_count; n-- > 0;) {
        const ox_node *node = &p->model->nodes[n];
        ox_placement *own = &p->placements[n];
        if (is_accepted(p, node) && (is_constant(node) || ox_is_dequantize(node))) {
            if (all[n].on_npu)
                own->stage = all[n].latest;
            own->follows = all[n].on_cpu && !all[n].on_npu && is_constant(node);
            if (own->follows)
                own->reason =
                    "it makes a constant for nodes that are on the CPU; see their reasons";
        }
        for (int i = 0; i < node->input_count; i++) {
            const ox_node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
            if (!is_accepted(p, producer))
                continue;
            readers *of = &all[ox_node_index(p->model, producer)];
            const uint32_t latest = own->stage - (!is_accepted(p, node) && !own->follows);
            if (!(of->on_npu || of->on_cpu) || latest < of->latest)
                of->latest = latest;
            *(is_accepted(p, node) ? &of->on_npu : &of->on_cpu) = true;
        }
    }
    return HL_OK;
}

hl_status ox_place(ox_model *model, const hl_options *options, const char *refusal,
                   ox_placement **out_placements, hl_error *err) {
    const placer p = {model, fe_arena_take(&model->arena, model->node_count, sizeof *p.placements),
                      fe_arena_take(&model->arena, model->node_count, sizeof *p.computed)};
    if (!p.placements || !p.computed)
        return fe_no_memory(err);
    for (size_t i = 0; i < model->node_count; i++) {
        if (!model->nodes[i].taken && refusal)
            p.placements[i].reason = refusal;
        else if (!model->nodes[i].taken && !model->nodes[i].is_precompiled)
            FE_TRY(decide(&p, &model->nodes[i], options, err));
        set_stage(&p, &model->nodes[i]);
    }
    FE_TRY(follow_readers(&p, err));
    // A constant that has gone to the CPU may have had its own input made on the NPU.
    for (size_t i = 0; i < model->node_count; i++)
        set_stage(&p, &model->nodes[i]);
    *out_placements = p.placements;
    return HL_OK;
}
