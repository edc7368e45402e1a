// What the targets for other people's files share.
#ifndef HL_TESTS_FUZZ_TARGET_H
#define HL_TESTS_FUZZ_TARGET_H

#include <stdio.h>
#include <stdlib.h>

#include "src/formats/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static inline void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", what);
    abort();
}

static inline void require_within(hl_span part, hl_span whole) {
    require(!part.data || hl_span_part(whole, (uint64_t)(part.data - whole.data), part.bytes).data,
            "a part is outside its file");
}

// Reads a model's file, and if it is sound, describes it and judges it for some chips.
void fuzz_model(hl_span file);

#endif
