#include "src/bundle/container.h"

#include <inttypes.h>

#include "hexlift/bundle.h"
#include "src/bundle/checksum.h"

enum { SIGNATURE_BYTES = sizeof HL_BUNDLE_SIGNATURE - 1, SECTION_REQUIRED = 1 };

// Every version of the format starts so, or a newer file could not be told from a damaged one.
typedef struct header {
    uint32_t version, section_count;
    uint64_t file_bytes;
    uint32_t directory_checksum, checksum;
} header;

static header take_header(const uint8_t *data) {
    hl_reader r = {.data = data, .bytes = HL_HEADER_BYTES, .at = SIGNATURE_BYTES};
    header h;
    h.version = hl_take_u32(&r);
    h.section_count = hl_take_u32(&r);
    h.file_bytes = hl_take_u64(&r);
    h.directory_checksum = hl_take_u32(&r);
    h.checksum = hl_take_u32(&r);
    return h;
}

static hl_status check_signature(const uint8_t *data, uint64_t bytes, hl_error *err) {
    if (bytes == 0)
        return hl_fail(err, HL_INVALID, "the bundle is empty; " HL_REMAKE);
    if (memcmp(data, HL_BUNDLE_SIGNATURE, bytes < SIGNATURE_BYTES ? bytes : SIGNATURE_BYTES) == 0)
        return HL_OK;
    // The rest of the signature is what a transfer as text changes.
    if (bytes >= SIGNATURE_BYTES && memcmp(data + 1, &HL_BUNDLE_SIGNATURE[1], 3) == 0)
        return hl_fail(err, HL_INVALID,
                       "the bundle is damaged, perhaps by being copied as text; copy it again as "
                       "a binary file");
    return hl_fail(err, HL_INVALID, "this is not a bundle; make one with `hexlift compile`");
}

hl_status hl_container_check_header(const uint8_t *data, uint64_t bytes, hl_error *err) {
    HL_TRY(check_signature(data, bytes, err));
    if (bytes < HL_HEADER_BYTES)
        return hl_fail(err, HL_INVALID, "the bundle is truncated, within its header; " HL_REMAKE);
    const header h = take_header(data);
    if (h.checksum != hl_crc32(data, HL_HEADER_BYTES - sizeof h.checksum) || h.version == 0)
        return hl_fail(err, HL_INVALID, "the bundle is damaged, in its header; " HL_REMAKE);
    if (h.version > HL_FORMAT_VERSION)
        return hl_fail(err, HL_UNSUPPORTED,
                       "the bundle is of the newer format %u, and hexlift " HL_VERSION
                       " reads up to %d; upgrade hexlift, or compile the model with this release",
                       h.version, HL_FORMAT_VERSION);
    if (h.file_bytes > HL_LARGEST_FILE || h.section_count > HL_MOST_SECTIONS)
        return hl_fail(err, HL_INVALID,
                       "the bundle has %" PRIu64 " bytes in %u sections, and the limit is 64 GiB "
                       "in %d; split the model, or compile it for fewer chips",
                       h.file_bytes, h.section_count, HL_MOST_SECTIONS);
    if (bytes != h.file_bytes)
        return hl_fail(err, HL_INVALID,
                       "the bundle is %s: it has %" PRIu64 " bytes, and should have %" PRIu64
                       "; " HL_REMAKE,
                       bytes < h.file_bytes ? "truncated" : "damaged", bytes, h.file_bytes);
    return HL_OK;
}

static hl_section take_section(hl_reader *file, hl_reader *directory, size_t number,
                               bool checks_contents) {
    hl_section section = {.tag = hl_take_bytes(directory, HL_TAG_BYTES)};
    section.is_required = hl_take_u32(directory) & SECTION_REQUIRED;
    const uint64_t bytes = hl_take_u64(directory);
    hl_take_padding(file);
    section.data = hl_take_bytes(file, bytes);
    section.bytes = (size_t)bytes;
    const uint32_t checksum = hl_take_u32(directory);
    if (checks_contents && section.data && hl_crc32(section.data, section.bytes) != checksum)
        hl_reader_fail(file, HL_INVALID, "section %zu does not match its checksum", number);
    return section;
}

static hl_status take_sections(const uint8_t *data, size_t bytes, bool checks_contents,
                               hl_sections *sections, hl_error *err) {
    HL_TRY(hl_container_check_header(data, bytes, err));
    const header h = take_header(data);
    if (!HL_RESERVE(*sections, h.section_count))
        return hl_fail_memory(err);
    hl_error cause;
    hl_reader file = {data, bytes, HL_HEADER_BYTES, HL_OK, &cause};
    hl_reader directory = {.bytes = (size_t)h.section_count * HL_ENTRY_BYTES};
    directory.data = hl_take_bytes(&file, directory.bytes);
    if (directory.data && hl_crc32(directory.data, directory.bytes) != h.directory_checksum)
        hl_reader_fail(&file, HL_INVALID, "its directory does not match its checksum");
    for (; hl_reader_ok(&file) && sections->count < h.section_count; sections->count++)
        sections->items[sections->count] =
            take_section(&file, &directory, sections->count + 1, checks_contents);
    return hl_take_end(&file) == HL_OK
               ? HL_OK
               : hl_fail(err, HL_INVALID, "the bundle is damaged: %s; " HL_REMAKE, cause.message);
}

hl_status hl_container_open(const uint8_t *data, size_t bytes, hl_sections *sections,
                            hl_error *err) {
    return take_sections(data, bytes, true, sections, err);
}

hl_status hl_container_skim(const uint8_t *data, size_t bytes, hl_sections *sections,
                            hl_error *err) {
    return take_sections(data, bytes, false, sections, err);
}

void hl_container_begin(hl_container *c) {
    if (c->finished == 0)
        hl_put_room(&c->file, HL_HEADER_BYTES + c->section_count * HL_ENTRY_BYTES);
    hl_put_padding(&c->file);
    c->start = c->file.bytes.count;
}

// Gives a writer that overwrites the file from `offset` on. It never has to grow.
static hl_writer rewind_to(const hl_container *c, size_t offset) {
    hl_writer w = c->file;
    w.bytes.count = offset;
    return w;
}

void hl_container_end(hl_container *c, const char *tag, bool is_required) {
    if (c->file.failed)
        return;
    const size_t bytes = c->file.bytes.count - c->start;
    hl_writer entry = rewind_to(c, HL_HEADER_BYTES + c->finished++ * HL_ENTRY_BYTES);
    hl_put_bytes(&entry, tag, HL_TAG_BYTES);
    hl_put_number(&entry, is_required ? SECTION_REQUIRED : 0, 4);
    hl_put_number(&entry, bytes, 8);
    hl_put_number(&entry, hl_crc32(c->file.bytes.items + c->start, bytes), 4);
}

hl_status hl_container_finish(hl_container *c, hl_error *err) {
    if (c->file.failed)
        return hl_fail_memory(err);
    const uint8_t *data = c->file.bytes.items;
    hl_writer w = rewind_to(c, 0);
    hl_put_bytes(&w, HL_BUNDLE_SIGNATURE, SIGNATURE_BYTES);
    hl_put_number(&w, HL_FORMAT_VERSION, 4);
    hl_put_number(&w, c->section_count, 4);
    hl_put_number(&w, c->file.bytes.count, 8);
    hl_put_number(&w, hl_crc32(data + HL_HEADER_BYTES, c->section_count * HL_ENTRY_BYTES), 4);
    hl_put_number(&w, hl_crc32(data, w.bytes.count), 4);
    return hl_container_check_header(data, c->file.bytes.count, err);
}
