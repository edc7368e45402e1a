// The firmware's exports. A skel that needs any other does not load.
#include <stdatomic.h>

#include "emulator/loader/loader.h"

enum { MAX_THREADS = 32, DEFAULT_PRIORITY = 192 };

typedef struct thread_attr {
    char name_and_priorities[24];
    uint32_t stack_bytes;
    char *stack;
} thread_attr;

static struct {
    bool used;
    volatile int id;
} threads[MAX_THREADS];

static atomic_uint locked_contexts;

static int thread_create(uint32_t *out_id, const thread_attr *attr, void (*entry)(void *),
                         void *argument) {
    for (uint32_t i = 0; i < MAX_THREADS && !emu_is_full; i++) {
        if (threads[i].used)
            continue;
        *out_id = i;
        threads[i].used =
            emu_thread_start(entry, argument, attr->stack + attr->stack_bytes, &threads[i].id);
        return threads[i].used ? 0 : -1;
    }
    return -1;
}

static int thread_join(uint32_t index, int *status) {
    if (index >= MAX_THREADS || !threads[index].used)
        return -1;
    for (int id; (id = threads[index].id) != 0;)
        emu_futex_wait(&threads[index].id, id);
    threads[index].used = false;
    *status = 0;
    return 0;
}

static int thread_priority(uint32_t id) {
    (void)id;
    return DEFAULT_PRIORITY;
}

static int hvx_units(void) {
    return (int)(emu_settings.hvx_contexts << 8);
}

static int hvx_lock(int mode) {
    if (mode != 1 || atomic_fetch_add(&locked_contexts, 1) >= emu_settings.hvx_contexts) {
        emu_say("the skel locks more 128-byte HVX contexts than this chip has", "");
        emu_exit(1);
    }
    return 0;
}

static int hvx_unlock(void) {
    atomic_fetch_sub(&locked_contexts, 1);
    return 0;
}

static int power_set(void *client, const uint8_t *request) {
    enum { DCVS_V2 = 7, TARGET_CORNER_AT = 20 };
    if (!client || request[0] != DCVS_V2)
        return -1;
    const uint8_t corner = request[TARGET_CORNER_AT];
    const char digits[] = {(char)('0' + corner / 100), (char)('0' + corner / 10 % 10),
                           (char)('0' + corner % 10), 0};
    if (emu_settings.trace)
        emu_say("power vote for corner ", digits + (corner < 100) + (corner < 10));
    return 0;
}

// QEMU keeps this count in a control register that real chips use for something else.
static uint32_t packets(void) {
    register uint32_t count __asm__("r0");
    __asm__ volatile(".word 0x6a14c000" : "=r"(count)); // r0 = c20, which the assembler refuses.
    return count;
}

uintptr_t emu_find_import(const char *name) {
    typedef void any_fn(void);
    static const struct {
        const char *name;
        any_fn *address;
        uint32_t since_version;
    } exports[] = {
        {"memcpy", (any_fn *)memcpy, 0},
        {"memset", (any_fn *)memset, 0},
        {"memalign", (any_fn *)emu_memalign, 0},
        {"free", (any_fn *)emu_free, 0},
        {"HAP_mmap", (any_fn *)emu_hap_mmap, 0},
        {"HAP_munmap", (any_fn *)emu_hap_munmap, 0},
        {"HAP_mmap2", (any_fn *)emu_hap_mmap, 75},
        {"HAP_munmap2", (any_fn *)emu_hap_munmap, 75},
        {"HAP_power_set", (any_fn *)power_set, 0},
        {"qurt_thread_create", (any_fn *)thread_create, 0},
        {"qurt_thread_join", (any_fn *)thread_join, 0},
        {"qurt_thread_exit", (any_fn *)emu_thread_exit, 0},
        {"qurt_thread_get_id", (any_fn *)emu_thread_id, 0},
        {"qurt_thread_get_priority", (any_fn *)thread_priority, 0},
        {"qurt_futex_wait", (any_fn *)emu_futex_wait, 0},
        {"qurt_futex_wake", (any_fn *)emu_futex_wake, 0},
        {"qurt_hvx_get_units", (any_fn *)hvx_units, 0},
        {"qurt_hvx_lock", (any_fn *)hvx_lock, 0},
        {"qurt_hvx_unlock", (any_fn *)hvx_unlock, 0},
        {"qurt_mem_cache_clean", (any_fn *)emu_cache_clean, 0},
        {"hexlift_emulator_packets", (any_fn *)packets, 0}, // The one that is not in real firmware.
    };
    for (size_t i = 0; i < sizeof exports / sizeof *exports; i++)
        if (emu_equal(exports[i].name, name) &&
            emu_settings.hexagon_version >= exports[i].since_version)
            return (uintptr_t)exports[i].address;
    return 0;
}
