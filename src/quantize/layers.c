#include "src/quantize/layers.h"

#include <stdlib.h>

#define NONE HL_NO_VALUE

static uint32_t bits_of(hl_type type) {
    return 8 * hl_wire_unit_bytes(type) / hl_wire_unit_elements(type);
}

// Of each value: its coding's, or for a step inside a kernel, that of the kernel's result.
static void find_bits(const qz_job *job, uint32_t *bits) {
    for (hl_value i = (hl_value)job->graph->nodes.count; i-- > 0;) {
        const hl_node *node = qz_node(job, i);
        const qz_value *v = &job->values[i];
        if (v->role == QZ_CODED || v->role == QZ_PICKED)
            bits[i] = job->values[v->root].bits;
        else if (v->role == QZ_GIVEN)
            bits[i] = bits_of(qz_node(job, qz_node(job, v->root)->inputs[0])->shape.type);
        else if (node->result.scale != 0)
            bits[i] = bits_of(node->shape.type);
        for (int j = 0; j < HL_MAX_INPUTS; j++) {
            const hl_value x = node->inputs[j];
            if (x != NONE && (job->values[x].role == QZ_INSIDE || node->result.scale != 0))
                bits[x] = bits[i];
        }
    }
}

static uint32_t weight_bits(const qz_job *job, hl_value value) {
    const hl_node *node = qz_node(job, value);
    const qz_value *v = &job->values[value];
    if (v->weights || v->has_halves)
        return v->weights ? 8 : 16;
    if (qz_table_of(job, node))
        return v->role == QZ_CODED ? v->bits : 32;
    if ((node->op != HL_OP_CONV && node->op != HL_OP_MATMUL) ||
        !qz_node(job, node->inputs[1])->is_constant)
        return 0;
    const hl_node *stored = qz_node(job, node->inputs[1]);
    while (stored->op != HL_OP_CONSTANT)
        stored = qz_node(job, stored->inputs[0]);
    return bits_of(stored->shape.type);
}

// A layer's result is the last of its values. A view may have been moved far from it, and adds
// nothing to one that is there.
static void describe(const qz_job *job, hl_value value, uint32_t bits, qz_layers *layers) {
    const hl_node *node = qz_node(job, value);
    const qz_value *v = &job->values[value];
    const hl_origin *origin = &job->graph->origins.items[node->origin];
    hl_layer_info *layer = &layers->items[node->origin];
    if (!layer->name || node->op != HL_OP_VIEW) {
        const bool is_coded = v->role == QZ_CODED || v->role == QZ_PICKED;
        layer->activation_bits = bits;
        layer->sqnr = qz_decibels(job->values[is_coded ? qz_judged_by(job, value) : value].noise);
    }
    layer->name = layers->text + origin->name;
    layer->op = layers->text + origin->op;
    layer->weight_bits = hl_max_u32(layer->weight_bits, weight_bits(job, value));
    layer->remark = v->remark ? v->remark : layer->remark;
}

hl_status qz_describe_layers(const qz_job *job, qz_layers *out_layers, hl_error *err) {
    const hl_graph *graph = job->graph;
    qz_layers layers = {.items = hl_zeroed(graph->origins.count, sizeof *layers.items),
                        .text = hl_zeroed(graph->text.count, 1)};
    uint32_t *bits = hl_zeroed(graph->nodes.count, sizeof *bits);
    const bool ok = layers.items && layers.text && bits;
    if (ok && graph->origins.count > 0) {
        memcpy(layers.text, graph->text.items, graph->text.count);
        find_bits(job, bits);
        for (hl_value i = 0; i < graph->nodes.count; i++)
            if (!qz_node(job, i)->is_constant && !hl_is_store(qz_node(job, i)))
                describe(job, i, bits[i], &layers);
        for (size_t i = 0; i < graph->origins.count; i++)
            if (layers.items[i].name)
                layers.items[layers.count++] = layers.items[i];
    }
    free(bits);
    *out_layers = layers;
    return ok ? HL_OK : hl_fail_memory(err);
}

void qz_layers_release(qz_layers *layers) {
    free(layers->items);
    free(layers->text);
    *layers = (qz_layers){0};
}
