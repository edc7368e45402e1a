// Everything that the skel imports from the DSP's firmware. Weak imports may be NULL.
#ifndef HL_DSP_FIRMWARE_H
#define HL_DSP_FIRMWARE_H

#include <stddef.h>
#include <stdint.h>

typedef struct qurt_thread_attr {
    char name[16];
    uint8_t partition;
    uint8_t affinity;
    uint16_t priority;
    uint8_t asid;
    uint8_t bus_priority;
    uint16_t timetest_id;
    uint32_t stack_bytes;
    void *stack;
    uint8_t newer_fields[96];
} qurt_thread_attr;

enum { QURT_HVX_128_BYTES = 1 };
enum { QURT_CACHE_FLUSH = 0, QURT_CACHE_INVALIDATE = 1 };
enum { QURT_DATA_CACHE = 1 };
enum { HAP_READ_WRITE = 3 };

#pragma GCC visibility push(default)

void *memalign(size_t alignment, size_t bytes);
void free(void *memory);
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);

int qurt_thread_create(uint32_t *id, qurt_thread_attr *attr, void (*entry)(void *), void *argument);
int qurt_thread_join(uint32_t id, int *status);
void qurt_thread_exit(int status);
uint32_t qurt_thread_get_id(void);
int qurt_thread_get_priority(uint32_t id);
int qurt_futex_wait(void *word, int expected);
int qurt_futex_wake(void *word, int count);
int qurt_hvx_get_units(void);
int qurt_hvx_lock(int mode);
int qurt_hvx_unlock(void);
int qurt_mem_cache_clean(uint32_t address, uint32_t bytes, int operation, int cache);

int HAP_power_set(void *client, void *request);
// Firmware above v73 has the second pair. Both return -1 on failure.
__attribute__((weak)) void *HAP_mmap(void *at, int bytes, int access, int flags, int fd,
                                     long offset);
__attribute__((weak)) int HAP_munmap(void *address, int bytes);
__attribute__((weak)) void *HAP_mmap2(void *at, size_t bytes, int access, int flags, int fd,
                                      long offset);
__attribute__((weak)) int HAP_munmap2(void *address, size_t bytes);

// The packets that this thread has run, modulo 2^32. Only the emulator has it.
__attribute__((weak)) uint32_t hexlift_emulator_packets(void);

#pragma GCC visibility pop

static inline uint32_t hl_packets(void) {
    return hexlift_emulator_packets ? hexlift_emulator_packets() : 0;
}

#endif
