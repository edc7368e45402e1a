#include "dsp/kernels/patch.h"

#include "dsp/kernels/map.h"

// Rows go in order, so each overwrites what the one before wrote beyond its end.
HL_INLINE void join(uint8_t *y, const uint8_t *x, size_t stride, size_t row_bytes, size_t rows,
                    size_t repeated_bytes) {
    if (row_bytes <= HL_VECTOR_BYTES) {
#pragma unroll 2
        for (; rows > 0; rows--, y += row_bytes, x += stride)
            hl_store(y, repeated_bytes ? hl_splat_element(x, repeated_bytes) : hl_load(x));
        return;
    }
    for (; rows > 0; rows--, y += row_bytes, x += stride)
        for (size_t at = 0; at < row_bytes; at += HL_VECTOR_BYTES)
            hl_store(y + at,
                     repeated_bytes ? hl_splat_element(x, repeated_bytes) : hl_load(x + at));
}

void hl_join_rows_hvx(void *y, const void *x, size_t stride, size_t row_bytes, size_t rows,
                      size_t repeated_bytes) {
    if (repeated_bytes == 0)
        join(y, x, stride, row_bytes, rows, 0);
    else if (repeated_bytes == sizeof(float))
        join(y, x, stride, row_bytes, rows, sizeof(float));
    else
        join(y, x, stride, row_bytes, rows, repeated_bytes);
}
