// Depthwise convolution, one row of outputs of one slice at a time. See wire/filters.h.
#ifndef HL_KERNELS_DEPTHWISE_H
#define HL_KERNELS_DEPTHWISE_H

#include "dsp/kernels/finish.h"
#include "dsp/kernels/windows.h"

typedef struct hl_depthwise_args {
    uint8_t *y;
    uint32_t y_stride, row, width;
    hl_image x; // Its channels are those of the slice.
    const hl_wire_window *window;
    const void *weights;
    const hl_filter_terms *terms;
    void *scratch; // For 8 bits: hl_depthwise_scratch_bytes.
    hl_finish finish;
} hl_depthwise_args;

void hl_depthwise_u8_hvx(const hl_depthwise_args *args); // Its finish is HL_FINISH_BYTES.
void hl_depthwise_u16_hvx(const hl_depthwise_args *args);

#endif
