// Each function that gives an int gives 0 or an errno value.
#ifndef HL_BASE_FILES_H
#define HL_BASE_FILES_H

#include <limits.h>
#include <stddef.h>

// Reads a file of at most `limit` bytes, else gives EFBIG. The caller frees *out_data, which ends
// with an extra NUL.
int hl_read_file(const char *path, size_t limit, char **out_data, size_t *out_bytes);

int hl_write_all(int fd, const void *data, size_t bytes);

// Replaces a file whole or not at all. A device, a pipe or a link, such as /dev/stderr, is just
// written.
int hl_write_file(const char *path, const void *data, size_t bytes);

// Gives the file that a link leads to, so that it can be replaced whole. Else it gives `path`.
const char *hl_follow_links(const char *path, char target[PATH_MAX]);

// Whether hl_write_file would be allowed. It changes nothing.
int hl_probe_file(const char *path);

// Makes a folder and its parents, for this user alone.
int hl_make_folders(const char *path);

// Puts the current folder before a relative path, which then survives a change of folder.
int hl_absolute_path(char out[PATH_MAX], const char *path);

#endif
