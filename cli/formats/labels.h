// The names of a model's classes: a UTF-8 text file with one on each line.
#ifndef HL_CLI_FORMATS_LABELS_H
#define HL_CLI_FORMATS_LABELS_H

#include "cli/cli.h"

// Gives the exit status, and on success an array of strings.
int hl_labels_read(const char *path, json_t **out_labels);

#endif
