// A table starts with the distance back to its vtable, which holds its own size, the table's size,
// and the place of each field in the table. Other offsets lead forwards, so there are no cycles.
#include "src/formats/flatbuffer.h"

enum { OFFSET_BYTES = 4, SLOT_BYTES = 2, VTABLE_HEADER_BYTES = 4 };
enum { ALLOWANCE_PER_BYTE = 8, LEAST_ALLOWANCE = 4096 };

// No field or object is at the start of a buffer, so that place means none.
enum { NOWHERE = 0 };

static bool require(hl_flatbuffer *buffer, bool condition) {
    buffer->failed |= !condition;
    return !buffer->failed;
}

static bool holds(hl_flatbuffer *buffer, uint64_t at, uint64_t bytes) {
    return require(buffer, hl_span_part(buffer->span, at, bytes).data != NULL);
}

static bool pay(hl_flatbuffer *buffer, uint64_t bytes) {
    if (require(buffer, bytes <= buffer->allowance))
        buffer->allowance -= bytes;
    return !buffer->failed;
}

static size_t follow(hl_flatbuffer *buffer, size_t at) {
    const uint64_t offset = hl_span_number(buffer->span, at, OFFSET_BYTES);
    const bool is_sound = require(buffer, offset != 0 && offset % OFFSET_BYTES == 0) &&
                          holds(buffer, at + offset, OFFSET_BYTES);
    return is_sound ? (size_t)(at + offset) : NOWHERE;
}

static hl_fb_table table_at(hl_flatbuffer *buffer, size_t at) {
    const hl_fb_table absent = {.buffer = buffer};
    if (at == NOWHERE || !pay(buffer, OFFSET_BYTES))
        return absent;
    const int32_t back = (int32_t)hl_span_number(buffer->span, at, OFFSET_BYTES);
    const uint64_t vtable = (uint64_t)((int64_t)at - back);
    if (!holds(buffer, vtable, VTABLE_HEADER_BYTES))
        return absent;
    const size_t vtable_bytes = (size_t)hl_span_number(buffer->span, vtable, SLOT_BYTES),
                 bytes = (size_t)hl_span_number(buffer->span, vtable + SLOT_BYTES, SLOT_BYTES);
    if (!require(buffer, vtable_bytes >= VTABLE_HEADER_BYTES) ||
        !holds(buffer, vtable, vtable_bytes) || !holds(buffer, at, bytes))
        return absent;
    return (hl_fb_table){.buffer = buffer,
                         .at = at,
                         .bytes = bytes,
                         .slots_at = (size_t)vtable + VTABLE_HEADER_BYTES,
                         .slot_count = (vtable_bytes - VTABLE_HEADER_BYTES) / SLOT_BYTES,
                         .exists = true};
}

hl_fb_table hl_fb_root(hl_flatbuffer *buffer, hl_span span) {
    *buffer = (hl_flatbuffer){span, LEAST_ALLOWANCE + (uint64_t)span.bytes * ALLOWANCE_PER_BYTE,
                              .failed = false};
    return table_at(buffer, follow(buffer, 0));
}

static size_t field_at(hl_fb_table table, size_t slot, size_t bytes) {
    if (slot >= table.slot_count || table.buffer->failed)
        return NOWHERE;
    const size_t offset =
        (size_t)hl_span_number(table.buffer->span, table.slots_at + slot * SLOT_BYTES, SLOT_BYTES);
    return offset != 0 && require(table.buffer, offset + bytes <= table.bytes) ? table.at + offset
                                                                               : NOWHERE;
}

static size_t object_at(hl_fb_table table, size_t slot) {
    const size_t at = field_at(table, slot, OFFSET_BYTES);
    return at == NOWHERE ? NOWHERE : follow(table.buffer, at);
}

static hl_fb_list vector_at(hl_flatbuffer *buffer, size_t at, size_t item_bytes) {
    const uint64_t count = hl_span_number(buffer->span, at, OFFSET_BYTES);
    if (at == NOWHERE || !holds(buffer, at + OFFSET_BYTES, count * item_bytes))
        return (hl_fb_list){.buffer = buffer};
    return (hl_fb_list){buffer, at + OFFSET_BYTES, (size_t)count};
}

static hl_span bytes_at(hl_flatbuffer *buffer, size_t at) {
    const hl_fb_list vector = vector_at(buffer, at, 1);
    return vector.at == NOWHERE ? (hl_span){0}
                                : hl_span_part(buffer->span, vector.at, vector.count);
}

static hl_span text_at(hl_flatbuffer *buffer, size_t at) {
    const hl_span text = bytes_at(buffer, at);
    const bool is_sound = text.data && holds(buffer, at + OFFSET_BYTES, (uint64_t)text.bytes + 1) &&
                          require(buffer, text.data[text.bytes] == '\0') &&
                          pay(buffer, (uint64_t)text.bytes + 1);
    return is_sound ? text : (hl_span){0};
}

bool hl_fb_has(hl_fb_table table, size_t slot) {
    return field_at(table, slot, 1) != NOWHERE;
}

uint64_t hl_fb_number(hl_fb_table table, size_t slot, size_t bytes) {
    const size_t at = field_at(table, slot, bytes);
    return at == NOWHERE ? 0 : hl_span_number(table.buffer->span, at, bytes);
}

hl_fb_table hl_fb_child(hl_fb_table table, size_t slot) {
    return table_at(table.buffer, object_at(table, slot));
}

hl_span hl_fb_bytes(hl_fb_table table, size_t slot) {
    return bytes_at(table.buffer, object_at(table, slot));
}

hl_span hl_fb_text(hl_fb_table table, size_t slot) {
    return text_at(table.buffer, object_at(table, slot));
}

hl_fb_list hl_fb_items(hl_fb_table table, size_t slot) {
    const hl_fb_list list = vector_at(table.buffer, object_at(table, slot), OFFSET_BYTES);
    // The caller's loop over it costs time even after a failure.
    return pay(table.buffer, list.count) ? list : (hl_fb_list){.buffer = table.buffer};
}

static size_t item_at(hl_fb_list list, uint64_t index) {
    return require(list.buffer, index < list.count)
               ? follow(list.buffer, list.at + (size_t)index * OFFSET_BYTES)
               : NOWHERE;
}

hl_fb_table hl_fb_table_at(hl_fb_list list, uint64_t index) {
    return table_at(list.buffer, item_at(list, index));
}

hl_span hl_fb_text_at(hl_fb_list list, uint64_t index) {
    return text_at(list.buffer, item_at(list, index));
}

bool hl_fb_is_text(hl_fb_table table, size_t slot) {
    hl_flatbuffer trial = *table.buffer;
    table.buffer = &trial;
    return hl_fb_text(table, slot).data != NULL;
}

bool hl_fb_is_text_list(hl_fb_table table, size_t slot) {
    hl_flatbuffer trial = *table.buffer;
    table.buffer = &trial;
    return hl_fb_text_at(hl_fb_items(table, slot), 0).data != NULL;
}
