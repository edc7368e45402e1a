#include "src/routes/hvx/storage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/routes/hvx/repack.h"

// A buffer that is too large for one piece starts out in pieces of this size.
enum { FIRST_CUT_BYTES = 256 << 20 };

// The DSP has no memory of its own, and the system needs some too.
uint64_t hl_storage_most_bytes(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 8 * 7;
}

static hl_status add_pieces(hl_storage *storage, uint64_t bytes, hl_error *err) {
    const uint64_t step = bytes <= HL_MAX_TENSOR_BYTES ? bytes : FIRST_CUT_BYTES;
    hl_range range = {0};
    do {
        range = (hl_range){range.end, bytes - range.end > step ? range.end + step : bytes};
        if (!HL_RESERVE(storage->pieces, 1))
            return hl_fail_memory(err);
        HL_TRY(hl_piece_create(storage->space, range, &storage->pieces.items[storage->pieces.count],
                               err));
        storage->pieces.count++;
    } while (range.end < bytes);
    return HL_OK;
}

hl_status hl_storage_create(hl_space *space, uint64_t bytes, hl_storage **out_storage,
                            hl_error *err) {
    if (bytes > hl_storage_most_bytes())
        return hl_fail(err, HL_NO_MEMORY,
                       "%" PRIu64 " MiB is more than the %" PRIu64
                       " that this machine can spare; use a smaller model, batch or context",
                       bytes >> 20, hl_storage_most_bytes() >> 20);
    hl_storage *storage = malloc(sizeof *storage);
    if (!storage)
        return hl_fail_memory(err);
    *storage = (hl_storage){.space = space};
    const hl_status status = add_pieces(storage, bytes, err);
    if (status == HL_OK)
        *out_storage = storage;
    else
        hl_storage_destroy(storage);
    return status;
}

void hl_storage_destroy(hl_storage *storage) {
    if (!storage)
        return;
    for (size_t i = 0; i < storage->pieces.count; i++)
        hl_piece_destroy(storage->pieces.items[i]);
    free((void *)storage->pieces.items);
    free(storage->packed.items);
    free(storage);
}

void hl_storage_unmap(hl_storage *storage) {
    for (size_t i = 0; i < storage->pieces.count; i++)
        hl_piece_unmap(storage->pieces.items[i]);
}

hl_piece *hl_storage_piece(const hl_storage *storage, uint64_t offset) {
    size_t low = 0, high = storage->pieces.count - 1;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (storage->pieces.items[middle]->range.end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return storage->pieces.items[low];
}

// As much of a range as lies in the piece where it begins.
typedef struct stretch {
    hl_piece *piece;
    uint8_t *memory;
    size_t bytes;
} stretch;

static stretch stretch_at(const hl_storage *storage, uint64_t offset, size_t bytes) {
    hl_piece *piece = hl_storage_piece(storage, offset);
    const uint64_t left = piece->range.end - offset;
    return (stretch){piece, hl_piece_at(piece, offset), left < bytes ? left : bytes};
}

static uint8_t *memory_at(const hl_storage *storage, uint64_t offset) {
    return hl_piece_at(hl_storage_piece(storage, offset), offset);
}

static void mark_stale(hl_storage *storage, hl_range range) {
    hl_piece_mark_stale(hl_storage_piece(storage, range.begin), range);
}

bool hl_storage_equals(const hl_storage *storage, uint64_t offset, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        const stretch s = stretch_at(storage, offset + done, bytes - done);
        if (memcmp(s.memory, (const uint8_t *)data + done, s.bytes) != 0)
            return false;
        done += s.bytes;
    }
    return true;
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
        hl_unpack_weights(plain, memory_at(storage, weights->range.begin), &weights->shape);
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
            memcpy(memory_at(storage, w->range.begin), plain, w->range.end - w->range.begin);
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
    uint8_t *memory = memory_at(storage, range.begin);
    hl_pack_weights(memory, memcpy(plain, memory, plain_bytes), shape);
    free(plain);
    mark_stale(storage, range);
    hl_packed_weights *slot = storage->packed.items + position;
    memmove(slot + 1, slot, (storage->packed.count++ - position) * sizeof *slot);
    *slot = (hl_packed_weights){range, *shape};
    return HL_OK;
}

hl_status hl_storage_write(hl_storage *storage, uint64_t offset, hl_source source, size_t bytes,
                           hl_error *err) {
    HL_TRY(forget_packed(storage, (hl_range){offset, offset + bytes}, true, err));
    for (const uint64_t end = offset + bytes; offset < end;) {
        const stretch s = stretch_at(storage, offset, end - offset);
        hl_source_take(&source, s.memory, s.bytes);
        hl_piece_mark_stale(s.piece, (hl_range){offset, offset + s.bytes});
        offset += s.bytes;
    }
    return HL_OK;
}

hl_status hl_storage_read(const hl_storage *storage, uint64_t offset, void *data, size_t bytes,
                          hl_error *err) {
    for (size_t done = 0; done < bytes;) {
        const stretch s = stretch_at(storage, offset + done, bytes - done);
        memcpy((uint8_t *)data + done, s.memory, s.bytes);
        done += s.bytes;
    }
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
