// The constants of executables, in shared memory. Large ones are found again by their contents, so
// the plans that a model has for each shape share its packed weights.
#ifndef HL_HVX_CONSTANTS_H
#define HL_HVX_CONSTANTS_H

#include "src/routes/hvx/draft.h"
#include "src/routes/hvx/storage.h"

// The constants that one executable was the first to need. A device keeps a list of them.
typedef struct hl_chunk hl_chunk;

typedef struct hl_home {
    hl_chunk *chunk; // NULL for a binding that is not a constant.
    uint64_t offset;
} hl_home;

// All zeros is empty.
typedef struct hl_constants {
    hl_home *homes; // By binding.
    size_t count;
    hl_chunk *own; // NULL if all of them were there already.
} hl_constants;

// Finds or makes a home for each constant of a scheduled draft. It needs hl_constants_release even
// if this fails.
hl_status hl_constants_place(hl_constants *constants, const hl_draft *draft, hl_space *space,
                             hl_chunk **chunks, hl_error *err);
void hl_constants_release(hl_constants *constants, hl_chunk **chunks);

hl_storage *hl_constant_storage(const hl_constants *constants, size_t binding);

// Gives the DSP's addresses back, for as much as no other executable uses.
void hl_constants_unmap(const hl_constants *constants);

#endif
