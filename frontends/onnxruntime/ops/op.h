// The table of ONNX ops, and what a translation asks about its node.
#ifndef HL_ONNXRUNTIME_OPS_OP_H
#define HL_ONNXRUNTIME_OPS_OP_H

#include "frontends/common/tensor.h"
#include "frontends/onnxruntime/model.h"

#define OX_MICROSOFT "com.microsoft."
#define OX_INPUT(index) (1U << (index))

typedef struct ox_op {
    const char *name;
    // Gives the first output, and sets any others with ox_set_output.
    fe_tensor (*translate)(fe_builder *b);
    int kind;           // Tells apart the ops that share a translation.
    uint32_t arguments; // The inputs whose values decide shapes, so the host must know them.
    uint32_t unread;    // The inputs of which only the type and shape matter.
} ox_op;

// The table's parts, one for each file. Each ends in a row of zeros.
extern const ox_op ox_activation_ops[], ox_attention_ops[], ox_conv_ops[], ox_einsum_ops[],
    ox_elementwise_ops[], ox_generate_ops[], ox_grid_ops[], ox_index_ops[], ox_integer_ops[],
    ox_loss_ops[], ox_normalize_ops[], ox_pool_ops[], ox_product_ops[], ox_qlinear_ops[],
    ox_quantize_ops[], ox_recurrent_ops[], ox_reduce_ops[], ox_resize_ops[], ox_shape_ops[],
    ox_slice_ops[];

const ox_op *ox_find_op(const char *name); // NULL if there is none.

static inline bool ox_in_set(uint32_t inputs, int index) {
    return index < 32 && (inputs >> index & 1);
}

bool ox_is_quantize(const ox_node *node);
bool ox_is_dequantize(const ox_node *node);

// --- The node's operands. An input that is left out is absent. ---

fe_tensor ox_input(const fe_builder *b, int index);
const ox_element *ox_input_element(const fe_builder *b, int index);
const ox_element *ox_output_element(const fe_builder *b, int index);
bool ox_wants_output(const fe_builder *b, int index);
// Converts y to the output's type. Does nothing if the output is left out.
void ox_set_output(fe_builder *b, int index, fe_tensor y);

// --- Its attributes ---

const ox_attribute *ox_find_attribute(const fe_builder *b, const char *name, OrtOpAttrType type);
int64_t ox_int(const fe_builder *b, const char *name, int64_t otherwise);
float ox_float(const fe_builder *b, const char *name, float otherwise);
fe_ints ox_int_list(const fe_builder *b, const char *name);
fe_floats ox_float_list(const fe_builder *b, const char *name);
// The position of its text among `choices`, which have "|" between them, or 0 if it is not set.
// Any other text declines the node.
int ox_choice(fe_builder *b, const char *name, const char *choices);
// The attribute "axis", counted from the start.
int ox_axis_attribute(fe_builder *b, int64_t otherwise, int rank);
// A list that was an attribute in early opsets, and is now an input.
fe_ints ox_argument(fe_builder *b, const char *name, int index);

// --- Translations that quantised and fused ops share with the plain ones. ---

fe_tensor ox_leaky_relu(fe_builder *b, fe_tensor x, fe_tensor slope);
fe_tensor ox_gemm(fe_builder *b, fe_tensor x, fe_tensor w, fe_tensor bias, float beta);
// These two take channels first, and the node's attributes.
fe_tensor ox_conv(fe_builder *b, fe_tensor x, fe_tensor w, fe_tensor bias);
fe_tensor ox_average_pool(fe_builder *b, fe_tensor x);
// Over `axis` alone, or as before opset 13, over all axes from it on.
fe_tensor ox_softmax_of_opset(fe_builder *b, fe_tensor x, int64_t opset);

// A scale or zero point has one element, or broadcasts to x. The zero point may be absent.
fe_tensor ox_quantize(fe_builder *b, fe_tensor x, fe_tensor scale, fe_tensor zero,
                      const ox_element *to);
fe_tensor ox_dequantize(fe_builder *b, fe_tensor x, fe_tensor scale, fe_tensor zero);

#endif
