#include "emulator/loader/linux.h"

enum {
    SYS_OPENAT = 56,
    SYS_CLOSE = 57,
    SYS_LLSEEK = 62,
    SYS_READ = 63,
    SYS_WRITE = 64,
    SYS_EXIT = 93,
    SYS_EXIT_GROUP = 94,
    SYS_FUTEX = 98,
    SYS_GETTID = 178,
    SYS_RECVMSG = 212,
    SYS_MUNMAP = 215,
    SYS_CLONE = 220,
    SYS_MMAP = 222,
    SYS_MPROTECT = 226,
    SYS_PRLIMIT = 261,
};
enum { INTERRUPTED = -4, CURRENT_FOLDER = -100, STANDARD_ERROR = 2 };

static long call6(long number, long a, long b, long c, long d, long e, long f) {
    register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
    register long r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = f;
    register long r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)"
                     : "+r"(r0)
                     : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6)
                     : "memory");
    return r0;
}

static long call(long number, long a, long b, long c) {
    long result;
    do
        result = call6(number, a, b, c, 0, 0, 0);
    while (result == INTERRUPTED);
    return result;
}

void *memcpy(void *to, const void *from, size_t bytes) {
    typedef uint32_t __attribute__((may_alias)) word;
    size_t i = 0;
    if (((uintptr_t)to | (uintptr_t)from) % sizeof(word) == 0)
        for (; bytes - i >= sizeof(word); i += sizeof(word))
            *(word *)((char *)to + i) = *(const word *)((const char *)from + i);
    for (; i < bytes; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int value, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)to)[i] = (unsigned char)value;
    return to;
}

bool emu_equal(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

void emu_say(const char *text, const char *detail) {
    const char *const parts[] = {"hexlift emulator: ", text, detail};
    char line[256];
    size_t length = 0;
    for (size_t i = 0; i < 3; i++)
        for (const char *c = parts[i]; *c && length < sizeof line - 1; c++)
            line[length++] = *c;
    line[length++] = '\n';
    emu_write(STANDARD_ERROR, line, length);
}

void emu_exit(int status) {
    for (;;)
        call(SYS_EXIT_GROUP, status, 0, 0);
}

void emu_forbid_core_dumps(void) {
    enum { RLIMIT_CORE = 4 };
    static const uint64_t nothing[2];
    call(SYS_PRLIMIT, 0, RLIMIT_CORE, (long)nothing);
}

int emu_open(const char *path) {
    return call(SYS_OPENAT, CURRENT_FOLDER, (long)path, 0);
}

void emu_close(int fd) {
    call(SYS_CLOSE, fd, 0, 0);
}

static bool transfer(long number, int fd, uintptr_t data, size_t bytes) {
    while (bytes > 0) {
        const long done = call(number, fd, (long)data, (long)bytes);
        if (done <= 0)
            return false;
        data += (size_t)done;
        bytes -= (size_t)done;
    }
    return true;
}

bool emu_read(int fd, void *data, size_t bytes) {
    return transfer(SYS_READ, fd, (uintptr_t)data, bytes);
}

bool emu_read_at(int fd, uint32_t offset, void *data, size_t bytes) {
    uint64_t position;
    return call6(SYS_LLSEEK, fd, 0, (long)offset, (long)&position, 0, 0) == 0 &&
           emu_read(fd, data, bytes);
}

bool emu_write(int fd, const void *data, size_t bytes) {
    return transfer(SYS_WRITE, fd, (uintptr_t)data, bytes);
}

int emu_receive_fd(int socket, uint32_t *out_word) {
    struct {
        void *data;
        size_t bytes;
    } vector = {out_word, sizeof *out_word};
    struct {
        size_t bytes;
        int level, type, fd;
    } control = {.fd = -1};
    struct {
        void *name;
        size_t name_bytes;
        void *vectors;
        size_t vector_count;
        void *control;
        size_t control_bytes;
        int flags;
    } message = {NULL, 0, &vector, 1, &control, sizeof control, 0};
    const bool whole = call(SYS_RECVMSG, socket, (long)&message, 0) == sizeof *out_word;
    return whole && message.control_bytes == sizeof control ? control.fd : -1;
}

// Left to itself, QEMU goes on from its last mapping, so small blocks that live long end up all
// over the address space, with no gap for a large buffer. The hints keep them beside QEMU's own
// stack.
void *emu_map(size_t bytes, int fd) {
    const long hint = fd < 0 ? 0x40000000 : EMU_PAGE;
    enum { SHARED = 0x01, PRIVATE_ANONYMOUS = 0x22 };
    const long result = call6(SYS_MMAP, hint, (long)bytes, EMU_READ_WRITE,
                              fd < 0 ? PRIVATE_ANONYMOUS : SHARED, fd, 0);
    return (unsigned long)result > -4096ul ? NULL : (void *)result;
}

void emu_unmap(void *address, size_t bytes) {
    call(SYS_MUNMAP, (long)address, (long)bytes, 0);
}

bool emu_protect(void *address, size_t bytes, int access) {
    return call(SYS_MPROTECT, (long)address, (long)bytes, access) == 0;
}

bool emu_thread_start(void (*entry)(void *), void *argument, void *stack_top, volatile int *id) {
    enum {
        AS_A_THREAD = 0x350f00
    }; // Shares everything; sets *id at the start and clears it at the end.
    register long r0 __asm__("r0") = AS_A_THREAD, r1 __asm__("r1") = (long)stack_top & ~7;
    register long r2 __asm__("r2") = (long)id, r3 __asm__("r3") = (long)id,
                     r6 __asm__("r6") = SYS_CLONE;
    register long r7 __asm__("r7") = (long)entry, r8 __asm__("r8") = (long)argument;
    __asm__ volatile("trap0(#1)\n"
                     "p0 = cmp.eq(r0, #0)\n"
                     "if (!p0) jump 1f\n"
                     "r0 = r8\n"
                     "callr r7\n"
                     "call emu_thread_exit\n"
                     "1:"
                     : "+r"(r0)
                     : "r"(r1), "r"(r2), "r"(r3), "r"(r6), "r"(r7), "r"(r8)
                     : "p0", "memory");
    return r0 > 0;
}

void emu_thread_exit(void) {
    for (;;)
        call(SYS_EXIT, 0, 0, 0);
}

uint32_t emu_thread_id(void) {
    return (uint32_t)call(SYS_GETTID, 0, 0, 0);
}

int emu_futex_wait(volatile void *word, int expected) {
    return call(SYS_FUTEX, (long)word, 0, expected);
}

int emu_futex_wake(volatile void *word, int count) {
    return call(SYS_FUTEX, (long)word, 1, count);
}
