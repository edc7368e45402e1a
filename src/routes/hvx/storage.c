#include "src/routes/hvx/storage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/routes/hvx/repack.h"

enum { SYSTEM_HEAP = 25, CACHED = 1, MAP_FD_DELAYED = 3, PAGE_BYTES = 4096 };

hl_status hl_storage_create(hl_session *session, uint64_t bytes, hl_storage **out_storage,
                            hl_error *err) {
    if (bytes > HL_MAX_STORAGE_BYTES)
        return hl_fail(err, HL_NO_MEMORY,
                       "%" PRIu64 " MiB is more than the DSP maps at once, which is just under "
                       "2048; use a smaller model, batch or context",
                       bytes >> 20);
    hl_storage *storage = calloc(1, sizeof *storage);
    if (!storage)
        return hl_fail_memory(err);
    storage->session = session;
    storage->bytes = (uint32_t)hl_round_up(bytes + HL_WIRE_OVERREAD_BYTES, PAGE_BYTES);
    // The kernel clears the pages, as it does any that it gives to a process.
    storage->memory = session->driver.rpcmem_alloc(SYSTEM_HEAP, CACHED, (int)storage->bytes);
    if (!storage->memory) {
        free(storage);
        return hl_fail(err, HL_NO_MEMORY,
                       "the driver would not allocate %" PRIu64
                       " bytes of shared memory; use a smaller model or context, and on Linux "
                       "check that this user may open /dev/dma_heap/system",
                       bytes);
    }
    storage->fd = session->driver.rpcmem_to_fd(storage->memory);
    *out_storage = storage;
    return HL_OK;
}

void hl_storage_destroy(hl_storage *storage) {
    if (!storage)
        return;
    hl_storage_unmap(storage);
    storage->session->driver.rpcmem_free(storage->memory);
    free(storage->packed.items);
    free(storage);
}

void hl_storage_unmap(hl_storage *storage) {
    hl_session *session = storage->session;
    if (hl_session_holds(session, storage->generation)) {
        hl_wire_reply reply;
        // If the DSP may still have it mapped, it must not go on running.
        if (hl_session_call(session, HL_WIRE_UNMAP, &storage->mapping, sizeof storage->mapping,
                            &reply, sizeof reply, storage->bytes, NULL) != HL_OK)
            hl_session_close(session);
        session->unmappings++;
    }
    if (storage->offered)
        session->driver.fastrpc_munmap(HL_CDSP_DOMAIN, storage->fd, storage->memory,
                                       storage->bytes);
    storage->offered = false;
    storage->generation = 0;
}

hl_status hl_storage_map(hl_storage *storage, hl_error *err) {
    hl_session *session = storage->session;
    if (hl_session_holds(session, storage->generation))
        return HL_OK;
    hl_storage_unmap(storage);
    const int error = session->driver.fastrpc_mmap(HL_CDSP_DOMAIN, storage->fd, storage->memory, 0,
                                                   storage->bytes, MAP_FD_DELAYED);
    if (error != 0)
        return hl_fail(err, HL_NO_MEMORY,
                       "the driver would not map %u bytes for the DSP (error 0x%x); use a smaller "
                       "model or context",
                       storage->bytes, (unsigned)error);
    storage->offered = true;
    hl_wire_reply reply;
    HL_TRY(hl_session_call(session, HL_WIRE_MAP, &(hl_wire_map){storage->fd, storage->bytes},
                           sizeof(hl_wire_map), &reply, sizeof reply, storage->bytes, err));
    storage->mapping = reply.value;
    storage->generation = session->generation;
    return HL_OK;
}

static uint64_t gap_between(hl_range a, hl_range b) {
    return a.end < b.begin ? b.begin - a.end : b.end < a.begin ? a.begin - b.end : 0;
}

// Invalidating too much is safe, as the DSP flushes all that it writes here at the end of each run.
static void mark_stale(hl_storage *storage, hl_range range) {
    hl_range *nearest = storage->stale;
    for (uint32_t i = 1; i < storage->stale_count; i++)
        if (gap_between(storage->stale[i], range) < gap_between(*nearest, range))
            nearest = &storage->stale[i];
    if (storage->stale_count == 0 ||
        (gap_between(*nearest, range) > PAGE_BYTES && storage->stale_count < HL_MAX_STALE_RANGES)) {
        storage->stale[storage->stale_count++] = range;
        return;
    }
    nearest->begin = range.begin < nearest->begin ? range.begin : nearest->begin;
    nearest->end = range.end > nearest->end ? range.end : nearest->end;
}

// The position of the first packed weights that end after `offset`.
static size_t first_packed_after(const hl_storage *storage, uint64_t offset) {
    size_t low = 0, high = storage->packed.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (storage->packed.items[middle].range.end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const hl_packed_weights *packed_before(const hl_storage *storage, size_t position,
                                              uint64_t end) {
    return position < storage->packed.count && storage->packed.items[position].range.begin < end
               ? &storage->packed.items[position]
               : NULL;
}

// The plain bytes of packed weights, then zeros to the end of their range. The caller frees them.
static uint8_t *unpacked_copy(const hl_storage *storage, const hl_packed_weights *weights) {
    uint8_t *plain = hl_zeroed(weights->range.end - weights->range.begin, 1);
    if (plain)
        hl_unpack_weights(plain, storage->memory + weights->range.begin, &weights->shape);
    return plain;
}

// Weights that are about to be overwritten whole need not be unpacked first.
static hl_status forget_packed(hl_storage *storage, hl_range range, bool overwriting,
                               hl_error *err) {
    const size_t position = first_packed_after(storage, range.begin);
    for (const hl_packed_weights *w; (w = packed_before(storage, position, range.end));) {
        if (!overwriting || range.begin > w->range.begin ||
            range.end < w->range.begin + hl_shape_bytes(&w->shape)) {
            uint8_t *plain = unpacked_copy(storage, w);
            if (!plain)
                return hl_fail_memory(err);
            memcpy(storage->memory + w->range.begin, plain, w->range.end - w->range.begin);
            free(plain);
            mark_stale(storage, w->range);
        }
        memmove(storage->packed.items + position, w + 1,
                (--storage->packed.count - position) * sizeof *w);
    }
    return HL_OK;
}

hl_status hl_storage_make_plain(hl_storage *storage, hl_range range, hl_error *err) {
    return forget_packed(storage, range, false, err);
}

hl_status hl_storage_make_packed(hl_storage *storage, hl_range range, const hl_shape *shape,
                                 hl_error *err) {
    const size_t position = first_packed_after(storage, range.begin);
    const hl_packed_weights *present = packed_before(storage, position, range.end);
    if (present && present->range.begin == range.begin && present->shape.type == shape->type &&
        hl_same_dims(&present->shape, shape))
        return HL_OK;
    HL_TRY(hl_storage_make_plain(storage, range, err));
    const size_t plain_bytes = hl_shape_bytes(shape);
    uint8_t *plain = HL_RESERVE(storage->packed, 1) ? malloc(plain_bytes) : NULL;
    if (!plain)
        return hl_fail_memory(err);
    hl_pack_weights(storage->memory + range.begin,
                    memcpy(plain, storage->memory + range.begin, plain_bytes), shape);
    free(plain);
    mark_stale(storage, range);
    hl_packed_weights *slot = storage->packed.items + position;
    memmove(slot + 1, slot, (storage->packed.count++ - position) * sizeof *slot);
    *slot = (hl_packed_weights){range, *shape};
    return HL_OK;
}

hl_status hl_storage_write(hl_storage *storage, uint64_t offset, size_t bytes,
                           uint8_t **out_address, hl_error *err) {
    const hl_range range = {offset, offset + bytes};
    HL_TRY(forget_packed(storage, range, true, err));
    mark_stale(storage, range);
    *out_address = storage->memory + offset;
    return HL_OK;
}

hl_status hl_storage_read(const hl_storage *storage, uint64_t offset, void *data, size_t bytes,
                          hl_error *err) {
    memcpy(data, storage->memory + offset, bytes);
    const hl_packed_weights *w;
    for (size_t i = first_packed_after(storage, offset);
         (w = packed_before(storage, i, offset + bytes)); i++) {
        uint8_t *plain = unpacked_copy(storage, w);
        if (!plain)
            return hl_fail_memory(err);
        const uint64_t begin = offset > w->range.begin ? offset : w->range.begin;
        const uint64_t end = offset + bytes < w->range.end ? offset + bytes : w->range.end;
        memcpy((uint8_t *)data + (begin - offset), plain + (begin - w->range.begin), end - begin);
        free(plain);
    }
    return HL_OK;
}
