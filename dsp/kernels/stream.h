// Elementwise kernels that know only aligned groups of elements, and the loop that feeds them from
// rows of any length, stride and alignment.
#ifndef HL_KERNELS_STREAM_H
#define HL_KERNELS_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HL_GROUP = 128 }; // Elements: a vector for each of their bytes.

// Computes 1 or more groups. All pointers are vector-aligned, and y overlaps no input.
typedef void hl_groups_fn(void *y, const void *a, const void *b, size_t groups,
                          const void *parameters);

typedef struct hl_stream_rows {
    uint8_t *data;
    size_t stride;
    size_t element_bytes; // 1, 2, 4 or 8.
    bool repeats;         // An input that has one element for each row.
} hl_stream_rows;

typedef struct hl_stream {
    hl_groups_fn *kernel;
    const void *parameters;
    size_t operand_count;
    hl_stream_rows operands[3]; // The output first.
} hl_stream;

// Operands that are not dense and aligned go through 8 KiB of the stack, a chunk at a time.
void hl_stream_hvx(const hl_stream *stream, size_t count, size_t rows);

#endif
