// The few Linux calls that the loader needs. There is no C library for this target.
#ifndef EMU_LINUX_H
#define EMU_LINUX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EMU_PAGE = 65536 }; // The largest page of any QEMU release.
enum { EMU_NO_ACCESS = 0, EMU_READ_WRITE = 3, EMU_READ_EXECUTE = 5 };

void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
bool emu_equal(const char *a, const char *b);

// Writes a line of `text` and `detail` to standard error.
void emu_say(const char *text, const char *detail);
_Noreturn void emu_exit(int status);
void emu_forbid_core_dumps(void);

int emu_open(const char *path);
void emu_close(int fd);
bool emu_read(int fd, void *data, size_t bytes);
bool emu_read_at(int fd, uint32_t offset, void *data, size_t bytes);
bool emu_write(int fd, const void *data, size_t bytes);
// Reads a word from a socket. Returns the descriptor that came with it, or -1.
int emu_receive_fd(int socket, uint32_t *out_word);

// Maps a file, shared, or fresh memory if `fd` is -1. Returns NULL on failure.
void *emu_map(size_t bytes, int fd);
void emu_unmap(void *address, size_t bytes);
bool emu_protect(void *address, size_t bytes, int access);

// `*id` is non-zero until the thread has ended, which wakes those that wait on it.
bool emu_thread_start(void (*entry)(void *), void *argument, void *stack_top, volatile int *id);
_Noreturn void emu_thread_exit(void);
uint32_t emu_thread_id(void);
int emu_futex_wait(volatile void *word, int expected);
int emu_futex_wake(volatile void *word, int count);

static inline size_t emu_whole_pages(size_t bytes) {
    return (bytes + EMU_PAGE - 1) & ~(size_t)(EMU_PAGE - 1);
}

#endif
