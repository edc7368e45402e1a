#include "cli/inspect/description.h"
#include "tests/fuzz/target.h"

static void judge(const hl_needs *needs) {
    static const char *const chips[] = {"SM8750", "SM8635", "QCS6490"};
    hl_error why;
    const hl_fit without_npu = hl_needs_fit(needs, NULL, "", &why);
    require(without_npu == HL_FIT_NONE || without_npu == HL_FIT_CPU, "it runs on no NPU at all");
    for (size_t i = 0; i < sizeof chips / sizeof *chips; i++) {
        const hl_chip *chip;
        hl_chip_find(chips[i], &chip, NULL);
        *why.message = '\0';
        const hl_fit fit = hl_needs_fit(needs, chip, i ? "" : "2.40", &why);
        require(*why.message, "a verdict has no reason");
        require((fit == HL_FIT_CPU) == (without_npu == HL_FIT_CPU), "only some CPUs run it");
    }
}

void fuzz_model(hl_span file) {
    hl_needs *needs;
    hl_error err = {""};
    const hl_status status =
        hl_needs_read(&(hl_variant){NULL, file.data, file.bytes}, &needs, &err);
    require((status == HL_OK) == (needs != NULL) && (needs || *err.message), "no cause is given");
    if (!needs)
        return;
    json_t *description = hl_describe_needs("", needs);
    require(description, "it cannot be described");
    json_decref(description);
    judge(needs);
    hl_needs_destroy(needs);
}
