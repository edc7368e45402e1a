// Laying temporaries out in one piece of memory, so that those in use together do not overlap.
#ifndef HL_HVX_ARENA_H
#define HL_HVX_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct hl_block {
    uint64_t bytes;
    uint32_t first_stage, last_stage;
    uint64_t *offset; // Where the result goes.
} hl_block;

// Reorders `blocks`. Gives false if there is no memory.
bool hl_lay_out(hl_block *blocks, size_t count, uint64_t *out_bytes);

#endif
