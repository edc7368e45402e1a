// The table of LiteRT's ops, and what a translation asks about its node.
#ifndef HL_LITERT_OPS_OP_H
#define HL_LITERT_OPS_OP_H

#include "frontends/litert/values.h"

// Some codes of the schema's BuiltinOperator. The rest are in the table.
enum {
    LR_DEQUANTIZE = 6,
    LR_CUSTOM = 32,
    LR_IF = 118,
    LR_WHILE = 119,
    LR_DENSIFY = 124,
    LR_COMPOSITE = 206
};

// The composite ops by which a model says where their bodies are to run.
#define LR_CPU_CALL "odml.cpu_call"
#define LR_NPU_CALL "odml.npu_call"

typedef struct lr_op {
    int32_t code;
    const char *name;
    // Gives the first output, and sets any others with lr_set_output. NULL if it stays on the CPU.
    fe_tensor (*translate)(fe_builder *b);
    int kind;             // Tells apart the ops that share a translation.
    lr_option activation; // That is fused into it.
    const char *reason;   // For staying on the CPU, if there is more to say than that.
} lr_op;

// The table's parts, one for each file. Each ends in a row of zeros.
extern const lr_op lr_cpu_ops[], lr_elementwise_ops[], lr_image_ops[], lr_index_ops[],
    lr_line_ops[], lr_shape_ops[];

// `name` is that of an LR_CUSTOM or LR_COMPOSITE, else NULL. Gives NULL if there is no row.
const lr_op *lr_find_op(int32_t code, const char *name);

// Translates the node, whose inputs are constant or `stored`, and leaves its outputs `stored`.
void lr_translate(fe_builder *b, const lr_node *node);

// --- The node's operands, as the numbers that they stand for ---

bool lr_has_input(const fe_builder *b, size_t index);
fe_tensor lr_input(fe_builder *b, size_t index);
// The bias, if any, of a layer whose data is input `data` and whose weights are input 1.
fe_tensor lr_bias(fe_builder *b, size_t data, size_t index);
// Declines input 1 if it is uint8 and the result floats. Old converters stored signed weights so.
void lr_refuse_old_weights(fe_builder *b);
// An input that decides a shape, and so must be constant.
fe_ints lr_argument(fe_builder *b, size_t index);
// The same, for one with `count` numbers. After a failure it has none.
fe_ints lr_arguments(fe_builder *b, size_t index, int count);
int lr_axis_argument(fe_builder *b, size_t index, int rank);
uint32_t lr_axes_argument(fe_builder *b, size_t index, int rank); // A bit for each axis.

// The type and sizes that the model gives an output.
fe_tensor lr_result(fe_builder *b, size_t index);
void lr_set_output(fe_builder *b, size_t index, fe_tensor y);

// --- Its options. Those of an op that has none are 0, as they are for the CPU. ---

int32_t lr_int(const fe_builder *b, lr_option option);
bool lr_flag(const fe_builder *b, lr_option option);
float lr_float(const fe_builder *b, lr_option option);

// The schema's ActivationFunctionType, and one more.
typedef enum lr_activation {
    LR_NONE,
    LR_RELU,
    LR_RELU_N1_TO_1,
    LR_RELU6,
    LR_RELU_0_TO_1 = -1
} lr_activation;
fe_tensor lr_activate(fe_builder *b, lr_activation kind, fe_tensor x);

#endif
