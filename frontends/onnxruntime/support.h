// What all of the provider uses: errors, arenas, and ONNX Runtime's functions. Its own names begin
// with ox_, for ONNX.
#ifndef HL_ONNXRUNTIME_SUPPORT_H
#define HL_ONNXRUNTIME_SUPPORT_H

#include <onnxruntime_c_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hexlift/error.h"

#define OX_COUNT(array) (sizeof(array) / sizeof *(array))

// Set when the library is registered.
extern const OrtApi *ort;

__attribute__((format(printf, 2, 3))) void ox_error_set(hl_error *err, const char *format, ...);

// Sets the message and gives `status`. It is a macro so that analysers can see the result.
#define ox_error(err, status, ...) (ox_error_set(err, __VA_ARGS__), (hl_status)(status))
#define ox_no_memory(err) \
    ox_error(err, HL_NO_MEMORY, "the host is out of memory; free some, or use a smaller model")

// Releases `status`.
hl_status ox_from_ort(OrtStatus *status, hl_error *err);
OrtStatus *ox_to_ort(hl_status status, const hl_error *err);

#define OX_TRY(call)                            \
    do {                                        \
        const hl_status ox_try_status = (call); \
        if (ox_try_status != HL_OK)             \
            return ox_try_status;               \
    } while (0)
#define OX_TRY_ORT(call, err) OX_TRY(ox_from_ort(call, err))

// How ONNX Runtime runs a partition that keeps all of its state itself.
typedef OrtStatus *ox_compute_fn(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context);
OrtNodeComputeInfo ox_stateless(ox_compute_fn *compute);

// Memory that is released all at once. All zeros is an empty arena.
typedef struct ox_arena {
    struct ox_block *blocks;
} ox_arena;

// Gives zeros. NULL only ever means failure.
void *ox_arena_take(ox_arena *arena, size_t count, size_t item_bytes);
char *ox_arena_text(ox_arena *arena, const char *text);
void ox_arena_release(ox_arena *arena);

static inline int64_t ox_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ox_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ox_limit(int64_t value, int64_t low, int64_t high) {
    return ox_min(ox_max(value, low), high);
}

// For a count of 0 or more, and a step of 1 or more.
static inline int64_t ox_divide_up(int64_t count, int64_t step) {
    return count / step + (count % step != 0);
}

#endif
