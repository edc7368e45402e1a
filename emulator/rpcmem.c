// Shared buffers, as anonymous files that QEMU's guest can map too.
#include "emulator/rpcmem.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emulator/faults.h"
#include "emulator/protocol.h"

enum { MAP_FD_DELAYED = 3 };

typedef struct buffer {
    struct buffer *next;
    void *memory;
    size_t bytes;
    int fd;
    bool offered;
} buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static buffer *buffers;

// The link to the buffer with this memory or this descriptor. Needs the lock.
static buffer **find(const void *memory, int fd) {
    buffer **link = &buffers;
    while (*link && (*link)->memory != memory && (*link)->fd != fd)
        link = &(*link)->next;
    return link;
}

void *rpcmem_alloc(int heap, uint32_t flags, int size) {
    (void)heap, (void)flags;
    if (size <= 0 || emu_fault_strikes("alloc"))
        return NULL;
    const size_t bytes = (size_t)size;
    buffer *b = malloc(sizeof *b);
    const int fd = b ? memfd_create("rpcmem", MFD_CLOEXEC) : -1;
    void *memory = fd >= 0 && ftruncate(fd, (off_t)bytes) == 0
                       ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        if (fd >= 0)
            close(fd);
        free(b);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    *b = (buffer){.next = buffers, .memory = memory, .bytes = bytes, .fd = fd};
    buffers = b;
    pthread_mutex_unlock(&lock);
    return memory;
}

void rpcmem_free(void *memory) {
    pthread_mutex_lock(&lock);
    buffer **link = find(memory, -1), *b = *link;
    if (b)
        *link = b->next;
    pthread_mutex_unlock(&lock);
    if (b) {
        munmap(b->memory, b->bytes);
        close(b->fd);
        free(b);
    }
}

int rpcmem_to_fd(void *memory) {
    pthread_mutex_lock(&lock);
    const buffer *b = *find(memory, -1);
    const int fd = b ? b->fd : -1;
    pthread_mutex_unlock(&lock);
    return fd;
}

static int offer(int domain, int fd, const void *address, size_t bytes, bool offered) {
    pthread_mutex_lock(&lock);
    buffer *b = *find(NULL, fd);
    const bool valid = domain == EMU_CDSP_DOMAIN && b && b->memory == address &&
                       b->bytes == bytes && b->offered != offered;
    if (valid)
        b->offered = offered;
    pthread_mutex_unlock(&lock);
    return valid ? EMU_OK : EMU_BAD_PARAMETER;
}

void emu_count_buffers(emu_usage *usage) {
    pthread_mutex_lock(&lock);
    for (const buffer *b = buffers; b; b = b->next) {
        usage->shared_bytes += b->bytes;
        usage->offered_bytes += b->offered ? b->bytes : 0;
    }
    pthread_mutex_unlock(&lock);
}

// As in the real driver, a buffer is offered from its start, and only once.
int fastrpc_mmap(int domain, int fd, void *address, int offset, size_t bytes, int flags) {
    if (offset != 0 || flags != MAP_FD_DELAYED)
        return EMU_UNSUPPORTED;
    emu_usage usage = {0};
    emu_count_buffers(&usage);
    if (emu_fault_strikes("map") || bytes > emu_limit("HEXEMU_LARGEST_MAPPING") ||
        usage.offered_bytes + bytes > emu_limit("HEXEMU_DRIVER_SPACE"))
        return EMU_FAILED;
    return offer(domain, fd, address, bytes, true);
}

int fastrpc_munmap(int domain, int fd, void *address, size_t bytes) {
    return offer(domain, fd, address, bytes, false);
}

uint32_t emu_offered_bytes(int fd) {
    pthread_mutex_lock(&lock);
    const buffer *b = *find(NULL, fd);
    const uint32_t bytes = b && b->offered ? (uint32_t)b->bytes : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}
