// What the lowering of a quantised mean borrows from that of pooling.
#ifndef HL_HVX_LOWER_IMAGE_H
#define HL_HVX_LOWER_IMAGE_H

#include "src/routes/hvx/lowering.h"

// Whether the integer kernel holds the sum or mean of `taps` quantised elements.
bool hl_pools_integers(const hl_wire_tensor *y, const hl_wire_tensor *x, hl_reduction kind,
                       uint64_t taps);

// y is dense, and x has rows and no axis that repeats.
void hl_emit_pool(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x, hl_reduction kind,
                  const hl_wire_window *window);

// Whether the rows of a tensor from hl_around_axis waste more lanes than hl_emit_turned costs.
bool hl_gains_by_turning(const hl_wire_tensor *x);

#endif
