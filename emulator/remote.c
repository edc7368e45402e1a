// FastRPC's handles and controls. Each handle has a QEMU process of its own.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "emulator/faults.h"
#include "emulator/guest.h"
#include "emulator/rpcmem.h"

enum { MAX_HANDLES = 32 };
enum { SESSION_UNSIGNED_PD = 2, SESSION_CLOSE = 7 };
enum { HANDLE_LATENCY = 1, HANDLE_DSP_INFO = 2 };
enum {
    INFO_UNSIGNED_PD = 1,
    INFO_HVX_UNITS = 3,
    INFO_VTCM_PAGE = 4,
    INFO_VTCM_PAGES = 5,
    INFO_VERSION = 6
};

typedef struct handle_slot {
    bool open;
    pthread_mutex_t calling;
    emu_guest guest;
} handle_slot;

static struct {
    pthread_mutex_t lock;
    uint32_t hexagon_version, hvx_contexts, vtcm_bytes;
    bool unsigned_pd;
    handle_slot slots[MAX_HANDLES];
} state = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .hexagon_version = 79,
           .hvx_contexts = 6,
           .vtcm_bytes = 8 << 20};

int hexlift_emulator_play(uint32_t hexagon_version, uint32_t hvx_contexts, uint32_t vtcm_bytes,
                          char *why, size_t why_bytes) {
    emu_programs programs;
    if (!emu_find_programs(&programs, why, why_bytes))
        return EMU_NO_DEVICE;
    pthread_mutex_lock(&state.lock);
    state.hexagon_version = hexagon_version;
    state.hvx_contexts = hvx_contexts;
    state.vtcm_bytes = vtcm_bytes;
    pthread_mutex_unlock(&state.lock);
    return EMU_OK;
}

// A forked child must not keep the emulators alive after their host. It has no other thread.
static void let_go_in_child(void) {
    for (int i = 0; i < MAX_HANDLES; i++) {
        if (state.slots[i].open)
            emu_guest_abandon(&state.slots[i].guest);
        state.slots[i].open = false;
    }
    pthread_mutex_init(&state.lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, let_go_in_child);
}

__attribute__((destructor)) static void kill_all(void) {
    pthread_mutex_lock(&state.lock);
    for (int i = 0; i < MAX_HANDLES; i++)
        if (state.slots[i].open)
            emu_guest_kill(&state.slots[i].guest);
    pthread_mutex_unlock(&state.lock);
}

int remote_session_control(uint32_t request, void *data, uint32_t bytes) {
    const int *fields = data;
    if (request != SESSION_CLOSE && request != SESSION_UNSIGNED_PD)
        return EMU_UNSUPPORTED;
    if (bytes < sizeof *fields || fields[0] != EMU_CDSP_DOMAIN)
        return EMU_BAD_PARAMETER;
    if (request == SESSION_CLOSE) {
        kill_all();
        return EMU_OK;
    }
    if (bytes != 2 * sizeof *fields)
        return EMU_UNSUPPORTED;
    pthread_mutex_lock(&state.lock);
    state.unsigned_pd = fields[1] != 0;
    pthread_mutex_unlock(&state.lock);
    return EMU_OK;
}

int remote_handle_control(uint32_t request, void *data, uint32_t bytes) {
    uint32_t *fields = data;
    if (request != HANDLE_DSP_INFO || bytes != 3 * sizeof *fields || fields[0] != EMU_CDSP_DOMAIN)
        return EMU_UNSUPPORTED;
    pthread_mutex_lock(&state.lock);
    const uint32_t info[] = {
        [INFO_UNSIGNED_PD] = 1,
        [INFO_HVX_UNITS] = state.hvx_contexts,
        [INFO_VTCM_PAGE] = state.vtcm_bytes,
        [INFO_VTCM_PAGES] = 1,
        [INFO_VERSION] = 0x8c00 | state.hexagon_version / 10 << 4 | state.hexagon_version % 10,
    };
    pthread_mutex_unlock(&state.lock);
    fields[2] = fields[1] < sizeof info / sizeof *info ? info[fields[1]] : 0;
    return EMU_OK;
}

int remote_handle64_control(uint64_t handle, uint32_t request, void *data, uint32_t bytes) {
    (void)handle, (void)data;
    return request == HANDLE_LATENCY && bytes == 2 * sizeof(uint32_t) ? EMU_OK : EMU_UNSUPPORTED;
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

// Finds the skel as the real driver does: in a list of folders that semicolons separate.
static bool find_skel(emu_boot *boot, const char *name) {
    const char *folder = getenv("DSP_LIBRARY_PATH");
    for (folder = folder ? folder : getenv("ADSP_LIBRARY_PATH"); folder && *folder;
         folder += strspn(folder, ";")) {
        const int length = (int)strcspn(folder, ";");
        for (int i = 0; i < 2; i++) {
            snprintf(boot->skel_path, sizeof boot->skel_path, "%.*s/%s%s", length, folder,
                     i == 0 ? "cdsp/" : "", name);
            if (access(boot->skel_path, R_OK) == 0)
                return true;
        }
        folder += length;
    }
    return false;
}

// Needs the lock.
static int spawn_slot(const emu_programs *programs, emu_boot *boot, uint64_t *out_handle) {
    if (!state.unsigned_pd) // No skel that is built here has Qualcomm's signature.
        return EMU_SKEL_NOT_LOADED;
    boot->hexagon_version = state.hexagon_version;
    boot->hvx_contexts = state.hvx_contexts;
    for (uint64_t i = 0; i < MAX_HANDLES; i++) {
        handle_slot *slot = &state.slots[i];
        if (slot->open)
            continue;
        if (!emu_guest_spawn(&slot->guest, programs))
            return EMU_NO_DEVICE;
        pthread_mutex_init(&slot->calling, NULL);
        slot->open = true;
        *out_handle = i + 1;
        return EMU_OK;
    }
    return EMU_NO_MEMORY;
}

static handle_slot *find_slot(uint64_t handle) {
    pthread_mutex_lock(&state.lock);
    handle_slot *slot =
        handle - 1 < MAX_HANDLES && state.slots[handle - 1].open ? &state.slots[handle - 1] : NULL;
    pthread_mutex_unlock(&state.lock);
    return slot;
}

static void release_slot(handle_slot *slot) {
    pthread_mutex_lock(&state.lock);
    emu_guest_release(&slot->guest);
    pthread_mutex_destroy(&slot->calling);
    slot->open = false;
    pthread_mutex_unlock(&state.lock);
}

int remote_handle64_open(const char *uri, uint64_t *out_handle) {
    const uint64_t space = emu_limit("HEXEMU_ADDRESS_SPACE");
    emu_boot boot = {.strict_cache = is_set("HEXEMU_STRICT_CACHE"),
                     .trace = is_set("HEXEMU_TRACE"),
                     .address_space = space < UINT32_MAX ? (uint32_t)space : UINT32_MAX,
                     .fault = emu_fault_strikes("full") ? EMU_FAULT_FULL : EMU_NO_FAULT};
    emu_programs programs;
    char name[256];
    if (sscanf(uri, "file:///%255[^?]?%127[^&]", name, boot.entry) != 2 ||
        !strstr(uri, "&_dom=cdsp") ||
        snprintf(boot.uri, sizeof boot.uri, "%s", uri) >= (int)sizeof boot.uri)
        return EMU_BAD_PARAMETER;
    if (!emu_find_programs(&programs, NULL, 0))
        return EMU_NO_DEVICE;
    if (!find_skel(&boot, name))
        return EMU_SKEL_NOT_LOADED;
    if (emu_fault_strikes("error"))
        return EMU_FAILED;

    pthread_mutex_lock(&state.lock);
    int result = spawn_slot(&programs, &boot, out_handle);
    pthread_mutex_unlock(&state.lock);
    if (result != EMU_OK)
        return result;
    handle_slot *slot = find_slot(*out_handle);
    result = emu_guest_boot(&slot->guest, &boot);
    if (result != EMU_OK)
        release_slot(slot);
    return result;
}

static uint32_t next_fault(void) {
    return emu_fault_strikes("hang")   ? EMU_FAULT_HANG
           : emu_fault_strikes("die")  ? EMU_FAULT_DIE
           : emu_fault_strikes("full") ? EMU_FAULT_FULL
                                       : EMU_NO_FAULT;
}

static int call_slot(handle_slot *slot, uint32_t scalars, uint32_t fault, const remote_arg *args) {
    pthread_mutex_lock(&slot->calling);
    const int result = emu_guest_call(&slot->guest, scalars, fault, args);
    pthread_mutex_unlock(&slot->calling);
    return result;
}

int remote_handle64_invoke(uint64_t handle, uint32_t scalars, remote_arg *args) {
    handle_slot *slot = find_slot(handle);
    if (!slot || (scalars & 0xff) != 0) // Handles as arguments are not emulated.
        return EMU_BAD_PARAMETER;
    return emu_fault_strikes("error") ? EMU_FAILED : call_slot(slot, scalars, next_fault(), args);
}

int remote_handle64_close(uint64_t handle) {
    handle_slot *slot = find_slot(handle);
    if (!slot)
        return EMU_BAD_PARAMETER;
    const int result = call_slot(slot, EMU_SCALARS_CLOSE, EMU_NO_FAULT, NULL);
    release_slot(slot);
    return result;
}

void hexlift_emulator_usage(emu_usage *out_usage) {
    *out_usage = (emu_usage){0};
    emu_count_buffers(out_usage);
    pthread_mutex_lock(&state.lock);
    for (const handle_slot *slot = state.slots; slot < state.slots + MAX_HANDLES; slot++) {
        if (!slot->open)
            continue;
        out_usage->handles++;
        out_usage->heap_bytes += slot->guest.holdings.heap;
        out_usage->mapped_bytes += slot->guest.holdings.mapped;
        out_usage->mapping_traffic += slot->guest.holdings.ever_mapped;
    }
    pthread_mutex_unlock(&state.lock);
}
