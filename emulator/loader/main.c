// Serves the driver's calls, on a thread with the small stack that FastRPC gives.
#include "emulator/loader/loader.h"

enum { RPC_STACK_BYTES = 16384 };

typedef union remote_arg {
    struct {
        void *data;
        uint32_t size;
    } buffer;
    uint64_t handle;
} remote_arg;

typedef int skel_fn(uint64_t handle, uint32_t scalars, remote_arg *args);

emu_boot emu_settings;
bool emu_is_full;

static void need(bool ok) {
    if (!ok)
        emu_exit(1);
}

static void finish_call(int32_t result) {
    need(emu_write(EMU_SOCKET_FD, &(emu_answer){EMU_DONE, result, emu_held}, sizeof(emu_answer)));
}

static void suffer(uint32_t fault) {
    emu_is_full = fault == EMU_FAULT_FULL;
    if (fault == EMU_FAULT_DIE)
        __builtin_trap();
    if (fault == EMU_FAULT_HANG)
        for (;;)
            emu_futex_wait(&(int){0}, 0);
}

static void serve_call(skel_fn *skel, uint64_t handle, const emu_call *call) {
    const uint32_t inputs = emu_inputs(call->scalars), count = inputs + emu_outputs(call->scalars);
    remote_arg args[EMU_MAX_BUFFERS] = {0};
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += (call->sizes[i] + 127) & ~127u;
    char *const memory = emu_allocate(bytes);
    need(memory);
    for (uint32_t i = 0, at = 0; i < count; at += (call->sizes[i++] + 127) & ~127u) {
        args[i].buffer.data = memory + at;
        args[i].buffer.size = call->sizes[i];
        need(i >= inputs || emu_read(EMU_SOCKET_FD, memory + at, call->sizes[i]));
    }
    suffer(call->fault);
    finish_call(skel(handle, call->scalars, args));
    for (uint32_t i = inputs; i < count; i++)
        need(emu_write(EMU_SOCKET_FD, args[i].buffer.data, call->sizes[i]));
    emu_release(memory, bytes);
}

static void serve(void *unused) {
    (void)unused;
    need(emu_read(EMU_SOCKET_FD, &emu_settings, sizeof emu_settings));
    skel_fn *skel = (skel_fn *)emu_load_skel(emu_settings.skel_path, emu_settings.entry);
    uint32_t uri_bytes = 1;
    while (emu_settings.uri[uri_bytes - 1])
        uri_bytes++;
    remote_arg args[3] = {{.buffer = {&uri_bytes, sizeof uri_bytes}},
                          {.buffer = {emu_settings.uri, uri_bytes}}};
    suffer(emu_settings.fault);
    const int result = skel ? skel(0, EMU_SCALARS_OPEN, args) : EMU_SKEL_NOT_LOADED;
    finish_call(result);
    need(result == EMU_OK);

    emu_call call;
    while (emu_read(EMU_SOCKET_FD, &call, sizeof call)) {
        if (call.scalars == EMU_SCALARS_CLOSE)
            finish_call(skel(0, EMU_SCALARS_CLOSE, &args[2]));
        else
            serve_call(skel, args[2].handle, &call);
    }
    emu_exit(0);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for it.
_Noreturn void _start(void);

void _start(void) {
    static int server;
    emu_forbid_core_dumps();
    char *guard = emu_map(2 * EMU_PAGE, -1);
    need(guard && emu_protect(guard, EMU_PAGE, EMU_NO_ACCESS));
    need(emu_thread_start(serve, NULL, guard + EMU_PAGE + RPC_STACK_BYTES, &server));
    // However the host ends, and whatever the skel is doing, this read returns.
    emu_read(EMU_LIFELINE_FD, &(char){0}, 1);
    emu_exit(0);
}
