#include "src/routes/qnn/program.h"

#include <stdlib.h>

#include "src/base/log.h"
#include "src/routes/qnn/engines.h"
#include "src/routes/qnn/placement.h"
#include "src/routes/qnn/storage.h"

typedef struct engine {
    qn_on_qnn *qnn;
    qn_on_hvx *hvx;
} engine;

struct qn_program {
    qn_device *device;
    qn_placement placement;
    engine *engines;        // For each part.
    void **values, **owned; // For each node: where its data is, and memory for it, if it needs any.
    uint64_t *packets, *cycles; // For the origins of one part at a time.
};

static void destroy_engines(qn_program *program) {
    for (size_t i = 0; program->engines && i < program->placement.split.parts.count; i++) {
        qn_on_qnn_destroy(program->engines[i].qnn);
        qn_on_hvx_destroy(program->engines[i].hvx);
    }
    free(program->engines);
    program->engines = NULL;
}

void qn_program_destroy(qn_program *program) {
    if (!program)
        return;
    destroy_engines(program);
    for (size_t i = 0; program->owned && i < program->placement.graph->nodes.count; i++)
        free(program->owned[i]);
    free((void *)program->values);
    free((void *)program->owned);
    free(program->packets);
    free(program->cycles);
    qn_placement_release(&program->placement);
    free(program);
}

// Nodes that QNN turns out to refuse become refusals of the placement, which is no failure.
static hl_status compile_for_qnn(qn_program *program, size_t index, hl_error *err) {
    qn_placement *p = &program->placement;
    qn_part *part = &p->split.parts.items[index];
    const size_t before = p->refusals;
    bool *refused = hl_zeroed(part->model.nodes.count, sizeof *refused);
    if (!refused)
        return hl_fail_memory(err);
    hl_status status =
        qn_on_qnn_create(program->device, part, refused, &program->engines[index].qnn, err);
    for (size_t i = 0; status == HL_UNSUPPORTED && i < part->model.nodes.count; i++) {
        const qn_node *node = &part->model.nodes.items[i];
        hl_error reason;
        if (!refused[i])
            continue;
        hl_error_set(&reason,
                     "QNN's validation refuses its %s in this form; try other sizes or "
                     "types, or a newer QNN",
                     node->op);
        if (qn_placement_refuse(p, part->origins.items[node->origin], reason.message, err) != HL_OK)
            status = HL_NO_MEMORY;
    }
    free(refused);
    return status == HL_UNSUPPORTED && p->refusals > before ? HL_OK : status;
}

// A user who asks for QNN, on a chip where it can run nothing of the model, must not get HVX alone.
static hl_status check_refusals(const qn_program *program, hl_error *err) {
    const qn_device *device = program->device;
    const qn_split *split = &program->placement.split;
    bool any_on_qnn = device->has_precompiled;
    for (size_t i = 0; i < split->parts.count; i++)
        any_on_qnn |= !split->parts.items[i].on_hvx;
    if (device->is_auto || (device->may_use_hvx && (any_on_qnn || !device->target.no_floats)))
        return HL_OK;
    hl_error why;
    if (qn_placement_check_whole(&program->placement, &why) == HL_OK)
        return HL_OK;
    return hl_fail(err, HL_UNSUPPORTED, "%.900s%s", why.message,
                   device->may_use_hvx
                       ? ""
                       : " (only the whole graph shows this, which is too late for fallback=cpu)");
}

static hl_status compile_until_accepted(qn_program *program, hl_error *err) {
    qn_placement *p = &program->placement;
    size_t before;
    do {
        destroy_engines(program);
        HL_TRY(qn_placement_settle(p, &program->device->target, err));
        HL_TRY(check_refusals(program, err));
        program->engines = hl_zeroed(p->split.parts.count, sizeof *program->engines);
        if (!program->engines)
            return hl_fail_memory(err);
        before = p->refusals;
        for (size_t i = 0; i < p->split.parts.count; i++)
            if (!p->split.parts.items[i].on_hvx)
                HL_TRY(compile_for_qnn(program, i, err));
    } while (p->refusals > before);
    return HL_OK;
}

static hl_status place(qn_program *program, hl_error *err) {
    qn_device *device = program->device;
    if (device->hvx_only && device->may_use_hvx)
        HL_TRY(qn_placement_refuse_all(&program->placement, device->hvx_only, err));
    hl_error failure;
    const hl_status status = compile_until_accepted(program, &failure);
    if (status == HL_OK || !device->is_auto)
        return status == HL_OK ? HL_OK : hl_fail(err, status, "%s", failure.message);
    hl_log(device->log_level, qn_warning_level(device, QN_WARNING_COMPILE),
           "a graph runs on HVX, and not on QNN: %s", failure.message);
    device->warned |= 1u << QN_WARNING_HVX;
    HL_TRY(qn_placement_refuse_all(&program->placement, failure.message, err));
    return compile_until_accepted(program, err);
}

static hl_status compile_for_hvx(qn_program *program, size_t index, hl_kernel_names *kernels,
                                 hl_error *err) {
    qn_part *part = &program->placement.split.parts.items[index];
    hl_kernel_names *own = hl_zeroed(part->origins.count, sizeof *own);
    if (!own)
        return hl_fail_memory(err);
    const hl_status status =
        qn_on_hvx_create(program->device, part, own, &program->engines[index].hvx, err);
    for (size_t i = 0; status == HL_OK && i < part->origins.count; i++) {
        const char *text = own[*own[i].text ? i : part->graph->origins.items[i].fused_into].text;
        if (*text)
            hl_kernel_names_add(&kernels[part->origins.items[i]], text);
    }
    free(own);
    return status;
}

static hl_status own_value(qn_program *program, hl_value value, hl_error *err) {
    hl_graph *graph = program->placement.graph;
    const hl_node node = graph->nodes.items[value];
    if (program->owned[value])
        return HL_OK;
    program->values[value] = program->owned[value] = hl_zeroed(hl_shape_bytes(&node.shape), 1);
    if (!program->owned[value])
        return hl_fail_memory(err);
    const void *data = hl_graph_read(graph, value);
    if (data)
        memcpy(program->owned[value], data, hl_shape_bytes(&node.shape));
    return hl_graph_status(graph, err);
}

static hl_status prepare_step(qn_program *program, qn_step step, hl_kernel_names *kernels,
                              hl_error *err) {
    const hl_node *nodes = program->placement.graph->nodes.items;
    if (step.action == QN_RUN_PART) {
        const qn_part *part = &program->placement.split.parts.items[step.index];
        for (size_t i = 0; i < part->values.count; i++)
            if (nodes[part->values.items[i]].op != HL_OP_LOAD)
                HL_TRY(own_value(program, part->values.items[i], err));
        return part->on_hvx ? compile_for_hvx(program, step.index, kernels, err) : HL_OK;
    }
    if (step.action != QN_STORE)
        return step.action == QN_LOAD ? own_value(program, step.index, err) : HL_OK;
    const hl_node *store = &nodes[step.index];
    for (int i = 0; i < HL_MAX_INPUTS && store->inputs[i] != HL_NO_VALUE; i++)
        if (nodes[store->inputs[i]].is_constant)
            HL_TRY(own_value(program, store->inputs[i], err));
    if (!*kernels[store->origin].text && nodes[store->inputs[0]].op == HL_OP_LOAD)
        hl_kernel_names_add(&kernels[store->origin], "host_copy");
    return HL_OK;
}

static hl_status prepare(qn_program *program, hl_kernel_names *kernels, hl_error *err) {
    qn_placement *p = &program->placement;
    qn_device *device = program->device;
    HL_TRY(place(program, err));
    hl_error why;
    if (qn_placement_check_whole(p, &why) != HL_OK)
        hl_log(device->log_level, qn_warning_level(device, QN_WARNING_HVX),
               "QNN leaves a node to HVX (the report lists any others): %s", why.message);
    qn_placement_describe(p, kernels);
    program->values = (void **)hl_zeroed(p->graph->nodes.count, sizeof(void *));
    program->owned = (void **)hl_zeroed(p->graph->nodes.count, sizeof(void *));
    program->packets = hl_zeroed(p->graph->origins.count, sizeof *program->packets);
    program->cycles = hl_zeroed(p->graph->origins.count, sizeof *program->cycles);
    if (!program->values || !program->owned || !program->packets || !program->cycles)
        return hl_fail_memory(err);
    for (size_t i = 0; i < p->split.steps.count; i++)
        HL_TRY(prepare_step(program, p->split.steps.items[i], kernels, err));
    hl_graph_drop_constants(p->graph);
    return HL_OK;
}

hl_status qn_program_create(qn_device *device, const hl_graph *graph, const hl_access *accesses,
                            hl_kernel_names *kernels, qn_program **out_program, hl_error *err) {
    qn_program *program = calloc(1, sizeof *program);
    if (!program)
        return hl_fail_memory(err);
    program->device = device;
    hl_status status = qn_placement_start(&program->placement, graph, accesses, err);
    if (status == HL_OK)
        status = prepare(program, kernels, err);
    if (status == HL_OK)
        *out_program = program;
    else
        qn_program_destroy(program);
    return status;
}

static hl_status run_part(qn_program *program, size_t index, const hl_run *run, hl_error *err) {
    const qn_part *part = &program->placement.split.parts.items[index];
    const engine *e = &program->engines[index];
    hl_run own = *run;
    own.packets = memset(program->packets, 0, part->origins.count * sizeof *own.packets);
    own.cycles = memset(program->cycles, 0, part->origins.count * sizeof *own.cycles);
    HL_TRY(part->on_hvx ? qn_on_hvx_run(e->hvx, &own, program->values, err)
                        : qn_on_qnn_run(e->qnn, &own, program->values, err));
    for (size_t i = 0; i < part->origins.count; i++) {
        run->packets[part->origins.items[i]] += own.packets[i];
        run->cycles[part->origins.items[i]] += own.cycles[i];
    }
    return HL_OK;
}

static hl_status run_access(qn_program *program, qn_step step, const hl_run *run, hl_error *err) {
    const hl_graph *graph = program->placement.graph;
    const hl_node *node = &graph->nodes.items[step.index];
    const hl_access *access = &run->accesses[node->access];
    uint8_t *memory = qn_storage_of(access)->memory + access->offset;
    if (step.action == QN_BORROW) {
        program->values[step.index] = memory;
        return HL_OK;
    }
    const void *x[HL_MAX_INPUTS] = {NULL};
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++)
        x[i] = program->values[node->inputs[i]];
    if (step.action == QN_STORE)
        qn_storage_touch(qn_storage_of(access));
    return hl_node_evaluate(graph, node, x, program->owned[step.index], memory, err);
}

hl_status qn_program_run(qn_program *program, const hl_run *run, hl_error *err) {
    const qn_split *split = &program->placement.split;
    for (size_t i = 0; i < split->steps.count; i++) {
        const qn_step step = split->steps.items[i];
        HL_TRY(step.action == QN_RUN_PART ? run_part(program, step.index, run, err)
                                          : run_access(program, step, run, err));
    }
    return HL_OK;
}
