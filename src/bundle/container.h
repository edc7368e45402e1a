// A file's header, and its checksummed sections. This knows nothing of what they hold.
#ifndef HL_BUNDLE_CONTAINER_H
#define HL_BUNDLE_CONTAINER_H

#include "src/bundle/fields.h"

enum { HL_FORMAT_VERSION = 1, HL_HEADER_BYTES = 32, HL_ENTRY_BYTES = 20, HL_TAG_BYTES = 4 };

#define HL_GRAPH_TAG "GRPH" // Of a section that starts with a graph's name.
#define HL_REMAKE "copy or compile it again"

typedef struct hl_section {
    const uint8_t *tag, *data;
    size_t bytes;
    bool is_required; // A reader that does not know it must refuse the file.
} hl_section;

typedef HL_ARRAY(hl_section) hl_sections;

// Judges a file by its size and its first HL_HEADER_BYTES, or all of it if it is shorter.
hl_status hl_container_check_header(const uint8_t *data, uint64_t bytes, hl_error *err);

// Checks every byte. The sections point into `data`, and the caller frees their array in any case.
hl_status hl_container_open(const uint8_t *data, size_t bytes, hl_sections *sections,
                            hl_error *err);

// The same, but it checks only the header and the directory, and so reads little of a large file.
hl_status hl_container_skim(const uint8_t *data, size_t bytes, hl_sections *sections,
                            hl_error *err);

// All zeros but for `section_count` is ready for the first section.
typedef struct hl_container {
    hl_writer file;
    size_t section_count, finished;
    size_t start; // Of the section that is being written.
} hl_container;

// What is put between these two is a section.
void hl_container_begin(hl_container *c);
void hl_container_end(hl_container *c, const char *tag, bool is_required);
// Writes the header, after the last section.
hl_status hl_container_finish(hl_container *c, hl_error *err);

#endif
