#include "src/quantize/host/host.h"

#include <stdlib.h>

#include "src/quantize/host/kernels.h"
#include "src/rewrite/rewrite.h"

typedef struct slot {
    void *data;
    hl_value last_use; // Itself, if it has none.
    float *packed;     // Of weights, and so shared by the matmuls that use them.
    float *own_packed; // Of a convolution, whose packing depends on its groups.
} slot;

struct qz_host {
    hl_graph *graph; // With its constants computed.
    slot *slots;
    hl_value next;
    uint8_t *memory;
};

static hl_status prepare(qz_host *host, const hl_graph *graph, hl_error *err) {
    HL_TRY(hl_graph_clone(graph, &host->graph, err));
    HL_TRY(hl_fold_constants(host->graph, err));
    host->slots = hl_zeroed(graph->nodes.count, sizeof *host->slots);
    if (!host->slots)
        return hl_fail_memory(err);
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        host->slots[i].last_use = i;
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (graph->nodes.items[i].inputs[j] != HL_NO_VALUE)
                host->slots[graph->nodes.items[i].inputs[j]].last_use = i;
    }
    return HL_OK;
}

hl_status qz_host_create(const hl_graph *graph, qz_host **out_host, hl_error *err) {
    qz_host *host = calloc(1, sizeof *host);
    const hl_status status = host ? prepare(host, graph, err) : hl_fail_memory(err);
    if (status != HL_OK)
        qz_host_destroy(host);
    *out_host = status == HL_OK ? host : NULL;
    return status;
}

void qz_host_destroy(qz_host *host) {
    if (!host)
        return;
    for (size_t i = 0; host->slots && i < host->graph->nodes.count; i++) {
        free(host->slots[i].data);
        free(host->slots[i].packed);
        free(host->slots[i].own_packed);
    }
    free(host->slots);
    hl_graph_destroy(host->graph);
    free(host);
}

static void release(qz_host *host, hl_value value) {
    free(host->slots[value].data);
    host->slots[value].data = NULL;
}

void qz_host_start(qz_host *host, uint8_t *memory) {
    for (hl_value i = 0; i < host->next; i++)
        release(host, i);
    host->next = 0;
    host->memory = memory;
}

void *qz_host_data(const qz_host *host, hl_value value) {
    hl_tensor *constant = hl_constant_tensor(host->graph, value);
    return constant ? constant->data : host->slots[value].data;
}

static bool is_all_f32(const qz_call *call) {
    bool all = call->node->shape.type == HL_F32;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        all &= call->node->inputs[i] == HL_NO_VALUE || qz_input_shape(call, i)->type == HL_F32;
    return all;
}

static bool is_unsigned(hl_type type) {
    return type == HL_U8 || type == HL_U16;
}

// Each of these two gives false, having done nothing, if there is no kernel for the node.
static bool try_coding(const qz_call *call) {
    const hl_node *node = call->node;
    const hl_type from = qz_input_shape(call, 0)->type, to = node->shape.type;
    const size_t count = (size_t)hl_shape_elements(&node->shape);
    if (from == HL_F32 && is_unsigned(to) && node->result.scale != 0)
        qz_encode(call->y, to, node->result, call->x[0], count);
    else if (to == HL_F32 && is_unsigned(from) && node->quants[0].scale != 0)
        qz_decode(call->y, call->x[0], from, node->quants[0], count);
    else
        return false;
    return true;
}

static bool try_floats(const qz_call *call) {
    const hl_node *node = call->node;
    if (node->op == HL_OP_BINARY && node->kind <= HL_DIV)
        qz_arithmetic(call);
    else if (node->op == HL_OP_UNARY &&
             (node->kind == HL_SILU || node->kind == HL_SIGMOID || node->kind == HL_HARD_SWISH))
        qz_activation(call);
    else if (node->op == HL_OP_CLAMP)
        qz_clamp_all(call->y, call->x[0], (size_t)hl_shape_elements(&node->shape), node->low,
                     node->high);
    else if (node->op == HL_OP_POOL && node->kind == HL_GREATEST)
        qz_max_pool(call);
    else
        return false;
    return true;
}

static hl_status compute(qz_host *host, hl_value value, hl_error *err) {
    const hl_node *node = &host->graph->nodes.items[value];
    slot *s = &host->slots[value];
    qz_call call = {host->graph, node, .y = s->data = malloc(hl_shape_bytes(&node->shape))};
    if (!call.y)
        return hl_fail_memory(err);
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        call.x[i] = node->inputs[i] == HL_NO_VALUE ? NULL : qz_host_data(host, node->inputs[i]);
    const bool floats = is_all_f32(&call);
    if (floats && node->op == HL_OP_CONV) {
        call.packed = &s->own_packed;
        return qz_conv(&call) ? HL_OK : hl_fail_memory(err);
    }
    if (floats && node->op == HL_OP_MATMUL) {
        call.packed = &host->slots[node->inputs[1]].packed;
        return qz_matmul(&call) ? HL_OK : hl_fail_memory(err);
    }
    if (node->op == HL_OP_CAST ? try_coding(&call) : floats && try_floats(&call))
        return HL_OK;
    uint8_t *memory = node->op == HL_OP_LOAD
                          ? host->memory + host->graph->accesses.items[node->access].offset
                          : NULL;
    return hl_node_evaluate(host->graph, node, call.x, call.y, memory, err);
}

static void release_spent(qz_host *host, hl_value user) {
    const hl_value *inputs = host->graph->nodes.items[user].inputs;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (inputs[i] != HL_NO_VALUE && host->slots[inputs[i]].last_use == user)
            release(host, inputs[i]);
}

hl_status qz_host_advance(qz_host *host, hl_value value, hl_error *err) {
    while (host->next <= value) {
        const hl_value at = host->next++;
        const hl_node *node = &host->graph->nodes.items[at];
        if (at > 0)
            release_spent(host, at - 1);
        if (!node->is_constant && !hl_is_store(node))
            HL_TRY(compute(host, at, err));
    }
    return HL_OK;
}
