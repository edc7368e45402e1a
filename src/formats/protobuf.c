#include "src/formats/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum { LONGEST_VARINT = 10 };

static hl_span take(hl_pb_reader *r, uint64_t bytes) {
    const hl_span taken = hl_span_part(r->rest, 0, bytes);
    r->failed |= !taken.data;
    r->rest = hl_span_from(r->rest, bytes);
    return taken;
}

static uint64_t take_varint(hl_pb_reader *r) {
    uint64_t number = 0;
    for (int i = 0; i < LONGEST_VARINT; i++) {
        const uint64_t byte = hl_span_number(take(r, 1), 0, 1);
        number |= (byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return number;
    }
    r->failed = true;
    return 0;
}

bool hl_pb_next(hl_pb_reader *r) {
    if (r->failed || r->rest.bytes == 0)
        return false;
    const uint64_t key = take_varint(r), wire = key & 7;
    r->id = key >> 3;
    r->number = wire == WIRE_VARINT ? take_varint(r) : 0;
    r->bytes = wire == WIRE_BYTES ? take(r, take_varint(r)) : (hl_span){0};
    if (wire == WIRE_64_BITS || wire == WIRE_32_BITS)
        take(r, wire == WIRE_64_BITS ? 8 : 4);
    else if (wire != WIRE_VARINT && wire != WIRE_BYTES)
        r->failed = true;
    r->failed |= r->id == 0;
    return !r->failed;
}
