// A libFuzzer target for FlatBuffers, FlexBuffers, and all on top of them: ExecuTorch's options,
// and .pte, .tflite and .litertlm files.
#include "src/formats/flexbuffer.h"
#include "src/formats/qnn_spec.h"
#include "tests/fuzz/target.h"

typedef struct tally {
    int depth;
    size_t text_bytes;
} tally;

static void visit(const hl_spec_field *field, void *context) {
    tally *t = context;
    t->depth += (field->kind == HL_SPEC_TABLE || field->kind == HL_SPEC_LIST) -
                (field->kind == HL_SPEC_END);
    t->text_bytes += field->kind == HL_SPEC_TEXT ? strlen(field->text) : 0;
    require(t->depth >= 0 && t->depth < 8, "a spec nests wrongly");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    const hl_span file = {data, bytes};
    tally t = {0};
    hl_spec_layout layout;
    hl_qnn_spec_walk(file, visit, &t, &layout);
    require(t.depth == 0, "a spec's table does not end");
    require(t.text_bytes <= 4096 + 8 * bytes, "a spec has more text than its allowance");

    uint64_t number;
    hl_span text;
    hl_flex_number(file, "bytecode_size", &number);
    if (hl_flex_text(file, "name", &text))
        require_within(text, file);

    fuzz_model(file);
    return 0;
}
