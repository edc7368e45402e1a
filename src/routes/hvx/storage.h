// A buffer that the host and the DSP share, in one piece or several. It knows which of its ranges
// hold packed weights. Only matmuls and gathers ever see them packed.
#ifndef HL_HVX_STORAGE_H
#define HL_HVX_STORAGE_H

#include "src/routes/hvx/space.h"

typedef struct hl_packed_weights {
    hl_range range; // Always within one piece.
    hl_shape shape;
} hl_packed_weights;

typedef struct hl_storage {
    hl_space *space;
    HL_ARRAY(hl_piece *) pieces;        // By offset. Each begins where the last one ends.
    HL_ARRAY(hl_packed_weights) packed; // By offset.
} hl_storage;

// What all storages together may take of the machine's memory.
uint64_t hl_storage_most_bytes(void);

hl_status hl_storage_create(hl_space *space, uint64_t bytes, hl_storage **out_storage,
                            hl_error *err);
void hl_storage_destroy(hl_storage *storage); // Accepts NULL.

// As in hl_route.
hl_status hl_storage_write(hl_storage *storage, uint64_t offset, hl_source source, size_t bytes,
                           hl_error *err);
hl_status hl_storage_read(const hl_storage *storage, uint64_t offset, void *data, size_t bytes,
                          hl_error *err);
// Whether a range without packed weights holds `data`.
bool hl_storage_equals(const hl_storage *storage, uint64_t offset, const void *data, size_t bytes);

// The piece that holds this byte.
hl_piece *hl_storage_piece(const hl_storage *storage, uint64_t offset);

// Moves bytes to new pieces, so that each of the ranges lies in one, and that one has at most
// `limit` bytes unless the range needs more. Even if it fails, the contents stay the same.
hl_status hl_storage_cut(hl_storage *storage, const hl_range *ranges, size_t count, uint64_t limit,
                         hl_error *err);

// Each of these does nothing if things are so already. Weights must lie in one piece.
hl_status hl_storage_make_plain(hl_storage *storage, hl_range range, hl_error *err);
hl_status hl_storage_make_packed(hl_storage *storage, hl_range range, const hl_shape *shape,
                                 hl_error *err);
void hl_storage_unmap(hl_storage *storage);

#endif
