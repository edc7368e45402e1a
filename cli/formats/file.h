// The whole of a user's file, in memory.
#ifndef HL_CLI_FORMATS_FILE_H
#define HL_CLI_FORMATS_FILE_H

#include "cli/cli.h"

typedef struct hl_file {
    const char *path; // Borrowed, for messages.
    char *data;       // It has an extra NUL at the end. Release it with free.
    size_t bytes;
} hl_file;

// Reads a file or a pipe of at most 1 GiB. Gives the exit status.
int hl_file_read(const char *path, hl_file *out_file);

bool hl_file_starts_with(const hl_file *file, const char *signature);

#endif
