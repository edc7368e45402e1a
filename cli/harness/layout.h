// How a case lies in its buffer. Building it twice from one seed gives the same, so it is built
// once to learn its size, and then once for each route.
#ifndef HL_HARNESS_LAYOUT_H
#define HL_HARNESS_LAYOUT_H

#include "cli/harness/harness.h"

enum { HL_GUARD_BYTE = 0xff }; // A NaN in every float type, so a kernel that uses a guard shows it.

typedef struct hl_layout {
    const hl_case *c;
    hl_graph *graph;
    hl_buffer *buffer;
    uint8_t *image; // What the buffer holds before the run. NULL while the size is being learnt.
    uint64_t bytes;
    uint64_t random;
    int operands, poisoned_operand;
    hl_memory output;
    uint64_t weights_begin, weights_end; // May be repacked, and so read back rounded.
} hl_layout;

// Adds the case to an empty graph.
void hl_case_build(hl_layout *layout);

uint32_t hl_random(uint64_t *state);

// The power of two by which extreme data scales a row of an operand. It is 1 for other data.
float hl_row_scale(const hl_case *c, int operand, int64_t row);

// Reserves a dense tensor, with guards around it.
hl_memory hl_layout_reserve(hl_layout *layout, const hl_shape *shape, bool weights);
// The same, filled with the case's kind of data. Typical numbers lie within +-range.
hl_memory hl_layout_numbers(hl_layout *layout, const hl_shape *shape, bool weights, float range);
// Sets an element of a float tensor, or the scale of a block. Float16 is rounded towards zero.
void hl_layout_put(const hl_layout *layout, const hl_memory *memory, int64_t unit, float value);

#endif
