#include "src/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void hl_error_set(hl_error *err, const char *format, ...) {
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
}

void hl_error_prefix(hl_error *err, const char *format, ...) {
    if (!err)
        return;
    const hl_error cause = *err;
    char context[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    hl_error_set(err, "%s: %s", context, cause.message);
}
