#include "frontends/onnxruntime/partition.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/onnxruntime/bundling.h"
#include "frontends/onnxruntime/dump.h"
#include "frontends/onnxruntime/instance.h"
#include "frontends/onnxruntime/ops/op.h"

typedef struct partition {
    OrtNodeComputeInfo base;
    ox_session *session;
    ox_model model;
    ox_script script;
    size_t first_number;  // Of its values, among those of the session.
    pthread_mutex_t lock; // Runs take turns, as they share the instances' buffers.
    ox_instance *instances;
} partition;

// One call of Run.
typedef struct run {
    partition *partition;
    OrtKernelContext *context;
    fe_arena arena;
    ox_feed *feeds;
    const ox_instance *instance;
} run;

static hl_status read_feed(run *r, size_t input, hl_error *err) {
    const ox_value *value = r->partition->model.inputs[input];
    ox_feed *feed = &r->feeds[input];
    const OrtValue *tensor;
    OrtTensorTypeAndShapeInfo *info;
    size_t rank = 0;
    int64_t dims[HL_MAX_RANK];
    OX_TRY_ORT(ort->KernelContext_GetInput(r->context, input, &tensor), err);
    if (!tensor)
        return fe_error(err, HL_INVALID, "input '%.200s' is missing", value->name);
    OX_TRY_ORT(ort->GetTensorTypeAndShape(tensor, &info), err);
    OrtStatus *status = ort->GetDimensionsCount(info, &rank);
    if (!status && rank <= HL_MAX_RANK)
        status = ort->GetDimensions(info, dims, rank);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    OX_TRY_ORT(status, err);
    FE_TRY(ox_input_shape(value, rank, dims, &feed->shape, err));
    OX_TRY_ORT(ort->GetTensorData(tensor, &feed->data), err);
    if (value->element->bits != 4)
        return HL_OK;
    const size_t count = (size_t)fe_count(&feed->shape);
    uint8_t *bytes = fe_arena_take(&r->arena, count, 1);
    if (!bytes)
        return fe_no_memory(err);
    ox_unpack_nibbles(value->element, count, feed->data, bytes);
    feed->data = bytes;
    return HL_OK;
}

static const ox_slot *slot_of(const run *r, const ox_value *value) {
    return &r->instance->slots[ox_value_index(&r->partition->model, value)];
}

static hl_status read_slot(const run *r, const ox_slot *slot, void *data, hl_error *err) {
    return hl_buffer_read(r->instance->buffer, slot->offset, data, ox_slot_bytes(slot), err);
}

static hl_status write_output(run *r, size_t output, hl_error *err) {
    const ox_value *value = r->partition->model.outputs[output];
    const ox_slot *slot = slot_of(r, value);
    OrtValue *tensor;
    void *data;
    OX_TRY_ORT(ort->KernelContext_GetOutput(r->context, output, slot->shape.dims,
                                            (size_t)slot->shape.rank, &tensor),
               err);
    OX_TRY_ORT(ort->GetTensorMutableData(tensor, &data), err);
    if (value->element->bits != 4)
        return read_slot(r, slot, data, err);
    uint8_t *bytes = fe_arena_take(&r->arena, ox_slot_bytes(slot), 1);
    if (!bytes)
        return fe_no_memory(err);
    FE_TRY(read_slot(r, slot, bytes, err));
    ox_pack_nibbles(ox_slot_bytes(slot), bytes, data);
    return HL_OK;
}

static const ox_slot *layer_slot_of(const run *r, const ox_value *value) {
    return slot_of(r, value) + r->partition->model.value_count;
}

// The result of a QuantizeLinear goes by the names that it has in the float model.
static hl_status show_layer(const run *r, const ox_node *node, const ox_value *value, void *data,
                            hl_error *err) {
    const partition *p = r->partition;
    const ox_slot *slot = layer_slot_of(r, value);
    const ox_value *named = ox_is_quantize(node) ? node->inputs[0] : value;
    const ox_node *maker = named->producer ? named->producer : node;
    const hl_onnx_layer layer = {.name = named->name, .node = maker->name, .op = maker->op_name};
    FE_TRY(read_slot(r, slot, data, err));
    return ox_show_layer(p->session, p->first_number + ox_value_index(&p->model, value), layer,
                         &slot->shape, data, err);
}

static hl_status show_layers(const run *r, hl_error *err) {
    const ox_model *model = &r->partition->model;
    // Values are numbered as the nodes first mention them, so results are in the nodes' order.
    for (size_t i = 0; i < model->value_count; i++) {
        const ox_value *value = &model->values[i];
        const ox_slot *slot = layer_slot_of(r, value);
        if (!slot->shape.present || !value->producer)
            continue;
        void *data = malloc(ox_slot_bytes(slot) + 1);
        const hl_status status =
            data ? show_layer(r, value->producer, value, data, err) : fe_no_memory(err);
        free(data);
        FE_TRY(status);
    }
    return HL_OK;
}

// Needs the lock.
static hl_status execute(run *r, hl_error *err) {
    partition *p = r->partition;
    FE_TRY(ox_instance_find(&p->instances, p->session->backend, &p->script, r->feeds, err));
    r->instance = p->instances;
    for (size_t i = 0; i < p->model.input_count; i++) {
        const ox_slot *slot = slot_of(r, p->model.inputs[i]);
        if (slot->shape.present)
            FE_TRY(hl_buffer_write(r->instance->buffer, slot->offset, r->feeds[i].data,
                                   ox_slot_bytes(slot), err));
    }
    const ox_mode mode = ox_mode_of_run(p->session);
    FE_TRY(hl_plan_run_in_mode(r->instance->plan, mode.text, err));
    for (size_t i = 0; i < p->model.output_count; i++)
        FE_TRY(write_output(r, i, err));
    return p->script.shows_layers ? show_layers(r, err) : HL_OK;
}

static hl_status take_turn(run *r, hl_error *err) {
    partition *p = r->partition;
    if (!p->session->backend)
        return fe_error(err, HL_INVALID, "this session only places nodes, and cannot run");
    r->feeds = fe_arena_take(&r->arena, p->model.input_count, sizeof *r->feeds);
    if (!r->feeds)
        return fe_no_memory(err);
    for (size_t i = 0; i < p->model.input_count; i++)
        FE_TRY(read_feed(r, i, err));
    pthread_mutex_lock(&p->lock);
    const hl_status status = execute(r, err);
    pthread_mutex_unlock(&p->lock);
    return status;
}

static OrtStatus *compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context) {
    run r = {.partition = (partition *)base, .context = context};
    hl_error err;
    const hl_status status = take_turn(&r, &err);
    fe_arena_release(&r.arena);
    return ox_to_ort(status, &err);
}

static hl_status plan_early(partition *p, hl_error *err) {
    ox_feed *feeds = fe_arena_take(&p->model.arena, p->model.input_count, sizeof *feeds);
    if (!feeds)
        return fe_no_memory(err);
    for (size_t i = 0; i < p->model.input_count; i++) {
        const ox_value *input = p->model.inputs[i];
        if (!p->script.is_argument[ox_value_index(&p->model, input)])
            FE_TRY(ox_foresee_shape(&p->session->observer, input, &feeds[i].shape, err));
        if (!feeds[i].shape.present)
            return HL_OK;
    }
    if (!p->session->backend)
        return ox_instance_check(p->session->options, &p->script, feeds, p->session->falls_back,
                                 p->session->observer.context, err);
    return ox_instance_find(&p->instances, p->session->backend, &p->script, feeds, err);
}

static hl_status prepare(partition *p, const OrtGraph *graph, const OrtNode *fused, hl_error *err) {
    FE_TRY(ox_model_read(&p->model, graph, fused, err));
    p->script.shows_layers = ox_shows_layers(p->session);
    p->script.unquantized = p->session->observer.unquantized;
    FE_TRY(ox_script_prepare(&p->script, &p->model, err));
    return plan_early(p, err);
}

hl_status ox_partition_create(ox_session *session, const OrtGraph *graph, const OrtNode *fused,
                              OrtNodeComputeInfo **out_partition, hl_error *err) {
    partition *p = calloc(1, sizeof *p);
    if (!p)
        return fe_no_memory(err);
    p->base = ox_stateless(compute);
    p->session = session;
    p->first_number = session->numbered_values;
    pthread_mutex_init(&p->lock, NULL);
    const hl_status status = prepare(p, graph, fused, err);
    session->numbered_values += p->model.value_count;
    if (status == HL_OK)
        *out_partition = &p->base;
    else
        ox_partition_destroy(&p->base);
    return status;
}

void ox_partition_destroy(OrtNodeComputeInfo *base) {
    partition *p = (partition *)base;
    if (!p)
        return;
    ox_instances_destroy(&p->instances);
    ox_model_release(&p->model);
    pthread_mutex_destroy(&p->lock);
    free(p);
}
