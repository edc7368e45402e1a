// The option table's rows, and their values as the library reads them.
#ifndef HL_BASE_OPTIONS_H
#define HL_BASE_OPTIONS_H

#include <stdbool.h>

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
    HL_OPTION_VTCM_MB,
    HL_OPTION_OPTIMIZATION_LEVEL,
    HL_OPTION_PREPARE,
    HL_OPTION_GRAPH_SPLITTING,
    HL_OPTION_SPILL_FILL,
    HL_OPTION_WEIGHT_SHARING,
    HL_OPTION_SHARED_BUFFERS,
    HL_OPTION_EXTENDED_UDMA,
    HL_OPTION_OP_PACKAGES,
    HL_OPTION_CONTEXT_PRIORITY,
    HL_OPTION_RPC_CONTROL_LATENCY,
    HL_OPTION_DEVICE_ID,
    HL_OPTION_PROFILING,
    HL_OPTION_PROFILING_FILE,
    HL_OPTION_SAVER_DIR,
    HL_OPTION_DLC_DIR,
    HL_OPTION_COUNT,
} hl_option;

// Returns HL_OPTION_COUNT for an unknown name, and for an alias that is more than a name.
hl_option hl_option_named(const char *name);

hl_status hl_options_clone(const hl_options *options, hl_options **out_options, hl_error *err);
bool hl_options_equal(const hl_options *a, const hl_options *b);

const char *hl_option_text(const hl_options *options, hl_option option);

// A number's value, a switch's 0 or 1, or a choice's position in its list.
int hl_option_number(const hl_options *options, hl_option option);

// The position of a choice, which must be one, in its list.
int hl_option_position(hl_option option, const char *choice);

bool hl_option_is(const hl_options *options, hl_option option, const char *value);

// Checks a value, and makes a copy of it in its usual spelling, which the caller frees.
hl_status hl_option_check(hl_option option, const char *typed, char **out_text, hl_error *err);

// Warns of each option that is off its default, and means nothing to the route that has opened.
void hl_options_warn_unused(const hl_options *options, const char *route);

// A switch is on at the odd positions.
#define HL_SWITCH_WORDS "false|true|0|1|no|yes|off|on"

// The position of a word, as a user may type it, among choices with "|" between them. Else -1.
int hl_find_choice(const char *choices, const char *typed);

// Cuts white space from both ends of `text`, in place.
char *hl_trim(char *text);
// The length of the white space character that starts the text, or 0 if there is none.
size_t hl_space_bytes(const char *text);

#endif
