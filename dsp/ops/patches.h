// Walks an elementwise step's share as dense patches. The output has rows, and each input has rows
// or a stride of 0 along them. All have the same dims.
#ifndef HL_DSP_PATCHES_H
#define HL_DSP_PATCHES_H

#include "dsp/kernels/patch.h"
#include "dsp/ops/op.h"
#include "wire/tasks.h"

typedef void hl_patch_fn(const hl_wire_command *command, const hl_patch *patch);

// For a step of more than one row.
void hl_walk_patches(const hl_step *step, const hl_share *share, hl_patch_fn *apply);

HL_INLINE bool hl_for_each_patch(const hl_step *step, const hl_share *share, uint32_t inputs,
                                 hl_patch_fn *apply) {
    const hl_wire_tensor *t = step->command.operands;
    if (hl_wire_rows(t) > 1) {
        hl_walk_patches(step, share, apply);
        return true;
    }
    // As in every step of decoding, where the kernel itself is short.
    const uint32_t first = share->begin * HL_PIECE_ELEMENTS;
    hl_patch patch;
    patch.y = step->data[0] + first * t->strides[0];
    patch.count = hl_min_u32((share->end - share->begin) * HL_PIECE_ELEMENTS, t->dims[0] - first);
#pragma unroll
    for (uint32_t i = 0; i < inputs; i++) {
        patch.x[i] = step->data[i + 1] + first * t[i + 1].strides[0];
        patch.repeats[i] = t[i + 1].strides[0] == 0;
    }
    apply(&step->command, &patch);
    return true;
}

#endif
