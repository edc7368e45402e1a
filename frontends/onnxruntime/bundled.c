#include "frontends/onnxruntime/bundled.h"

#include <stdlib.h>
#include <string.h>

#include "frontends/onnxruntime/bundle_node.h"
#include "frontends/onnxruntime/bundling.h"

#define UNUSED SIZE_MAX

typedef struct partition {
    OrtNodeComputeInfo base;
    fe_arena arena;
    hl_runner *runner; // NULL if the session only places nodes.
    size_t input_count, port_count;
    // For each port, the inputs first:
    const char **names;
    fe_tensor *shapes;
    size_t *positions; // Among the fused node's inputs or outputs, or UNUSED.
} partition;

// --- Running ---

static hl_status read_input(const partition *p, OrtKernelContext *context, size_t port,
                            const void **out_data, hl_error *err) {
    const OrtValue *tensor;
    OrtTensorTypeAndShapeInfo *info;
    OX_TRY_ORT(ort->KernelContext_GetInput(context, p->positions[port], &tensor), err);
    if (!tensor)
        return fe_error(err, HL_INVALID, "input '%.200s' is missing", p->names[port]);
    OX_TRY_ORT(ort->GetTensorTypeAndShape(tensor, &info), err);
    size_t rank = 0;
    fe_tensor given = {0};
    OrtStatus *status = ort->GetDimensionsCount(info, &rank);
    if (!status && rank <= HL_MAX_RANK)
        status = ort->GetDimensions(info, given.dims, rank);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    OX_TRY_ORT(status, err);
    given.rank = (int)rank;
    if (rank > HL_MAX_RANK || !fe_same_dims(&given, &p->shapes[port]))
        return fe_error(err, HL_INVALID,
                        "input '%.200s' was compiled for the sizes %s alone; give it those, or "
                        "compile the model for others",
                        p->names[port], fe_describe(&p->shapes[port]).text);
    return ox_from_ort(ort->GetTensorData(tensor, out_data), err);
}

static hl_status execute(const partition *p, OrtKernelContext *context, void **data,
                         hl_error *err) {
    if (!p->runner)
        return fe_error(err, HL_INVALID, "this session only places nodes, and cannot run");
    for (size_t i = 0; i < p->input_count; i++)
        FE_TRY(read_input(p, context, i, (const void **)&data[i], err));
    for (size_t i = p->input_count; i < p->port_count; i++) {
        OrtValue *tensor;
        if (p->positions[i] == UNUSED)
            continue;
        OX_TRY_ORT(ort->KernelContext_GetOutput(context, p->positions[i], p->shapes[i].dims,
                                                (size_t)p->shapes[i].rank, &tensor),
                   err);
        OX_TRY_ORT(ort->GetTensorMutableData(tensor, &data[i]), err);
    }
    return hl_runner_run(p->runner, (const void *const *)data, data + p->input_count, err);
}

static OrtStatus *compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context) {
    const partition *p = (const partition *)base;
    hl_error err;
    void **data = calloc(p->port_count, sizeof *data);
    const hl_status status = data ? execute(p, context, data, &err) : fe_no_memory(&err);
    free(data);
    return ox_to_ort(status, &err);
}

// --- Making ---

// What is needed only until the partition is ready.
typedef struct draft {
    ox_model model;
    hl_bundle *bundle;
    const ox_value **values; // For each port. An output that is left out has NULL.
} draft;

static hl_status list_values(partition *p, draft *d, ox_value *const *inputs, size_t input_count,
                             ox_value *const *outputs, size_t output_count, hl_error *err) {
    p->input_count = ox_count_ports(d->bundle, hl_bundle_input);
    p->port_count = p->input_count + ox_count_ports(d->bundle, hl_bundle_output);
    if (input_count != p->input_count || input_count + output_count != p->port_count)
        return fe_error(err, HL_INVALID,
                        "EPContext '%.100s' has %zu inputs and %zu outputs, and its bundle has %zu "
                        "and %zu; compile the model again",
                        d->model.nodes->name, input_count, output_count, p->input_count,
                        p->port_count - p->input_count);
    d->values = fe_arena_take(&d->model.arena, p->port_count, sizeof(ox_value *));
    if (!d->values)
        return fe_no_memory(err);
    for (size_t i = 0; i < p->port_count; i++)
        d->values[i] = i < input_count ? inputs[i] : outputs[i - input_count];
    return HL_OK;
}

static hl_status load(partition *p, draft *d, const ox_session *session, const OrtGraph *graph,
                      hl_error *err) {
    const ox_node *node = d->model.nodes;
    FE_TRY(ox_bundle_node_read(session, graph, &d->bundle, err));
    return list_values(p, d, node->inputs, (size_t)node->input_count, node->outputs,
                       (size_t)node->output_count, err);
}

static hl_status translate(partition *p, draft *d, const ox_session *session, hl_error *err) {
    ox_model *model = &d->model;
    ox_script script = {0};
    FE_TRY(ox_script_prepare(&script, model, err));
    FE_TRY(ox_bundle_script(&script, &session->observer, &d->bundle, err));
    const bool on_qnn = strcmp(hl_options_get(session->options, "route"), "qnn") == 0;
    const hl_status status =
        on_qnn ? hl_bundle_add_context(d->bundle, session->options, err) : HL_OK;
    // What QNN leaves to HVX still runs from the portable graph.
    if (status != HL_OK && (status != HL_UNSUPPORTED || !session->backend))
        return status;
    if (status != HL_OK)
        hl_backend_log(session->backend, HL_LOG_WARNING, "a bundle is saved with no context: %s",
                       err->message);
    return list_values(p, d, model->inputs, model->input_count, model->outputs, model->output_count,
                       err);
}

// ONNX Runtime holds a tensor to its declared type, so its bytes are those that the port needs.
static bool suits(const ox_value *value, const hl_port *port, const fe_tensor *shape) {
    bool same = !value->element->instead && value->element->bits >= 8 &&
                value->element->stored == shape->type &&
                value->element->is_bool == port->is_truth &&
                (value->rank == OX_UNKNOWN || value->rank == shape->rank);
    for (int axis = 0; same && axis < value->rank; axis++)
        same = value->dims[axis] < 0 || value->dims[axis] == shape->dims[axis];
    return same;
}

static hl_status connect_ports(partition *p, draft *d, hl_error *err) {
    const ox_model *model = &d->model;
    size_t *after = fe_arena_take(&d->model.arena, model->value_count, sizeof *after);
    p->names = fe_arena_take(&p->arena, p->port_count, sizeof *p->names);
    p->shapes = fe_arena_take(&p->arena, p->port_count, sizeof *p->shapes);
    p->positions = fe_arena_take(&p->arena, p->port_count, sizeof *p->positions);
    if (!after || !p->names || !p->shapes || !p->positions)
        return fe_no_memory(err);
    for (size_t i = 0; i < model->input_count; i++)
        after[ox_value_index(model, model->inputs[i])] = i + 1;
    for (size_t i = 0; i < model->output_count; i++)
        after[ox_value_index(model, model->outputs[i])] = i + 1;
    for (size_t i = 0; i < p->port_count; i++) {
        const ox_value *value = d->values[i];
        const bool is_input = i < p->input_count;
        const hl_port *port = is_input ? hl_bundle_input(d->bundle, i)
                                       : hl_bundle_output(d->bundle, i - p->input_count);
        fe_tensor *shape = &p->shapes[i];
        *shape = (fe_tensor){.type = port->shape.type,
                             .rank = port->is_scalar ? 0 : (int)port->shape.rank};
        memcpy(shape->dims, port->shape.dims, sizeof shape->dims);
        const size_t position = value ? after[ox_value_index(model, value)] : 0;
        p->positions[i] = position > 0 ? position - 1 : UNUSED;
        if (position > 0 ? !suits(value, port, shape) : is_input)
            return fe_error(err, HL_INVALID,
                            "EPContext '%.100s': its bundle has '%.200s' as %s %s, and the model "
                            "does not; compile the model again",
                            model->nodes->name, port->name, hl_type_name(shape->type),
                            fe_describe(shape).text);
        p->names[i] = fe_arena_text(&p->arena, value ? value->name : "");
        if (!p->names[i])
            return fe_no_memory(err);
    }
    return HL_OK;
}

static hl_status prepare(partition *p, draft *d, ox_session *session, const OrtGraph *graph,
                         const OrtNode *fused, OrtNode **out_node, hl_error *err) {
    FE_TRY(ox_model_read(&d->model, graph, fused, err));
    FE_TRY(ox_bundle_node_of(graph) ? load(p, d, session, graph, err)
                                    : translate(p, d, session, err));
    FE_TRY(connect_ports(p, d, err));
    if (session->backend)
        FE_TRY(hl_runner_create(session->backend, d->bundle, &p->runner, err));
    return session->saving.is_on
               ? ox_bundle_node_write(session, graph, fused, d->bundle, d->values, out_node, err)
               : HL_OK;
}

static void destroy(partition *p) {
    hl_runner_destroy(p->runner);
    fe_arena_release(&p->arena);
    free(p);
}

hl_status ox_bundled_create(ox_session *session, const OrtGraph *graph, const OrtNode *fused,
                            OrtNodeComputeInfo **out_partition, OrtNode **out_node, hl_error *err) {
    partition *p = calloc(1, sizeof *p);
    if (!p)
        return fe_no_memory(err);
    p->base = ox_stateless(compute);
    draft d = {0};
    const hl_status status = prepare(p, &d, session, graph, fused, out_node, err);
    hl_bundle_destroy(d.bundle);
    ox_model_release(&d.model);
    if (status == HL_OK)
        *out_partition = &p->base;
    else
        destroy(p);
    return status;
}

bool ox_bundled_destroy(OrtNodeComputeInfo *base) {
    if (!base || base->Compute != compute)
        return false;
    destroy((partition *)base);
    return true;
}
