#include "frontends/onnxruntime/translate.h"

hl_status ox_builder_start(ox_builder *b, hl_error *err) {
    return hl_graph_create(&b->graph, err);
}

void ox_builder_release(ox_builder *b) {
    hl_graph_destroy(b->graph);
    ox_arena_release(&b->scratch);
}

bool ox_begin_node(ox_builder *b, const ox_node *node) {
    ox_arena_release(&b->scratch);
    b->node = node;
    b->inputs = ox_scratch(b, node->input_count, sizeof *b->inputs);
    b->outputs = ox_scratch(b, node->output_count, sizeof *b->outputs);
    for (int i = 0; b->inputs && i < node->input_count; i++)
        b->inputs[i] = OX_ABSENT;
    return b->inputs && b->outputs;
}

void ox_translate_node(ox_builder *b) {
    if (!ox_ok(b))
        return;
    ox_set_output(b, 0, b->node->op->translate(b));
    for (int i = 0; i < b->node->output_count; i++)
        if (ox_wants_output(b, i) && !b->outputs[i].present)
            ox_decline(b, "the provider lacks its output %d; leave that out", i);
}

ox_tensor ox_initializer(ox_builder *b, const ox_value *value) {
    ox_tensor x = ox_shaped(b, value->element->stored, value->rank, value->dims);
    if (ox_needs_value(b, &x))
        x = ox_finish(b, x, hl_graph_tensor(b->graph, value->tensor));
    return ox_cast(b, x, value->element->held);
}

ox_tensor ox_load(ox_builder *b, const ox_value *value, ox_tensor shape, hl_buffer *buffer,
                  uint64_t offset) {
    ox_tensor x = ox_shaped(b, value->element->stored, shape.rank, shape.dims);
    if (ox_needs_value(b, &x)) {
        const hl_shape stored = ox_graph_shape(&x);
        const hl_memory memory = hl_dense_memory(buffer, offset, &stored);
        x = ox_finish(b, x, hl_graph_load(b->graph, &memory));
    }
    return ox_cast(b, x, value->element->held);
}
