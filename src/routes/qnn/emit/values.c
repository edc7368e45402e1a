// The graph's values as tensors, in whichever form an op needs, and the model's inputs and outputs.
#include <math.h>

#include "src/routes/qnn/edge.h"
#include "src/routes/qnn/emit/emitter.h"

// Exporters write this, or more, where they mean infinity, as in a mask.
#define PRACTICALLY_INFINITE 1e9f

static void fill_narrowed(const hl_tensor *source, const qn_form *form, void *data) {
    qn_narrow(data, form->type, source->data, source->shape.type, (size_t)qn_elements(form));
}

// The zeros that stand in for weights have no hash, and to read them would cost their pages.
static void check_range(qn_emitter *e, const hl_tensor *tensor, qn_type type) {
    const int64_t count = hl_shape_elements(&tensor->shape);
    const hl_type own = tensor->shape.type;
    if (type == QN_I32 && own == HL_I64) {
        for (const int64_t *x = (const void *)tensor->data, *end = x + count; x < end; x++)
            if (*x < INT32_MIN || *x > INT32_MAX)
                qn_decline(e,
                           "QNN's integers have 32 bits, and the constant %lld needs more; "
                           "use smaller numbers",
                           (long long)*x);
    } else if (type == QN_F16 && (own == HL_F32 || own == HL_BF16) && tensor->hash != 0) {
        for (int64_t i = 0; i < count; i++) {
            const void *data = tensor->data;
            const float x = own == HL_F32 ? ((const float *)data)[i]
                                          : hl_bf16_to_f32(((const uint16_t *)data)[i]);
            if (fabsf(x) > QN_GREATEST_HALF && fabsf(x) < PRACTICALLY_INFINITE)
                qn_decline(e,
                           "QNN's floats are FP16, which cannot hold the constant %g; scale "
                           "the model's numbers to below 65504",
                           (double)x);
        }
    }
}

static qn_id constant_as(qn_emitter *e, hl_value value, qn_type type) {
    const hl_shape shape = qn_node_at(e, value).shape;
    hl_value base = value;
    while (type == QN_F16 && qn_node_at(e, base).op == HL_OP_VIEW)
        base = qn_node_at(e, base).inputs[0];
    const hl_tensor *tensor = hl_constant_tensor(e->graph, base);
    if (tensor)
        check_range(e, tensor, type);
    const bool is_so = type != QN_BOOL && qn_host_type(type) == shape.type;
    return qn_constant(e, qn_shaped(type, &shape), value, is_so ? NULL : fill_narrowed);
}

qn_id qn_input(qn_emitter *e, hl_value load, qn_form form) {
    const hl_node node = qn_node_at(e, load);
    if (hl_is_blocked(node.shape.type))
        return qn_decline(e, "QNN takes %s only as the weights of a matmul; use f16",
                          hl_type_name(node.shape.type));
    const qn_port port = {qn_new_tensor(e, form), node.access};
    if (!port.tensor)
        return 0;
    return HL_PUSH(e->model->inputs, &port.tensor) && HL_PUSH(e->model->loads, &port)
               ? port.tensor
               : qn_out_of_memory(e);
}

static qn_id converted(qn_emitter *e, qn_id x, hl_type meant, qn_type type) {
    const qn_form form = qn_form_of(e, x);
    if (qn_is_coded(&form) && hl_is_integer(meant))
        x = qn_integers_of_codes(e, x, meant);
    x = qn_dequantized(e, x);
    const qn_type has = qn_form_of(e, x).type;
    if (has == type)
        return x;
    if (type != QN_BOOL)
        return QN_ADD(e, qn_retyped(e, x, type), "Cast", {x}, {qn_int("to", type)});
    const qn_form truths = qn_retyped(e, x, QN_BOOL);
    const qn_id is_zero = QN_ADD(e, truths, "Equal", {x, qn_scalar(e, has, form.rank, 0)});
    return QN_ADD(e, truths, "Not", {is_zero});
}

static qn_id *memo_of(qn_emitter *e, hl_value value, qn_type type) {
    qn_value *v = &e->values[value];
    return type == QN_BOOL ? &v->truths : type == QN_I32 ? &v->integers : &v->floats;
}

static qn_id value_as(qn_emitter *e, hl_value value, qn_type type) {
    if (e->status == HL_OK)
        e->status = hl_graph_status(e->graph, &e->error);
    if (e->status != HL_OK || value == HL_NO_VALUE)
        return 0;
    if (value >= e->count)
        return constant_as(e, value, type);
    const hl_node node = qn_node_at(e, value);
    qn_id *memo = memo_of(e, value, type);
    if (*memo)
        return *memo;
    if (node.is_constant)
        return *memo = constant_as(e, value, type);
    if (node.op == HL_OP_LOAD)
        return *memo = qn_input(e, value, qn_shaped(type, &node.shape));
    return *memo = converted(e, qn_held(e, value), node.shape.type, type);
}

qn_id qn_floats(qn_emitter *e, hl_value value) {
    return value_as(e, value, e->target->floats);
}

qn_id qn_integers(qn_emitter *e, hl_value value) {
    return value_as(e, value, QN_I32);
}

qn_id qn_truths(qn_emitter *e, hl_value value) {
    return value_as(e, value, QN_BOOL);
}

qn_id qn_held(qn_emitter *e, hl_value value) {
    if (e->status != HL_OK || value >= e->graph->nodes.count)
        return value_as(e, value, QN_I32);
    const hl_node node = qn_node_at(e, value);
    const qn_type plain = hl_is_integer(node.shape.type) ? QN_I32 : e->target->floats;
    if (node.is_constant && (value >= e->count || !e->values[value].held))
        return value_as(e, value, plain);
    qn_id *held = &e->values[value].held;
    if (*held)
        return *held;
    // The node was declined, and its users are still tried, so that one pass finds all refusals.
    if (node.op != HL_OP_LOAD)
        return *held = qn_new_tensor(e, qn_shaped(plain, &node.shape));
    const qn_form form = qn_form_of_load(e, value);
    return *held = form.type == plain ? value_as(e, value, plain) : qn_input(e, value, form);
}

// Nodes are added as their results are made, and few follow one before it is stored or checked.
static bool is_computed(const qn_emitter *e, qn_id x) {
    const qn_node *nodes = e->model->nodes.items;
    for (size_t end = e->model->nodes.count; end > 0 && nodes[end - 1].outputs[0] >= x; end--)
        for (int j = 0; j < QN_MAX_OUTPUTS; j++)
            if (nodes[end - 1].outputs[j] == x)
                return true;
    return false;
}

// Gives the tensor that has become an output: x, or a copy if x is an input or a constant.
static qn_id expose(qn_emitter *e, qn_id x) {
    if (e->status == HL_OK && !is_computed(e, x)) {
        const qn_form form = qn_form_of(e, x);
        x = QN_ADD(e, form, "Reshape", {x, qn_list(e, form.rank, form.dims)});
    }
    if (e->status != HL_OK)
        return 0;
    for (size_t i = 0; i < e->model->outputs.count; i++)
        if (e->model->outputs.items[i] == x)
            return x;
    return HL_PUSH(e->model->outputs, &x) ? x : qn_out_of_memory(e);
}

void qn_output(qn_emitter *e, qn_id x, uint32_t access) {
    const qn_port port = {expose(e, x), access};
    if (port.tensor && !HL_PUSH(e->model->stores, &port))
        qn_out_of_memory(e);
}

void qn_require_below(qn_emitter *e, qn_id x, int64_t bound) {
    const qn_check check = {expose(e, x), e->graph->origin, bound, 1 - bound};
    if (check.tensor && !HL_PUSH(e->model->checks, &check))
        qn_out_of_memory(e);
}

// Whether the indices are positions along an axis of at most `bound`, by the way they were made.
static bool are_in_range(const qn_emitter *e, hl_value indices, int64_t bound) {
    hl_node node = qn_node_at(e, indices);
    while (node.op == HL_OP_VIEW || (node.op == HL_OP_CAST && !hl_is_narrow(node.shape.type)))
        node = qn_node_at(e, node.inputs[0]);
    if (node.op != HL_OP_TOP_K && !(node.op == HL_OP_REDUCE && node.kind >= HL_ARG_GREATEST))
        return false;
    const hl_shape x = qn_node_at(e, node.inputs[0]).shape;
    return x.dims[node.op == HL_OP_TOP_K ? x.rank - 1 : node.axis] <= bound;
}

static qn_id constant_indices(qn_emitter *e, hl_value indices, int64_t bound) {
    const hl_value wide = hl_graph_cast(e->graph, indices, HL_I64);
    const int64_t *numbers = hl_graph_read(e->graph, wide);
    const int64_t count = numbers ? hl_shape_elements(hl_graph_shape(e->graph, wide)) : 0;
    for (int64_t i = 0; i < count; i++)
        if (numbers[i] < 0 || numbers[i] >= bound)
            return qn_decline(e, "the constant index %lld is out of range; correct the model",
                              (long long)numbers[i]);
    return qn_integers(e, indices);
}

qn_id qn_indices(qn_emitter *e, hl_value indices, int64_t bound) {
    if (e->status != HL_OK || indices >= e->graph->nodes.count)
        return qn_integers(e, indices);
    if (qn_node_at(e, indices).is_constant)
        return constant_indices(e, indices, bound);
    qn_id x = qn_integers(e, indices);
    if (are_in_range(e, indices, bound))
        return x;
    const bool is_input = qn_node_at(e, indices).op == HL_OP_LOAD;
    const qn_check check = {is_input ? x : expose(e, x), e->graph->origin, bound, 0};
    if (check.tensor && !HL_PUSH(e->model->checks, &check))
        return qn_out_of_memory(e);
    if (is_input)
        return x;
    const qn_form form = qn_form_of(e, x);
    x = QN_ADD(e, form, "Max", {x, qn_scalar(e, QN_I32, form.rank, 0)});
    return QN_ADD(e, form, "Min", {x, qn_scalar(e, QN_I32, form.rank, (double)bound - 1)});
}
