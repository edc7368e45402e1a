#include "src/base/cache_folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/files.h"

hl_status hl_cache_folder(char out[PATH_MAX], const char *cache_dir, const char *tail,
                          hl_error *err) {
    const char *xdg = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char folder[PATH_MAX + 1]; // So that a path that is cut short is still too long.
    if (*cache_dir)
        snprintf(folder, sizeof folder, "%s%s", cache_dir, tail);
    else if (xdg && *xdg)
        snprintf(folder, sizeof folder, "%s/hexlift%s", xdg, tail);
    else if (home && *home)
        snprintf(folder, sizeof folder, "%s/.cache/hexlift%s", home, tail);
    else
        return hl_fail(err, HL_UNAVAILABLE,
                       "there is no cache folder, as HOME is unset; " HL_CACHE_FIX);
    const int error = hl_absolute_path(out, folder);
    if (error != 0)
        return hl_fail(err, HL_UNAVAILABLE, "cannot use the cache folder %.500s: %s; " HL_CACHE_FIX,
                       folder, strerror(error));
    return HL_OK;
}
