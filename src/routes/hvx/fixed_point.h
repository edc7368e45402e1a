// Turning scales and zero points into the integers that kernels compute with.
#ifndef HL_HVX_FIXED_POINT_H
#define HL_HVX_FIXED_POINT_H

#include "wire/commands.h"
#include "wire/quantized.h"

// A kernel of HL_WIRE_STREAMS. Its kind is HL_STREAM_NONE if none is accurate enough.
typedef struct hl_fixed_kernel {
    uint32_t kind;
    hl_wire_fixed parameters;
} hl_fixed_kernel;

// The one kernel that copies x to y, if there is one.
hl_fixed_kernel hl_fixed_conversion(const hl_wire_tensor *y, const hl_wire_tensor *x);

// a + sign * b, and a * b. All three are quantised, and all u8 or all u16.
hl_fixed_kernel hl_fixed_sum(const hl_wire_tensor *y, const hl_wire_tensor *a,
                             const hl_wire_tensor *b, int sign);
hl_fixed_kernel hl_fixed_product(const hl_wire_tensor *y, const hl_wire_tensor *a,
                                 const hl_wire_tensor *b);

// For hl_quantize and hl_scale_to_f32 in dsp/kernels/groups.h.
hl_wire_fixed hl_fixed_quantizer(const hl_wire_tensor *y);
hl_wire_fixed hl_fixed_scaler(double scale);

// --- Sums of x * factor >> 16, where x is an input widened to 16 bits ---

// What one step of such an x is worth.
double hl_wide_step(const hl_wire_tensor *x);
// The term that x's zero point gives, modulo 2^32.
uint32_t hl_zero_term(const hl_wire_tensor *x, int32_t factor);
// The bits of fraction for `terms` terms, whose factors' magnitudes add up to `gain` steps of the
// result for a step of x. Negative if the sum would be too coarse.
int hl_sum_shift(double gain, uint32_t terms);

#endif
