#ifndef HL_HARNESS_COMPARE_H
#define HL_HARNESS_COMPARE_H

#include <stdio.h>

#include "cli/harness/layout.h"

#define HL_CASE_FAIL(err, status, ...) \
    (snprintf((err)->message, sizeof(err)->message, __VA_ARGS__), (hl_status)(status))

// Compares two images of the whole buffer, and sets the result's error and digest.
hl_status hl_case_compare(const hl_layout *layout, const uint8_t *got, const uint8_t *want,
                          hl_case_result *result, hl_error *err);

#endif
