// The whole of a user's file, in memory.
#ifndef HL_CLI_FORMATS_FILE_H
#define HL_CLI_FORMATS_FILE_H

#include "cli/cli.h"

enum { HL_MAX_FILE_BYTES = 1 << 30 };

typedef struct hl_file {
    const char *path; // Borrowed, for messages.
    char *data;       // It has an extra NUL at the end. Release it with free.
    size_t bytes;
} hl_file;

// Reads a file or a pipe of at most 1 GiB. Gives the exit status.
int hl_file_read(const char *path, hl_file *out_file);

typedef struct hl_file_start {
    char bytes[16];
} hl_file_start;

// Just enough to know a file by, in `start`. It is empty if the file cannot be read, or is a pipe,
// which could not be read again.
hl_file hl_file_peek(const char *path, hl_file_start *start);

bool hl_file_starts_with(const hl_file *file, const char *signature);

#endif
