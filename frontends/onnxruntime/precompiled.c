#include "frontends/onnxruntime/precompiled.h"

#include <stdlib.h>
#include <string.h>

#include "frontends/onnxruntime/qnn_context.h"

#define OP "com.microsoft.EPContext"

enum { PORT_ALIGNMENT = 128 };

typedef struct partition {
    OrtNodeComputeInfo base;
    ox_model model;
    hl_memory *memories; // By the index of a value.
    hl_buffer *buffer;
    hl_plan *plan;        // NULL if the session only places nodes.
    pthread_mutex_t lock; // Runs take turns, as they share the buffer.
} partition;

const OrtNode *ox_precompiled_node(const OrtGraph *graph) {
    const OrtNode *node = ox_only_node(graph);
    return node && ox_is_qnn_context(node) ? node : NULL;
}

// --- Running ---

static const hl_memory *memory_of(const partition *p, const ox_value *value) {
    return &p->memories[ox_value_index(&p->model, value)];
}

static hl_status write_input(partition *p, OrtKernelContext *context, size_t input, hl_error *err) {
    const ox_value *value = p->model.inputs[input];
    const hl_memory *memory = memory_of(p, value);
    const OrtValue *tensor;
    const void *data;
    size_t bytes = 0;
    OX_TRY_ORT(ort->KernelContext_GetInput(context, input, &tensor), err);
    if (tensor)
        OX_TRY_ORT(ort->GetTensorSizeInBytes(tensor, &bytes), err);
    if (bytes != hl_shape_bytes(&memory->shape))
        return fe_error(err, HL_INVALID,
                        "'%.200s' is not of the size that its QNN context was compiled for; "
                        "compile the model for this size",
                        value->name);
    OX_TRY_ORT(ort->GetTensorData(tensor, &data), err);
    return hl_buffer_write(p->buffer, memory->offset, data, bytes, err);
}

static hl_status read_output(partition *p, OrtKernelContext *context, size_t output,
                             hl_error *err) {
    const ox_value *value = p->model.outputs[output];
    const hl_memory *memory = memory_of(p, value);
    OrtValue *tensor;
    void *data;
    OX_TRY_ORT(
        ort->KernelContext_GetOutput(context, output, value->dims, (size_t)value->rank, &tensor),
        err);
    OX_TRY_ORT(ort->GetTensorMutableData(tensor, &data), err);
    return hl_buffer_read(p->buffer, memory->offset, data, (size_t)hl_shape_bytes(&memory->shape),
                          err);
}

// Needs the lock.
static hl_status execute(partition *p, OrtKernelContext *context, hl_error *err) {
    if (!p->plan)
        return fe_error(err, HL_INVALID, "this session only places nodes, and cannot run");
    for (size_t i = 0; i < p->model.input_count; i++)
        FE_TRY(write_input(p, context, i, err));
    FE_TRY(hl_plan_run(p->plan, err));
    for (size_t i = 0; i < p->model.output_count; i++)
        FE_TRY(read_output(p, context, i, err));
    return HL_OK;
}

static OrtStatus *compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context) {
    partition *p = (partition *)base;
    hl_error err;
    pthread_mutex_lock(&p->lock);
    const hl_status status = execute(p, context, &err);
    pthread_mutex_unlock(&p->lock);
    return ox_to_ort(status, &err);
}

// --- Loading ---

static hl_status blame(const partition *p, hl_status status, hl_error *err) {
    const hl_error cause = *err;
    return fe_error(err, status, OP " '%.200s': %s", p->model.nodes->name, cause.message);
}

// Gives each value a place, one after another.
static hl_status lay_out(partition *p, uint64_t *out_bytes, hl_error *err) {
    p->memories = fe_arena_take(&p->model.arena, p->model.value_count, sizeof *p->memories);
    if (!p->memories)
        return fe_no_memory(err);
    *out_bytes = 0;
    for (size_t i = 0; i < p->model.value_count; i++) {
        const ox_value *value = &p->model.values[i];
        if (value->element->instead || value->element->bits < 8)
            return fe_error(err, HL_UNSUPPORTED,
                            "'%.200s' is %s, which cannot be passed to a QNN context; compile the "
                            "model with %s there",
                            value->name, value->element->name,
                            value->element->instead ? value->element->instead : "8 bits");
        hl_shape shape = {value->element->stored, 1, {1}};
        for (int axis = 0; ox_value_is_static(value) && axis < value->rank; axis++)
            shape.dims[axis] = value->dims[axis];
        shape.rank = (uint32_t)fe_limit(value->rank, 1, HL_MAX_RANK);
        const uint64_t bytes = ox_value_is_static(value) ? hl_shape_bytes(&shape) : 0;
        if (bytes == 0 || bytes > INT32_MAX)
            return fe_error(err, HL_INVALID,
                            "'%.200s' has no fixed shape of 1 byte to 2 GiB; declare the one that "
                            "the context was compiled for",
                            value->name);
        p->memories[i] = hl_dense_memory(NULL, *out_bytes, &shape);
        *out_bytes += (bytes + PORT_ALIGNMENT - 1) / PORT_ALIGNMENT * PORT_ALIGNMENT;
    }
    return HL_OK;
}

static hl_status list_ports(partition *p, ox_value *const *values, int count,
                            const hl_precompiled_port **out_ports, size_t *out_count,
                            hl_error *err) {
    hl_precompiled_port *ports = fe_arena_take(&p->model.arena, (size_t)count, sizeof *ports);
    if (!ports)
        return fe_no_memory(err);
    *out_ports = ports;
    for (int i = 0; i < count; i++) {
        if (!values[i])
            continue;
        ports[*out_count] = (hl_precompiled_port){values[i]->name, *memory_of(p, values[i])};
        ports[(*out_count)++].memory.buffer = p->buffer;
    }
    return HL_OK;
}

// Leaves *out_found false, and does no more, if another node's context lacks the graph.
static hl_status load_from(partition *p, const ox_session *session, const OrtGraph *holder,
                           bool is_own, hl_precompiled graph, bool *out_found, hl_error *err) {
    fe_arena arena = {0};
    hl_status status = ox_read_context(&arena, holder, ox_precompiled_node(holder),
                                       session->context_file_path, &graph, err);
    *out_found = status == HL_OK && (is_own || ox_context_mentions_graph(&graph));
    if (status != HL_OK)
        status = blame(p, status, err);
    else if (*out_found && session->backend)
        status = hl_plan_create_precompiled(session->backend, &graph, &p->plan, err);
    fe_arena_release(&arena);
    return status;
}

// A node does not say which main node holds its graph. It is most likely the nearest before it.
static hl_status load(partition *p, const ox_session *session, const OrtGraph *const *partitions,
                      size_t count, size_t index, const hl_precompiled *graph, hl_error *err) {
    bool found = false;
    for (size_t back = 0; back < count && !found; back++) {
        const OrtGraph *holder = partitions[(index + count - back) % count];
        const OrtNode *node = ox_precompiled_node(holder);
        if (node && ox_is_main_context(node))
            FE_TRY(load_from(p, session, holder, back == 0, *graph, &found, err));
    }
    if (found)
        return HL_OK;
    return fe_error(err, HL_INVALID,
                    OP " '%.200s': main_context is 0, and no other node's context has a graph of "
                       "this name; use the whole model as it was compiled",
                    graph->name);
}

static hl_status prepare(partition *p, const ox_session *session, const OrtGraph *source,
                         const OrtNode *fused, hl_precompiled *graph, hl_error *err) {
    FE_TRY(ox_model_read(&p->model, source, fused, err));
    const ox_node *node = p->model.nodes;
    *graph = (hl_precompiled){.name = node->name, .op = OP};
    FE_TRY(ox_read_context_needs(&p->model.arena, source, p->model.sources[0], graph, err));
    uint64_t bytes;
    const hl_status status = lay_out(p, &bytes, err);
    if (status != HL_OK)
        return blame(p, status, err);
    if (!session->backend)
        return hl_options_accept_precompiled(session->options, graph, err);
    FE_TRY(hl_buffer_create(session->backend, bytes, &p->buffer, err));
    FE_TRY(
        list_ports(p, node->inputs, node->input_count, &graph->inputs, &graph->input_count, err));
    return list_ports(p, node->outputs, node->output_count, &graph->outputs, &graph->output_count,
                      err);
}

hl_status ox_precompiled_create(const ox_session *session, const OrtGraph *const *partitions,
                                size_t count, size_t index, const OrtNode *fused,
                                OrtNodeComputeInfo **out_partition, hl_error *err) {
    partition *p = calloc(1, sizeof *p);
    if (!p)
        return fe_no_memory(err);
    p->base = ox_stateless(compute);
    pthread_mutex_init(&p->lock, NULL);
    hl_precompiled graph;
    hl_status status = prepare(p, session, partitions[index], fused, &graph, err);
    if (status == HL_OK)
        status = load(p, session, partitions, count, index, &graph, err);
    if (status == HL_OK)
        *out_partition = &p->base;
    else
        ox_precompiled_destroy(&p->base);
    return status;
}

bool ox_precompiled_destroy(OrtNodeComputeInfo *base) {
    if (!base || base->Compute != compute)
        return false;
    partition *p = (partition *)base;
    hl_plan_destroy(p->plan);
    hl_buffer_destroy(p->buffer);
    ox_model_release(&p->model);
    pthread_mutex_destroy(&p->lock);
    free(p);
    return true;
}
