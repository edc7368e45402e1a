// Every node goes through the builder, whose shape rules check its operands and parameters.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/bundle/codes.h"
#include "src/bundle/portable.h"
#include "src/graph/build.h"

typedef struct loader {
    hl_reader *reader;
    const hl_pool *pool;
    hl_bundle *bundle;
    bool *is_stored; // For each output.
} loader;

static hl_status take_ports(hl_reader *r, hl_bundle *bundle, hl_ports *ports, const char *what) {
    for (uint32_t left = hl_take_count(r, HL_MOST_PORTS, what); left > 0; left--) {
        hl_name name;
        hl_take_text(r, &name);
        hl_port port = {.name = name.text, .shape.type = (hl_type)hl_take_code(r, &hl_type_codes)};
        hl_take_dims(r, &port.shape);
        const uint8_t flags = hl_take_flags(r, HL_PORT_SCALAR | HL_PORT_TRUTH);
        port.is_scalar = flags & HL_PORT_SCALAR;
        port.is_truth = flags & HL_PORT_TRUTH;
        HL_TRY(r->status);
        HL_TRY(hl_bundle_add_port(bundle, ports, &port, r->err));
    }
    HL_TRY(r->status);
    return hl_ports_check_names(ports, r->err);
}

static hl_status take_origin(hl_reader *r, hl_graph *graph) {
    const uint32_t origin = (uint32_t)graph->origins.count, back = hl_take_var(r);
    if (back > origin)
        return hl_fail(r->err, HL_INVALID, "origin %u refers to one before the first", origin);
    hl_name op, middle, name;
    if (back == 0)
        hl_take_text(r, &op);
    else
        snprintf(op.text, sizeof op.text, "%s", hl_origin_op(graph, origin - back));
    const uint8_t head = hl_take_u8(r), tail = hl_take_u8(r);
    hl_take_text(r, &middle);
    HL_TRY(r->status);
    const char *before = origin > 0 ? hl_origin_name(graph, origin - 1) : "";
    const char *like = back > 0 ? hl_origin_name(graph, origin - back) : "";
    if (head > strlen(before) || tail > strlen(like) ||
        snprintf(name.text, sizeof name.text, "%.*s%s%s", head, before, middle.text,
                 like + strlen(like) - tail) > HL_LONGEST_NAME)
        return hl_fail(r->err, HL_INVALID,
                       "the name of origin %u takes more from others than they have, or is past "
                       "the limit of %d bytes",
                       origin, HL_LONGEST_NAME);
    hl_graph_origin(graph, name.text, op.text);
    return hl_graph_status(graph, r->err);
}

static hl_status take_origins(hl_reader *r, hl_graph *graph) {
    for (uint32_t left = hl_take_count(r, HL_MOST_ORIGINS, "origins"); left > 0; left--)
        HL_TRY(take_origin(r, graph));
    return r->status;
}

static hl_value take_operand(hl_reader *r, const hl_graph *graph) {
    const uint32_t back = hl_take_var(r);
    if (back == 0 || back > graph->nodes.count)
        hl_reader_fail(r, HL_INVALID, "there is no node %u before it", back);
    return (hl_value)graph->nodes.count - back;
}

static uint32_t take_index(hl_reader *r, size_t count, const char *what) {
    const uint32_t index = hl_take_var(r);
    if (index >= count)
        hl_reader_fail(r, HL_INVALID, "there is no %s %u", what, index);
    return index;
}

static hl_quant take_quant(hl_reader *r) {
    hl_quant quant = {.scale = hl_take_real(r)};
    quant.zero = (int32_t)hl_take_u32(r);
    if (quant.scale == 0)
        hl_reader_fail(r, HL_INVALID, "the scale 0 must be positive");
    return quant;
}

static void take_window(hl_reader *r, hl_wire_window *window) {
    for (int axis = 0; axis < 2; axis++) {
        int32_t *numbers[] = {&window->sizes[axis], &window->strides[axis],
                              &window->dilations[axis], &window->before[axis],
                              &window->after[axis]};
        for (size_t i = 0; i < HL_COUNT(numbers); i++)
            *numbers[i] = (int32_t)hl_take_var(r);
    }
}

// The index of a tensor or a port goes to the node's `offset`.
static void take_field(const loader *l, const hl_file_op *op, hl_field field, hl_node *node) {
    hl_reader *r = l->reader;
    switch (field) {
    case HL_FIELD_END:
        break;
    case HL_FIELD_TENSOR:
        node->offset = take_index(r, l->pool->tensors.count, "tensor");
        break;
    case HL_FIELD_PORT:
        node->offset = op->op == HL_OP_LOAD ? take_index(r, l->bundle->inputs.count, "input")
                                            : take_index(r, l->bundle->outputs.count, "output");
        break;
    case HL_FIELD_KIND:
        node->kind = hl_take_code(r, op->kinds);
        break;
    case HL_FIELD_TYPE:
        node->shape.type = (hl_type)hl_take_code(r, &hl_type_codes);
        break;
    case HL_FIELD_AXIS:
        node->axis = hl_take_u8(r);
        break;
    case HL_FIELD_NUMBER:
        node->offset = hl_take_var(r);
        break;
    case HL_FIELD_REAL:
        node->real = hl_take_real(r);
        break;
    case HL_FIELD_CAP:
        node->high = hl_take_real(r);
        break;
    case HL_FIELD_BOUNDS:
        node->low = hl_take_real(r);
        node->high = hl_take_real(r);
        break;
    case HL_FIELD_LAYOUT:
        hl_take_dims(r, &node->shape);
        for (uint32_t axis = 0; hl_reader_ok(r) && axis < node->shape.rank; axis++)
            node->strides[axis] = hl_take_var(r);
        break;
    case HL_FIELD_WINDOW:
        take_window(r, &node->window);
        break;
    case HL_FIELD_RESULT_QUANT:
        node->result = take_quant(r);
        break;
    case HL_FIELD_INPUT_QUANT:
        node->quants[0] = take_quant(r);
        break;
    }
}

static hl_status add_node(const loader *l, hl_node node) {
    hl_graph *graph = l->bundle->graph;
    if (node.op == HL_OP_CONSTANT) {
        hl_graph_tensor(graph, l->pool->tensors.items[node.offset]);
    } else if (node.op == HL_OP_LOAD) {
        const hl_port *port = &l->bundle->inputs.items[node.offset];
        const hl_memory memory = hl_dense_memory(NULL, port->offset, &port->shape);
        hl_graph_load(graph, &memory);
    } else if (node.op == HL_OP_STORE) {
        const hl_port *port = &l->bundle->outputs.items[node.offset];
        const hl_memory memory = hl_dense_memory(NULL, port->offset, &port->shape);
        if (l->is_stored[node.offset])
            hl_graph_refuse(graph, "the output '%.200s' is stored twice", port->name);
        l->is_stored[node.offset] = true;
        hl_graph_store(graph, &memory, node.inputs[0]);
    } else {
        hl_graph_add(graph, node);
    }
    return hl_graph_status(graph, l->reader->err);
}

static hl_status take_node(const loader *l) {
    hl_reader *r = l->reader;
    hl_graph *graph = l->bundle->graph;
    const uint32_t code = hl_take_var(r);
    const hl_file_op *op = hl_file_op_at(code);
    if (!op) {
        hl_reader_fail(r, code == 0 ? HL_INVALID : HL_UNSUPPORTED, "it uses the unknown op %u",
                       code);
        return r->status;
    }
    graph->origin = take_index(r, graph->origins.count, "origin");
    const uint8_t operands = hl_take_u8(r);
    if (operands < op->least_operands || operands > op->most_operands)
        hl_reader_fail(r, HL_INVALID, "op %u cannot have %u operands", code, operands);
    hl_node node = {.op = op->op, .shape.type = HL_F32};
    if (op->op == HL_OP_CONV) { // Only a rewrite gives it bounds.
        node.low = -INFINITY;
        node.high = INFINITY;
    }
    for (uint32_t i = 0; i < HL_MAX_INPUTS; i++)
        node.inputs[i] = i < operands ? take_operand(r, graph) : HL_NO_VALUE;
    for (size_t i = 0; i < HL_COUNT(op->fields); i++)
        take_field(l, op, op->fields[i], &node);
    HL_TRY(r->status);
    // To the builder, a view of blocks is something to fall back from. Here it is a wrong file.
    const hl_status status = add_node(l, node);
    return status == HL_UNSUPPORTED ? HL_INVALID : status;
}

static hl_status take_nodes(const loader *l) {
    hl_reader *r = l->reader;
    const uint32_t count = hl_take_count(r, HL_MAX_NODES, "nodes");
    for (uint32_t i = 0; i < count; i++) {
        const hl_status status = take_node(l);
        if (status != HL_OK) {
            hl_error_prefix(r->err, "node %u", i);
            return status;
        }
    }
    HL_TRY(hl_take_end(r));
    for (size_t i = 0; i < l->bundle->outputs.count; i++)
        if (!l->is_stored[i])
            return hl_fail(r->err, HL_INVALID, "nothing stores the output '%.200s'",
                           l->bundle->outputs.items[i].name);
    return HL_OK;
}

hl_status hl_take_graph(hl_reader *r, const hl_pool *pool, hl_allowance *allowance,
                        hl_name *out_name, hl_bundle **out_bundle) {
    hl_bundle *bundle = *out_bundle = calloc(1, sizeof *bundle);
    if (!bundle)
        return hl_fail_memory(r->err);
    HL_TRY(hl_graph_create(&bundle->graph, r->err));
    hl_take_text(r, out_name);
    HL_TRY(take_ports(r, bundle, &bundle->inputs, "inputs"));
    HL_TRY(take_ports(r, bundle, &bundle->outputs, "outputs"));
    if (bundle->outputs.count == 0)
        return hl_fail(r->err, HL_INVALID, "a graph needs an output");
    HL_TRY(take_origins(r, bundle->graph));
    const loader l = {r, pool, bundle, hl_zeroed(bundle->outputs.count, sizeof *l.is_stored)};
    const hl_status status = l.is_stored ? take_nodes(&l) : hl_fail_memory(r->err);
    free(l.is_stored);
    return status == HL_OK ? hl_check_portable(bundle->graph, allowance, r->err) : status;
}
