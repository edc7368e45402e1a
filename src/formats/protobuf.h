// Walking the fields of a protocol buffer, with no schema and no copy.
#ifndef HL_FORMATS_PROTOBUF_H
#define HL_FORMATS_PROTOBUF_H

#include "src/formats/span.h"

// Start one as {.rest = message}.
typedef struct hl_pb_reader {
    hl_span rest;
    bool failed;

    // The field that was read last.
    uint64_t id;
    uint64_t number; // Of a varint, else 0.
    hl_span bytes;   // Of a string or a message, else none.
} hl_pb_reader;

// Gives false at the end of the message, or if it is damaged.
bool hl_pb_next(hl_pb_reader *r);

#endif
