#include "frontends/common/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct fe_block {
    struct fe_block *next;
    max_align_t data[];
};

void fe_error_set(hl_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
}

void *fe_arena_take(fe_arena *arena, size_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2)
        return NULL;
    struct fe_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

char *fe_arena_text(fe_arena *arena, const char *text) {
    const size_t bytes = strlen(text) + 1;
    char *copy = fe_arena_take(arena, bytes, 1);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

void fe_arena_release(fe_arena *arena) {
    while (arena->blocks) {
        struct fe_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}
