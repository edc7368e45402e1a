#include "tests/helpers/failing_malloc.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

// The library allocates only on its caller's thread.
static uint64_t countdown, failures;
static bool is_lasting;

void fail_allocation(uint64_t nth, bool lasting) {
    countdown = nth;
    is_lasting = lasting;
}

uint64_t failed_allocations(void) {
    return failures;
}

static bool fails(void) {
    if (countdown != 1) {
        countdown -= countdown > 0;
        return false;
    }
    countdown = is_lasting;
    failures++;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names.
#define WRAP(result, failure, name, parameters, arguments)  \
    result __real_##name parameters;                        \
    result __wrap_##name parameters;                        \
    result __wrap_##name parameters {                       \
        return fails() ? failure : __real_##name arguments; \
    }

WRAP(void *, NULL, malloc, (size_t bytes), (bytes))
WRAP(void *, NULL, calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(void *, NULL, realloc, (void *old, size_t bytes), (old, bytes))
WRAP(void *, NULL, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(char *, NULL, strdup, (const char *text), (text))
WRAP(char *, NULL, strndup, (const char *text, size_t most), (text, most))
WRAP(FILE *, NULL, open_memstream, (char **text, size_t *bytes), (text, bytes))
WRAP(int, EAGAIN, pthread_create,
     (pthread_t * id, const pthread_attr_t *attributes, void *(*run)(void *), void *argument),
     (id, attributes, run, argument))

int __wrap_asprintf(char **out_text, const char *format, ...);
int __wrap_asprintf(char **out_text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = fails() ? -1 : vasprintf(out_text, format, arguments);
    va_end(arguments);
    return length;
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
