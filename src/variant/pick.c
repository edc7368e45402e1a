// Choosing among the builds of one model.
#include <stdio.h>
#include <string.h>

#include "hexlift/variant.h"
#include "src/base/error.h"
#include "src/base/options.h"
#include "src/device/chips.h"

// Gives no chip where there is no NPU to use, and then `why_not`. A driver that does not load is
// what a phone of another make has, so it is no error.
static hl_status find_npu(const hl_options *options, hl_chip *chip, const hl_chip **out_chip,
                          hl_error *why_not) {
    hl_chip_source source;
    *out_chip = NULL;
    const hl_status status = hl_chip_detect(options, chip, &source, why_not);
    if (status != HL_OK)
        return status == HL_UNAVAILABLE ? HL_OK : status;
    if (source == HL_CHIP_EMULATED && !*hl_option_text(options, HL_OPTION_SOC))
        hl_error_set(why_not, "this machine has no Hexagon DSP, and the option soc names no chip");
    else if (chip->hexagon_version == 0) // It may well be one of the old ones.
        hl_error_set(why_not,
                     "the DSP does not tell its version, and the option soc names no chip");
    else if (chip->hexagon_version < HL_OLDEST_HEXAGON)
        hl_error_set(why_not, "the DSP is Hexagon v%u, and an NPU is v%d or later",
                     chip->hexagon_version, HL_OLDEST_HEXAGON);
    else
        *out_chip = chip;
    return HL_OK;
}

static void add_refusal(hl_error *all, const hl_variant *variant, size_t index, const char *why) {
    char number[32];
    snprintf(number, sizeof number, "variant %zu", index);
    const size_t at = strlen(all->message);
    snprintf(all->message + at, sizeof all->message - at, " [%.200s: %.600s]",
             variant->path ? variant->path : number, why);
}

hl_status hl_variant_pick(const hl_options *options, const hl_variant *variants, size_t count,
                          size_t *out_index, hl_error *err) {
    *out_index = count;
    if (count == 0)
        return hl_fail(err, HL_INVALID, "there are no variants to pick from; give one or more");
    hl_chip here;
    const hl_chip *chip;
    hl_error no_npu, reason, best_reason = {""}, refusals = {""};
    const hl_status status = find_npu(options, &here, &chip, &no_npu);
    if (status != HL_OK)
        return hl_fail(err, status, "%s", no_npu.message);
    hl_fit best = HL_FIT_NONE;
    size_t best_index = count;
    for (size_t i = 0; i < count; i++) {
        hl_needs *needs;
        // A file from a later release is still a fault here, and not a reason to fall back.
        const hl_status read = hl_needs_read(&variants[i], &needs, err);
        if (read != HL_OK)
            return read == HL_UNSUPPORTED ? HL_INVALID : read;
        const hl_fit fit = hl_needs_fit(needs, chip, "", &reason);
        hl_needs_destroy(needs);
        if (fit > best) {
            best = fit;
            best_index = i;
            best_reason = reason;
        }
        add_refusal(&refusals, &variants[i], i, reason.message);
    }
    *out_index = best_index;
    if (!chip && best == HL_FIT_NONE)
        return hl_fail(err, HL_UNSUPPORTED,
                       "every file needs an NPU, but %.800s; add a file for the CPU",
                       no_npu.message);
    if (best == HL_FIT_NONE)
        return hl_fail(err, HL_UNSUPPORTED, "no file fits %s:%.980s", chip->name, refusals.message);
    if (chip)
        hl_error_set(err, "%s", best_reason.message);
    else
        hl_error_set(err, "it needs no NPU, and %.900s", no_npu.message);
    return HL_OK;
}
