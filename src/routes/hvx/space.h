// Pieces of shared memory, and the DSP's address space, which may hold only some of them at a time.
//
// The driver maps an allocation whole or not at all, so a piece is the unit of both.
#ifndef HL_HVX_SPACE_H
#define HL_HVX_SPACE_H

#include "src/routes/hvx/session.h"

enum {
    HL_PAGE_BYTES = 4096,
    HL_MAX_STALE_RANGES = 16,
    HL_MAX_TENSOR_BYTES =
        INT32_MAX - 65535, // The driver's sizes are ints, and pieces have margins.
};

typedef struct hl_range {
    uint64_t begin, end;
} hl_range;

typedef struct hl_piece hl_piece;

typedef struct hl_space {
    hl_session *session;
    hl_piece *pieces;
    uint64_t mappings; // How many have ever been made.
    // What has been learnt from refusals:
    uint64_t budget;      // For all mappings together.
    uint64_t piece_limit; // Larger pieces are cut, if their tensors allow it.
    bool withdraws;       // The driver itself has run out of room, so it keeps only mapped pieces.
    bool compacted;       // All was unmapped once, in case the gaps were only too small.
    bool crowded;         // Pieces have had to take turns.
} hl_space;

struct hl_piece {
    hl_space *space;
    hl_piece *next;
    hl_range range;  // What it holds of a storage.
    uint64_t origin; // The offset there that `memory` stands for. Both are aligned to a page.
    uint8_t *memory;
    uint32_t bytes; // With the margin that kernels may read.
    int fd;
    uint32_t offered;    // The session's generation when fastrpc_mmap took it, or 0.
    uint32_t generation; // The same, for when the DSP mapped it.
    uint32_t mapping;
    uint64_t mapped_at; // The space's `mappings` at that time.
    size_t next_use;    // For the pager to work with.
    // What the DSP's cache may hold old copies of, as offsets in `memory`.
    hl_range stale[HL_MAX_STALE_RANGES];
    uint32_t stale_count;
};

void hl_space_init(hl_space *space, hl_session *session);

// Goes back to expecting a whole address space, as whatever took some of it may be gone.
void hl_space_forget_limits(hl_space *space);

uint64_t hl_space_mapped_bytes(const hl_space *space);

// Whether this many more mappings, of `bytes` in all, stay within the budget.
bool hl_space_has_room(const hl_space *space, uint32_t count, uint64_t bytes);

// Unmaps every piece but `kept`, which may be NULL.
void hl_space_clear(hl_space *space, const hl_piece *kept);

// Finds by trial the size of the largest new piece that can be mapped now, up to `most`.
uint64_t hl_space_measure(hl_space *space, uint64_t most);

// A new piece is all zeros.
hl_status hl_piece_create(hl_space *space, hl_range range, hl_piece **out_piece, hl_error *err);
void hl_piece_destroy(hl_piece *piece); // Accepts NULL.

static inline uint8_t *hl_piece_at(const hl_piece *piece, uint64_t offset) {
    return piece->memory + (offset - piece->origin);
}

// Whether its first pages hold bytes that have since moved to another piece.
static inline bool hl_piece_has_lost_its_start(const hl_piece *piece) {
    return piece->range.begin - piece->origin >= HL_PAGE_BYTES;
}

static inline bool hl_piece_is_mapped(const hl_piece *piece) {
    return hl_session_holds(piece->space->session, piece->generation);
}

// A refusal for want of room is not an error: the piece then stays unmapped.
hl_status hl_piece_map(hl_piece *piece, hl_error *err);
// What the DSP has written and not flushed is lost.
void hl_piece_unmap(hl_piece *piece);

// Notes that the host has written this range of the storage.
void hl_piece_mark_stale(hl_piece *piece, hl_range range);

#endif
