// What a bug report must say of the build and the machine.
#ifndef HL_CLI_MACHINE_H
#define HL_CLI_MACHINE_H

#include <jansson.h>

// An object with "version", "build" and "system". It names no user and no host.
json_t *hl_describe_machine(void);

// Prints those three members on a line.
void hl_print_machine(const json_t *description);

#endif
