#include "src/routes/qnn/emit/emit.h"

#include <stdlib.h>

#include "src/rewrite/rewrite.h"
#include "src/routes/qnn/emit/emitter.h"

// Quantised weights must stay integers, and large ones are not read until they are compiled.
static bool is_worth_folding(const hl_graph *graph, const hl_node *node) {
    bool worth = node->is_constant && (hl_shape_elements(&node->shape) <= QN_MOST_FOLDED ||
                                       node->shape.type == HL_I32 || node->shape.type == HL_I64);
    for (int i = 0; worth && i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++) {
        const hl_tensor *x = hl_constant_tensor(graph, node->inputs[i]);
        worth = x && !hl_is_narrow(x->shape.type) && !hl_is_blocked(x->shape.type);
    }
    return worth;
}

static hl_status fold_small_constants(hl_graph *graph, hl_error *err) {
    for (hl_value i = 0; i < graph->nodes.count; i++)
        if (is_worth_folding(graph, &graph->nodes.items[i]))
            HL_TRY(hl_graph_fold(graph, i, err));
    return HL_OK;
}

static hl_status rewrite(hl_graph *graph, const qn_target *target, hl_error *err) {
    const hl_named_pass passes[] = {
        {"folding constants", fold_small_constants},
        {"sharing values", hl_share_values},
        {"recognising functions", hl_recognize},
        {"tabulating angles", hl_tabulate_angles},
        {"sharing values", hl_share_values},
        {"splitting heads", target->single_heads ? hl_split_heads : hl_prune},
        {"sinking views", hl_sink_all_views},
        {"absorbing scales", hl_absorb_scales},
        {"folding constants", fold_small_constants},
        {"sharing values", hl_share_values},
        {"fusing", hl_fuse},
        {"merging axes", hl_merge_outer_axes},
        {"folding constants", fold_small_constants},
    };
    return hl_run_passes(graph, passes, HL_COUNT(passes), err);
}

// The host makes floats of a coded tensor, which a chip with no FP16 cannot, or its own integers.
static qn_id emit_store(qn_emitter *e, const hl_node *node) {
    const hl_value value = node->inputs[0];
    const hl_type type = qn_node_at(e, value).shape.type;
    qn_id x = qn_held(e, value);
    const qn_form form = qn_form_of(e, x);
    if (qn_is_coded(&form) && type != node->shape.type)
        x = hl_is_integer(type)               ? qn_integers(e, value)
            : hl_is_integer(node->shape.type) ? qn_floats(e, value)
                                              : x;
    qn_output(e, qn_anchored(e, x), node->access);
    return 0;
}

static qn_op_fn *const emitters[HL_OP_COUNT] = {
    [HL_OP_STORE] = emit_store,
    [HL_OP_VIEW] = qn_emit_view,
    [HL_OP_CAST] = qn_emit_cast,
    [HL_OP_GATHER_ROWS] = qn_emit_gather_rows,
    [HL_OP_UNARY] = qn_emit_unary,
    [HL_OP_BINARY] = qn_emit_binary,
    [HL_OP_RMS_NORM] = qn_emit_rms_norm,
    [HL_OP_SOFTMAX] = qn_emit_softmax,
    [HL_OP_ROPE] = qn_emit_rope,
    [HL_OP_MATMUL] = qn_emit_matmul,
    [HL_OP_ATTENTION] = qn_emit_attention,
    [HL_OP_CONCAT] = qn_emit_concat,
    [HL_OP_GATHER] = qn_emit_gather,
    [HL_OP_GATHER_ELEMENTS] = qn_emit_gather_elements,
    [HL_OP_SCATTER_ELEMENTS] = qn_emit_scatter_elements,
    [HL_OP_CLAMP] = qn_emit_clamp,
    [HL_OP_SELECT] = qn_emit_select,
    [HL_OP_REDUCE] = qn_emit_reduce,
    [HL_OP_SCAN] = qn_emit_scan,
    [HL_OP_TOP_K] = qn_emit_top_k,
    [HL_OP_LAYER_NORM] = qn_emit_layer_norm,
    [HL_OP_CONV] = qn_emit_conv,
    [HL_OP_POOL] = qn_emit_pool,
    [HL_OP_RESAMPLE] = qn_emit_resample,
};

static qn_id emit_node(qn_emitter *e, const hl_node *node) {
    qn_id result;
    if (node->op != HL_OP_STORE && qn_emit_quantized(e, node, &result))
        return result;
    return emitters[node->op] ? emitters[node->op](e, node)
                              : qn_decline(e, "QNN has no op for it; use route=hvx");
}

static hl_status emit_nodes(qn_emitter *e, qn_refuse_fn *refuse, void *context, hl_error *err) {
    for (e->at = 0; e->at < e->count; e->at++) {
        const hl_node node = qn_node_at(e, e->at);
        if (node.is_constant || node.op == HL_OP_LOAD)
            continue;
        e->graph->origin = node.origin;
        const qn_id result = emit_node(e, &node);
        HL_TRY(hl_graph_status(e->graph, err));
        if (e->status == HL_OK)
            e->values[e->at].held = result;
        else if (e->status == HL_UNSUPPORTED)
            HL_TRY(refuse(context, node.origin, e->error.message, err));
        else
            return hl_fail(err, e->status, "%s", e->error.message);
        e->status = HL_OK;
    }
    return qn_model_prune(e->model, err);
}

hl_status qn_emit(hl_graph *graph, const qn_target *target, qn_refuse_fn *refuse, void *context,
                  qn_model *out_model, hl_error *err) {
    static const qn_tensor none = {{QN_I32, 1, {1, 1, 1, 1, 1, 1, 1, 1}, {0, 0}},
                                   .source = HL_NO_VALUE};
    *out_model = (qn_model){0};
    HL_TRY(rewrite(graph, target, err));
    qn_emitter e = {graph, target, out_model, graph->nodes.count,
                    .values = hl_zeroed(graph->nodes.count, sizeof *e.values)};
    uint32_t *uses = hl_graph_count_uses(graph);
    if (uses && e.values && HL_PUSH(out_model->tensors, &none)) {
        for (size_t i = 0; i < e.count; i++)
            e.values[i].uses = uses[i];
        e.codings = qn_find_codings(&e);
    }
    const hl_status status = e.codings ? emit_nodes(&e, refuse, context, err) : hl_fail_memory(err);
    free(uses);
    free(e.values);
    free(e.codings);
    return status;
}
