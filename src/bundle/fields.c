#include "src/bundle/fields.h"

#include <stdarg.h>
#include <stdio.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie");

uint8_t *hl_put_room(hl_writer *w, size_t bytes) {
    w->failed = w->failed || !HL_RESERVE(w->bytes, bytes + 1);
    if (w->failed)
        return NULL;
    w->bytes.count += bytes;
    return memset(w->bytes.items + w->bytes.count - bytes, 0, bytes);
}

void hl_put_bytes(hl_writer *w, const void *data, size_t bytes) {
    w->failed = w->failed || !HL_APPEND(w->bytes, (const uint8_t *)data, bytes);
}

void hl_put_number(hl_writer *w, uint64_t number, size_t bytes) {
    hl_put_bytes(w, &number, bytes);
}

void hl_put_var(hl_writer *w, uint64_t number) {
    for (; number >= 128; number >>= 7)
        hl_put_number(w, number | 128, 1);
    hl_put_number(w, number, 1);
}

void hl_put_real(hl_writer *w, float real) {
    hl_put_bytes(w, &real, sizeof real);
}

void hl_put_text(hl_writer *w, const char *text) {
    hl_put_var(w, strlen(text));
    hl_put_bytes(w, text, strlen(text));
}

void hl_put_dims(hl_writer *w, const hl_shape *shape) {
    hl_put_number(w, shape->rank, 1);
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        hl_put_var(w, (uint64_t)shape->dims[axis]);
}

void hl_put_padding(hl_writer *w) {
    hl_put_room(w, hl_round_up(w->bytes.count, HL_FILE_ALIGNMENT) - w->bytes.count);
}

void hl_reader_fail(hl_reader *r, hl_status status, const char *format, ...) {
    if (!hl_reader_ok(r))
        return;
    r->status = status;
    va_list arguments;
    va_start(arguments, format);
    if (r->err)
        vsnprintf(r->err->message, sizeof r->err->message, format, arguments);
    va_end(arguments);
}

const uint8_t *hl_take_bytes(hl_reader *r, uint64_t bytes) {
    if (!hl_range_fits(r->at, bytes, r->bytes))
        hl_reader_fail(r, HL_INVALID, "it describes more data than it holds");
    if (!hl_reader_ok(r))
        return NULL;
    r->at += bytes;
    return r->data + r->at - bytes;
}

static uint64_t take_number(hl_reader *r, size_t bytes) {
    uint64_t number = 0;
    const uint8_t *data = hl_take_bytes(r, bytes);
    if (data)
        memcpy(&number, data, bytes);
    return number;
}

uint8_t hl_take_u8(hl_reader *r) {
    return (uint8_t)take_number(r, 1);
}

uint16_t hl_take_u16(hl_reader *r) {
    return (uint16_t)take_number(r, 2);
}

uint32_t hl_take_u32(hl_reader *r) {
    return (uint32_t)take_number(r, 4);
}

uint64_t hl_take_u64(hl_reader *r) {
    return take_number(r, 8);
}

uint32_t hl_take_var(hl_reader *r) {
    uint64_t number = 0;
    uint8_t byte = 128;
    for (int shift = 0; byte >= 128 && shift < 32; shift += 7) {
        byte = hl_take_u8(r);
        number |= (uint64_t)(byte & 127) << shift;
    }
    if (byte >= 128 || number > UINT32_MAX)
        hl_reader_fail(r, HL_INVALID, "a number has more than 32 bits");
    return hl_reader_ok(r) ? (uint32_t)number : 0;
}

float hl_take_real(hl_reader *r) {
    const uint32_t bits = hl_take_u32(r);
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

uint32_t hl_take_count(hl_reader *r, uint32_t most, const char *what) {
    const uint32_t count = hl_take_var(r);
    if (count > most)
        hl_reader_fail(r, HL_INVALID, "it has %u %s, and the limit is %u", count, what, most);
    return hl_reader_ok(r) ? count : 0;
}

uint8_t hl_take_flags(hl_reader *r, uint8_t known) {
    const uint8_t flags = hl_take_u8(r);
    if (flags & ~known)
        hl_reader_fail(r, HL_UNSUPPORTED, "it sets the unknown flags 0x%x", flags & ~known);
    return flags;
}

void hl_take_text(hl_reader *r, hl_name *out_name) {
    const uint32_t length = hl_take_var(r);
    if (length > HL_LONGEST_NAME)
        hl_reader_fail(r, HL_INVALID, "it has a name of %u bytes, and the limit is %d", length,
                       HL_LONGEST_NAME);
    const uint8_t *data = hl_take_bytes(r, length);
    if (data && memchr(data, 0, length))
        hl_reader_fail(r, HL_INVALID, "a name has a NUL in it");
    if (data)
        memcpy(out_name->text, data, length);
    out_name->text[data ? length : 0] = '\0';
}

void hl_take_dims(hl_reader *r, hl_shape *shape) {
    shape->rank = hl_take_u8(r);
    for (uint32_t axis = 0; axis < HL_MAX_RANK; axis++)
        shape->dims[axis] = axis < shape->rank ? hl_take_var(r) : 0;
    if (hl_reader_ok(r))
        r->status = hl_shape_check(shape, r->err);
    if (hl_reader_ok(r) && hl_shape_elements(shape) > HL_MOST_ELEMENTS)
        hl_reader_fail(r, HL_INVALID, "%s is past a bundle's limit of 2^31 - 1 elements",
                       hl_shape_describe(shape).text);
}

void hl_take_padding(hl_reader *r) {
    static const uint8_t zeros[HL_FILE_ALIGNMENT];
    const size_t bytes = hl_round_up(r->at, HL_FILE_ALIGNMENT) - r->at;
    const uint8_t *padding = hl_take_bytes(r, bytes);
    if (padding && memcmp(padding, zeros, bytes) != 0)
        hl_reader_fail(r, HL_INVALID, "its padding is not zeros");
}

hl_status hl_take_end(hl_reader *r) {
    if (r->at != r->bytes)
        hl_reader_fail(r, HL_INVALID, "it holds %zu bytes more than it describes",
                       r->bytes - r->at);
    return r->status;
}
