#include "frontends/onnxruntime/translate.h"

bool ox_begin_node(fe_builder *b, const ox_node *node) {
    fe_arena_release(&b->scratch);
    b->node = node;
    b->inputs = fe_scratch(b, node->input_count, sizeof *b->inputs);
    b->outputs = fe_scratch(b, node->output_count, sizeof *b->outputs);
    for (int i = 0; b->inputs && i < node->input_count; i++)
        b->inputs[i] = FE_ABSENT;
    return b->inputs && b->outputs;
}

void ox_translate_node(fe_builder *b) {
    if (!fe_ok(b))
        return;
    ox_set_output(b, 0, b->node->op->translate(b));
    for (int i = 0; i < b->node->output_count; i++)
        if (ox_wants_output(b, i) && !b->outputs[i].present)
            fe_decline(b, "the provider lacks its output %d; leave that out", i);
}

fe_tensor ox_initializer(fe_builder *b, const ox_value *value) {
    fe_tensor x = fe_shaped(b, value->element->stored, value->rank, value->dims);
    if (fe_needs_value(b, &x))
        x = fe_finish(b, x, hl_graph_tensor(b->graph, value->tensor));
    return fe_cast(b, x, value->element->held);
}

fe_tensor ox_load(fe_builder *b, const ox_value *value, fe_tensor shape, hl_buffer *buffer,
                  uint64_t offset) {
    fe_tensor x = fe_shaped(b, value->element->stored, shape.rank, shape.dims);
    if (fe_needs_value(b, &x)) {
        const hl_shape stored = fe_graph_shape(&x);
        const hl_memory memory = hl_dense_memory(buffer, offset, &stored);
        x = fe_finish(b, x, hl_graph_load(b->graph, &memory));
    }
    return fe_cast(b, x, value->element->held);
}
