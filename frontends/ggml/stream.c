// What ggml calls a backend: it runs graphs. One that ggml marks as unchanged is not even
// translated.
#include <stdlib.h>

#include "frontends/ggml/plugin.h"
#include "frontends/ggml/translate.h"

// The splits of one graph have consecutive ids, so they do not collide.
enum { SLOTS = 256, MOST_KEPT_NODES = 16384 };

// One graph's plans, which run in order.
typedef struct slot {
    const struct ggml_cgraph *address;
    uint64_t uid;
    int nodes, count;
    hl_plan **plans;
} slot;

typedef struct stream {
    struct ggml_backend base;
    hl_ggml_device *device;
    hl_ggml_ramp ramp;
    int kept_nodes;
    slot slots[SLOTS];
} stream;

static void clear_slot(stream *s, slot *kept) {
    for (int i = 0; i < kept->count; i++)
        hl_plan_destroy(kept->plans[i]);
    free((void *)kept->plans);
    s->kept_nodes -= kept->nodes;
    *kept = (slot){0};
}

static void forget_plans(stream *s) {
    for (int i = 0; i < SLOTS; i++)
        clear_slot(s, &s->slots[i]);
}

static hl_status plan_graph(stream *s, const struct ggml_cgraph *cgraph, hl_plan **out_plan,
                            hl_error *err) {
    hl_graph *graph;
    hl_status status = hl_graph_create(&graph, err);
    if (status == HL_OK)
        status = hl_ggml_translate(s->device->options, &s->ramp, graph, cgraph, err);
    if (status == HL_OK)
        status = hl_plan_create(s->device->backend, graph, out_plan, err);
    hl_graph_destroy(graph);
    return status;
}

// A slice has no id, so its result is stored.
static hl_status plan_nodes(stream *s, const struct ggml_cgraph *cgraph, slot *fresh,
                            hl_error *err) {
    hl_status status = HL_OK;
    for (int i = 0; status == HL_OK && i < cgraph->n_nodes; i++) {
        const struct ggml_cgraph slice = hl_ggml_graph_of_node(cgraph, i);
        if (hl_ggml_computes(cgraph->nodes[i]))
            status = plan_graph(s, &slice, &fresh->plans[fresh->count++], err);
    }
    return status;
}

// The scheduler builds a graph where its last one was, whose id is then never seen again. That
// one's plans go only once the new ones are made, as they may have compiled graphs in common.
static hl_status fill_slot(stream *s, const struct ggml_cgraph *cgraph, slot *kept, hl_error *err) {
    const hl_ggml_device *device = s->device;
    const size_t most = device->op_by_op ? (size_t)cgraph->n_nodes : 1;
    slot fresh = {cgraph, hl_ggml_graph_id(cgraph), cgraph->n_nodes,
                  .plans = (hl_plan **)calloc(most, sizeof(hl_plan *))};
    if (!fresh.plans)
        return hl_ggml_out_of_memory(err);
    const hl_status status = device->op_by_op
                                 ? plan_nodes(s, cgraph, &fresh, err)
                                 : plan_graph(s, cgraph, &fresh.plans[fresh.count++], err);
    if (s->kept_nodes > MOST_KEPT_NODES)
        forget_plans(s);
    for (slot *old = s->slots; old < s->slots + SLOTS; old++)
        if (old == kept || old->address == cgraph)
            clear_slot(s, old);
    *kept = fresh;
    s->kept_nodes += fresh.nodes;
    if (status != HL_OK)
        clear_slot(s, kept);
    return status;
}

static hl_status run_graph(stream *s, const struct ggml_cgraph *cgraph, hl_error *err) {
    const uint64_t uid = hl_ggml_graph_id(cgraph);
    slot *kept = &s->slots[uid % SLOTS];
    hl_status status = kept->uid == uid && uid != 0 ? HL_OK : fill_slot(s, cgraph, kept, err);
    for (int i = 0; status == HL_OK && i < kept->count; i++)
        status = hl_plan_run(kept->plans[i], err);
    return status;
}

static bool has_work(const struct ggml_cgraph *cgraph) {
    for (int i = 0; i < cgraph->n_nodes; i++)
        if (hl_ggml_computes(cgraph->nodes[i]))
            return true;
    return false;
}

static enum ggml_status stream_compute(ggml_backend_t backend, struct ggml_cgraph *cgraph) {
    stream *s = backend->context;
    hl_error err;
    if (atomic_exchange(&s->device->copy_failed, false))
        return GGML_STATUS_FAILED;
    const hl_status status = has_work(cgraph) ? run_graph(s, cgraph, &err) : HL_OK;
    if (status == HL_OK)
        return GGML_STATUS_SUCCESS;
    const char *why_not_cpu = s->device->strict
                                  ? " (strict is set, so it is not left to the CPU)"
                                  : " (if it writes to the KV cache, -nkvo keeps that on the CPU)";
    hl_backend_log(s->device->backend, HL_LOG_ERROR, "%s%s", err.message,
                   status == HL_UNSUPPORTED ? why_not_cpu : "");
    return status == HL_NO_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

static const char *stream_name(ggml_backend_t backend) {
    return "Hexlift0";
}

static void stream_free(ggml_backend_t backend) {
    stream *s = backend->context;
    hl_error err;
    forget_plans(s);
    hl_buffer_destroy(s->ramp.buffer);
    if (hl_report_write(s->device->backend, &err) != HL_OK)
        hl_backend_log(s->device->backend, HL_LOG_ERROR, "%s", err.message);
    free(s);
}

ggml_backend_t hl_ggml_stream_create(hl_ggml_device *device) {
    static ggml_guid guid = {0x5b, 0x0e, 0xc1, 0x7a, 0x93, 0x44, 0x4f, 0xd2,
                             0xa6, 0x38, 0x1c, 0xe7, 0x60, 0xbf, 0x25, 0x89};
    stream *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    s->device = device;
    s->ramp.backend = device->backend;
    s->base = (struct ggml_backend){
        .guid = &guid,
        .iface = {.get_name = stream_name, .free = stream_free, .graph_compute = stream_compute},
        .device = &device->device,
        .context = s,
    };
    return &s->base;
}
