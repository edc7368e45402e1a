// The packed operands of a node whose first two inputs are activations and weights.
#ifndef HL_HVX_LOWER_PRODUCTS_H
#define HL_HVX_LOWER_PRODUCTS_H

#include "src/routes/hvx/lowering.h"

typedef struct hl_tiles {
    hl_wire_tensor tensor;
    uint32_t type, depth;
} hl_tiles;

// Weights that are neither constant nor packed in place are packed at each run.
hl_tiles hl_weights_tiles(hl_emitter *e, hl_placed *values, const hl_node *node);
// The projections of one input, such as queries, keys and values, share its quantised form.
hl_wire_tensor hl_packed_rows(hl_emitter *e, hl_placed *values, const hl_node *node,
                              uint32_t layout);

const char *hl_matmul_kernel_name(uint32_t type);

#endif
