// Copying and converting rows. The output must not overlap the input.
#ifndef HL_KERNELS_CONVERT_H
#define HL_KERNELS_CONVERT_H

#include <stddef.h>
#include <stdint.h>

void hl_copy_hvx(void *y, const void *x, size_t bytes);

// Moves `count` units, which are aligned as hl_wire_alignment says.
void hl_copy_strided_scalar(void *y, size_t y_stride, const void *x, size_t x_stride,
                            size_t unit_bytes, size_t count);

// Converts `count` elements: whole blocks, if either type has them. Rounds to nearest.
typedef void hl_convert_fn(void *y, const void *x, size_t count);

// The kernel between F32 and another wire type, or NULL if there is none. casts.h has the rest.
hl_convert_fn *hl_converter(uint32_t y_type, uint32_t x_type);

#endif
