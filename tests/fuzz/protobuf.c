// A libFuzzer target for protocol buffers, and on top of them EPContext models, with the chips in
// their metadata and the bundles in their nodes.
#include "src/formats/protobuf.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    const hl_span file = {data, bytes};
    size_t left = bytes;
    for (hl_pb_reader r = {.rest = file}; hl_pb_next(&r); left = r.rest.bytes) {
        require(r.rest.bytes < left, "a field has no bytes");
        require_within(r.bytes, file);
    }
    fuzz_model(file);
    return 0;
}
