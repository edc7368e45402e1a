// What the variables for tests ask the emulator to get wrong, or to be short of.
#ifndef EMU_FAULTS_H
#define EMU_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

// Counts an occasion for a fault of this kind, and gives whether HEXEMU_FAULT asks for it now.
bool emu_fault_strikes(const char *kind);

// A variable's number of bytes, or UINT64_MAX if it has none.
uint64_t emu_limit(const char *variable);

#endif
