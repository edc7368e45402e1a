// The attention kernel reads float16 keys and values. So it takes over only where they have been
// widened from that, as a cache is: rounding float32 ones could overflow. It also takes no mask but
// a widened one, and gives zeros where softmax would give NaN, for a token that sees no key.
#include <stdlib.h>

#include "src/rewrite/rebuild.h"
#include "wire/tasks.h"

static const hl_node *sole_input(const hl_rebuild *r, const hl_node *node, hl_op op) {
    const uint32_t *uses = r->context;
    const hl_node *input = node ? &r->old[node->inputs[0]] : NULL;
    return input && input->op == op && uses[node->inputs[0]] == 1 ? input : NULL;
}

// The float16 form of an old value, or HL_NO_VALUE.
static hl_value halves(hl_rebuild *r, hl_value old) {
    const hl_node *node = &r->old[old];
    if (node->shape.type == HL_F16)
        return r->values[old];
    const hl_node *cast = node->op == HL_OP_VIEW ? &r->old[node->inputs[0]] : node;
    if (cast->op != HL_OP_CAST || r->old[cast->inputs[0]].shape.type != HL_F16)
        return HL_NO_VALUE;
    const hl_value x = r->values[cast->inputs[0]];
    return node == cast ? x
                        : hl_graph_view(r->graph, x, node->shape.rank, node->shape.dims,
                                        node->strides, node->offset);
}

// The kernel wants the channels of values innermost, which a transposing view can be undone to
// give.
static hl_value untransposed(hl_graph *graph, hl_value v) {
    if (v == HL_NO_VALUE || graph->nodes.items[v].op != HL_OP_VIEW ||
        graph->nodes.items[v].strides[2] != 1)
        return HL_NO_VALUE;
    const hl_node view = graph->nodes.items[v];
    const int64_t *dims = view.shape.dims, *strides = view.strides;
    return hl_graph_view(graph, view.inputs[0], 4, (int64_t[]){dims[0], dims[1], dims[3], dims[2]},
                         (int64_t[]){strides[0], strides[1], strides[3], strides[2]}, view.offset);
}

static hl_value attention(hl_rebuild *r, const hl_node *product) {
    const hl_node *softmax = sole_input(r, product, HL_OP_SOFTMAX),
                  *scores = sole_input(r, softmax, HL_OP_MATMUL);
    if (!scores || product->shape.rank != 4 || product->inputs[2] != HL_NO_VALUE ||
        scores->inputs[2] != HL_NO_VALUE)
        return HL_NO_VALUE;
    const hl_shape *keys = &r->old[scores->inputs[1]].shape,
                   *values = &r->old[product->inputs[1]].shape;
    if (keys->dims[0] != values->dims[0] || keys->dims[1] != values->dims[1] ||
        keys->dims[3] > HL_ATTENTION_MAX_CHANNELS || values->dims[2] > HL_ATTENTION_MAX_CHANNELS)
        return HL_NO_VALUE;
    const hl_value k = halves(r, scores->inputs[1]),
                   v = untransposed(r->graph, halves(r, product->inputs[1]));
    const hl_value mask =
        softmax->inputs[1] != HL_NO_VALUE ? halves(r, softmax->inputs[1]) : HL_NO_VALUE;
    if (k == HL_NO_VALUE || v == HL_NO_VALUE ||
        (mask == HL_NO_VALUE && softmax->inputs[1] != HL_NO_VALUE))
        return HL_NO_VALUE;
    r->graph->origins.items[scores->origin].fused_into = product->origin;
    r->graph->origins.items[softmax->origin].fused_into = product->origin;
    const hl_value y =
        hl_graph_attention(r->graph, r->values[scores->inputs[0]], k, v, mask, softmax->real);
    return hl_graph_transpose(r->graph, y, (uint32_t[]){0, 2, 1, 3});
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    const hl_value fused =
        r->old[old].op == HL_OP_MATMUL ? attention(r, &r->old[old]) : HL_NO_VALUE;
    return fused != HL_NO_VALUE ? fused : hl_graph_add(r->graph, hl_renewed(r, old));
}

hl_status hl_fuse_attention(hl_graph *graph, hl_error *err) {
    uint32_t *uses = hl_graph_count_uses(graph);
    const hl_status status = uses ? hl_graph_rebuild(graph, visit, uses, err) : hl_fail_memory(err);
    free(uses);
    return status;
}
