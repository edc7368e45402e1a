// A compiled graph, and running it: one FastRPC call, once the DSP has its list and its buffers,
// or one for each segment if they do not all fit in its address space.
#ifndef HL_HVX_EXECUTABLE_H
#define HL_HVX_EXECUTABLE_H

#include "src/routes/hvx/constants.h"

typedef struct hl_executable hl_executable;

typedef struct hl_hvx_device {
    hl_session session;
    hl_space space;
    hl_piece *arena; // All executables share it, as one runs at a time.
    hl_chunk *chunks;
    hl_executable *loaded[HL_WIRE_MAX_PROGRAMS]; // Each new one displaces the oldest.
    uint32_t next_slot;
    char soc[16], description[128];
} hl_hvx_device;

// As in hl_route.
hl_status hl_executable_create(hl_hvx_device *device, const hl_graph *graph,
                               hl_kernel_names *kernels, hl_executable **out_executable,
                               hl_error *err);
void hl_executable_destroy(hl_executable *executable); // Accepts NULL.
hl_status hl_executable_run(hl_executable *x, const hl_run *run, hl_error *err);

// A scheduled draft as the wire has it. The caller frees it. Returns NULL if there is no memory.
uint8_t *hl_draft_encode(const hl_draft *draft, size_t *out_bytes);

#endif
