// A part as one QNN graph, with the host's conversions and checks at its edges.
#include <stdlib.h>

#include "src/base/log.h"
#include "src/routes/qnn/edge.h"
#include "src/routes/qnn/engines.h"
#include "src/routes/qnn/sessions.h"

struct qn_on_qnn {
    qn_device *device;
    const qn_part *part;
    qn_shared *shared;
    const hl_node **nodes; // The load or store of each access.
    void **staged; // For each tensor: memory of its own, if it is an output or is converted.
    void **inputs, **outputs;
};

static const qn_form *form_of(const qn_on_qnn *q, qn_id tensor) {
    return &q->part->model.tensors.items[tensor].form;
}

static bool stage(qn_on_qnn *q, qn_id tensor) {
    return (q->staged[tensor] = hl_zeroed(qn_bytes(form_of(q, tensor)), 1)) != NULL;
}

static bool prepare_edges(qn_on_qnn *q) {
    const qn_model *model = &q->part->model;
    const hl_graph *graph = q->part->graph;
    q->nodes = (const hl_node **)hl_zeroed(graph->accesses.count, sizeof(hl_node *));
    q->staged = (void **)hl_zeroed(model->tensors.count, sizeof(void *));
    q->inputs = (void **)hl_zeroed(model->inputs.count, sizeof(void *));
    q->outputs = (void **)hl_zeroed(model->outputs.count, sizeof(void *));
    bool ok = q->nodes && q->staged && q->inputs && q->outputs;
    for (size_t i = 0; ok && i < graph->nodes.count; i++)
        if (hl_is_access(&graph->nodes.items[i]))
            q->nodes[graph->nodes.items[i].access] = &graph->nodes.items[i];
    for (size_t i = 0; ok && i < model->loads.count; i++) {
        const qn_port port = model->loads.items[i];
        if (form_of(q, port.tensor)->type != qn_type_of(q->nodes[port.access]->shape.type))
            ok = stage(q, port.tensor);
    }
    for (size_t i = 0; ok && i < model->checks.count; i++)
        ok = q->staged[model->checks.items[i].tensor] || stage(q, model->checks.items[i].tensor);
    for (size_t i = 0; ok && i < model->outputs.count; i++) {
        ok = q->staged[model->outputs.items[i]] || stage(q, model->outputs.items[i]);
        q->outputs[i] = q->staged[model->outputs.items[i]];
    }
    return ok;
}

hl_status qn_on_qnn_create(qn_device *device, qn_part *part, bool *refused, qn_on_qnn **out,
                           hl_error *err) {
    qn_on_qnn *q = *out = calloc(1, sizeof *q);
    if (!q)
        return hl_fail_memory(err);
    *q = (qn_on_qnn){.device = device, .part = part};
    HL_TRY(qn_shared_obtain(device, &part->model, part->graph, refused, &q->shared, err));
    return prepare_edges(q) ? HL_OK : hl_fail_memory(err);
}

void qn_on_qnn_destroy(qn_on_qnn *q) {
    if (!q)
        return;
    qn_shared_release(q->device, q->shared);
    for (size_t i = 0; q->staged && i < q->part->model.tensors.count; i++)
        free(q->staged[i]);
    free((void *)q->nodes);
    free((void *)q->staged);
    free((void *)q->inputs);
    free((void *)q->outputs);
    free(q);
}

static void warn_of_range(const qn_on_qnn *q, qn_warning kind, const hl_node *node,
                          const char *what) {
    hl_error warning;
    hl_error_set(&warning,
                 "%s; QNN's floats are FP16, which ends at 65504. Scale the model's "
                 "numbers down, or use route=hvx, which has float32's range",
                 what);
    hl_blame(q->part->graph, node->origin, &warning);
    hl_log(q->device->log_level, qn_warning_level(q->device, kind), "%s", warning.message);
}

static hl_status check_indices(const qn_on_qnn *q, hl_error *err) {
    const qn_model *model = &q->part->model;
    for (size_t i = 0; i < model->checks.count; i++) {
        const qn_check check = model->checks.items[i];
        const int32_t *indices = q->staged[check.tensor];
        for (int64_t n = qn_elements(form_of(q, check.tensor)); n-- > 0;) {
            if (indices[n] >= check.least && indices[n] < check.bound)
                continue;
            if (check.least == 0)
                hl_error_set(err, "an index is out of range; check the row numbers or token ids "
                                  "that it is given");
            else
                hl_error_set(err,
                             "QNN is exact here only for numbers below %lld, and one is not; use "
                             "smaller numbers, or route=hvx",
                             (long long)check.bound);
            hl_blame(q->part->graph, check.origin, err);
            return HL_INVALID;
        }
    }
    return HL_OK;
}

// The model has a load for each input, in the same order.
static hl_status convert_inputs(qn_on_qnn *q, void *const *values, hl_error *err) {
    const qn_model *model = &q->part->model;
    for (size_t i = 0; i < model->loads.count; i++) {
        const qn_port port = model->loads.items[i];
        const qn_form *form = form_of(q, port.tensor);
        const hl_node *load = q->nodes[port.access];
        void *data = values[q->part->values.items[port.access]], *staged = q->staged[port.tensor];
        q->inputs[i] = staged ? staged : data;
        if (!staged || qn_encode(staged, form, data, load->shape.type))
            continue;
        if (form->type == QN_F16) {
            warn_of_range(q, QN_WARNING_INPUT, load, "an input is too large, and was clamped");
            continue;
        }
        hl_error_set(err, "an input does not fit QNN's integers, which have 32 bits; use smaller "
                          "numbers, or route=hvx");
        hl_blame(q->part->graph, load->origin, err);
        return HL_INVALID;
    }
    return HL_OK;
}

static void convert_outputs(const qn_on_qnn *q, void *const *values) {
    const qn_model *model = &q->part->model;
    for (size_t i = 0; i < model->stores.count; i++) {
        const qn_port port = model->stores.items[i];
        const qn_form *form = form_of(q, port.tensor);
        const hl_node *store = q->nodes[port.access];
        const size_t count = (size_t)qn_elements(form);
        if (form->type == QN_F16 && qn_any_extreme(q->staged[port.tensor], count))
            warn_of_range(q, QN_WARNING_OUTPUT, store, "a result may have overflowed");
        qn_decode(values[q->part->values.items[port.access]], store->shape.type,
                  q->staged[port.tensor], form);
    }
}

// Indices that are inputs are checked before QNN sees them, and the others once it has made them.
hl_status qn_on_qnn_run(qn_on_qnn *q, const hl_run *run, void *const *values, hl_error *err) {
    const qn_model *model = &q->part->model;
    for (size_t i = 0; i < model->checks.count; i++) {
        const qn_id tensor = model->checks.items[i].tensor;
        memset(q->staged[tensor], 0, qn_bytes(form_of(q, tensor)));
    }
    HL_TRY(convert_inputs(q, values, err));
    HL_TRY(check_indices(q, err));
    q->device->counts->qnn_runs++;
    HL_TRY(qn_session_run(q->shared->session, run, q->inputs, q->outputs, err));
    HL_TRY(check_indices(q, err));
    convert_outputs(q, values);
    return HL_OK;
}
