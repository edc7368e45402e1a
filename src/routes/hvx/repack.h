// Packing weights on the host, and unpacking them, by the index functions of wire/packed.h.
#ifndef HL_HVX_REPACK_H
#define HL_HVX_REPACK_H

#include "hexlift/graph.h"
#include "wire/packed.h"

static inline uint32_t hl_packed_layout(hl_type type) {
    return type == HL_F32 ? HL_LAYOUT_W16 : hl_weights_layout(type);
}

uint64_t hl_packed_weights_bytes(const hl_shape *shape);

// `shape` is that of the plain weights, which are not integers. The two sides do not overlap.
void hl_pack_weights(uint8_t *packed, const uint8_t *plain, const hl_shape *shape);

// Gives exactly the values that the packed weights stand for. They were not float32.
void hl_unpack_weights(uint8_t *plain, const uint8_t *packed, const hl_shape *shape);

#endif
