#include "frontends/litert/graphs.h"

#include <stdio.h>

#include "frontends/litert/ops/op.h"

// A graph, and the one buffer that its inputs and outputs lie in.
typedef struct draft {
    fe_builder b;
    uint64_t bytes;
} draft;

static hl_port add_port(draft *d, const lr_value *value) {
    const fe_tensor shape = lr_shape(&d->b, value);
    if (fe_count(&shape) == 0)
        fe_decline(&d->b, "'%.200s' is empty; remove it from the model", value->name);
    const hl_port port = {.shape = fe_graph_shape(&shape),
                          .is_scalar = value->rank == 0,
                          .is_truth = value->element == LR_BOOL,
                          .offset = d->bytes};
    d->bytes += (hl_shape_bytes(&port.shape) + 7) / 8 * 8;
    return port;
}

static hl_port load(draft *d, lr_value *value) {
    const hl_port port = add_port(d, value);
    const hl_memory memory = hl_dense_memory(NULL, port.offset, &port.shape);
    if (fe_ok(&d->b) && !lr_is_constant(value))
        value->stored =
            fe_finish(&d->b, lr_shape(&d->b, value), hl_graph_load(d->b.graph, &memory));
    return port;
}

static hl_port store(draft *d, const lr_value *value) {
    const hl_port port = add_port(d, value);
    const hl_memory memory = hl_dense_memory(NULL, port.offset, &port.shape);
    // LiteRT also makes an output of weights that the model gives as one.
    const fe_tensor y = lr_stored(&d->b, value);
    if (fe_ok(&d->b))
        hl_graph_store(d->b.graph, &memory, y.value);
    return port;
}

static void translate_alone(draft *d, const lr_node *node) {
    hl_graph_origin(d->b.graph, node->name, node->op_name);
    for (size_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i]->data)
            load(d, node->inputs[i]);
    lr_translate(&d->b, node);
    for (size_t i = 0; i < node->output_count; i++)
        store(d, node->outputs[i]);
    for (size_t i = 0; i < node->input_count + node->output_count; i++)
        node->inputs[i]->stored = FE_ABSENT;
}

// NULL if the op has a translation.
static const char *why_missing(const lr_node *node) {
    if (node->op && (node->op->translate || node->op->reason))
        return node->op->reason;
    return node->code == LR_CUSTOM ? "it is a custom op; export it as built-in ones"
                                   : "hexlift lacks this op; export it as simpler ops";
}

hl_status lr_try_node(const lr_node *node, const hl_options *options, hl_error *reason) {
    if (why_missing(node))
        return fe_error(reason, HL_UNSUPPORTED, "%s", why_missing(node));
    draft d = {0};
    FE_TRY(fe_builder_start(&d.b, reason));
    translate_alone(&d, node);
    *reason = d.b.error;
    const hl_status status =
        fe_ok(&d.b) ? hl_options_accept(options, d.b.graph, reason) : d.b.status;
    fe_builder_release(&d.b);
    // What is wrong with a node is for the CPU to say.
    return status == HL_INVALID ? HL_UNSUPPORTED : status;
}

// The names of tensors may be empty or equal, so ports are numbered.
static const char *port_name(fe_arena *arena, const char *kind, size_t index) {
    char name[32];
    snprintf(name, sizeof name, "%s_%zu", kind, index);
    return fe_arena_text(arena, name);
}

static hl_status translate_all(draft *d, const lr_model *model, fe_arena *arena,
                               hl_bundle **out_bundle, hl_error *err) {
    const size_t inputs = model->input_count, count = inputs + model->output_count;
    hl_port *ports = fe_arena_take(arena, count, sizeof *ports);
    if (!ports)
        return fe_no_memory(err);
    if (model->node_count == 0)
        return fe_error(err, HL_INVALID, "a subgraph for the NPU has no ops; remove its call");
    const lr_node *node = model->nodes;
    hl_graph_origin(d->b.graph, node->name, node->op_name);
    for (size_t i = 0; i < inputs; i++)
        ports[i] = load(d, model->inputs[i]);
    for (size_t i = 0; i < model->node_count && fe_ok(&d->b); i++) {
        node = &model->nodes[i];
        if (why_missing(node)) // The model itself has asked for the NPU.
            fe_decline(&d->b, "%s", why_missing(node));
        else
            lr_translate(&d->b, node);
    }
    for (size_t i = inputs; i < count; i++)
        ports[i] = store(d, model->outputs[i - inputs]);
    if (!fe_ok(&d->b))
        return fe_error(err, d->b.status, "%.100s '%.200s': %.700s", node->op_name, node->name,
                        d->b.error.message);
    for (size_t i = 0; i < count; i++) {
        ports[i].name =
            i < inputs ? port_name(arena, "input", i) : port_name(arena, "output", i - inputs);
        if (!ports[i].name)
            return fe_no_memory(err);
    }
    return hl_bundle_create(d->b.graph, ports, inputs, ports + inputs, model->output_count,
                            out_bundle, err);
}

hl_status lr_bundle_model(const lr_model *model, hl_bundle **out_bundle, hl_error *err) {
    draft d = {0};
    fe_arena arena = {0};
    FE_TRY(fe_builder_start(&d.b, err));
    const hl_status status = translate_all(&d, model, &arena, out_bundle, err);
    fe_arena_release(&arena);
    fe_builder_release(&d.b);
    return status;
}
