// Our options, as Qualcomm's plugin takes them.
#ifndef HL_QNN_ORT_SETTINGS_H
#define HL_QNN_ORT_SETTINGS_H

#include "src/routes/qnn/target.h"

enum { QN_MAX_SETTINGS = 24 };

// All zeros is empty.
typedef struct qn_settings {
    const char *keys[QN_MAX_SETTINGS];
    char *values[QN_MAX_SETTINGS];
    size_t count;
    bool out_of_memory;
} qn_settings;

// `key` is a literal.
__attribute__((format(printf, 3, 4))) void qn_settings_put(qn_settings *settings, const char *key,
                                                           const char *format, ...);
void qn_settings_release(qn_settings *settings);

// Checks the options against the target and each other. It needs no library.
hl_status qn_settings_check(const hl_options *options, const qn_target *target, hl_error *err);

// Those that a compiled graph depends on.
void qn_settings_of_context(qn_settings *settings, const hl_options *options,
                            const qn_target *target);

// The rest. `folder` holds QNN's libraries.
void qn_settings_of_process(qn_settings *settings, const hl_options *options,
                            const qn_target *target, const char *folder);

#endif
