// Walks an elementwise step's share, one stretch of a row of its first input at a time.
#ifndef HL_DSP_PIECES_H
#define HL_DSP_PIECES_H

#include "dsp/ops/op.h"
#include "wire/tasks.h"

typedef void hl_stretch_fn(const hl_step *step, hl_index index, uint32_t first, uint32_t count);

HL_INLINE void hl_for_each_stretch(const hl_step *step, const hl_share *share,
                                   hl_stretch_fn *visit) {
    const uint32_t *dims = step->command.operands[1].dims;
    if (hl_wire_rows(&step->command.operands[1]) == 1) { // As in every step of decoding.
        const uint32_t first = share->begin * HL_PIECE_ELEMENTS;
        visit(step, (hl_index){{0}}, first,
              hl_min_u32((share->end - share->begin) * HL_PIECE_ELEMENTS, dims[0] - first));
        return;
    }
    const uint32_t grid[] = {hl_ceil_div(dims[0], HL_PIECE_ELEMENTS), dims[1], dims[2], dims[3]};
    hl_index index = hl_index_of(share->begin, grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&index, grid)) {
        const uint32_t pieces = hl_min_u32(left, grid[0] - index.at[0]);
        const uint32_t first = index.at[0] * HL_PIECE_ELEMENTS;
        visit(step, index, first, hl_min_u32(pieces * HL_PIECE_ELEMENTS, dims[0] - first));
        left -= pieces;
    }
}

// An element of a row of an operand. For a blocked type, it must be the first of its block.
static inline void *hl_element(const hl_step *step, int operand, hl_index index, uint32_t element) {
    const hl_wire_tensor *t = &step->command.operands[operand];
    return (uint8_t *)hl_row(step, operand, index) +
           hl_wire_units(t->type, element) * t->strides[0];
}

#endif
