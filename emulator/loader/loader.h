// The loader stands in for the DSP's operating system: it loads a skel, gives it the imports that
// real firmware has, and serves its calls.
#ifndef EMU_LOADER_H
#define EMU_LOADER_H

#include "emulator/loader/linux.h"
#include "emulator/protocol.h"

extern emu_boot emu_settings; // Set once, before the skel is loaded.
extern bool emu_is_full;      // During a call that suffers EMU_FAULT_FULL.
extern emu_holdings emu_held;

// Loads a skel and returns the address of `entry`, or says why not and returns 0.
uintptr_t emu_load_skel(const char *path, const char *entry);

// The address of a firmware export, or 0.
uintptr_t emu_find_import(const char *name);

// The loader's own memory, aligned to a page.
void *emu_allocate(size_t bytes);
void emu_release(void *memory, size_t bytes);

// The firmware's memory calls.
void *emu_memalign(size_t alignment, size_t bytes);
void emu_free(void *memory);
void *emu_hap_mmap(void *at, size_t bytes, int access, int flags, int host_fd, long offset);
int emu_hap_munmap(void *address, size_t bytes);
int emu_cache_clean(uint32_t address, uint32_t bytes, int operation, int cache);

#endif
