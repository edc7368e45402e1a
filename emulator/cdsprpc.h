// What the emulated libcdsprpc.so exports: FastRPC's interface, as the oldest drivers have it,
// and a few functions of its own.
#ifndef EMU_CDSPRPC_H
#define EMU_CDSPRPC_H

#include <stddef.h>
#include <stdint.h>

typedef struct remote_arg {
    void *data;
    size_t size;
} remote_arg;

enum { EMU_CDSP_DOMAIN = 3 };

// What the process holds now, and has done so far.
typedef struct emu_usage {
    uint64_t shared_bytes;  // Allocated.
    uint64_t offered_bytes; // Of those, given to fastrpc_mmap.
    uint64_t mapped_bytes;  // Of those, mapped by a skel.
    uint64_t heap_bytes;    // Of all skels.
    uint64_t handles;
    uint64_t mapping_traffic; // The bytes of all mappings that the open skels have ever made.
} emu_usage;

#pragma GCC visibility push(default)

void *rpcmem_alloc(int heap, uint32_t flags, int size);
void rpcmem_free(void *memory);
int rpcmem_to_fd(void *memory);
int fastrpc_mmap(int domain, int fd, void *address, int offset, size_t bytes, int flags);
int fastrpc_munmap(int domain, int fd, void *address, size_t bytes);

int remote_session_control(uint32_t request, void *data, uint32_t bytes);
int remote_handle_control(uint32_t request, void *data, uint32_t bytes);
int remote_handle64_control(uint64_t handle, uint32_t request, void *data, uint32_t bytes);
int remote_handle64_open(const char *uri, uint64_t *out_handle);
int remote_handle64_invoke(uint64_t handle, uint32_t scalars, remote_arg *args);
int remote_handle64_close(uint64_t handle);

// Chooses the chip for the handles that are opened from now on. Returns 0, or else writes to `why`
// what keeps the emulator from running, and the fix.
int hexlift_emulator_play(uint32_t hexagon_version, uint32_t hvx_contexts, uint32_t vtcm_bytes,
                          char *why, size_t why_bytes);

// For tests. No call may be in progress.
void hexlift_emulator_usage(emu_usage *out_usage);
uint64_t hexlift_emulator_faults(void); // How many HEXEMU_FAULT has caused.

#pragma GCC visibility pop

#endif
