#include "src/bundle/codes.h"
#include "src/bundle/portable.h"

static void put_ports(hl_writer *w, const hl_ports *ports) {
    hl_put_var(w, ports->count);
    for (size_t i = 0; i < ports->count; i++) {
        const hl_port *port = &ports->items[i];
        hl_put_text(w, port->name);
        hl_put_code(w, &hl_type_codes, port->shape.type);
        hl_put_dims(w, &port->shape);
        hl_put_number(
            w, (port->is_scalar ? HL_PORT_SCALAR : 0) | (port->is_truth ? HL_PORT_TRUTH : 0), 1);
    }
}

// How far back the last origin with the same op is, or 0 if none is near.
static uint32_t find_like(const hl_graph *graph, uint32_t origin) {
    for (uint32_t back = 1; back <= origin && back < 128; back++)
        if (strcmp(hl_origin_op(graph, origin - back), hl_origin_op(graph, origin)) == 0)
            return back;
    return 0;
}

// Exporters name a node by its layer and then its op. So a name mostly starts as the one before it
// does, and ends as the last of its op does.
static void put_origin(hl_writer *w, const hl_graph *graph, uint32_t origin) {
    const uint32_t back = find_like(graph, origin);
    const char *name = hl_origin_name(graph, origin);
    const char *before = origin > 0 ? hl_origin_name(graph, origin - 1) : "";
    const char *like = back > 0 ? hl_origin_name(graph, origin - back) : "";
    const size_t length = strlen(name), like_length = strlen(like);
    size_t head = 0, tail = 0;
    while (head < UINT8_MAX && head < length && name[head] == before[head])
        head++;
    while (tail < UINT8_MAX && head + tail < length && tail < like_length &&
           name[length - 1 - tail] == like[like_length - 1 - tail])
        tail++;
    hl_put_var(w, back);
    if (back == 0)
        hl_put_text(w, hl_origin_op(graph, origin));
    hl_put_number(w, head, 1);
    hl_put_number(w, tail, 1);
    hl_put_var(w, length - head - tail);
    hl_put_bytes(w, name + head, length - head - tail);
}

static void put_quant(hl_writer *w, hl_quant quant) {
    hl_put_real(w, quant.scale);
    hl_put_number(w, (uint32_t)quant.zero, 4);
}

static void put_window(hl_writer *w, const hl_wire_window *window) {
    for (int axis = 0; axis < 2; axis++) {
        const int32_t numbers[] = {window->sizes[axis], window->strides[axis],
                                   window->dilations[axis], window->before[axis],
                                   window->after[axis]};
        for (size_t i = 0; i < HL_COUNT(numbers); i++)
            hl_put_var(w, (uint32_t)numbers[i]);
    }
}

static void put_field(hl_writer *w, const hl_bundle *bundle, const hl_pool *pool,
                      const hl_node *node, const hl_file_op *op, hl_field field) {
    switch (field) {
    case HL_FIELD_END:
        break;
    case HL_FIELD_TENSOR:
        hl_put_var(w, hl_pool_find(pool, bundle->graph->constants.items[node->offset]));
        break;
    case HL_FIELD_PORT:
        hl_put_var(w, hl_bundle_port_of(bundle, node));
        break;
    case HL_FIELD_KIND:
        hl_put_code(w, op->kinds, node->kind);
        break;
    case HL_FIELD_TYPE:
        hl_put_code(w, &hl_type_codes, node->shape.type);
        break;
    case HL_FIELD_AXIS:
        hl_put_number(w, node->axis, 1);
        break;
    case HL_FIELD_NUMBER:
        hl_put_var(w, (uint64_t)node->offset);
        break;
    case HL_FIELD_REAL:
        hl_put_real(w, node->real);
        break;
    case HL_FIELD_CAP:
        hl_put_real(w, node->high);
        break;
    case HL_FIELD_BOUNDS:
        hl_put_real(w, node->low);
        hl_put_real(w, node->high);
        break;
    case HL_FIELD_LAYOUT:
        hl_put_dims(w, &node->shape);
        for (uint32_t axis = 0; axis < node->shape.rank; axis++)
            hl_put_var(w, (uint64_t)node->strides[axis]);
        break;
    case HL_FIELD_WINDOW:
        put_window(w, &node->window);
        break;
    case HL_FIELD_RESULT_QUANT:
        put_quant(w, node->result);
        break;
    case HL_FIELD_INPUT_QUANT:
        put_quant(w, node->quants[0]);
        break;
    }
}

static void put_node(hl_writer *w, const hl_bundle *bundle, const hl_pool *pool,
                     const hl_node *node) {
    const uint32_t code = hl_file_op_code(node);
    const hl_file_op *op = hl_file_op_at(code);
    uint32_t operands = 0;
    while (operands < HL_MAX_INPUTS && node->inputs[operands] != HL_NO_VALUE)
        operands++;
    hl_put_var(w, code);
    hl_put_var(w, node->origin);
    hl_put_number(w, operands, 1);
    for (uint32_t i = 0; i < operands; i++)
        hl_put_var(w, (uint64_t)(node - bundle->graph->nodes.items) - node->inputs[i]);
    for (size_t i = 0; op && i < HL_COUNT(op->fields); i++)
        put_field(w, bundle, pool, node, op, op->fields[i]);
}

void hl_put_graph(hl_writer *w, const hl_bundle *bundle, const char *name, const hl_pool *pool) {
    const hl_graph *graph = bundle->graph;
    hl_put_text(w, name);
    put_ports(w, &bundle->inputs);
    put_ports(w, &bundle->outputs);
    hl_put_var(w, graph->origins.count);
    for (uint32_t i = 0; i < graph->origins.count; i++)
        put_origin(w, graph, i);
    hl_put_var(w, graph->nodes.count);
    for (size_t i = 0; i < graph->nodes.count; i++)
        put_node(w, bundle, pool, &graph->nodes.items[i]);
}
