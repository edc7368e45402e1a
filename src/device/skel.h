// The DSP's library. It is embedded here, and written to the cache folder for the driver to load.
#ifndef HL_DEVICE_SKEL_H
#define HL_DEVICE_SKEL_H

#include <limits.h>
#include <stdbool.h>

#include "hexlift/error.h"

typedef struct hl_skel {
    char folder[PATH_MAX];
    char name[64]; // It holds a hash of the contents, so no other release can be loaded by mistake.
} hl_skel;

// An empty `cache_dir` means the user's cache folder.
hl_status hl_skel_locate(hl_skel *skel, const char *cache_dir, hl_error *err);

// Puts a folder first on the DSP's search path, unless it is there already.
hl_status hl_dsp_path_add(const char *folder, hl_error *err);

// The variable that the driver takes the search path from.
const char *hl_dsp_path_variable(void);

// The file that the driver would load for a name. Its default folders, which come last, are left
// out.
bool hl_dsp_path_find(const char *name, char out[PATH_MAX]);

// Fails if `folder` has the file, but the driver would load another build of it from elsewhere.
hl_status hl_dsp_path_check(const char *folder, const char *name, hl_error *err);

// Writes the file unless it is there and whole, and puts its folder first on the DSP's search path.
// That must happen before the driver is loaded.
hl_status hl_skel_install(const hl_skel *skel, hl_error *err);

#endif
