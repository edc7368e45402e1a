// How a case lies in its buffer. Building it twice from one seed gives the same, so it is built
// once to learn its size, and then once for each route.
#ifndef HL_HARNESS_LAYOUT_H
#define HL_HARNESS_LAYOUT_H

#include "cli/harness/harness.h"

enum { HL_GUARD_BYTE = 0xff }; // A NaN in every float type, so a kernel that uses a guard shows it.

struct hl_layout {
    const hl_case *c;
    hl_graph *graph;
    hl_buffer *buffer;
    uint8_t *image; // What the buffer holds before the run. NULL while the size is being learnt.
    uint64_t bytes;
    uint64_t random;
    int operands, poisoned_operand;
    hl_memory output;
    uint64_t weights_begin, weights_end; // May be repacked, and so read back rounded.
};

// Adds the case to an empty graph.
void hl_case_build(hl_layout *layout);

uint32_t hl_random(uint64_t *state);

static inline bool hl_has_blocks(hl_type type) {
    return hl_type_block_elements(type) > 1;
}

static inline bool hl_holds_integers(hl_type type) {
    return type != HL_F32 && type != HL_F16 && type != HL_BF16 && !hl_has_blocks(type);
}

// The power of two by which extreme data scales a row of an operand: within 40 of 0 if the operand
// is `wide`, else within the range of float16.
int hl_row_exponent(const hl_case *c, int operand, int64_t row, bool wide);
// That power, as the case's op chooses it. It is 1 for other data.
float hl_row_scale(const hl_case *c, int operand, int64_t row);

// Reserves a dense tensor, with guards around it.
hl_memory hl_layout_reserve(hl_layout *layout, const hl_shape *shape, bool weights);
// The same, filled with the case's kind of data. Typical floats lie within +-range, and integers
// anywhere in their type.
hl_memory hl_layout_numbers(hl_layout *layout, const hl_shape *shape, bool weights, float range);
// Integers from `least` to `most`. Full-scale ones are all `most`, and extreme ones lie at the ends
// and around 0.
hl_memory hl_layout_integers(hl_layout *layout, const hl_shape *shape, int64_t least, int64_t most);
// Sets an element, or the scale of a block. All but float32 is rounded towards zero.
void hl_layout_put(const hl_layout *layout, const hl_memory *memory, int64_t unit, float value);

#endif
