// The numbers and texts that a file is made of. Failures are sticky: after one, nothing is written,
// and all that is read is zeros.
#ifndef HL_BUNDLE_FIELDS_H
#define HL_BUNDLE_FIELDS_H

#include "src/bundle/limits.h"

// Sections, and the data of large tensors and of contexts, start at multiples of this.
enum { HL_FILE_ALIGNMENT = 64 };

// All zeros is empty. Release it with free(bytes.items).
typedef struct hl_writer {
    HL_ARRAY(uint8_t) bytes;
    bool failed; // For want of memory.
} hl_writer;

// Appends zeros, and gives them to be overwritten, or NULL.
uint8_t *hl_put_room(hl_writer *w, size_t bytes);
void hl_put_bytes(hl_writer *w, const void *data, size_t bytes);
void hl_put_number(hl_writer *w, uint64_t number, size_t bytes);
// Seven bits to a byte. A small model has more numbers in its nodes than it could spare 4 bytes
// for.
void hl_put_var(hl_writer *w, uint64_t number);
void hl_put_real(hl_writer *w, float real);
void hl_put_text(hl_writer *w, const char *text);
void hl_put_dims(hl_writer *w, const hl_shape *shape);
void hl_put_padding(hl_writer *w);

typedef struct hl_reader {
    const uint8_t *data; // Its place in the file is aligned.
    size_t bytes, at;
    hl_status status;
    hl_error *err;
} hl_reader;

// Fails with HL_INVALID, or for what a later release may have written, with HL_UNSUPPORTED.
__attribute__((format(printf, 3, 4))) void hl_reader_fail(hl_reader *r, hl_status status,
                                                          const char *format, ...);

static inline bool hl_reader_ok(const hl_reader *r) {
    return r->status == HL_OK;
}

// NULL on failure.
const uint8_t *hl_take_bytes(hl_reader *r, uint64_t bytes);
uint8_t hl_take_u8(hl_reader *r);
uint16_t hl_take_u16(hl_reader *r);
uint32_t hl_take_u32(hl_reader *r);
uint64_t hl_take_u64(hl_reader *r);
uint32_t hl_take_var(hl_reader *r);
float hl_take_real(hl_reader *r);
// A var of at most `most`. `what` is a plural.
uint32_t hl_take_count(hl_reader *r, uint32_t most, const char *what);
// A u8 in which only the `known` bits are set.
uint8_t hl_take_flags(hl_reader *r, uint8_t known);

typedef struct hl_name {
    char text[HL_LONGEST_NAME + 1];
} hl_name;
void hl_take_text(hl_reader *r, hl_name *out_name);

// Sets the rank and the sizes of a shape that has its type, and checks it.
void hl_take_dims(hl_reader *r, hl_shape *shape);
void hl_take_padding(hl_reader *r);

// Checks that nothing is left, and gives the status.
hl_status hl_take_end(hl_reader *r);

#endif
