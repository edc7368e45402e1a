// Between float32 and the block formats. The results have the bits of wire/blocks.h and
// wire/block_encoders.h, except that denormal numbers come out as zero.
#ifndef HL_KERNELS_BLOCKS_H
#define HL_KERNELS_BLOCKS_H

#include "dsp/kernels/convert.h"

// Each gives NULL for a type that has no such kernel.
hl_convert_fn *hl_block_decoder(uint32_t type);
hl_convert_fn *hl_block_encoder(uint32_t type);

#endif
