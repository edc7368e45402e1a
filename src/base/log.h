#ifndef HL_BASE_LOG_H
#define HL_BASE_LOG_H

#include <stdarg.h>

#include "hexlift/backend.h"

// Writes a line to standard error if `level` is within `limit`, the option `log_level`.
__attribute__((format(printf, 3, 4))) void hl_log(int limit, hl_log_level level, const char *format,
                                                  ...);
__attribute__((format(printf, 3, 0))) void hl_log_list(int limit, hl_log_level level,
                                                       const char *format, va_list arguments);

#endif
