// Memory that the host and the DSP share. It knows which of its ranges hold packed weights, and
// which the DSP's cache may hold old copies of. To everyone but a matmul, it always looks plain.
#ifndef HL_HVX_STORAGE_H
#define HL_HVX_STORAGE_H

#include "src/routes/hvx/session.h"

enum { HL_MAX_STALE_RANGES = 16, HL_MAX_STORAGE_BYTES = INT32_MAX - 65535 };

typedef struct hl_range {
    uint64_t begin, end;
} hl_range;

typedef struct hl_packed_weights {
    hl_range range;
    hl_shape shape;
} hl_packed_weights;

typedef struct hl_storage {
    hl_session *session;
    uint8_t *memory;
    uint32_t bytes; // With the margin that kernels may read.
    int fd;
    bool offered;        // To the driver, by fastrpc_mmap.
    uint32_t generation; // Of the session in which the DSP mapped it.
    uint32_t mapping;
    HL_ARRAY(hl_packed_weights) packed; // By address.
    hl_range stale[HL_MAX_STALE_RANGES];
    uint32_t stale_count;
} hl_storage;

hl_status hl_storage_create(hl_session *session, uint64_t bytes, hl_storage **out_storage,
                            hl_error *err);
void hl_storage_destroy(hl_storage *storage); // Accepts NULL.

// As in hl_route.
hl_status hl_storage_write(hl_storage *storage, uint64_t offset, size_t bytes,
                           uint8_t **out_address, hl_error *err);
hl_status hl_storage_read(const hl_storage *storage, uint64_t offset, void *data, size_t bytes,
                          hl_error *err);

// Each of these does nothing if things are so already.
hl_status hl_storage_make_plain(hl_storage *storage, hl_range range, hl_error *err);
hl_status hl_storage_make_packed(hl_storage *storage, hl_range range, const hl_shape *shape,
                                 hl_error *err);
hl_status hl_storage_map(hl_storage *storage, hl_error *err);
void hl_storage_unmap(hl_storage *storage);

#endif
