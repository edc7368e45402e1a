// A buffer ends with its root value, that value's type, and its width. Offsets lead backwards, to
// just after an object's size. Before a map's size are the offset and the width of its keys, and
// after its values is a type for each.
#include "src/formats/flexbuffer.h"

enum { TYPE_INT = 1, TYPE_UINT = 2, TYPE_STRING = 5, TYPE_MAP = 9 };

typedef struct value {
    uint64_t at;
    size_t width;       // Of the number or the offset that is there.
    size_t inner_width; // Of the numbers in what an offset leads to.
    unsigned type;      // 0 for none.
} value;

static bool is_width(uint64_t width) {
    return width == 1 || width == 2 || width == 4 || width == 8;
}

static value value_at(hl_span span, uint64_t at, uint64_t width, uint64_t type_at) {
    if (!is_width(width) || !hl_span_part(span, at, width).data)
        return (value){0};
    const unsigned packed = (unsigned)hl_span_number(span, type_at, 1);
    return (value){at, (size_t)width, (size_t)1 << (packed & 3), packed >> 2};
}

// An offset that leads out of the buffer gives its end, where there is nothing to read.
static uint64_t follow(hl_span span, uint64_t at, size_t width) {
    const uint64_t offset = hl_span_number(span, at, width);
    return at < span.bytes && offset <= at ? at - offset : span.bytes;
}

static value find(hl_span span, const char *key) {
    const uint64_t end = span.bytes, root_width = hl_span_number(span, end - 1, 1);
    const value root = value_at(span, end - 2 - root_width, root_width, end - 2);
    if (root.type != TYPE_MAP)
        return (value){0};
    const size_t width = root.inner_width, key_bytes = strlen(key) + 1;
    const uint64_t values = follow(span, root.at, root.width),
                   count = hl_span_number(span, values - width, width),
                   key_width = hl_span_number(span, values - 2 * width, width),
                   keys = follow(span, values - 3 * width, width);
    for (uint64_t i = 0; is_width(key_width) && count <= end && i < count; i++) {
        const uint64_t name_at = follow(span, keys + i * key_width, (size_t)key_width);
        const hl_span name = hl_span_part(span, name_at, key_bytes);
        if (name.data && memcmp(name.data, key, key_bytes) == 0)
            return value_at(span, values + i * width, width, values + count * width + i);
    }
    return (value){0};
}

bool hl_flex_number(hl_span map, const char *key, uint64_t *out_number) {
    const value v = find(map, key);
    *out_number = hl_span_number(map, v.at, v.width);
    return v.type == TYPE_UINT || (v.type == TYPE_INT && *out_number >> (8 * v.width - 1) == 0);
}

bool hl_flex_text(hl_span map, const char *key, hl_span *out_text) {
    const value v = find(map, key);
    *out_text = (hl_span){0};
    if (v.type != TYPE_STRING)
        return false;
    const uint64_t at = follow(map, v.at, v.width);
    if (at >= v.inner_width && at < map.bytes)
        *out_text = hl_span_part(map, at, hl_span_number(map, at - v.inner_width, v.inner_width));
    return out_text->data != NULL;
}
