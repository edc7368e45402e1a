// Adding tensors and nodes to the model.
#include <stdarg.h>
#include <stdio.h>

#include "src/routes/qnn/edge.h"
#include "src/routes/qnn/emit/emitter.h"

qn_id qn_decline(qn_emitter *e, const char *format, ...) {
    if (e->status == HL_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(e->error.message, sizeof e->error.message, format, arguments);
        va_end(arguments);
        e->status = HL_UNSUPPORTED;
    }
    return 0;
}

qn_id qn_out_of_memory(qn_emitter *e) {
    e->status = hl_fail_memory(&e->error);
    return 0;
}

static qn_form with_dims(qn_form form, uint32_t rank, const int64_t *dims) {
    form.rank = rank;
    for (uint32_t axis = 0; axis < HL_MAX_RANK; axis++)
        form.dims[axis] = axis < rank ? dims[axis] : 0;
    return form;
}

qn_form qn_shaped(qn_type type, const hl_shape *shape) {
    if (shape->rank > QN_MAX_RANK)
        return (qn_form){type, 1, .dims = {hl_shape_elements(shape)}};
    return with_dims((qn_form){.type = type}, shape->rank, shape->dims);
}

qn_form qn_like(const qn_emitter *e, qn_id tensor, uint32_t rank, const int64_t *dims) {
    return with_dims(qn_form_of(e, tensor), rank, dims);
}

qn_form qn_retyped(const qn_emitter *e, qn_id tensor, qn_type type) {
    const qn_form form = qn_form_of(e, tensor);
    return with_dims((qn_form){.type = type}, form.rank, form.dims);
}

qn_id qn_constant(qn_emitter *e, qn_form form, hl_value source, qn_fill_fn *fill) {
    if (e->status == HL_OK)
        e->status = hl_graph_status(e->graph, &e->error);
    if (form.type == QN_F16 && e->target->no_floats)
        qn_decline(e, "%s", e->target->no_floats);
    if (e->status != HL_OK)
        return 0;
    const qn_tensor tensor = {form, source, .fill = fill};
    return HL_PUSH(e->model->tensors, &tensor) ? (qn_id)e->model->tensors.count - 1
                                               : qn_out_of_memory(e);
}

qn_id qn_new_tensor(qn_emitter *e, qn_form form) {
    return qn_constant(e, form, HL_NO_VALUE, NULL);
}

qn_id qn_small_constant(qn_emitter *e, qn_form form, const void *data) {
    const hl_shape bytes = {HL_U8, 1, {(int64_t)qn_bytes(&form)}};
    return e->status == HL_OK
               ? qn_constant(e, form, hl_graph_constant(e->graph, &bytes, data), NULL)
               : 0;
}

qn_id qn_scalar(qn_emitter *e, qn_type type, uint32_t rank, double number) {
    static const int64_t ones[HL_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const float real = (float)number;
    const int64_t whole = hl_saturate(number, HL_I64);
    int64_t data = 0;
    if (type == QN_F16 || type == QN_F32)
        qn_narrow(&data, type, &real, HL_F32, 1);
    else
        qn_narrow(&data, type, &whole, HL_I64, 1);
    return qn_small_constant(e, with_dims((qn_form){.type = type}, rank, ones), &data);
}

qn_id qn_list(qn_emitter *e, uint32_t count, const int64_t *numbers) {
    return qn_small_constant(e, (qn_form){.type = QN_I64, .rank = 1, .dims = {count}}, numbers);
}

static bool follows_transpose(const qn_emitter *e, const qn_node *node) {
    if (strchr(node->op, ':') || strcmp(node->op, "Flatten") == 0 ||
        strcmp(node->op, "MatMul") == 0)
        return false;
    bool any = strcmp(node->op, "Transpose") == 0;
    for (int i = 0; i < QN_MAX_INPUTS; i++)
        any |= e->model->tensors.items[node->inputs[i]].follows_transpose;
    return any;
}

qn_id qn_add_plain(qn_emitter *e, qn_form result, qn_node node) {
    node.outputs[0] = qn_new_tensor(e, result);
    node.origin = e->graph->origin;
    if (!node.outputs[0])
        return 0;
    e->model->tensors.items[node.outputs[0]].follows_transpose = follows_transpose(e, &node);
    return HL_PUSH(e->model->nodes, &node) ? node.outputs[0] : qn_out_of_memory(e);
}

// Each use has a node of its own, as the plugin's groups do not share.
static qn_id recode(qn_emitter *e, const char *op, qn_id x, qn_form result, const qn_form *coded) {
    const qn_id scale = qn_scalar(e, QN_F32, 0, coded->quant.scale);
    const qn_id zero = qn_scalar(e, coded->type, 0, coded->quant.zero);
    return qn_add_plain(e, result, (qn_node){.op = op, .inputs = {x, scale, zero}});
}

qn_id qn_dequantized(qn_emitter *e, qn_id x) {
    const qn_form form = qn_form_of(e, x);
    return qn_is_coded(&form) ? recode(e, "DequantizeLinear", x, qn_retyped(e, x, QN_F32), &form)
                              : x;
}

qn_id qn_quantized(qn_emitter *e, qn_id x, qn_form result) {
    return recode(e, "QuantizeLinear", x, result, &result);
}

static qn_id add_group(qn_emitter *e, qn_form result, qn_node node) {
    for (int i = 0; i < QN_MAX_INPUTS; i++)
        node.inputs[i] = qn_dequantized(e, node.inputs[i]);
    if (!qn_is_coded(&result))
        return qn_add_plain(e, result, node);
    const qn_form floats = with_dims((qn_form){.type = QN_F32}, result.rank, result.dims);
    return qn_quantized(e, qn_add_plain(e, floats, node), result);
}

// Even unoptimised, ONNX Runtime moves transpositions. Past a reduction, it then makes axes that
// have no shape in a model built in memory, and the plugin fails. It moves none past a Flatten.
qn_id qn_add(qn_emitter *e, qn_form result, qn_node node) {
    const qn_id x = node.inputs[0];
    if (strstr(node.op, "Reduce") && e->model->tensors.items[x].follows_transpose) {
        const qn_form form = qn_form_of(e, x);
        const int64_t flat[] = {form.dims[0], qn_elements(&form) / form.dims[0]};
        const qn_id rows =
            add_group(e, with_dims(form, 2, flat), (qn_node){"Flatten", .inputs = {x}});
        const qn_id dims = qn_list(e, form.rank, form.dims);
        node.inputs[0] = add_group(e, form, (qn_node){"Reshape", .inputs = {rows, dims}});
    }
    return add_group(e, result, node);
}

static bool has_dims(const qn_emitter *e, qn_id x, uint32_t rank, const int64_t *dims) {
    const qn_form form = qn_form_of(e, x);
    return form.rank == rank && memcmp(form.dims, dims, rank * sizeof *dims) == 0;
}

qn_id qn_reshape(qn_emitter *e, qn_id x, uint32_t rank, const int64_t *dims) {
    if (has_dims(e, x, rank, dims))
        return x;
    x = qn_unshaped(e, x);
    if (has_dims(e, x, rank, dims))
        return x;
    const qn_id y = QN_ADD(e, qn_like(e, x, rank, dims), "Reshape", {x, qn_list(e, rank, dims)});
    if (y)
        e->model->tensors.items[y].unshaped = x;
    return y;
}

qn_id qn_transpose(qn_emitter *e, qn_id x, const int64_t *order) {
    const qn_form form = qn_form_of(e, x);
    int64_t dims[HL_MAX_RANK], last = -1;
    bool moves = false;
    if (e->status != HL_OK)
        return 0;
    for (uint32_t axis = 0; axis < form.rank; axis++) {
        dims[axis] = form.dims[order[axis]];
        if (dims[axis] > 1) {
            moves |= order[axis] < last;
            last = order[axis];
        }
    }
    if (!moves)
        return qn_reshape(e, x, form.rank, dims);
    return QN_ADD(e, qn_like(e, x, form.rank, dims), "Transpose", {x},
                  {qn_ints("perm", form.rank, order)});
}
