// The samples in a folder and its subfolders.
#ifndef HL_CLI_FORMATS_FOLDER_H
#define HL_CLI_FORMATS_FOLDER_H

#include "cli/cli.h"

typedef struct hl_paths {
    char **items;
    size_t count, capacity;
} hl_paths;

void hl_paths_add(hl_paths *paths, const char *path); // It keeps a copy.
void hl_paths_free(hl_paths *paths);

bool hl_is_folder(const char *path);

// Adds the images, .npy and .npz files, sorted by the bytes of their paths, and passes over hidden
// and other files. A folder with no samples is an error. Gives the exit status.
int hl_list_samples(const char *folder, hl_paths *paths);

#endif
