#include "frontends/onnxruntime/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const OrtApi *ort;

struct ox_block {
    struct ox_block *next;
    max_align_t data[];
};

void ox_error_set(hl_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
}

hl_status ox_from_ort(OrtStatus *status, hl_error *err) {
    if (!status)
        return HL_OK;
    ox_error_set(err, "%s", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return HL_INVALID;
}

// Never ORT_EP_FAIL, on which ONNX Runtime's Python package moves the whole session to the CPU.
OrtStatus *ox_to_ort(hl_status status, const hl_error *err) {
    if (status == HL_OK)
        return NULL;
    char message[sizeof err->message + 16];
    snprintf(message, sizeof message, "hexlift: %s", err->message);
    return ort->CreateStatus(status == HL_INVALID ? ORT_INVALID_ARGUMENT : ORT_FAIL, message);
}

static OrtStatus *create_no_state(OrtNodeComputeInfo *base, OrtNodeComputeContext *context,
                                  void **out_state) {
    *out_state = NULL;
    return NULL;
}

static void release_no_state(OrtNodeComputeInfo *base, void *state) {}

OrtNodeComputeInfo ox_stateless(ox_compute_fn *compute) {
    return (OrtNodeComputeInfo){ORT_API_VERSION, create_no_state, compute, release_no_state};
}

void *ox_arena_take(ox_arena *arena, size_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2)
        return NULL;
    struct ox_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

char *ox_arena_text(ox_arena *arena, const char *text) {
    const size_t bytes = strlen(text) + 1;
    char *copy = ox_arena_take(arena, bytes, 1);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

void ox_arena_release(ox_arena *arena) {
    while (arena->blocks) {
        struct ox_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}
