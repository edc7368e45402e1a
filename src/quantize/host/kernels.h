// Fast evaluations of the ops that take most of a network's time. hl_node_evaluate defines their
// results, from which these differ only by summing in float32.
#ifndef HL_QUANTIZE_HOST_KERNELS_H
#define HL_QUANTIZE_HOST_KERNELS_H

#include "src/graph/op.h"

typedef struct qz_call {
    const hl_graph *graph;
    const hl_node *node;
    const void *x[HL_MAX_INPUTS];
    void *y;
    float **packed; // The node's weights, which a product keeps here. The caller frees them.
} qz_call;

static inline const hl_shape *qz_input_shape(const qz_call *call, int input) {
    return hl_graph_shape(call->graph, call->node->inputs[input]);
}

// These take and give HL_F32 only. The first two give false if there is no memory.
bool qz_conv(const qz_call *call);
bool qz_matmul(const qz_call *call); // With no addend.
void qz_max_pool(const qz_call *call);
void qz_arithmetic(const qz_call *call); // HL_ADD to HL_DIV.
void qz_activation(const qz_call *call); // HL_SILU, HL_SIGMOID and HL_HARD_SWISH.
void qz_clamp_all(float *y, const float *x, size_t count, float low, float high);

// As hl_quantize and hl_dequantize, for HL_U8 and HL_U16.
void qz_encode(void *y, hl_type type, hl_quant quant, const float *x, size_t count);
void qz_decode(float *y, const void *x, hl_type type, hl_quant quant, size_t count);

// Copies what one group of a convolution reads for an output pixel, in the order of its weights.
void qz_copy_window(float *y, const float *x, const hl_shape *shape, const hl_node *conv,
                    size_t pixel, size_t group);

#endif
