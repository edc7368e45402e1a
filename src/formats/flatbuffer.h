// Reading a FlatBuffer with no schema, and no trust. A field is known by its slot, which is its
// place in the table's declaration; a union takes two. Failures are sticky, and after one every
// field is absent, so check `failed` once at the end.
#ifndef HL_FORMATS_FLATBUFFER_H
#define HL_FORMATS_FLATBUFFER_H

#include "src/formats/span.h"

typedef struct hl_flatbuffer {
    hl_span span;
    // Offsets may share their targets, so a small buffer can describe a vast tree. Each table and
    // text that is read is paid for from this, which keeps a walk in proportion to the buffer.
    uint64_t allowance;
    bool failed;
} hl_flatbuffer;

// An absent table has no slots, and an absent list no items.
typedef struct hl_fb_table {
    hl_flatbuffer *buffer;
    size_t at, bytes, slots_at, slot_count;
    bool exists;
} hl_fb_table;

typedef struct hl_fb_list {
    hl_flatbuffer *buffer;
    size_t at, count;
} hl_fb_list;

// Starts `buffer`, which must outlast all that is read from it.
hl_fb_table hl_fb_root(hl_flatbuffer *buffer, hl_span span);

bool hl_fb_has(hl_fb_table table, size_t slot);
uint64_t hl_fb_number(hl_fb_table table, size_t slot, size_t bytes); // 0 if it is absent.
hl_fb_table hl_fb_child(hl_fb_table table, size_t slot);
hl_span hl_fb_bytes(hl_fb_table table, size_t slot);
hl_span hl_fb_text(hl_fb_table table, size_t slot); // A NUL follows it.

// A vector of tables or of strings.
hl_fb_list hl_fb_items(hl_fb_table table, size_t slot);
// An index past the end is a failure.
hl_fb_table hl_fb_table_at(hl_fb_list list, uint64_t index);
hl_span hl_fb_text_at(hl_fb_list list, uint64_t index);

// Whether the slot holds what could be a string, or a vector of one or more. These never fail, and
// are for telling the versions of a schema apart.
bool hl_fb_is_text(hl_fb_table table, size_t slot);
bool hl_fb_is_text_list(hl_fb_table table, size_t slot);

#endif
