#include "src/routes/hvx/constants.h"

#include <stdlib.h>

#include "src/base/hash.h"

// Sharing a smaller constant would keep a whole chunk alive for little gain.
enum { LEAST_SHARED_BYTES = 16 << 10 };

typedef struct entry {
    uint64_t offset, bytes;
} entry;

struct hl_chunk {
    hl_chunk *next;
    hl_storage *storage;
    size_t references; // One for each home in it.
    size_t own_references;
    HL_ARRAY(entry) entries;
    hl_lookup lookup;
};

typedef struct query {
    const hl_chunk *chunk;
    const hl_tensor *tensor;
} query;

static bool holds(const void *wanted, uint32_t position) {
    const query *q = wanted;
    const entry *e = &q->chunk->entries.items[position];
    return e->bytes == q->tensor->bytes &&
           hl_storage_equals(q->chunk->storage, e->offset, q->tensor->data, e->bytes);
}

static hl_home find(hl_chunk *chunk, const hl_tensor *tensor) {
    for (; chunk && tensor->bytes >= LEAST_SHARED_BYTES; chunk = chunk->next) {
        const uint32_t position =
            hl_lookup_find(&chunk->lookup, tensor->hash, holds, &(query){chunk, tensor});
        if (position != HL_NOT_FOUND)
            return (hl_home){chunk, chunk->entries.items[position].offset};
    }
    return (hl_home){0};
}

static hl_status fill(hl_chunk *chunk, const hl_tensor *tensor, uint64_t offset, hl_error *err) {
    HL_TRY(hl_storage_write(chunk->storage, offset, (hl_source){.data = tensor->data},
                            tensor->bytes, err));
    if (tensor->bytes >= LEAST_SHARED_BYTES &&
        !(HL_PUSH(chunk->entries, &(entry){offset, tensor->bytes}) &&
          hl_lookup_add(&chunk->lookup, tensor->hash, (uint32_t)chunk->entries.count - 1)))
        return hl_fail_memory(err);
    return HL_OK;
}

hl_status hl_constants_place(hl_constants *constants, const hl_draft *draft, hl_space *space,
                             hl_chunk **chunks, hl_error *err) {
    constants->homes = hl_zeroed(draft->regions.count, sizeof *constants->homes);
    if (!constants->homes)
        return hl_fail_memory(err);
    uint64_t bytes = 0;
    for (; constants->count < draft->regions.count; constants->count++) {
        const hl_tensor *tensor = draft->regions.items[constants->count].constant;
        if (!tensor)
            continue;
        hl_home home = find(*chunks, tensor);
        if (!home.chunk) {
            if (!constants->own)
                constants->own = calloc(1, sizeof *constants->own);
            if (!constants->own)
                return hl_fail_memory(err);
            home = (hl_home){constants->own, bytes};
            home.chunk->own_references++;
            bytes += hl_round_up(tensor->bytes, HL_VECTOR_BYTES);
        }
        home.chunk->references++;
        constants->homes[constants->count] = home;
    }
    hl_chunk *own = constants->own;
    if (!own)
        return HL_OK;
    HL_TRY(hl_storage_create(space, bytes, &own->storage, err));
    for (size_t i = 0; i < constants->count; i++)
        if (constants->homes[i].chunk == own)
            HL_TRY(fill(own, draft->regions.items[i].constant, constants->homes[i].offset, err));
    own->next = *chunks;
    *chunks = own;
    return HL_OK;
}

static void release(hl_chunk *chunk, hl_chunk **link) {
    if (--chunk->references > 0)
        return;
    while (*link && *link != chunk)
        link = &(*link)->next;
    if (*link)
        *link = chunk->next;
    hl_storage_destroy(chunk->storage);
    free(chunk->entries.items);
    free(chunk->lookup.slots);
    free(chunk);
}

void hl_constants_release(hl_constants *constants, hl_chunk **chunks) {
    for (size_t i = 0; i < constants->count; i++)
        if (constants->homes[i].chunk)
            release(constants->homes[i].chunk, chunks);
    free(constants->homes);
}

hl_storage *hl_constant_storage(const hl_constants *constants, size_t binding) {
    return constants->homes[binding].chunk->storage;
}

void hl_constants_unmap(const hl_constants *constants) {
    const hl_chunk *own = constants->own;
    if (own && own->storage && own->references == own->own_references)
        hl_storage_unmap(own->storage);
}
