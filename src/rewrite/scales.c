// A batch norm after a convolution is a product and a sum with a constant for each channel. Those
// go into the weights and the bias, so that the convolution's kernel does all the work.
#include <stdlib.h>

#include "src/rewrite/match.h"
#include "src/rewrite/rebuild.h"

#define NONE HL_NO_VALUE

// Weights that are integers must keep that form.
static bool is_float_constant(const hl_graph *graph, const hl_node *node) {
    for (; node->shape.type == HL_F32 || node->shape.type == HL_F16;
         node = hl_input(graph, node, 0))
        if (node->op != HL_OP_VIEW && node->op != HL_OP_CAST &&
            !hl_match(node, HL_OP_BINARY, HL_MUL))
            return node->op == HL_OP_CONSTANT;
    return false;
}

static bool can_absorb(const hl_graph *graph, const hl_node *conv) {
    const hl_node *bias = hl_input(graph, conv, 2);
    return hl_match(conv, HL_OP_CONV, 0) && conv->low == -INFINITY && conv->high == INFINITY &&
           hl_input(graph, conv, 1)->is_constant &&
           is_float_constant(graph, hl_input(graph, conv, 1)) && (!bias || bias->is_constant);
}

// The numbers along one axis, or NONE unless they are constant, finite and one for each channel.
static hl_value per_channel(hl_graph *graph, hl_value numbers, int64_t channels) {
    const hl_shape shape = hl_shape_of(graph, numbers);
    if (!graph->nodes.items[numbers].is_constant || shape.type != HL_F32 ||
        hl_shape_elements(&shape) != channels || hl_dim(&shape, -1) != channels)
        return NONE;
    const float *data = hl_graph_read(graph, numbers);
    for (int64_t i = 0; data && i < channels; i++)
        if (!isfinite(data[i]))
            return NONE;
    return HL_RESHAPE(graph, numbers, channels);
}

static hl_value absorbed(hl_graph *graph, hl_node conv, hl_binary kind, hl_value numbers) {
    graph->origins.items[graph->origin].fused_into = conv.origin;
    graph->origin = conv.origin;
    if (kind == HL_MUL)
        conv.inputs[1] = hl_graph_binary(graph, HL_MUL, conv.inputs[1],
                                         HL_RESHAPE(graph, numbers, conv.shape.dims[3], 1, 1, 1));
    if (conv.inputs[2] != NONE)
        conv.inputs[2] = hl_graph_binary(graph, kind, conv.inputs[2], numbers);
    else if (kind == HL_ADD)
        conv.inputs[2] = numbers;
    return hl_graph_add(graph, conv);
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    const uint32_t *uses = r->context;
    const hl_node node = hl_renewed(r, old);
    const bool is_affine =
        hl_match(&node, HL_OP_BINARY, HL_MUL) || hl_match(&node, HL_OP_BINARY, HL_ADD);
    for (int side = 0; is_affine && side < 2; side++) {
        const hl_node conv = *hl_input(r->graph, &node, side);
        if (uses[r->old[old].inputs[side]] != 1 || !can_absorb(r->graph, &conv) ||
            !hl_same_dims(&conv.shape, &node.shape))
            continue;
        const hl_value numbers = per_channel(r->graph, node.inputs[1 - side], conv.shape.dims[3]);
        if (numbers != NONE)
            return absorbed(r->graph, conv, (hl_binary)node.kind, numbers);
    }
    return hl_graph_add(r->graph, node);
}

hl_status hl_absorb_scales(hl_graph *graph, hl_error *err) {
    uint32_t *uses = hl_graph_count_uses(graph);
    const hl_status status = uses ? hl_graph_rebuild(graph, visit, uses, err) : hl_fail_memory(err);
    free(uses);
    return status;
}
