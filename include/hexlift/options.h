// Options. Each is a flag (--cache-dir), a variable (HEXLIFT_CACHE_DIR) and a line in hexlift.cfg
// (cache_dir = ...). Letter case and spaces around names and values do not matter.
#ifndef HEXLIFT_OPTIONS_H
#define HEXLIFT_OPTIONS_H

#include <stddef.h>

#include "hexlift/error.h"

typedef struct hl_options hl_options;

// Every option starts at its default.
HL_API hl_status hl_options_create(hl_options **out_options, hl_error *err);
HL_API void hl_options_destroy(hl_options *options); // Accepts NULL.

// An empty value restores the default. On failure the option is unchanged.
HL_API hl_status hl_options_set(hl_options *options, const char *name, const char *value,
                                hl_error *err);

// The value in its usual spelling, valid until the option is set again. NULL for an unknown name.
HL_API const char *hl_options_get(const hl_options *options, const char *name);

// Reads a configuration file, then the HEXLIFT_ variables, which win. The file is `path`; if that
// is NULL, the one that HEXLIFT_CONFIG names; if that is unset, ./hexlift.cfg if there is one.
// It reports the first bad setting, but applies all good ones, so `strict` still counts.
HL_API hl_status hl_options_load(hl_options *options, const char *path, hl_error *err);

typedef struct hl_option_info {
    const char *name;
    const char *values; // The choices, with "|" between them, or a word such as "FILE".
    const char *default_value;
    const char *help;
} hl_option_info;

// Lists the options. Returns NULL past the last one.
HL_API const hl_option_info *hl_option_at(size_t index);

#endif
