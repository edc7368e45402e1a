// Walks an elementwise step's share, one stretch of a row of its first input at a time.
#ifndef HL_DSP_PIECES_H
#define HL_DSP_PIECES_H

#include "dsp/ops/op.h"
#include "wire/tasks.h"

typedef void hl_stretch_fn(const hl_step *step, hl_index index, uint32_t first, uint32_t count);

HL_INLINE void hl_for_each_stretch(const hl_step *step, const hl_share *share,
                                   hl_stretch_fn *visit) {
    const uint32_t *dims = step->command.operands[1].dims;
    if ((dims[1] | dims[2] | dims[3]) == 1) { // As in every step of decoding.
        const uint32_t first = share->begin * HL_PIECE_ELEMENTS;
        visit(step, HL_ORIGIN, first,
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

typedef void hl_box_fn(const hl_step *step, hl_index index, uint32_t first, uint32_t count,
                       uint32_t rows);

// The same, but whole rows that are neighbours along axis 1 come together.
HL_INLINE void hl_for_each_box(const hl_step *step, const hl_share *share, hl_box_fn *visit) {
    const uint32_t *dims = step->command.operands[1].dims;
    const uint32_t grid[] = {hl_ceil_div(dims[0], HL_PIECE_ELEMENTS), dims[1], dims[2], dims[3]};
    hl_index index = hl_index_of(share->begin, grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&index, grid)) {
        const uint32_t pieces = hl_min_u32(left, grid[0] - index.at[0]);
        const uint32_t first = index.at[0] * HL_PIECE_ELEMENTS, below = dims[1] - index.at[1];
        const uint32_t rows = pieces < grid[0]          ? 1
                              : left >= below * grid[0] ? below
                                                        : hl_quotient(left, grid[0]);
        visit(step, index, first, hl_min_u32(pieces * HL_PIECE_ELEMENTS, dims[0] - first), rows);
        index.at[1] += rows - 1;
        left -= rows * pieces;
    }
}

typedef bool hl_matrix_fn(const hl_step *step, hl_index index, uint32_t rows);

// For a step whose tasks are the rows of its output: visits those that are neighbours along axis 1
// together, until a visit fails.
HL_INLINE bool hl_for_each_matrix(const hl_step *step, const hl_share *share, hl_matrix_fn *visit) {
    const hl_wire_tensor *y = &step->command.operands[0];
    hl_index index = hl_row_index(share->begin, y);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&index, y->dims)) {
        const uint32_t rows = hl_min_u32(left, y->dims[1] - index.at[1]);
        if (!visit(step, index, rows))
            return false;
        index.at[1] += rows - 1;
        left -= rows;
    }
    return true;
}

// An element of a row of an operand. For a blocked type, it must be the first of its block.
static inline void *hl_element(const hl_step *step, int operand, hl_index index, uint32_t element) {
    const hl_wire_tensor *t = &step->command.operands[operand];
    return (uint8_t *)hl_row(step, operand, index) +
           hl_wire_units(t->type, element) * t->strides[0];
}

#endif
