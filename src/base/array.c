#include "src/base/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 // From Linux 5.14. musl and older C libraries lack the name.
#endif

bool hl_array_reserve(void *items_pointer, size_t *capacity, size_t count, size_t extra,
                      size_t item_bytes) {
    if (*capacity > 0 && extra <= *capacity - count)
        return true;
    size_t wanted, bytes;
    if (__builtin_add_overflow(count + count / 2 + 8, extra, &wanted) ||
        __builtin_mul_overflow(wanted, item_bytes, &bytes))
        return false;
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    void *moved = realloc(items, bytes);
    if (!moved)
        return false;
    memcpy(items_pointer, &moved, sizeof moved);
    *capacity = wanted;
    return true;
}

void *hl_zeroed(size_t count, size_t item_bytes) {
    return calloc(count > 0 ? count : 1, item_bytes);
}

// It is only advice, which an older kernel refuses.
void hl_prepare_pages(void *memory, size_t bytes) {
    enum { WORTH_A_CALL = 1 << 18 };
    if (bytes < WORTH_A_CALL)
        return;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory % page;
    const size_t whole = (bytes - skipped) / page * page;
    madvise((char *)memory + skipped, whole, MADV_POPULATE_WRITE);
}
