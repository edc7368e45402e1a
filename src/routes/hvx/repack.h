// Packing weights on the host, and unpacking them, by the index functions of wire/packed.h.
#ifndef HL_HVX_REPACK_H
#define HL_HVX_REPACK_H

#include "hexlift/graph.h"
#include "wire/packed.h"

uint64_t hl_packed_weights_bytes(const hl_shape *shape);

// `shape` is that of the plain weights, which are not integers. The two sides do not overlap.
void hl_pack_weights(uint8_t *packed, const uint8_t *plain, const hl_shape *shape);

// Gives exactly the values that the packed weights stand for.
void hl_unpack_weights(uint8_t *plain, const uint8_t *packed, const hl_shape *shape);

#endif
