#include "frontends/onnxruntime/instance.h"

#include <stdlib.h>
#include <string.h>

static size_t argument_bytes(const ox_script *script, const ox_feed *feeds, size_t input) {
    const ox_value *value = script->model->inputs[input];
    if (!script->is_argument[ox_value_index(script->model, value)])
        return 0;
    return (size_t)fe_count(&feeds[input].shape) * ox_type_bytes(value->element->stored);
}

static bool fits(const ox_instance *instance, const ox_script *script, const ox_feed *feeds) {
    for (size_t i = 0; i < script->model->input_count; i++) {
        const size_t bytes = argument_bytes(script, feeds, i);
        if (!fe_same_dims(&instance->feeds[i].shape, &feeds[i].shape) ||
            (bytes > 0 && memcmp(instance->feeds[i].data, feeds[i].data, bytes) != 0))
            return false;
    }
    return true;
}

static hl_status keep_feeds(ox_instance *instance, const ox_script *script, const ox_feed *feeds,
                            hl_error *err) {
    instance->feeds = fe_arena_take(&instance->arena, script->model->input_count, sizeof *feeds);
    if (!instance->feeds)
        return fe_no_memory(err);
    for (size_t i = 0; i < script->model->input_count; i++) {
        const size_t bytes = argument_bytes(script, feeds, i);
        void *data = fe_arena_take(&instance->arena, bytes, 1);
        if (!data)
            return fe_no_memory(err);
        if (bytes > 0)
            memcpy(data, feeds[i].data, bytes);
        instance->feeds[i] = (ox_feed){feeds[i].shape, data};
    }
    return HL_OK;
}

// A store needs its buffer, whose size follows from the results. So the nodes are replayed twice.
static hl_status build(ox_instance *instance, hl_backend *backend, const ox_script *script,
                       const ox_feed *feeds, hl_error *err) {
    FE_TRY(keep_feeds(instance, script, feeds, err));
    instance->slots =
        fe_arena_take(&instance->arena, ox_slot_count(script->model), sizeof *instance->slots);
    if (!instance->slots)
        return fe_no_memory(err);
    uint64_t bytes;
    hl_graph *graph;
    FE_TRY(ox_replay(script, feeds, NULL, instance->slots, &bytes, &graph, err));
    hl_graph_destroy(graph);
    FE_TRY(hl_buffer_create(backend, bytes > 0 ? bytes : 1, &instance->buffer, err));
    FE_TRY(ox_replay(script, feeds, instance->buffer, instance->slots, &bytes, &graph, err));
    const hl_status status = hl_plan_create(backend, graph, &instance->plan, err);
    hl_graph_destroy(graph);
    return status;
}

void ox_instances_destroy(ox_instance **list) {
    while (*list) {
        ox_instance *instance = *list;
        *list = instance->next;
        hl_plan_destroy(instance->plan);
        hl_buffer_destroy(instance->buffer);
        fe_arena_release(&instance->arena);
        free(instance);
    }
}

static hl_status create(hl_backend *backend, const ox_script *script, const ox_feed *feeds,
                        ox_instance **out_instance, hl_error *err) {
    *out_instance = calloc(1, sizeof **out_instance);
    if (!*out_instance)
        return fe_no_memory(err);
    const hl_status status = build(*out_instance, backend, script, feeds, err);
    if (status != HL_OK)
        ox_instances_destroy(out_instance);
    return status;
}

hl_status ox_instance_find(ox_instance **list, hl_backend *backend, const ox_script *script,
                           const ox_feed *feeds, hl_error *err) {
    ox_instance **link = list, **last = list;
    size_t count = 0;
    for (; *link && !fits(*link, script, feeds); link = &(*link)->next, count++)
        last = link;
    ox_instance *instance = *link;
    if (instance) {
        *link = instance->next;
    } else {
        if (count == OX_CACHED_SHAPES)
            ox_instances_destroy(last);
        hl_status status = create(backend, script, feeds, &instance, err);
        if (status == HL_NO_MEMORY && *list) {
            ox_instances_destroy(list);
            status = create(backend, script, feeds, &instance, err);
        }
        FE_TRY(status);
        hl_backend_log(backend, HL_LOG_DEBUG, "built %zu nodes for new input shapes",
                       script->model->node_count);
    }
    instance->next = *list;
    *list = instance;
    return HL_OK;
}

hl_status ox_instance_check(const hl_options *options, const ox_script *script,
                            const ox_feed *feeds, hl_fallback_fn *falls_back, void *context,
                            hl_error *err) {
    ox_slot *slots = calloc(ox_slot_count(script->model), sizeof *slots);
    if (!slots)
        return fe_no_memory(err);
    uint64_t bytes;
    hl_graph *graph;
    hl_status status = ox_replay(script, feeds, NULL, slots, &bytes, &graph, err);
    if (status == HL_OK)
        status = hl_options_explain(options, graph, falls_back, context, err);
    hl_graph_destroy(graph);
    free(slots);
    return status;
}
