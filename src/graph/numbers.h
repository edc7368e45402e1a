// Converting the elements of dense tensors, in plain C.
#ifndef HL_GRAPH_NUMBERS_H
#define HL_GRAPH_NUMBERS_H

#include "src/graph/shape.h"

// An integer q stands for (q - zero) * scale. A scale of 0 means that it stands for itself.
typedef struct hl_quant {
    float scale;
    int32_t zero;
} hl_quant;

static inline bool hl_same_quant(hl_quant a, hl_quant b) {
    return a.scale == b.scale && a.zero == b.zero;
}

// As hl_graph_cast. `count` is whole blocks, if either type has them. y_type has an
// encoder.
void hl_convert(void *y, hl_type y_type, const void *x, hl_type x_type, size_t count);

// As hl_graph_cast makes an integer of a float.
int64_t hl_saturate(double number, hl_type type);

// As hl_graph_quantize and hl_graph_dequantize.
int32_t hl_quantize_number(float number, hl_type type, hl_quant quant);
void hl_quantize(void *y, hl_type type, hl_quant quant, const float *x, size_t count);
void hl_dequantize(float *y, const void *x, hl_type type, hl_quant quant, size_t count);

#endif
