// Each block goes into the lowest gap that is free for its whole life. Taking the largest first
// leaves the least waste, but looks at every pair. So only the very largest are placed that way,
// and the rest in the order of time, which lets those that have ended be forgotten. If too many
// live on, the arena so far is left to them, and it starts again above.
#include "src/routes/hvx/arena.h"

#include <stdlib.h>

#include "src/base/array.h"

enum { PLACED_BY_SIZE = 256, MOST_LIVE = 768 };

static int by_time(const void *left, const void *right) {
    const hl_block *a = left, *b = right;
    if (a->first_stage != b->first_stage)
        return a->first_stage < b->first_stage ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int by_size(const void *left, const void *right) {
    const hl_block *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : by_time(a, b);
}

// `placed` is in the order of addresses, and has room for one more. Gives its new length.
static size_t place(hl_block *placed, size_t count, const hl_block *block, uint32_t now,
                    uint64_t bottom) {
    size_t kept = 0, position = 0;
    uint64_t offset = bottom;
    for (size_t i = 0; i < count; i++) {
        const hl_block *other = &placed[i];
        if (other->last_stage < now)
            continue;
        if (other->last_stage >= block->first_stage && other->first_stage <= block->last_stage &&
            *other->offset < offset + block->bytes && *other->offset + other->bytes > offset)
            offset = *other->offset + other->bytes;
        placed[kept++] = *other;
    }
    while (position < kept && *placed[position].offset < offset)
        position++;
    memmove(placed + position + 1, placed + position, (kept - position) * sizeof *placed);
    placed[position] = *block;
    *block->offset = offset;
    return kept + 1;
}

bool hl_lay_out(hl_block *blocks, size_t count, uint64_t *out_bytes) {
    hl_block *placed = hl_zeroed(count, sizeof *placed);
    if (!placed)
        return false;
    const size_t largest = count < PLACED_BY_SIZE ? count : PLACED_BY_SIZE;
    qsort(blocks, count, sizeof *blocks, by_size);
    qsort(blocks + largest, count - largest, sizeof *blocks, by_time);
    *out_bytes = 0;
    uint64_t bottom = 0;
    for (size_t i = 0, live = 0; i < count; i++) {
        if (live == MOST_LIVE) {
            bottom = *out_bytes;
            live = 0;
        }
        live = place(placed, live, &blocks[i], i < largest ? 0 : blocks[i].first_stage, bottom);
        const uint64_t end = *blocks[i].offset + blocks[i].bytes;
        *out_bytes = end > *out_bytes ? end : *out_bytes;
    }
    free(placed);
    return true;
}
