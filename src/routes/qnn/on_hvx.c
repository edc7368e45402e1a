// A part that QNN declines, on our own kernels. Its values are copied through a buffer of its own.
#include <stdlib.h>

#include "src/rewrite/rewrite.h"
#include "src/routes/qnn/engines.h"

enum { SLOT_ALIGNMENT = 128 };

struct qn_on_hvx {
    const qn_part *part;
    hl_buffer buffer;
    void *executable;
};

static hl_status lay_out(qn_device *device, qn_on_hvx *h, hl_graph *graph, hl_error *err) {
    for (size_t i = 0; i < graph->accesses.count; i++) {
        hl_access *access = &graph->accesses.items[i];
        access->buffer = &h->buffer;
        access->offset = h->buffer.bytes;
        h->buffer.bytes += hl_round_up(access->bytes, SLOT_ALIGNMENT);
    }
    HL_TRY(hl_route_hvx.allocate(device->hvx, h->buffer.bytes, &h->buffer.storage, err));
    return hl_graph_find_aliases(graph, err);
}

hl_status qn_on_hvx_create(qn_device *device, qn_part *part, hl_kernel_names *kernels,
                           qn_on_hvx **out, hl_error *err) {
    qn_on_hvx *h = *out = calloc(1, sizeof *h);
    if (!h)
        return hl_fail_memory(err);
    h->part = part;
    hl_backend_info info;
    if (!device->hvx)
        HL_TRY(hl_route_hvx.open(device->options, &info, device->counts, &device->hvx, err));
    HL_TRY(hl_check_accepted(&hl_route_hvx, part->graph, err));
    HL_TRY(lay_out(device, h, part->graph, err));
    HL_TRY(hl_rewrite(part->graph, err));
    HL_TRY(hl_route_hvx.compile(device->hvx, part->graph, kernels, &h->executable, err));
    hl_graph_drop_constants(part->graph);
    return HL_OK;
}

void qn_on_hvx_destroy(qn_on_hvx *h) {
    if (h && h->executable)
        hl_route_hvx.discard(h->executable);
    if (h && h->buffer.storage)
        hl_route_hvx.release(h->buffer.storage);
    free(h);
}

static hl_status copy_values(const qn_on_hvx *h, hl_op op, void *const *values, hl_error *err) {
    const hl_graph *graph = h->part->graph;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        if (node->op != op)
            continue;
        const hl_access *access = &graph->accesses.items[node->access];
        void *data = values[h->part->values.items[node->access]];
        HL_TRY(op == HL_OP_STORE
                   ? hl_route_hvx.read(h->buffer.storage, access->offset, data, access->bytes, err)
                   : hl_route_hvx.write(h->buffer.storage, access->offset,
                                        (hl_source){.data = data}, access->bytes, err));
    }
    return HL_OK;
}

hl_status qn_on_hvx_run(qn_on_hvx *h, const hl_run *run, void *const *values, hl_error *err) {
    hl_run own = *run;
    own.accesses = h->part->graph->accesses.items;
    HL_TRY(copy_values(h, HL_OP_LOAD, values, err));
    HL_TRY(hl_route_hvx.run(h->executable, &own, err));
    return copy_values(h, HL_OP_STORE, values, err);
}
