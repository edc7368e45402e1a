// A FastRPC driver that only says what its DSP is: Hexagon v73, with 2 MiB of VTCM.
// FAKE_HEXAGON gives it another version.
#include <stdint.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT int remote_handle_control(uint32_t request, uint32_t *query, uint32_t bytes);
int remote_handle_control(uint32_t request, uint32_t *query, uint32_t bytes) {
    static const uint32_t answers[8] = {[3] = 2, [4] = 1 << 20, [5] = 2, [6] = 0x8c73};
    if (request != 2 || bytes != 3 * sizeof *query || query[1] >= 8)
        return 1;
    const char *version = query[1] == 6 ? getenv("FAKE_HEXAGON") : NULL;
    query[2] = version ? (uint32_t)strtoul(version, NULL, 16) : answers[query[1]];
    return 0;
}

// Asking what the chip is must not open a session. A test that wants one refused sets this number.
static int open_error(void) {
    const char *number = getenv("FAKE_OPEN_ERROR");
    if (!number)
        abort();
    return (int)strtoul(number, NULL, 16);
}

EXPORT int remote_session_control(uint32_t request, void *data, uint32_t bytes);
int remote_session_control(uint32_t request, void *data, uint32_t bytes) {
    open_error();
    return 0;
}

EXPORT int remote_handle64_open(const char *uri, uint64_t *out_handle);
int remote_handle64_open(const char *uri, uint64_t *out_handle) {
    return open_error();
}

#define FORBIDDEN(name)     \
    EXPORT void name(void); \
    void name(void) {       \
        abort();            \
    }

FORBIDDEN(rpcmem_alloc)
FORBIDDEN(rpcmem_free)
FORBIDDEN(rpcmem_to_fd)
FORBIDDEN(fastrpc_mmap)
FORBIDDEN(fastrpc_munmap)
FORBIDDEN(remote_handle64_invoke)
FORBIDDEN(remote_handle64_close)
