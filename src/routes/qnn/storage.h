// A buffer's storage on this route: the host's memory, which knows when it has changed.
#ifndef HL_QNN_STORAGE_H
#define HL_QNN_STORAGE_H

#include "src/routes/route.h"

typedef struct qn_storage {
    uint8_t *memory;
    uint64_t version; // New at each write and store, and never one that any storage has had.
} qn_storage;

static inline qn_storage *qn_storage_of(const hl_access *access) {
    return access->buffer->storage;
}

void qn_storage_touch(qn_storage *storage);

// As in hl_route.
hl_status qn_storage_allocate(void *device, uint64_t bytes, void **out_storage, hl_error *err);
void qn_storage_release(void *storage);
hl_status qn_storage_write(void *storage, uint64_t offset, hl_source source, size_t bytes,
                           hl_error *err);
hl_status qn_storage_read(void *storage, uint64_t offset, void *data, size_t bytes, hl_error *err);

#endif
