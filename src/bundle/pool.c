#include "src/bundle/pool.h"

#include <stdlib.h>

#include "src/bundle/codes.h"

// A graph holds 4-bit weights a byte each, and the file two to a byte.
enum { TENSOR_NIBBLES = 1 };
// Smaller tensors are not aligned, as the padding would outweigh them.
enum { LEAST_ALIGNED_BYTES = 4096 };

void hl_pool_release(hl_pool *pool) {
    for (size_t i = 0; i < pool->tensors.count; i++)
        hl_tensor_destroy(pool->tensors.items[i]);
    free((void *)pool->tensors.items);
    free(pool->lookup.slots);
}

typedef struct search {
    const hl_pool *pool;
    const hl_tensor *tensor;
} search;

static bool is_tensor(const void *wanted, uint32_t position) {
    const search *s = wanted;
    return hl_tensor_equal(s->pool->tensors.items[position], s->tensor);
}

static uint64_t hash_of(const hl_tensor *tensor) {
    return hl_hash(tensor->hash, tensor->shape.dims,
                   tensor->shape.rank * sizeof *tensor->shape.dims);
}

uint32_t hl_pool_find(const hl_pool *pool, const hl_tensor *tensor) {
    return hl_lookup_find(&pool->lookup, hash_of(tensor), is_tensor, &(search){pool, tensor});
}

hl_status hl_pool_collect(hl_pool *pool, const hl_graph *graph, hl_error *err) {
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        hl_tensor *tensor = hl_constant_tensor(graph, i);
        if (!tensor || hl_pool_find(pool, tensor) != HL_NOT_FOUND)
            continue;
        if (!HL_RESERVE(pool->tensors, 1) ||
            !hl_lookup_add(&pool->lookup, hash_of(tensor), (uint32_t)pool->tensors.count))
            return hl_fail_memory(err);
        pool->tensors.items[pool->tensors.count++] = hl_tensor_retain(tensor);
        pool->bytes += tensor->bytes;
    }
    return HL_OK;
}

// What brings a type's 4-bit numbers to the range from 0 to 15.
static uint8_t nibble_bias(hl_type type) {
    return type == HL_I8 ? 8 : 0;
}

static bool fits_nibbles(const hl_tensor *tensor) {
    bool fits = hl_is_byte(tensor->shape.type);
    for (size_t i = 0; fits && i < tensor->bytes; i++)
        fits = (uint8_t)(tensor->data[i] + nibble_bias(tensor->shape.type)) < 16;
    return fits;
}

static void put_tensor(hl_writer *w, const hl_tensor *tensor) {
    const bool nibbles = fits_nibbles(tensor);
    const size_t bytes = nibbles ? (tensor->bytes + 1) / 2 : tensor->bytes;
    hl_put_code(w, &hl_type_codes, tensor->shape.type);
    hl_put_dims(w, &tensor->shape);
    hl_put_number(w, nibbles ? TENSOR_NIBBLES : 0, 1);
    if (bytes >= LEAST_ALIGNED_BYTES)
        hl_put_padding(w);
    if (!nibbles) {
        hl_put_bytes(w, tensor->data, bytes);
        return;
    }
    uint8_t *packed = hl_put_room(w, bytes);
    for (size_t i = 0; packed && i < tensor->bytes; i++)
        packed[i / 2] |= (uint8_t)((tensor->data[i] & 15) << i % 2 * 4);
}

void hl_put_pool(hl_writer *w, const hl_pool *pool) {
    hl_put_var(w, pool->tensors.count);
    for (size_t i = 0; i < pool->tensors.count; i++)
        put_tensor(w, pool->tensors.items[i]);
}

static hl_status take_tensor(hl_reader *r, hl_pool *pool) {
    hl_shape shape = {.type = (hl_type)hl_take_code(r, &hl_type_codes)};
    hl_take_dims(r, &shape);
    const bool nibbles = hl_take_flags(r, TENSOR_NIBBLES);
    if (nibbles && !hl_is_byte(shape.type))
        hl_reader_fail(r, HL_INVALID, "only u8 and i8 may be stored in 4 bits");
    const uint64_t bytes = nibbles ? (hl_shape_bytes(&shape) + 1) / 2 : hl_shape_bytes(&shape);
    if (bytes >= LEAST_ALIGNED_BYTES)
        hl_take_padding(r);
    const uint8_t *data = hl_take_bytes(r, bytes);
    if (!data)
        return r->status;
    hl_tensor *tensor = HL_RESERVE(pool->tensors, 1) ? hl_tensor_allocate(&shape) : NULL;
    if (!tensor)
        return hl_fail_memory(r->err);
    const uint8_t bias = nibble_bias(shape.type);
    for (size_t i = 0; nibbles && i < tensor->bytes; i++)
        tensor->data[i] = (uint8_t)(((data[i / 2] >> i % 2 * 4 & 15) ^ bias) - bias);
    if (!nibbles)
        memcpy(tensor->data, data, tensor->bytes);
    hl_tensor_seal(tensor);
    pool->tensors.items[pool->tensors.count++] = tensor;
    pool->bytes += tensor->bytes;
    return HL_OK;
}

hl_status hl_take_pool(hl_reader *r, hl_pool *pool) {
    for (uint32_t left = hl_take_count(r, HL_MOST_TENSORS, "tensors"); left > 0; left--)
        HL_TRY(take_tensor(r, pool));
    return hl_take_end(r);
}
