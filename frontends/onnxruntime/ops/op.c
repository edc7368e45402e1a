#include "frontends/onnxruntime/ops/op.h"

#include <string.h>

static const ox_op *const table[] = {
    ox_activation_ops, ox_attention_ops, ox_conv_ops,    ox_einsum_ops,  ox_elementwise_ops,
    ox_generate_ops,   ox_grid_ops,      ox_index_ops,   ox_integer_ops, ox_loss_ops,
    ox_normalize_ops,  ox_pool_ops,      ox_product_ops, ox_qlinear_ops, ox_quantize_ops,
    ox_recurrent_ops,  ox_reduce_ops,    ox_resize_ops,  ox_shape_ops,   ox_slice_ops,
};

const ox_op *ox_find_op(const char *name) {
    for (size_t part = 0; part < FE_COUNT(table); part++)
        for (const ox_op *op = table[part]; op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    return NULL;
}

fe_tensor ox_input(const fe_builder *b, int index) {
    return index < b->node->input_count ? b->inputs[index] : FE_ABSENT;
}

static const ox_element *element_at(ox_value *const *values, int count, int index) {
    return index < count && values[index] ? values[index]->element
                                          : ox_element_of(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
}

const ox_element *ox_input_element(const fe_builder *b, int index) {
    return element_at(b->node->inputs, b->node->input_count, index);
}

const ox_element *ox_output_element(const fe_builder *b, int index) {
    return element_at(b->node->outputs, b->node->output_count, index);
}

bool ox_wants_output(const fe_builder *b, int index) {
    return index < b->node->output_count && b->node->outputs[index];
}

void ox_set_output(fe_builder *b, int index, fe_tensor y) {
    // What has a scale keeps its type, as it is still floats if its quantisation is left out.
    if (ox_wants_output(b, index))
        b->outputs[index] = y.scale != 0 ? y : fe_cast(b, y, ox_output_element(b, index)->held);
}

const ox_attribute *ox_find_attribute(const fe_builder *b, const char *name, OrtOpAttrType type) {
    for (size_t i = 0; i < b->node->attribute_count; i++) {
        const ox_attribute *attribute = &b->node->attributes[i];
        if (attribute->type == type && attribute->data && strcmp(attribute->name, name) == 0)
            return attribute;
    }
    return NULL;
}

int64_t ox_int(const fe_builder *b, const char *name, int64_t otherwise) {
    const ox_attribute *found = ox_find_attribute(b, name, ORT_OP_ATTR_INT);
    return found ? *(const int64_t *)found->data : otherwise;
}

float ox_float(const fe_builder *b, const char *name, float otherwise) {
    const ox_attribute *found = ox_find_attribute(b, name, ORT_OP_ATTR_FLOAT);
    return found ? *(const float *)found->data : otherwise;
}

fe_ints ox_int_list(const fe_builder *b, const char *name) {
    const ox_attribute *found = ox_find_attribute(b, name, ORT_OP_ATTR_INTS);
    return found ? (fe_ints){(int)(found->bytes / sizeof(int64_t)), found->data} : (fe_ints){0};
}

fe_floats ox_float_list(const fe_builder *b, const char *name) {
    const ox_attribute *found = ox_find_attribute(b, name, ORT_OP_ATTR_FLOATS);
    return found ? (fe_floats){(int)(found->bytes / sizeof(float)), found->data} : (fe_floats){0};
}

int ox_choice(fe_builder *b, const char *name, const char *choices) {
    const ox_attribute *found = ox_find_attribute(b, name, ORT_OP_ATTR_STRING);
    const char *text = found ? found->data : "";
    if (!*text)
        return 0;
    const char *choice = choices;
    for (int position = 0; *choice; position++) {
        const size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(text, choice, length) == 0)
            return position;
        choice += length + (choice[length] == '|');
    }
    fe_decline(b, "its %s is '%.64s'; use one of %s", name, text, choices);
    return 0;
}

int ox_axis_attribute(fe_builder *b, int64_t otherwise, int rank) {
    return fe_axis(b, ox_int(b, "axis", otherwise), rank);
}

fe_ints ox_argument(fe_builder *b, const char *name, int index) {
    const fe_tensor input = ox_input(b, index);
    return input.present ? fe_read_ints(b, input) : ox_int_list(b, name);
}
