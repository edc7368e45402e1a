// The quantiser's settings.
#ifndef HL_QUANTIZE_SETTINGS_H
#define HL_QUANTIZE_SETTINGS_H

#include "hexlift/quantize.h"

typedef enum qz_precision { QZ_A8W8, QZ_A16W8, QZ_FP16, QZ_AUTO } qz_precision;
typedef enum qz_observer { QZ_LEAST_ERROR, QZ_MIN_MAX, QZ_PERCENTILE } qz_observer;

typedef struct qz_settings {
    qz_precision precision;
    qz_observer observer;
    double percentile;
    double min_sqnr;
    bool has_min_sqnr; // The user has set it, so it binds every precision.
    float min_scale;
    bool bias_correction, error_feedback;
} qz_settings;

hl_status qz_settings_reset(qz_settings *settings, hl_error *err);
// An empty value restores the default. On failure the settings are unchanged.
hl_status qz_settings_set(qz_settings *settings, const char *name, const char *value,
                          hl_error *err);

#endif
