// Plain C on the host: the oracle for the other routes. It never stands in for the NPU.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/routes/route.h"

typedef struct evaluation {
    const hl_graph *graph;
    const hl_access *accesses;
    void **values;
    uint32_t *uses_left;
} evaluation;

static hl_status accepts(const hl_graph *graph, const hl_node *node, hl_error *err) {
    return HL_OK;
}

static hl_status open_device(const hl_options *options, hl_backend_info *info, hl_counts *counts,
                             void **out_device, hl_error *err) {
    *info = (hl_backend_info){
        .soc = "host",
        .description = "the reference route: plain C on the host, not the NPU",
        .threads = 1,
        .memory_bytes = (uint64_t)16 << 30,
        .max_buffer_bytes = SIZE_MAX / 2,
    };
    *out_device = NULL;
    return HL_OK;
}

static void keep(void *unowned) {}

static hl_status allocate(void *device, uint64_t bytes, void **out_storage, hl_error *err) {
    *out_storage = hl_zeroed(bytes, 1);
    return *out_storage ? HL_OK : hl_fail_memory(err);
}

static hl_status write_storage(void *storage, uint64_t offset, hl_source source, size_t bytes,
                               hl_error *err) {
    hl_source_take(&source, (uint8_t *)storage + offset, bytes);
    return HL_OK;
}

static hl_status read_storage(void *storage, uint64_t offset, void *data, size_t bytes,
                              hl_error *err) {
    memcpy(data, (const uint8_t *)storage + offset, bytes);
    return HL_OK;
}

static hl_status compile(void *device, const hl_graph *graph, hl_kernel_names *kernels,
                         void **out_executable, hl_error *err) {
    for (size_t i = 0; i < graph->origins.count; i++)
        snprintf(kernels[i].text, sizeof kernels[i].text, "reference");
    *out_executable = (void *)graph;
    return HL_OK;
}

static hl_status evaluate(const evaluation *e, hl_value value, hl_error *err) {
    const hl_node *node = &e->graph->nodes.items[value];
    const hl_access *access = hl_is_access(node) ? &e->accesses[node->access] : NULL;
    const void *x[HL_MAX_INPUTS];
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        x[i] = node->inputs[i] != HL_NO_VALUE ? e->values[node->inputs[i]] : NULL;
    e->values[value] = hl_zeroed(hl_is_store(node) ? 0 : hl_shape_bytes(&node->shape), 1);
    if (!e->values[value])
        return hl_fail_memory(err);
    HL_TRY(hl_node_evaluate(e->graph, node, x, e->values[value],
                            access ? (uint8_t *)access->buffer->storage + access->offset : NULL,
                            err));
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        if (x[i] && --e->uses_left[node->inputs[i]] == 0) {
            free(e->values[node->inputs[i]]);
            e->values[node->inputs[i]] = NULL;
        }
    }
    return HL_OK;
}

static hl_status run(void *executable, const hl_run *request, hl_error *err) {
    const hl_graph *graph = executable;
    const evaluation e = {graph, request->accesses,
                          (void **)hl_zeroed(graph->nodes.count, sizeof(void *)),
                          hl_graph_count_uses(graph)};
    hl_status status = e.values && e.uses_left ? HL_OK : hl_fail_memory(err);
    for (hl_value i = 0; status == HL_OK && i < graph->nodes.count; i++)
        status = evaluate(&e, i, err);
    for (size_t i = 0; e.values && i < graph->nodes.count; i++)
        free(e.values[i]);
    free((void *)e.values);
    free(e.uses_left);
    return status;
}

const hl_route hl_route_reference = {
    .name = "reference",
    .accepts = accepts,
    .open = open_device,
    .close = keep,
    .allocate = allocate,
    .release = free,
    .write = write_storage,
    .read = read_storage,
    .compile = compile,
    .discard = keep,
    .run = run,
};
