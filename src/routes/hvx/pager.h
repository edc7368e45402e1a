// Bringing what a list's commands need into the DSP's address space. If that cannot hold it all,
// the list runs in segments, and pieces are unmapped and mapped between them.
#ifndef HL_HVX_PAGER_H
#define HL_HVX_PAGER_H

#include "src/routes/hvx/draft.h"
#include "src/routes/hvx/storage.h"

// Where a binding is in this run.
typedef struct hl_site {
    hl_storage *storage; // NULL for the arena, which is a piece by itself and stays mapped.
    hl_range range;
    hl_piece *piece; // Set by the pager.
} hl_site;

typedef struct hl_pager {
    hl_space *space;
    const hl_draft *draft;
    hl_site *sites; // By binding.
} hl_pager;

// Gives each site a piece that holds all of it.
hl_status hl_pager_locate(const hl_pager *pager, hl_error *err);

// Maps what the command `first` needs, and gives the end of the commands that can run with it. All
// before it must have run. Sites may move to other pieces.
hl_status hl_pager_map_segment(const hl_pager *pager, size_t first, size_t *out_end, hl_error *err);

#endif
