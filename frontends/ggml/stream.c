// What ggml calls a backend: it runs graphs. One that ggml marks as unchanged is not even
// translated.
#include <stdlib.h>

#include "frontends/ggml/plugin.h"
#include "frontends/ggml/translate.h"
#include "ggml-impl.h"

// The splits of one graph have consecutive ids, so they do not collide.
enum { SLOTS = 256, MOST_KEPT_NODES = 16384 };

typedef struct stream {
    struct ggml_backend base;
    hl_ggml_device *device;
    int kept_nodes;
    struct {
        uint64_t uid;
        hl_plan *plan;
    } slots[SLOTS];
} stream;

static void forget_plans(stream *s) {
    for (int i = 0; i < SLOTS; i++) {
        hl_plan_destroy(s->slots[i].plan);
        s->slots[i].plan = NULL;
    }
    s->kept_nodes = 0;
}

static hl_status plan_graph(hl_backend *backend, const struct ggml_cgraph *cgraph,
                            hl_plan **out_plan, hl_error *err) {
    hl_graph *graph;
    hl_status status = hl_graph_create(&graph, err);
    if (status == HL_OK)
        status = hl_ggml_translate(graph, cgraph, err);
    if (status == HL_OK)
        status = hl_plan_create(backend, graph, out_plan, err);
    hl_graph_destroy(graph);
    return status;
}

static hl_status run_graph(stream *s, const struct ggml_cgraph *cgraph, hl_error *err) {
    hl_plan **plan = &s->slots[cgraph->uid % SLOTS].plan;
    uint64_t *uid = &s->slots[cgraph->uid % SLOTS].uid;
    if (!*plan || *uid != cgraph->uid || cgraph->uid == 0) {
        if (s->kept_nodes > MOST_KEPT_NODES)
            forget_plans(s);
        hl_plan_destroy(*plan);
        *plan = NULL;
        const hl_status status = plan_graph(s->device->backend, cgraph, plan, err);
        if (status != HL_OK)
            return status;
        *uid = cgraph->uid;
        s->kept_nodes += cgraph->n_nodes;
    }
    return hl_plan_run(*plan, err);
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
    s->base = (struct ggml_backend){
        .guid = &guid,
        .iface = {.get_name = stream_name, .free = stream_free, .graph_compute = stream_compute},
        .device = &device->device,
        .context = s,
    };
    return &s->base;
}
