// The option table's rows, and their values as the library reads them.
#ifndef HL_BASE_OPTIONS_H
#define HL_BASE_OPTIONS_H

#include "hexlift/options.h"

typedef enum hl_option {
    HL_OPTION_ROUTE,
    HL_OPTION_SOC,
    HL_OPTION_THREADS,
    HL_OPTION_STRICT,
    HL_OPTION_REPORT,
    HL_OPTION_CACHE_DIR,
    HL_OPTION_PERFORMANCE_MODE,
    HL_OPTION_TIMEOUT,
    HL_OPTION_LOG_LEVEL,
    HL_OPTION_DUMP_DIR,
    HL_OPTION_QNN_DIR,
    HL_OPTION_FALLBACK,
    HL_OPTION_QNN_GRAPH,
    HL_OPTION_MHA2SHA,
    HL_OPTION_BACKEND,
    HL_OPTION_PRECISION,
    HL_OPTION_CACHE_LIMIT,
    HL_OPTION_QNN_JSON_DIR,
    HL_OPTION_COUNT,
} hl_option;

// Returns HL_OPTION_COUNT for an unknown name.
hl_option hl_option_named(const char *name);

hl_status hl_options_clone(const hl_options *options, hl_options **out_options, hl_error *err);

const char *hl_option_text(const hl_options *options, hl_option option);

// A number's value, a switch's 0 or 1, or a choice's position in its list.
int hl_option_number(const hl_options *options, hl_option option);

// Cuts white space from both ends of `text`, in place.
char *hl_trim(char *text);

#endif
