// A QEMU process that runs the loader.
#ifndef EMU_GUEST_H
#define EMU_GUEST_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "emulator/cdsprpc.h"
#include "emulator/protocol.h"

typedef struct emu_programs {
    char qemu[PATH_MAX];
    char loader[PATH_MAX];
} emu_programs;

typedef struct emu_guest {
    pid_t pid; // 0 once it has been ended.
    int socket;
    int lifeline;
    emu_holdings holdings; // As of its last answer.
} emu_guest;

// Returns false, and the cause and the fix in `why`, if either program is missing.
bool emu_find_programs(emu_programs *programs, char *why, size_t why_bytes);

// Returns false if the process could not be made, and then there is nothing to release.
bool emu_guest_spawn(emu_guest *guest, const emu_programs *programs);

// These return a FastRPC result.
int emu_guest_boot(emu_guest *guest, const emu_boot *boot);
int emu_guest_call(emu_guest *guest, uint32_t scalars, uint32_t fault, const remote_arg *args);

// Ends the process. A call that another thread has in progress then fails.
void emu_guest_kill(emu_guest *guest);
// Closes this process's descriptors, and leaves the guest to whoever else has them.
void emu_guest_abandon(const emu_guest *guest);
// Ends the process and closes its descriptors. No call may be in progress.
void emu_guest_release(emu_guest *guest);

#endif
