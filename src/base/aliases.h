// The option names of Qualcomm's ONNX Runtime provider and of its ExecuTorch backend. Each stands
// for one of ours, or is refused with a reason.
#ifndef HL_BASE_ALIASES_H
#define HL_BASE_ALIASES_H

#include "src/base/options.h"

// The option that `name` is just another name for, or HL_OPTION_COUNT.
hl_option hl_alias_option(const char *name);

// Whether hl_alias_set takes the name.
bool hl_is_alias(const char *name);
hl_status hl_alias_set(hl_options *options, const char *name, const char *value, hl_error *err);

// Refuses the values that Qualcomm's tools have for an option, and hexlift cannot honour.
hl_status hl_check_honoured(hl_option option, const char *value, hl_error *err);

#endif
