// What the ONNX Runtime and LiteRT front ends use: errors and arenas. Shared names begin with fe_.
#ifndef HL_COMMON_SUPPORT_H
#define HL_COMMON_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hexlift/error.h"

#define FE_COUNT(array) (sizeof(array) / sizeof *(array))

__attribute__((format(printf, 2, 3))) void fe_error_set(hl_error *err, const char *format, ...);

// Sets the message and gives `status`. It is a macro so that analysers can see the result.
#define fe_error(err, status, ...) (fe_error_set(err, __VA_ARGS__), (hl_status)(status))
#define fe_no_memory(err) \
    fe_error(err, HL_NO_MEMORY, "the host is out of memory; free some, or use a smaller model")

#define FE_TRY(call)                            \
    do {                                        \
        const hl_status fe_try_status = (call); \
        if (fe_try_status != HL_OK)             \
            return fe_try_status;               \
    } while (0)

// Memory that is released all at once. All zeros is an empty arena.
typedef struct fe_arena {
    struct fe_block *blocks;
} fe_arena;

// Gives zeros. NULL only ever means failure.
void *fe_arena_take(fe_arena *arena, size_t count, size_t item_bytes);
char *fe_arena_text(fe_arena *arena, const char *text);
void fe_arena_release(fe_arena *arena);

static inline int64_t fe_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t fe_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t fe_limit(int64_t value, int64_t low, int64_t high) {
    return fe_min(fe_max(value, low), high);
}

// For a count of 0 or more, and a step of 1 or more.
static inline int64_t fe_divide_up(int64_t count, int64_t step) {
    return count / step + (count % step != 0);
}

#endif
