#ifndef EMU_RPCMEM_H
#define EMU_RPCMEM_H

#include "emulator/cdsprpc.h"

// The size of the buffer with this descriptor, if fastrpc_mmap has offered it to the DSP; else 0.
uint32_t emu_offered_bytes(int fd);

// Adds the shared and the offered bytes.
void emu_count_buffers(emu_usage *usage);

#endif
