// FastRPC, loaded at run time: the vendor's libcdsprpc.so, or the emulator's.
#ifndef HL_DEVICE_DRIVER_H
#define HL_DEVICE_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hexlift/error.h"

enum { HL_CDSP_DOMAIN = 3 };

typedef struct hl_rpc_buffer {
    void *data;
    size_t bytes;
} hl_rpc_buffer;

// Functions that return int give 0 or a FastRPC error. Those marked optional may be NULL.
typedef struct hl_driver {
    void *(*rpcmem_alloc)(int heap, uint32_t flags, int bytes);
    void (*rpcmem_free)(void *memory);
    int (*rpcmem_to_fd)(void *memory);
    int (*fastrpc_mmap)(int domain, int fd, void *address, int offset, size_t bytes, int flags);
    int (*fastrpc_munmap)(int domain, int fd, void *address, size_t bytes);
    int (*remote_session_control)(uint32_t request, void *data, uint32_t bytes);
    int (*remote_handle_control)(uint32_t request, void *data, uint32_t bytes);
    int (*remote_handle64_open)(const char *uri, uint64_t *out_handle);
    int (*remote_handle64_invoke)(uint64_t handle, uint32_t scalars, hl_rpc_buffer *buffers);
    int (*remote_handle64_close)(uint64_t handle);
    int (*remote_handle64_control)(uint64_t handle, uint32_t request, void *data,
                                   uint32_t bytes); // Optional.
    // Optional, and what tells the emulator from a device.
    int (*hexlift_emulator_play)(uint32_t hexagon_version, uint32_t hvx_contexts,
                                 uint32_t vtcm_bytes, char *why, size_t why_bytes);
} hl_driver;

// The emulator is used only where there is neither a driver nor a sign of a DSP. The library is
// never unloaded, as it has threads of its own.
hl_status hl_driver_load(hl_driver *driver, hl_error *err);

// The same, but it never loads the emulator. `driver` may be used only if *out_has_dsp.
hl_status hl_driver_load_real(hl_driver *driver, bool *out_has_dsp, hl_error *err);

// These give 0 if the driver will not say.
uint32_t hl_driver_hexagon_version(const hl_driver *driver); // Such as 79.
uint32_t hl_driver_hvx_contexts(const hl_driver *driver);
uint64_t hl_driver_vtcm_bytes(const hl_driver *driver);

// Asks that the process's session on the DSP be one that takes unsigned code. Returns the result.
int hl_driver_request_unsigned(const hl_driver *driver);

// Keeps the CPU from sleeping deeply during calls. A driver may refuse, which costs only time.
void hl_driver_request_low_latency(const hl_driver *driver, uint64_t handle);

// Ends the process's session, and with it any call that is waiting.
void hl_driver_end_session(const hl_driver *driver);

// Whether an error from opening a handle is about the skel, and so came after the session was made.
bool hl_driver_blames_skel(int error);

// The likely cause of an error number, and the fix.
const char *hl_driver_explain(int error);

#endif
