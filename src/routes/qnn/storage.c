#include "src/routes/qnn/storage.h"

#include <stdatomic.h>
#include <stdlib.h>

void qn_storage_touch(qn_storage *storage) {
    static atomic_uint_least64_t latest;
    storage->version = atomic_fetch_add(&latest, 1) + 1;
}

hl_status qn_storage_allocate(void *device, uint64_t bytes, void **out_storage, hl_error *err) {
    qn_storage *storage = malloc(sizeof *storage);
    uint8_t *memory = bytes < SIZE_MAX / 2 ? hl_zeroed(bytes, 1) : NULL;
    if (!storage || !memory) {
        free(storage);
        free(memory);
        return hl_fail_memory(err);
    }
    storage->memory = memory;
    qn_storage_touch(storage);
    *out_storage = storage;
    return HL_OK;
}

void qn_storage_release(void *storage) {
    free(((qn_storage *)storage)->memory);
    free(storage);
}

hl_status qn_storage_write(void *storage, uint64_t offset, hl_source source, size_t bytes,
                           hl_error *err) {
    qn_storage_touch(storage);
    hl_source_take(&source, ((qn_storage *)storage)->memory + offset, bytes);
    return HL_OK;
}

hl_status qn_storage_read(void *storage, uint64_t offset, void *data, size_t bytes, hl_error *err) {
    memcpy(data, ((qn_storage *)storage)->memory + offset, bytes);
    return HL_OK;
}
