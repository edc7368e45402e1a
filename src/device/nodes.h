// The files in /dev through which the FastRPC driver reaches the DSP and shared memory.
#ifndef HL_DEVICE_NODES_H
#define HL_DEVICE_NODES_H

#include "hexlift/error.h"

// The first of the DSP's nodes that exists, or NULL.
const char *hl_dsp_node(void);

// Checks that this process may open them. *out_node is then the one that leads to the DSP, or NULL
// on Android, where a system service opens it for the driver.
hl_status hl_nodes_check(const char **out_node, hl_error *err);

#endif
