// The folder that holds the DSP's library and compiled graphs.
#ifndef HL_BASE_CACHE_FOLDER_H
#define HL_BASE_CACHE_FOLDER_H

#include <limits.h>

#include "hexlift/error.h"

#define HL_CACHE_FIX "set cache_dir (HEXLIFT_CACHE_DIR) to a folder that this user can write"

// Its absolute path, with `tail` after it. An empty `cache_dir` means the user's cache folder.
// Nothing is made.
hl_status hl_cache_folder(char out[PATH_MAX], const char *cache_dir, const char *tail,
                          hl_error *err);

#endif
