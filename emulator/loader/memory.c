// The heap, shared buffers, and the model of the DSP's cache.
//
// In strict mode the skel sees a private copy of each shared buffer, like a cache that never
// evicts: data crosses only where the skel flushes or invalidates.
#include "emulator/loader/loader.h"

enum { MAX_MAPPINGS = 1024, CACHE_LINE = 128, HEAP_HEADER = 4096 };
enum { CACHE_FLUSH, CACHE_INVALIDATE };

typedef struct mapping {
    char *shared;
    char *seen; // What the skel was given. NULL while the entry is free.
    size_t bytes;
} mapping;

static mapping mappings[MAX_MAPPINGS];

emu_holdings emu_held;

void *emu_allocate(size_t bytes) {
    void *memory = emu_map(emu_whole_pages(bytes + 1), -1);
    return memory && emu_settings.strict_cache ? memset(memory, 0xa5, bytes) : memory;
}

void emu_release(void *memory, size_t bytes) {
    emu_unmap(memory, emu_whole_pages(bytes + 1));
}

void *emu_memalign(size_t alignment, size_t bytes) {
    const bool possible = alignment <= HEAP_HEADER && bytes <= INT32_MAX && !emu_is_full;
    size_t *block = possible ? emu_allocate(HEAP_HEADER + bytes) : NULL;
    if (!block)
        return NULL;
    *block = bytes;
    emu_held.heap += bytes;
    return (char *)block + HEAP_HEADER;
}

void emu_free(void *memory) {
    if (!memory)
        return;
    size_t *block = (size_t *)((char *)memory - HEAP_HEADER);
    emu_held.heap -= *block;
    emu_release(block, HEAP_HEADER + *block);
}

static char *map_host_buffer(int host_fd, size_t bytes) {
    uint32_t available = 0;
    if (!emu_write(EMU_SOCKET_FD, &(emu_answer){.kind = EMU_NEED_FD, .value = host_fd},
                   sizeof(emu_answer)))
        return NULL;
    const int fd = emu_receive_fd(EMU_SOCKET_FD, &available);
    if (fd < 0)
        return NULL;
    char *shared = bytes <= available ? emu_map(emu_whole_pages(bytes), fd) : NULL;
    emu_close(fd);
    return shared;
}

void *emu_hap_mmap(void *at, size_t bytes, int access, int flags, int host_fd, long offset) {
    void *const failed = (void *)-1;
    mapping *m = mappings;
    while (m < mappings + MAX_MAPPINGS && m->seen)
        m++;
    if (m == mappings + MAX_MAPPINGS || at || access != EMU_READ_WRITE || flags || offset)
        return failed;
    if (emu_is_full || bytes > emu_settings.address_space - emu_held.mapped)
        return failed;
    m->bytes = bytes;
    m->shared = m->seen = map_host_buffer(host_fd, bytes);
    if (m->shared && emu_settings.strict_cache) {
        m->seen = emu_map(emu_whole_pages(bytes), -1);
        if (m->seen)
            memcpy(m->seen, m->shared, bytes);
        else
            emu_unmap(m->shared, emu_whole_pages(bytes));
    }
    if (!m->seen)
        return failed;
    emu_held.mapped += bytes;
    emu_held.ever_mapped += bytes;
    return m->seen;
}

static mapping *find_mapping(uintptr_t address, size_t bytes) {
    for (mapping *m = mappings; m < mappings + MAX_MAPPINGS; m++) {
        const size_t offset = address - (uintptr_t)m->seen;
        if (m->seen && offset < m->bytes && bytes <= m->bytes - offset)
            return m;
    }
    return NULL;
}

int emu_hap_munmap(void *address, size_t bytes) {
    mapping *m = find_mapping((uintptr_t)address, bytes);
    if (!m || m->bytes != bytes)
        return -1;
    if (m->seen != m->shared)
        emu_unmap(m->seen, emu_whole_pages(bytes));
    emu_unmap(m->shared, emu_whole_pages(bytes));
    m->seen = NULL;
    emu_held.mapped -= bytes;
    return 0;
}

int emu_cache_clean(uint32_t address, uint32_t bytes, int operation, int cache) {
    (void)cache;
    if (!emu_settings.strict_cache || bytes == 0)
        return 0;
    // A cache works on whole lines, whatever it is asked.
    const uint32_t lead = address % CACHE_LINE;
    address -= lead;
    bytes = (lead + bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    const mapping *m = find_mapping(address, bytes);
    if (!m || (operation != CACHE_FLUSH && operation != CACHE_INVALIDATE)) {
        emu_say("cache maintenance outside a shared buffer, or of an unknown kind", "");
        emu_exit(1);
    }
    const size_t offset = address - (uintptr_t)m->seen;
    if (operation == CACHE_FLUSH)
        memcpy(m->shared + offset, m->seen + offset, bytes);
    else
        memcpy(m->seen + offset, m->shared + offset, bytes);
    return 0;
}
