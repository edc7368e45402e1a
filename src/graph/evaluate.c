// Computing one node in plain C. Ops see wide numbers only: this converts on the way in and out.
#include <stdlib.h>

#include "src/graph/op.h"

// The type in which an op sees a tensor.
static hl_type working_type(const hl_node *node, hl_type type, hl_quant quant) {
    if (quant.scale != 0)
        return HL_F32;
    return hl_ops[node->op]->takes == HL_TAKES_ANYTHING ? type
           : hl_is_integer(type)                        ? HL_I64
                                                        : HL_F32;
}

// Changes `shape` to the working type. If that is another, gives memory for it in *out_memory.
static hl_status widen(const hl_node *node, hl_shape *shape, hl_quant quant, void **out_memory,
                       hl_error *err) {
    const hl_type type = working_type(node, shape->type, quant);
    if (type == shape->type)
        return HL_OK;
    shape->type = type;
    *out_memory = hl_zeroed(hl_shape_bytes(shape), 1);
    return *out_memory ? HL_OK : hl_fail_memory(err);
}

// `wide` has an entry for each input, and then one for the result. The caller frees them.
static hl_status evaluate(const hl_graph *graph, const hl_node *node, hl_operands o, void **wide,
                          hl_error *err) {
    hl_shape shapes[HL_MAX_INPUTS];
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        const hl_shape *shape = hl_graph_shape(graph, node->inputs[i]);
        if (!shape)
            continue;
        shapes[i] = *shape;
        o.shapes[i] = &shapes[i];
        HL_TRY(widen(node, &shapes[i], node->quants[i], &wide[i], err));
        const size_t count = (size_t)hl_shape_elements(shape);
        if (node->quants[i].scale != 0)
            hl_dequantize(wide[i], o.x[i], shape->type, node->quants[i], count);
        else if (wide[i])
            hl_convert(wide[i], shapes[i].type, o.x[i], shape->type, count);
        o.x[i] = wide[i] ? wide[i] : o.x[i];
        o.type = i == 0 ? shape->type : o.type;
    }
    hl_node seen = *node;
    void *y = o.y, **wide_y = &wide[HL_MAX_INPUTS];
    HL_TRY(widen(node, &seen.shape, node->result, wide_y, err));
    o.node = &seen;
    o.y = *wide_y ? *wide_y : y;
    HL_TRY(hl_ops[node->op]->evaluate(&o, err));
    const size_t count = (size_t)hl_shape_elements(&node->shape);
    if (node->result.scale != 0)
        hl_quantize(y, node->shape.type, node->result, o.y, count);
    else if (*wide_y)
        hl_convert(y, node->shape.type, o.y, seen.shape.type, count);
    return HL_OK;
}

hl_status hl_node_evaluate(const hl_graph *graph, const hl_node *node,
                           const void *const x[HL_MAX_INPUTS], void *y, uint8_t *memory,
                           hl_error *err) {
    void *wide[HL_MAX_INPUTS + 1] = {NULL};
    if (node->op == HL_OP_CONSTANT)
        memory = graph->constants.items[node->offset]->data;
    const hl_status status =
        evaluate(graph, node,
                 (hl_operands){.y = y, .x = {x[0], x[1], x[2], x[3]}, .memory = memory}, wide, err);
    for (size_t i = 0; i < HL_COUNT(wide); i++)
        free(wide[i]);
    if (status != HL_OK)
        hl_blame(graph, node->origin, err);
    return status;
}
