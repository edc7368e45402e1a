#include "frontends/litert/ops/op.h"

#include <math.h>
#include <string.h>

const lr_op *lr_find_op(int32_t code, const char *name) {
    static const lr_op *const parts[] = {lr_elementwise_ops, lr_image_ops, lr_shape_ops,
                                         lr_line_ops,        lr_index_ops, lr_cpu_ops};
    for (size_t i = 0; i < FE_COUNT(parts); i++)
        for (const lr_op *op = parts[i]; op->name; op++)
            if (op->code == code && (!name || strcmp(op->name, name) == 0))
                return op;
    return NULL;
}

void lr_translate(fe_builder *b, const lr_node *node) {
    fe_arena_release(&b->scratch);
    b->node = node;
    hl_graph_origin(b->graph, node->name, node->op_name);
    if (!fe_require(b, node->input_count > 0 && node->output_count > 0, "it lacks an operand"))
        return;
    const fe_tensor y = node->op->translate(b);
    lr_set_output(b, 0, lr_activate(b, (lr_activation)lr_int(b, node->op->activation), y));
    for (size_t i = 1; i < node->output_count; i++)
        if (!node->outputs[i]->stored.present)
            fe_invalid(b, "it has too many outputs");
}

bool lr_has_input(const fe_builder *b, size_t index) {
    return index < b->node->input_count;
}

fe_tensor lr_input(fe_builder *b, size_t index) {
    return lr_has_input(b, index) ? lr_decode(b, b->node->inputs[index])
                                  : fe_invalid(b, "it lacks input %zu", index + 1);
}

fe_tensor lr_bias(fe_builder *b, size_t data, size_t index) {
    if (!lr_has_input(b, index))
        return FE_ABSENT;
    lr_value *const *inputs = b->node->inputs;
    return lr_decode_bias(b, inputs[index], inputs[data], inputs[1]);
}

void lr_refuse_old_weights(fe_builder *b) {
    if (lr_has_input(b, 1) && b->node->inputs[1]->element == LR_UINT8 &&
        b->node->outputs[0]->element == LR_FLOAT32)
        fe_decline(b, "it has floats with uint8 weights; convert the model again, for int8 ones");
}

fe_ints lr_argument(fe_builder *b, size_t index) {
    const fe_tensor x = lr_input(b, index);
    if (fe_ok(b) && fe_count(&x) > 0 && !lr_is_constant(b->node->inputs[index]))
        fe_decline(b, "'%.200s' decides its shape, and is computed; export it as a constant",
                   b->node->inputs[index]->name);
    return fe_read_ints(b, x);
}

fe_ints lr_arguments(fe_builder *b, size_t index, int count) {
    const fe_ints list = lr_argument(b, index);
    const bool fits = fe_require(b, list.count == count, "input %zu has %d numbers, and not %d",
                                 index + 1, list.count, count);
    return fits ? list : (fe_ints){0};
}

int lr_axis_argument(fe_builder *b, size_t index, int rank) {
    return fe_axis(b, fe_at(lr_arguments(b, index, 1), 0, 0), rank);
}

uint32_t lr_axes_argument(fe_builder *b, size_t index, int rank) {
    return fe_axis_set(b, lr_argument(b, index), rank);
}

fe_tensor lr_result(fe_builder *b, size_t index) {
    return index < b->node->output_count ? lr_shape(b, b->node->outputs[index])
                                         : fe_invalid(b, "it lacks output %zu", index + 1);
}

void lr_set_output(fe_builder *b, size_t index, fe_tensor y) {
    if (fe_require(b, index < b->node->output_count, "it lacks output %zu", index + 1))
        lr_encode(b, b->node->outputs[index], y);
}

// LiteRT leaves the number alone if the op has no options.
static void read_option(const fe_builder *b, lr_option option, void *out_number) {
    if (option != LR_NO_OPTION)
        b->node->services->options[option - 1](b->node->source, out_number);
}

int32_t lr_int(const fe_builder *b, lr_option option) {
    int32_t number = 0;
    read_option(b, option, &number);
    return number;
}

bool lr_flag(const fe_builder *b, lr_option option) {
    bool flag = false;
    read_option(b, option, &flag);
    return flag;
}

float lr_float(const fe_builder *b, lr_option option) {
    float number = 0;
    read_option(b, option, &number);
    return number;
}

fe_tensor lr_activate(fe_builder *b, lr_activation kind, fe_tensor x) {
    switch (kind) {
    case LR_NONE:
        return x;
    case LR_RELU:
        return fe_clamp(b, x, 0, INFINITY);
    case LR_RELU_N1_TO_1:
        return fe_clamp(b, x, -1, 1);
    case LR_RELU6:
        return fe_clamp(b, x, 0, 6);
    case LR_RELU_0_TO_1:
        return fe_clamp(b, x, 0, 1);
    default:
        return fe_decline(b, "its fused activation is no ReLU; export that as an op of its own");
    }
}
