// A file is a chunk of chunks, each with a type, the size of its header, and its size. The first
// are a pool of strings, and the resource ids of the strings that name attributes.
#include "cli/apk/binary_xml.h"

enum { CHUNK_HEADER_BYTES = 8 };
enum {
    CHUNK_STRINGS = 0x001,
    CHUNK_FILE = 0x003,
    CHUNK_START = 0x102,
    CHUNK_END = 0x103,
    CHUNK_RESOURCE_IDS = 0x180,
};

enum { POOL_COUNT_AT = 8, POOL_FLAGS_AT = 16, POOL_DATA_AT = 20, POOL_IS_UTF8 = 1 << 8 };
enum { ELEMENT_NAME_AT = 4, ELEMENT_FIRST_AT = 8, ELEMENT_STRIDE_AT = 10, ELEMENT_COUNT_AT = 12 };
enum { ELEMENT_BYTES = 20 };
enum {
    ATTRIBUTE_NAME_AT = 4,
    ATTRIBUTE_TYPE_AT = 15,
    ATTRIBUTE_DATA_AT = 16,
    ATTRIBUTE_BYTES = 20
};
enum { TYPE_STRING = 0x03, TYPE_DECIMAL = 0x10, TYPE_BOOLEAN = 0x12 };

static hl_span require(hl_xml *xml, hl_span span) {
    xml->failed |= !span.data;
    return span;
}

static hl_span body_of(hl_span chunk) {
    return hl_span_from(chunk, hl_span_number(chunk, 2, 2));
}

static hl_span take_chunk(hl_xml *xml) {
    const uint64_t bytes = hl_span_number(xml->rest, 4, 4);
    const hl_span chunk = require(xml, hl_span_part(xml->rest, 0, bytes));
    xml->failed |= hl_span_number(chunk, 2, 2) < CHUNK_HEADER_BYTES || !body_of(chunk).data;
    xml->rest = hl_span_from(xml->rest, bytes);
    return chunk;
}

hl_xml hl_xml_open(hl_span file) {
    hl_xml xml = {.rest = file};
    const hl_span chunk = take_chunk(&xml);
    xml.failed |= hl_span_number(chunk, 0, 2) != CHUNK_FILE;
    xml.rest = body_of(chunk);
    return xml;
}

bool hl_xml_next(hl_xml *xml) {
    while (!xml->failed && xml->rest.bytes > 0) {
        const hl_span chunk = take_chunk(xml);
        const uint64_t type = hl_span_number(chunk, 0, 2);
        if (type == CHUNK_STRINGS) {
            xml->strings = chunk;
        } else if (type == CHUNK_RESOURCE_IDS) {
            xml->resource_ids = body_of(chunk);
        } else if (type == CHUNK_END) {
            xml->failed |= xml->depth-- == 0;
        } else if (type == CHUNK_START) {
            xml->element = body_of(chunk);
            xml->depth++;
            xml->failed |= xml->element.bytes < ELEMENT_BYTES;
            return !xml->failed;
        }
    }
    return false;
}

// A length is one unit, or two if the first has its top bit set.
static uint64_t take_length(hl_span *string, size_t unit) {
    const uint64_t top = (uint64_t)1 << (8 * unit - 1), first = hl_span_number(*string, 0, unit),
                   second = hl_span_number(*string, unit, unit);
    *string = hl_span_from(*string, first & top ? 2 * unit : unit);
    return first & top ? (first - top) << 8 * unit | second : first;
}

static hl_xml_text string_at(hl_xml *xml, uint64_t index) {
    const hl_span pool = xml->strings, offset = hl_span_part(body_of(pool), 4 * index, 4);
    xml->failed |= !offset.data || index >= hl_span_number(pool, POOL_COUNT_AT, 4);
    hl_span string =
        hl_span_from(pool, hl_span_number(pool, POOL_DATA_AT, 4) + hl_span_number(offset, 0, 4));
    const size_t unit = hl_span_number(pool, POOL_FLAGS_AT, 4) & POOL_IS_UTF8 ? 1 : 2;
    if (unit == 1)
        take_length(&string, unit); // In characters. That in bytes follows.
    const uint64_t length = take_length(&string, unit);
    string = require(xml, hl_span_part(string, 0, length * unit));
    hl_xml_text out = {""};
    for (size_t i = 0; !xml->failed && i < length && i + 1 < sizeof out.text; i++) {
        const uint64_t c = hl_span_number(string, i * unit, unit);
        out.text[i] = (char)(c > 0 && c < 0x80 ? c : '?');
    }
    return out;
}

hl_xml_text hl_xml_name(hl_xml *xml) {
    return string_at(xml, hl_span_number(xml->element, ELEMENT_NAME_AT, 4));
}

static hl_xml_value value_of(hl_xml *xml, hl_span attribute) {
    const uint64_t type = hl_span_number(attribute, ATTRIBUTE_TYPE_AT, 1);
    const uint32_t data = (uint32_t)hl_span_number(attribute, ATTRIBUTE_DATA_AT, 4);
    if (type == TYPE_STRING)
        return (hl_xml_value){HL_XML_TEXT, .string = string_at(xml, data)};
    return type >= TYPE_DECIMAL && type <= TYPE_BOOLEAN
               ? (hl_xml_value){HL_XML_NUMBER, .number = data}
               : (hl_xml_value){.kind = HL_XML_OTHER};
}

// An attribute with no id has 0, and is then known by its name.
static hl_xml_value find_attribute(hl_xml *xml, uint32_t id, const char *name) {
    const uint64_t first = hl_span_number(xml->element, ELEMENT_FIRST_AT, 2),
                   stride = hl_span_number(xml->element, ELEMENT_STRIDE_AT, 2),
                   count = hl_span_number(xml->element, ELEMENT_COUNT_AT, 2);
    xml->failed |= count > 0 && stride < ATTRIBUTE_BYTES;
    for (uint64_t i = 0; i < count && !xml->failed; i++) {
        const hl_span attribute =
            require(xml, hl_span_part(xml->element, first + i * stride, ATTRIBUTE_BYTES));
        const uint64_t index = hl_span_number(attribute, ATTRIBUTE_NAME_AT, 4);
        if (hl_span_number(xml->resource_ids, 4 * index, 4) == id &&
            (!name || strcmp(string_at(xml, index).text, name) == 0))
            return value_of(xml, attribute);
    }
    return (hl_xml_value){.kind = HL_XML_ABSENT};
}

hl_xml_value hl_xml_android_attribute(hl_xml *xml, uint32_t id) {
    return find_attribute(xml, id, NULL);
}

hl_xml_value hl_xml_plain_attribute(hl_xml *xml, const char *name) {
    return find_attribute(xml, 0, name);
}
