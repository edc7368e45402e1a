// Brings a graph into the form that the other stages look at, which is still one that the public
// builder could have made.
#include <stdlib.h>

#include "src/quantize/job.h"
#include "src/rewrite/rewrite.h"

#define NONE HL_NO_VALUE

enum { SMALL_ELEMENTS = 64 };

// Weights that are integers already keep that form, and a number that is repeated stays one.
static bool is_worth_folding(const hl_graph *graph, const hl_node *node) {
    int64_t read = SMALL_ELEMENTS;
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        if (node->inputs[i] == NONE)
            continue;
        const hl_tensor *x = hl_constant_tensor(graph, node->inputs[i]);
        if (!x || hl_is_narrow(x->shape.type) || hl_is_blocked(x->shape.type))
            return false;
        read += hl_shape_elements(&x->shape);
    }
    return node->is_constant && hl_shape_elements(&node->shape) <= 4 * read;
}

// Frees the constants that no node holds, and closes the gaps.
static hl_status drop_unused_constants(hl_graph *graph, hl_error *err) {
    HL_ARRAY(hl_tensor *) kept = {0};
    if (!HL_RESERVE(kept, graph->nodes.count))
        return hl_fail_memory(err);
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        if (graph->nodes.items[i].op == HL_OP_CONSTANT) {
            kept.items[kept.count] = hl_tensor_retain(hl_constant_tensor(graph, i));
            graph->nodes.items[i].offset = (int64_t)kept.count++;
        }
    }
    hl_graph_drop_constants(graph);
    free((void *)graph->constants.items);
    memcpy(&graph->constants, &kept, sizeof kept);
    return HL_OK;
}

static hl_status fold_floats(hl_graph *graph, hl_error *err) {
    for (hl_value i = 0; i < graph->nodes.count; i++)
        if (is_worth_folding(graph, &graph->nodes.items[i]))
            HL_TRY(hl_graph_fold(graph, i, err));
    return HL_OK;
}

hl_status qz_tidy(hl_graph *graph, hl_error *err) {
    static const hl_named_pass passes[] = {{"quantising", hl_share_values},
                                           {"dropping constants", drop_unused_constants}};
    return hl_run_passes(graph, passes, HL_COUNT(passes), err);
}

static hl_status simplify(hl_graph *graph, hl_error *err) {
    static const hl_named_pass passes[] = {
        {"folding constants", fold_floats},  {"clamping masks", qz_clamp_masks},
        {"sharing values", hl_share_values}, {"recognising functions", hl_recognize},
        {"sinking views", hl_sink_views},    {"absorbing scales", hl_absorb_scales},
        {"folding constants", fold_floats},
    };
    HL_TRY(hl_run_passes(graph, passes, HL_COUNT(passes), err));
    return qz_tidy(graph, err);
}

// Class indices, say, are judged by the scores that they come from.
static void mark_output(qz_job *job, const hl_node *store) {
    hl_value at = store->inputs[0];
    while (at != NONE && !qz_is_activation(qz_node(job, at)))
        at = qz_node(job, at)->inputs[0];
    if (at != NONE)
        job->values[at].is_output = true;
}

static void find_exact_reads(qz_job *job) {
    for (hl_value i = (hl_value)job->graph->nodes.count; i-- > 0;) {
        const hl_node *node = qz_node(job, i);
        const bool compares = node->op == HL_OP_BINARY && node->kind == HL_EQUAL;
        if (compares || (qz_only_picks(node) && job->values[i].is_read_exactly) ||
            (node->op == HL_OP_CAST && hl_is_integer(node->shape.type) && node->result.scale == 0))
            job->values[node->inputs[0]].is_read_exactly = true;
        if (compares)
            job->values[node->inputs[1]].is_read_exactly = true;
    }
}

// An input of floats may have ids among its columns, which rounding would turn into other ids. So
// its parts are coded one by one, where they need it.
static bool shares_coding(const qz_job *job, const hl_node *node) {
    if (!qz_only_picks(node))
        return false;
    const qz_value *from = &job->values[node->inputs[0]];
    const hl_node *root = qz_node(job, from->root);
    const bool is_input = root->op == HL_OP_LOAD || root->op == HL_OP_VIEW;
    return !root->is_constant && !(is_input && job->values[from->root].is_read_exactly);
}

static void link_values(qz_job *job, const uint32_t *uses) {
    find_exact_reads(job);
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        const hl_node *node = qz_node(job, i);
        const bool picks = shares_coding(job, node);
        job->values[i] = (qz_value){.user = NONE,
                                    .root = picks ? job->values[node->inputs[0]].root : i,
                                    .is_read_exactly = job->values[i].is_read_exactly,
                                    .product = NONE,
                                    .bias = NONE,
                                    .halves = NONE};
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (node->inputs[j] != NONE && uses[node->inputs[j]] == 1)
                job->values[node->inputs[j]].user = i;
        if (hl_is_store(node))
            mark_output(job, node);
    }
}

static hl_status prepare_runs(qz_job *job, hl_error *err) {
    const hl_bundle *bundle = job->bundle;
    job->memory = hl_zeroed(bundle->memory_bytes, 1);
    job->inputs = (void **)hl_zeroed(bundle->inputs.count, sizeof *job->inputs);
    if (!job->memory || !job->inputs)
        return hl_fail_memory(err);
    for (size_t i = 0; i < bundle->inputs.count; i++)
        job->inputs[i] = job->memory + bundle->inputs.items[i].offset;
    return qz_host_create(job->graph, &job->host, err);
}

hl_status qz_prepare(qz_job *job, hl_error *err) {
    HL_TRY(hl_graph_clone(job->bundle->graph, &job->graph, err));
    HL_TRY(simplify(job->graph, err));
    const size_t count = job->graph->nodes.count;
    uint32_t *uses = hl_graph_count_uses(job->graph);
    job->values = hl_zeroed(count, sizeof *job->values);
    job->weights = hl_zeroed(count, sizeof *job->weights);
    job->results = hl_zeroed(count, sizeof *job->results);
    const bool ok = uses && job->values && job->weights && job->results;
    if (ok)
        link_values(job, uses);
    free(uses);
    if (!ok)
        return hl_fail_memory(err);
    return job->samples ? prepare_runs(job, err) : HL_OK;
}

void qz_job_release(qz_job *job) {
    for (size_t i = 0; job->values && job->weights && i < job->graph->nodes.count; i++) {
        free(job->values[i].histogram);
        qz_weights_release(&job->weights[i]);
    }
    free(job->values);
    free(job->weights);
    free(job->results);
    free(job->memory);
    free((void *)job->inputs);
    qz_host_destroy(job->host);
    hl_graph_destroy(job->graph);
    hl_graph_destroy(job->result);
}
