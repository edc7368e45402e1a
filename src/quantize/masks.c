// A mask hides a score by adding a huge negative number, which FP16 would make infinite, and then
// NaN where it is multiplied by 0. A smaller one hides as well.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/job.h"

#define NONE HL_NO_VALUE

static const float mask_floor = -10000; // Several of these add up within FP16.

typedef struct facts {
    bool from_floats; // It depends on an input of floats, and not only by way of integers.
    bool escapes;     // It is used as something other than a softmax's mask.
} facts;

// A number that multiplies anything but a switch is a temperature, say, and must stay as it is.
static bool passes_masks(const hl_graph *graph, const facts *all, const hl_node *node, int input) {
    if (node->op == HL_OP_BINARY && node->kind == HL_MUL) {
        const hl_value other = node->inputs[input == 0];
        return !all[other].from_floats && !graph->nodes.items[other].is_constant;
    }
    return (node->op == HL_OP_BINARY && node->kind == HL_ADD) ||
           (node->op == HL_OP_SELECT && input > 0) || node->op == HL_OP_VIEW ||
           node->op == HL_OP_CONCAT;
}

// Whether all of its numbers are 0 or huge and negative, and some are the latter.
static bool is_mask(const float *x, size_t count) {
    size_t huge = 0, zeros = 0;
    for (size_t i = 0; i < count; i++) {
        huge += x[i] < 6 * mask_floor;
        zeros += x[i] == 0;
    }
    return huge > 0 && huge + zeros == count;
}

static hl_status clamp_mask(hl_graph *graph, hl_value value, hl_error *err) {
    const hl_tensor *old = hl_constant_tensor(graph, value);
    const size_t count = old && old->shape.type == HL_F32 ? old->bytes / sizeof(float) : 0;
    if (count == 0 || !is_mask((const float *)old->data, count))
        return HL_OK;
    hl_tensor *clamped = HL_RESERVE(graph->constants, 1) ? hl_tensor_allocate(&old->shape) : NULL;
    if (!clamped)
        return hl_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        ((float *)clamped->data)[i] = fmaxf(((const float *)old->data)[i], mask_floor);
    hl_tensor_seal(clamped);
    graph->nodes.items[value].offset = (int64_t)graph->constants.count;
    graph->constants.items[graph->constants.count++] = clamped;
    return HL_OK;
}

static void find_facts(const hl_graph *graph, facts *all) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        bool any = node->op == HL_OP_LOAD || node->quants[0].scale != 0 || qz_is_gather(node);
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            any |= node->inputs[j] != NONE && all[node->inputs[j]].from_floats;
        all[i].from_floats = any && !hl_is_integer(node->shape.type);
    }
    for (size_t i = graph->nodes.count; i-- > 0;) {
        const hl_node *node = &graph->nodes.items[i];
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (node->inputs[j] != NONE && node->op != HL_OP_SOFTMAX)
                all[node->inputs[j]].escapes |=
                    all[i].escapes || !passes_masks(graph, all, node, j);
    }
}

hl_status qz_clamp_masks(hl_graph *graph, hl_error *err) {
    facts *all = hl_zeroed(graph->nodes.count, sizeof *all);
    if (!all)
        return hl_fail_memory(err);
    find_facts(graph, all);
    hl_status status = HL_OK;
    for (hl_value i = 0; status == HL_OK && i < graph->nodes.count; i++)
        status = all[i].escapes ? HL_OK : clamp_mask(graph, i, err);
    free(all);
    return status;
}
