// Arithmetic on quantised integers. Unless it says otherwise, each is an hl_groups_fn whose
// parameters are an hl_wire_fixed, and a number in its name is the size of an element. Results are
// rounded once `shift` bits are dropped, and saturate.
#ifndef HL_KERNELS_QUANTIZED_H
#define HL_KERNELS_QUANTIZED_H

#include "dsp/kernels/stream.h"
#include "wire/quantized.h"

// bias + the sum of input * factor >> 16, modulo 2^32, with inputs widened to 16 bits.
hl_groups_fn hl_requantize_1_from_2_hvx, hl_requantize_2_from_1_hvx, hl_requantize_2_from_2_hvx,
    hl_add_1_hvx, hl_add_2_hvx;

// bias + the sum of input * factor >> 7, modulo 2^16, on bytes that are not widened. A factor has
// 15 bits.
hl_groups_fn hl_requantize_narrow_hvx, hl_add_narrow_hvx;

// (a - zeros[0]) * (b - zeros[1]) * factors[0] >> 32, with inputs and zeros widened to 16 bits. It
// is rounded, and then added to `bias`.
hl_groups_fn hl_mul_1_hvx, hl_mul_2_hvx;

// The same on unsigned bytes, not widened, with a factor of 15 bits and a shift by 16.
hl_groups_fn hl_mul_narrow_hvx;

// Its parameters are 256 bytes, placed as hl_table_position says.
hl_groups_fn hl_table_hvx;

#endif
