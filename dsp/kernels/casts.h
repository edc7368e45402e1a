// Conversions of integers, as hl_groups_fn whose parameters are an hl_wire_fixed. A number in a
// name is the size of an element.
#ifndef HL_KERNELS_CASTS_H
#define HL_KERNELS_CASTS_H

#include "dsp/kernels/stream.h"

// Between integers, wrapping around. x is signed if it has an x_flip, or 4 bytes or more.
hl_groups_fn hl_resize_1_from_2_hvx, hl_resize_1_from_4_hvx, hl_resize_2_from_1_hvx,
    hl_resize_2_from_4_hvx, hl_resize_4_from_1_hvx, hl_resize_4_from_2_hvx, hl_resize_4_from_8_hvx,
    hl_resize_8_from_4_hvx;

// From float32, towards zero and saturating; a NaN gives 0. Below 4 bytes, `bias` is the unsigned
// form of 0.
hl_groups_fn hl_truncate_1_hvx, hl_truncate_2_hvx, hl_truncate_4_hvx;

// From float32, as hl_quantize in groups.h.
hl_groups_fn hl_quantize_1_hvx, hl_quantize_2_hvx;

// To float32: x - zeros[0], scaled as by hl_scale_to_f32.
hl_groups_fn hl_dequantize_1_hvx, hl_dequantize_2_hvx;
// The same from bytes, where no result overflows.
hl_groups_fn hl_dequantize_narrow_hvx;

#endif
