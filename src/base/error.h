#ifndef HL_BASE_ERROR_H
#define HL_BASE_ERROR_H

#include "hexlift/error.h"

__attribute__((format(printf, 2, 3))) void hl_error_set(hl_error *err, const char *format, ...);

// Puts what was being done in front of the message.
__attribute__((format(printf, 2, 3))) void hl_error_prefix(hl_error *err, const char *format, ...);

// Sets the message and gives `status`. It is a macro so that analysers can see the result.
#define hl_fail(err, status, ...) (hl_error_set(err, __VA_ARGS__), (hl_status)(status))

#define hl_fail_memory(err) \
    hl_fail(err, HL_NO_MEMORY, "the host is out of memory; free some, or use a smaller model")

#define HL_TRY(call)                            \
    do {                                        \
        const hl_status hl_try_status = (call); \
        if (hl_try_status != HL_OK)             \
            return hl_try_status;               \
    } while (0)

#endif
