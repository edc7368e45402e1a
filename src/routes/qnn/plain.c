#include "src/routes/qnn/plain.h"

#include <stdlib.h>

#include "src/routes/qnn/emit/emitter.h"

static const int64_t channels_first[] = {0, 3, 1, 2}, channels_last[] = {0, 2, 3, 1};

// Qualcomm's provider computes float32 as FP16 anyway, and a CPU has few kernels for FP16.
static hl_status widen_floats(qn_model *model, hl_error *err) {
    for (qn_tensor *t = model->tensors.items; t < model->tensors.items + model->tensors.count;
         t++) {
        if (t->form.type != QN_F16)
            continue;
        t->form.type = QN_F32;
        if (!t->data)
            continue;
        hl_tensor *wide = hl_tensor_allocate(&(hl_shape){HL_F32, 1, {qn_elements(&t->form)}});
        if (!wide)
            return hl_fail_memory(err);
        hl_convert(wide->data, HL_F32, t->data->data, HL_F16, (size_t)qn_elements(&t->form));
        hl_tensor_destroy(t->data);
        t->data = wide;
    }
    return HL_OK;
}

static qn_id cast(qn_emitter *e, qn_id x, qn_type type) {
    return qn_add_plain(e, qn_retyped(e, x, type),
                        (qn_node){"Cast", .inputs = {x}, {qn_int("to", type)}});
}

static qn_form form_of_port(const hl_port *port) {
    qn_form form = {port->is_truth ? QN_BOOL : qn_type_of(port->shape.type),
                    .rank = port->is_scalar ? 0 : port->shape.rank};
    memcpy(form.dims, port->shape.dims, form.rank * sizeof *form.dims);
    return form;
}

// A port of integers holds the codes of a coded tensor, which are unsigned even if the port is not.
static qn_form coded_like(qn_form port, qn_form tensor) {
    const hl_type type = qn_host_type(port.type);
    if (qn_is_coded(&tensor) && hl_is_integer(type))
        port.quant =
            (hl_quant){tensor.quant.scale, tensor.quant.zero + (int32_t)hl_wire_least(type)};
    return port;
}

// What the host does at the edges of a QNN graph. It adds one node at least.
static qn_id adapt(qn_emitter *e, qn_id x, qn_form to) {
    const qn_id given = x;
    x = qn_dequantized(e, x);
    const qn_form from = qn_form_of(e, x);
    if (from.rank != to.rank || memcmp(from.dims, to.dims, to.rank * sizeof *to.dims) != 0) {
        const qn_id dims = to.rank ? qn_list(e, to.rank, to.dims) : 0;
        x = qn_add_plain(e, qn_like(e, x, to.rank, to.dims),
                         (qn_node){dims ? "Reshape" : "Squeeze", .inputs = {x, dims}});
    }
    if (qn_is_coded(&to))
        return qn_quantized(e, cast(e, x, QN_F32), to);
    return x != given && from.type == to.type ? x : cast(e, x, to.type);
}

// Has the latest node define a tensor that others use already, in the place of its own.
static void define(qn_emitter *e, qn_id tensor) {
    if (e->status == HL_OK)
        e->model->nodes.items[e->model->nodes.count - 1].outputs[0] = tensor;
}

static qn_id transposed(qn_emitter *e, qn_id x, const int64_t *order) {
    const qn_form from = qn_form_of(e, x);
    qn_form to = from;
    for (int axis = 0; axis < 4; axis++)
        to.dims[axis] = from.dims[order[axis]];
    return qn_add_plain(e, to, (qn_node){"Transpose", .inputs = {x}, {qn_ints("perm", 4, order)}});
}

// ONNX Runtime cancels the transposes between one such node and the next.
static void add_channels_first(qn_emitter *e, qn_node node) {
    const qn_id result = node.outputs[0];
    const qn_form last = qn_form_of(e, result);
    qn_form first = last;
    for (int axis = 0; axis < 4; axis++)
        first.dims[axis] = last.dims[channels_first[axis]];
    node.op += strlen(QN_NHWC);
    node.inputs[0] = transposed(e, node.inputs[0], channels_first);
    if (strcmp(node.op, "Resize") == 0)
        node.inputs[3] = qn_list(e, 4, first.dims);
    transposed(e, qn_add_plain(e, first, node), channels_last);
    define(e, result);
}

static void add_node(qn_emitter *e, qn_node node) {
    if (strcmp(node.op, "Cast") == 0)
        node.attributes[0] = qn_int("to", qn_form_of(e, node.outputs[0]).type);
    if (strncmp(node.op, QN_NHWC, strlen(QN_NHWC)) == 0)
        add_channels_first(e, node);
    else if (!HL_PUSH(e->model->nodes, &node))
        qn_out_of_memory(e);
}

static void add_input(qn_emitter *e, qn_plain_port input, qn_id *out_tensor) {
    *out_tensor = qn_new_tensor(e, form_of_port(input.port));
    for (size_t i = 0; i < e->model->loads.count; i++) {
        const qn_port load = e->model->loads.items[i];
        if (load.access == input.access) {
            const qn_form inner = qn_form_of(e, load.tensor);
            e->model->tensors.items[*out_tensor].form = coded_like(form_of_port(input.port), inner);
            adapt(e, *out_tensor, inner);
            define(e, load.tensor);
        }
    }
}

static qn_id add_output(qn_emitter *e, qn_plain_port output) {
    size_t i = 0;
    while (e->model->stores.items[i].access != output.access)
        i++;
    const qn_id x = e->model->stores.items[i].tensor;
    return adapt(e, x, coded_like(form_of_port(output.port), qn_form_of(e, x)));
}

// `ids` has room for all ports.
static hl_status rebuild(qn_emitter *e, const qn_plain_port *ports, size_t inputs, size_t outputs,
                         qn_id *ids, hl_error *err) {
    qn_model *model = e->model;
    qn_node *old = model->nodes.items;
    const size_t count = model->nodes.count;
    memset(&model->nodes, 0, sizeof model->nodes);
    for (size_t i = 0; i < inputs; i++)
        add_input(e, ports[i], &ids[i]);
    for (size_t i = 0; i < count; i++)
        add_node(e, old[i]);
    free(old);
    for (size_t i = inputs; i < inputs + outputs; i++)
        ids[i] = add_output(e, ports[i]);
    if (e->status != HL_OK)
        return hl_fail(err, e->status, "%s", e->error.message);
    model->outputs.count = 0;
    if (!HL_APPEND(model->outputs, ids + inputs, outputs))
        return hl_fail_memory(err);
    HL_TRY(qn_model_prune(model, err));
    model->inputs.count = 0;
    return HL_APPEND(model->inputs, ids, inputs) ? HL_OK : hl_fail_memory(err);
}

hl_status qn_model_make_plain(qn_model *model, hl_graph *graph, const qn_plain_port *ports,
                              size_t inputs, size_t outputs, hl_error *err) {
    HL_TRY(qn_model_fill(model, graph, err));
    HL_TRY(widen_floats(model, err));
    qn_id *ids = hl_zeroed(inputs + outputs, sizeof *ids);
    qn_emitter e = {graph, &(qn_target){.floats = QN_F32}, .model = model};
    const hl_status status =
        ids ? rebuild(&e, ports, inputs, outputs, ids, err) : hl_fail_memory(err);
    free(ids);
    return status == HL_OK ? qn_model_fill(model, graph, err) : status;
}
