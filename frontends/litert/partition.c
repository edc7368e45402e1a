// Choosing the ops that the NPU takes.
#include <string.h>

#include "frontends/litert/compiler.h"
#include "frontends/litert/graphs.h"
#include "frontends/litert/ops/op.h"
#include "hexlift/report.h"

static bool has_open_sizes(const lr_node *node) {
    for (size_t i = 0; i < node->input_count + node->output_count; i++)
        if (node->inputs[i]->is_open)
            return true;
    return false;
}

// A result whose rank the converter did not know looks like a scalar.
static bool reads_unknown_rank(const lr_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->is_from_cpu && node->inputs[i]->rank == 0)
            return true;
    return false;
}

static hl_status try_node(const lr_compiler *compiler, const lr_node *node, hl_error *reason) {
    const hl_status status = lr_try_node(node, compiler->options, reason);
    if (status != HL_OK || !reads_unknown_rank(node))
        return status;
    return fe_error(reason, HL_UNSUPPORTED,
                    "an op on the CPU gives it a scalar, or a tensor of unknown rank; export that "
                    "with fixed sizes and at least one axis");
}

// Leaves a reason for each node that is declined. Taking open sizes as 1 is right only if every op
// that has them agrees, and there is no telling that of one on the CPU.
static hl_status judge(lr_compiler *compiler, const lr_model *model, const char **reasons,
                       hl_error *err) {
    bool sizes_hold = !compiler->bodies_vary;
    for (size_t i = 0; i < model->node_count; i++) {
        const lr_node *node = &model->nodes[i];
        const hl_status status = try_node(compiler, node, err);
        if (status == HL_OK)
            continue;
        if (status != HL_UNSUPPORTED)
            return status;
        reasons[i] = fe_arena_text(&compiler->arena, err->message);
        if (!reasons[i])
            return fe_no_memory(err);
        for (size_t k = 0; k < node->output_count; k++)
            node->outputs[k]->is_from_cpu = true;
        sizes_hold &= !has_open_sizes(node);
        compiler->bodies_vary |=
            (node->code == LR_IF || node->code == LR_WHILE) && has_open_sizes(node);
    }
    for (size_t i = 0; !sizes_hold && i < model->node_count; i++)
        if (!reasons[i] && has_open_sizes(&model->nodes[i]))
            reasons[i] =
                "it has open sizes, as has an op on the CPU; export the model with fixed ones";
    return HL_OK;
}

static bool is_used(const lr_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]->is_used)
            return true;
    return false;
}

// Where the model is cut, such an op could be a partition with no output, which no bundle can hold.
static void leave_unused(const lr_model *model, const char **reasons) {
    bool is_cut = false;
    for (size_t i = 0; i < model->node_count; i++)
        is_cut |= reasons[i] != NULL;
    for (size_t i = 0; is_cut && i < model->node_count; i++)
        if (!reasons[i] && !is_used(&model->nodes[i]))
            reasons[i] = "nothing uses its result; remove it from the model";
}

static hl_status decline(lr_compiler *compiler, const lr_node *node, const char *reason,
                         hl_error *err) {
    lr_declined *entry = fe_arena_take(&compiler->arena, 1, sizeof *entry);
    const char *name = fe_arena_text(&compiler->arena, node->name);
    const char *op = fe_arena_text(&compiler->arena, node->op_name);
    if (!entry || !name || !op)
        return fe_no_memory(err);
    *entry = (lr_declined){NULL, name, op, reason};
    if (compiler->backend)
        hl_report_declined(compiler->backend, name, op, reason);
    else if (!compiler->declined)
        hl_backend_log(NULL, HL_LOG_WARNING,
                       "%s '%s' is left to the CPU: %s (a run's report lists any others)", op, name,
                       reason);
    *compiler->declined_end = entry;
    compiler->declined_end = &entry->next;
    return HL_OK;
}

static bool has_sparse_weights(const lr_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (lr_is_cut_short(node->inputs[i]))
            return true;
    return node->code == LR_DENSIFY;
}

// LiteRT writes a model anew unless the plugin fails, and in that loses the layout of sparse
// weights.
static hl_status refuse_sparse(lr_compiler *compiler, const lr_model *model, hl_error *err) {
    static const char reason[] = "LiteRT cannot give a plugin a model with sparse weights; make "
                                 "them dense, as hexlift.litert.compile does";
    bool is_sparse = false;
    for (size_t i = 0; i < model->node_count; i++)
        is_sparse |= has_sparse_weights(&model->nodes[i]);
    if (!is_sparse)
        return HL_OK;
    for (size_t i = 0; compiler->backend && i < model->node_count; i++)
        FE_TRY(decline(compiler, &model->nodes[i], reason, err));
    return fe_error(err, HL_UNSUPPORTED, "%s", reason);
}

static bool is_call(const lr_node *node, const char *name) {
    return node->code == LR_COMPOSITE && strcmp(node->op_name, name) == 0;
}

static bool awaits_inlining(const lr_model *model) {
    for (const lr_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        if (node->code == LR_COMPOSITE && !is_call(node, LR_CPU_CALL) &&
            !is_call(node, LR_NPU_CALL))
            return true;
    return false;
}

static hl_status note_given(lr_compiler *compiler, lr_value *const *values, size_t count,
                            hl_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (values[i]->widens)
            continue;
        lr_given *entry = fe_arena_take(&compiler->arena, 1, sizeof *entry);
        const char *name = fe_arena_text(&compiler->arena, values[i]->name);
        if (!entry || !name)
            return fe_no_memory(err);
        *entry = (lr_given){compiler->given, name, values[i]->index};
        compiler->given = entry;
    }
    return HL_OK;
}

static hl_status select_ops(lr_compiler *compiler, lr_model *model, LiteRtOpList *selected,
                            hl_error *err) {
    const char **reasons =
        (const char **)fe_arena_take(&model->arena, model->node_count, sizeof *reasons);
    if (!reasons)
        return fe_no_memory(err);
    FE_TRY(judge(compiler, model, reasons, err));
    leave_unused(model, reasons);
    FE_TRY(note_given(compiler, model->inputs, model->input_count, err));
    for (size_t i = 0; i < model->node_count; i++) {
        const lr_node *node = &model->nodes[i];
        if (!reasons[i]) {
            LR_ASK(compiler->services->select_op(selected, node->source, 0), err);
        } else if (!is_call(node, LR_NPU_CALL)) { // LiteRT has that compiled anyway.
            FE_TRY(decline(compiler, node, reasons[i], err));
            FE_TRY(note_given(compiler, node->outputs, node->output_count, err));
        }
    }
    return HL_OK;
}

hl_status lr_partition(lr_compiler *compiler, LiteRtSubgraph *subgraph, bool is_offered_again,
                       LiteRtOpList *selected, hl_error *err) {
    lr_model model = {0};
    hl_status status = lr_model_read(&model, compiler->services, subgraph, err);
    if (status == HL_OK)
        status = refuse_sparse(compiler, &model, err);
    if (status == HL_OK && (is_offered_again || !awaits_inlining(&model)))
        status = select_ops(compiler, &model, selected, err);
    lr_model_release(&model);
    return status;
}
