// What `inspect` says of a file. It is made as JSON, and printed from that.
#ifndef HL_CLI_INSPECT_DESCRIPTION_H
#define HL_CLI_INSPECT_DESCRIPTION_H

#include "cli/cli.h"

json_t *hl_describe_needs(const char *path, const hl_needs *needs);
// Adds its inputs and outputs.
void hl_describe_bundle(json_t *description, const hl_bundle *bundle);

void hl_print_description(const json_t *description);

#endif
