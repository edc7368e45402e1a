#include "src/base/log.h"

#include <stdio.h>

#ifdef __ANDROID__
#include <syslog.h>
#endif

void hl_log_list(int limit, hl_log_level level, const char *format, va_list arguments) {
    if ((int)level > limit)
        return;
    char line[sizeof(hl_error) + 256];
    vsnprintf(line, sizeof line, format, arguments);
    const char *kind = level == HL_LOG_ERROR     ? "error: "
                       : level == HL_LOG_WARNING ? "warning: "
                                                 : "";
    fprintf(stderr, "hexlift: %s%s\n", kind, line);
#ifdef __ANDROID__
    // An app's standard error is thrown away. This reaches logcat, and needs no other library.
    syslog(*kind ? LOG_WARNING : LOG_INFO, "hexlift: %s%s", kind, line);
#endif
}

void hl_log(int limit, hl_log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    hl_log_list(limit, level, format, arguments);
    va_end(arguments);
}
