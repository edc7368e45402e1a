#include <inttypes.h>
#include <stdlib.h>

#include "src/runtime/backend.h"

hl_status hl_buffer_create(hl_backend *backend, uint64_t bytes, hl_buffer **out_buffer,
                           hl_error *err) {
    *out_buffer = NULL;
    hl_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return hl_fail_memory(err);
    *buffer = (hl_buffer){.backend = backend, .bytes = bytes, .references = 1};
    pthread_mutex_lock(&backend->lock);
    const hl_status status =
        backend->route->allocate(backend->device, bytes, &buffer->storage, err);
    pthread_mutex_unlock(&backend->lock);
    if (status == HL_OK)
        *out_buffer = buffer;
    else
        free(buffer);
    return status;
}

void hl_buffer_release(hl_buffer *buffer) {
    if (--buffer->references == 0)
        free(buffer);
}

void hl_buffer_destroy(hl_buffer *buffer) {
    if (!buffer)
        return;
    hl_backend *backend = buffer->backend;
    pthread_mutex_lock(&backend->lock);
    backend->route->release(buffer->storage);
    buffer->storage = NULL;
    hl_buffer_release(buffer);
    pthread_mutex_unlock(&backend->lock);
}

static hl_status check_range(const hl_buffer *buffer, uint64_t offset, size_t bytes,
                             hl_error *err) {
    if (!hl_range_fits(offset, bytes, buffer->bytes))
        return hl_fail(err, HL_INVALID,
                       "%zu bytes at offset %" PRIu64 " do not lie in a buffer of %" PRIu64, bytes,
                       offset, buffer->bytes);
    return HL_OK;
}

static hl_status overwrite(hl_buffer *buffer, uint64_t offset, hl_source source, size_t bytes,
                           hl_error *err) {
    HL_TRY(check_range(buffer, offset, bytes, err));
    if (bytes == 0)
        return HL_OK;
    pthread_mutex_lock(&buffer->backend->lock);
    const hl_status status =
        buffer->backend->route->write(buffer->storage, offset, source, bytes, err);
    pthread_mutex_unlock(&buffer->backend->lock);
    return status;
}

hl_status hl_buffer_write(hl_buffer *buffer, uint64_t offset, const void *data, size_t bytes,
                          hl_error *err) {
    return overwrite(buffer, offset, (hl_source){.data = data}, bytes, err);
}

hl_status hl_buffer_fill(hl_buffer *buffer, uint64_t offset, uint8_t value, size_t bytes,
                         hl_error *err) {
    return overwrite(buffer, offset, (hl_source){.value = value}, bytes, err);
}

hl_status hl_buffer_read(hl_buffer *buffer, uint64_t offset, void *data, size_t bytes,
                         hl_error *err) {
    HL_TRY(check_range(buffer, offset, bytes, err));
    if (bytes == 0)
        return HL_OK;
    pthread_mutex_lock(&buffer->backend->lock);
    const hl_status status =
        buffer->backend->route->read(buffer->storage, offset, data, bytes, err);
    pthread_mutex_unlock(&buffer->backend->lock);
    return status;
}
