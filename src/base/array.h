// Growing arrays, and checked sizes.
#ifndef HL_BASE_ARRAY_H
#define HL_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HL_COUNT(array) (sizeof(array) / sizeof *(array))

// All zeros is an empty array. Release it with free(array.items).
#define HL_ARRAY(type)          \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

// Makes room for `extra` more items. On failure, gives false and leaves the array as it was.
#define HL_RESERVE(array, extra)                                                      \
    hl_array_reserve((void *)&(array).items, &(array).capacity, (array).count, extra, \
                     sizeof *(array).items)

// Appends `added` items, or one, from a pointer of the right type. Gives false if there is no
// memory.
#define HL_APPEND(array, first, added)                                                  \
    (HL_RESERVE(array, added) &&                                                        \
     hl_array_put((array).items, &(array).count, true ? (first) : (array).items, added, \
                  sizeof *(array).items))
#define HL_PUSH(array, ...) HL_APPEND(array, (__VA_ARGS__), 1)

static inline bool hl_array_put(void *items, size_t *count, const void *first, size_t added,
                                size_t item_bytes) {
    if (added > 0)
        memcpy((char *)items + *count * item_bytes, first, added * item_bytes);
    *count += added;
    return true;
}

bool hl_array_reserve(void *items_pointer, size_t *capacity, size_t count, size_t extra,
                      size_t item_bytes);

// As calloc, but NULL only ever means failure.
void *hl_zeroed(size_t count, size_t item_bytes);

// Says that fresh memory is about to be written in full. A fault for each page would cost more than
// the writing.
void hl_prepare_pages(void *memory, size_t bytes);

static inline bool hl_range_fits(uint64_t offset, uint64_t length, uint64_t size) {
    return offset <= size && length <= size - offset; // offset + length could wrap.
}

static inline uint64_t hl_round_up(uint64_t value, uint64_t step) {
    return (value + step - 1) / step * step;
}

#endif
