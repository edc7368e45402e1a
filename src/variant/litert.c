// LiteRT's files. In a .tflite file, a dispatch op points to its bytecode, and a stamp names the
// chip. A .litertlm file holds several of those, among other sections.
#include <strings.h>

#include "src/formats/flatbuffer.h"
#include "src/formats/flexbuffer.h"
#include "src/variant/needs.h"

// --- .tflite ---

// The slots of its schema.
enum { MODEL_CODES = 1, MODEL_GRAPHS = 2, MODEL_BUFFERS = 4, MODEL_METADATA = 6 };
enum { CODE_CUSTOM_NAME = 1, GRAPH_OPS = 3, METADATA_NAME = 0, METADATA_BUFFER = 1 };
enum { OP_CODE = 0, OP_OPTIONS = 5, OP_OPTIONS_OFFSET = 9 };
enum { BUFFER_DATA = 0, BUFFER_OFFSET = 1 };

enum { STAMP_FIELD_BYTES = 125, REMEMBERED = 256 };

typedef struct tflite {
    hl_needs *needs;
    hl_flatbuffer buffer;
    char maker[STAMP_FIELD_BYTES + 1], soc[STAMP_FIELD_BYTES + 1];
    uint64_t bundles[REMEMBERED]; // The offsets of the latest ones.
    size_t bundle_count;
} tflite;

// Bytes are in the FlatBuffer, or if a model is large, after it, with their size in the next slot.
// An offset of 1 is a placeholder.
static hl_span bytes_of(hl_fb_table table, size_t data_slot, size_t offset_slot) {
    const uint64_t offset = hl_fb_number(table, offset_slot, 8);
    if (offset <= 1)
        return hl_fb_bytes(table, data_slot);
    const hl_span bytes =
        hl_span_part(table.buffer->span, offset, hl_fb_number(table, offset_slot + 1, 8));
    table.buffer->failed |= !bytes.data;
    return bytes;
}

static void read_stamp(tflite *t, hl_fb_table model) {
    const hl_fb_list metadata = hl_fb_items(model, MODEL_METADATA),
                     buffers = hl_fb_items(model, MODEL_BUFFERS);
    for (size_t i = 0; i < metadata.count; i++) {
        const hl_fb_table item = hl_fb_table_at(metadata, i);
        if (!hl_span_is(hl_fb_text(item, METADATA_NAME), "LiteRtStamp"))
            continue;
        const hl_span stamp =
            bytes_of(hl_fb_table_at(buffers, hl_fb_number(item, METADATA_BUFFER, 4)), BUFFER_DATA,
                     BUFFER_OFFSET);
        if (stamp.bytes >= (size_t)2 * STAMP_FIELD_BYTES) {
            memcpy(t->maker, stamp.data, STAMP_FIELD_BYTES);
            memcpy(t->soc, stamp.data + STAMP_FIELD_BYTES, STAMP_FIELD_BYTES);
        }
    }
}

static hl_status add_stamped_target(const tflite *t, hl_needs_entry *entry, hl_error *err) {
    const hl_chip *chip = NULL;
    if (*t->soc && entry->part.kind == HL_PART_QNN_CONTEXT)
        hl_chip_find(t->soc, &chip, NULL);
    return hl_needs_add_target(t->needs, entry, chip, &(hl_context_info){.soc = t->soc}, err);
}

// Ops that share weights have one bundle, whose bytes count for the first.
static void count_once(tflite *t, hl_part *part, uint64_t offset) {
    for (size_t i = 0; i < t->bundle_count && i < REMEMBERED; i++)
        if (t->bundles[i] == offset)
            part->bytes = 0;
    if (part->bytes > 0)
        t->bundles[t->bundle_count++ % REMEMBERED] = offset;
}

static hl_status take_dispatch(tflite *t, hl_fb_table op, hl_error *err) {
    const hl_span options = bytes_of(op, OP_OPTIONS, OP_OPTIONS_OFFSET);
    HL_TRY(hl_needs_pay(t->needs, options.bytes, err));
    uint64_t offset, bytes;
    hl_span name;
    if (!hl_flex_number(options, "bytecode_offset", &offset) ||
        !hl_flex_number(options, "bytecode_size", &bytes) || !hl_flex_text(options, "name", &name))
        return hl_fail_damaged(err, "a dispatch op");
    const hl_span bytecode = hl_span_part(t->buffer.span, offset, bytes);
    if (!bytecode.data)
        return hl_fail_damaged(err, "the bytecode of a dispatch op");
    const bool is_qnn =
        *t->maker ? strcasecmp(t->maker, "Qualcomm") == 0 : hl_span_has(name, 0, "qnn_");
    hl_needs_entry *entry;
    HL_TRY(hl_needs_add(t->needs, is_qnn ? HL_PART_QNN_CONTEXT : HL_PART_FOREIGN, name,
                        hl_span_of(t->maker), &entry, err));
    HL_TRY(add_stamped_target(t, entry, err));
    HL_TRY(hl_needs_take_payload(t->needs, entry, bytecode, err));
    if (entry->part.kind == HL_PART_BUNDLE)
        count_once(t, &entry->part, offset);
    return HL_OK;
}

static hl_status take_op(tflite *t, hl_fb_list codes, hl_fb_table op, hl_error *err) {
    const hl_span name =
        hl_fb_text(hl_fb_table_at(codes, hl_fb_number(op, OP_CODE, 4)), CODE_CUSTOM_NAME);
    hl_needs_entry *entry;
    if (hl_span_is(name, "edgetpu-custom-op"))
        return hl_needs_add(t->needs, HL_PART_FOREIGN, name, hl_span_of("Edge TPU"), &entry, err);
    return hl_span_is(name, "DISPATCH_OP") ? take_dispatch(t, op, err) : HL_OK;
}

// The buffers are not walked: their tables lie among the weights, and would bring those in.
hl_status hl_read_tflite(hl_needs *needs, hl_span file, hl_error *err) {
    tflite t = {.needs = needs};
    const hl_fb_table model = hl_fb_root(&t.buffer, file);
    read_stamp(&t, model);
    const hl_fb_list codes = hl_fb_items(model, MODEL_CODES),
                     graphs = hl_fb_items(model, MODEL_GRAPHS);
    for (size_t i = 0; i < graphs.count; i++) {
        const hl_fb_list ops = hl_fb_items(hl_fb_table_at(graphs, i), GRAPH_OPS);
        for (size_t j = 0; j < ops.count; j++)
            HL_TRY(take_op(&t, codes, hl_fb_table_at(ops, j), err));
    }
    return t.buffer.failed ? hl_fail_damaged(err, "the model") : HL_OK;
}

// --- .litertlm ---

enum { MAJOR_VERSION_AT = 8, HEADER_END_AT = 24, HEADER_AT = 32 };
enum { HEADER_SECTIONS = 1, SECTIONS_ITEMS = 0, SECTION_BEGIN = 1, SECTION_END, SECTION_TYPE };
enum { TYPE_TFLITE = 3 };

static hl_status take_section(hl_needs *needs, hl_span file, hl_fb_table section, hl_error *err) {
    const uint64_t begin = hl_fb_number(section, SECTION_BEGIN, 8);
    const hl_span bytes = hl_span_part(file, begin, hl_fb_number(section, SECTION_END, 8) - begin);
    if (!bytes.data)
        return hl_fail_damaged(err, "it");
    if (hl_fb_number(section, SECTION_TYPE, 1) != TYPE_TFLITE)
        return HL_OK;
    HL_TRY(hl_needs_pay(needs, bytes.bytes, err));
    return hl_file_format_of(bytes.data, bytes.bytes) == HL_FILE_TFLITE
               ? hl_read_tflite(needs, bytes, err)
               : hl_fail_damaged(err, "the model");
}

hl_status hl_read_litertlm(hl_needs *needs, hl_span file, hl_error *err) {
    const unsigned version = (unsigned)hl_span_number(file, MAJOR_VERSION_AT, 4);
    if (version > 1)
        return hl_fail(err, HL_UNSUPPORTED,
                       "it is of LiteRT-LM's format %u, and hexlift reads 1; upgrade hexlift",
                       version);
    const uint64_t header_bytes = hl_span_number(file, HEADER_END_AT, 8) - HEADER_AT;
    hl_flatbuffer buffer;
    const hl_fb_table header = hl_fb_root(&buffer, hl_span_part(file, HEADER_AT, header_bytes));
    const hl_fb_list sections = hl_fb_items(hl_fb_child(header, HEADER_SECTIONS), SECTIONS_ITEMS);
    for (size_t i = 0; i < sections.count; i++) {
        const hl_status status = take_section(needs, file, hl_fb_table_at(sections, i), err);
        if (status != HL_OK) {
            hl_error_prefix(err, "section %zu", i + 1);
            return status;
        }
    }
    return buffer.failed ? hl_fail_damaged(err, "its header") : HL_OK;
}
