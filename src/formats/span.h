// Bytes of someone else's file. Nothing in this folder allocates, or needs more than libc, so the
// library, the commands and the plugins can each compile it in.
#ifndef HL_FORMATS_SPAN_H
#define HL_FORMATS_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct hl_span {
    const uint8_t *data; // NULL if there is no such part, and then `bytes` is 0.
    size_t bytes;
} hl_span;

static inline hl_span hl_span_part(hl_span whole, uint64_t at, uint64_t bytes) {
    const bool fits = whole.data && at <= whole.bytes && bytes <= whole.bytes - at;
    return fits ? (hl_span){whole.data + at, (size_t)bytes} : (hl_span){0};
}

static inline hl_span hl_span_from(hl_span whole, uint64_t at) {
    return hl_span_part(whole, at, whole.bytes - at);
}

// A little-endian number of up to 8 bytes, at any alignment. It is 0 if it is not all there.
static inline uint64_t hl_span_number(hl_span span, uint64_t at, size_t bytes) {
    const hl_span field = hl_span_part(span, at, bytes);
    uint64_t number = 0;
    for (size_t i = field.bytes; i-- > 0;)
        number = number << 8 | field.data[i];
    return number;
}

static inline bool hl_span_has(hl_span span, uint64_t at, const char *text) {
    const hl_span field = hl_span_part(span, at, strlen(text));
    return field.data && memcmp(field.data, text, field.bytes) == 0;
}

static inline bool hl_span_is(hl_span span, const char *text) {
    return span.bytes == strlen(text) && hl_span_has(span, 0, text);
}

#endif
