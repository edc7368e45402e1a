// How well a file suits a chip.
#include <stdio.h>

#include "src/device/chips.h"
#include "src/variant/needs.h"

// Qualcomm's provider runs a context on a later Hexagon, but not from before this one to after it.
enum { SECOND_GENERATION = 73 };

typedef struct device {
    const hl_chip *chip;
    const char *qnn_version;
    bool takes_older;
} device;

#define verdict(why, fit, ...) (hl_error_set(why, __VA_ARGS__), (hl_fit)(fit))

typedef struct target_text {
    char text[64];
} target_text;

// Such as "SM8550 (v73)".
static target_text describe(const hl_context_info *target) {
    target_text out;
    if (*target->soc && target->hexagon_version)
        snprintf(out.text, sizeof out.text, "%s (v%u)", target->soc, target->hexagon_version);
    else if (target->hexagon_version)
        snprintf(out.text, sizeof out.text, "Hexagon v%u", target->hexagon_version);
    else
        snprintf(out.text, sizeof out.text, "%s", *target->soc ? target->soc : "an unnamed chip");
    return out;
}

static const char *describe_all(const hl_contexts *targets, char *text, size_t bytes) {
    snprintf(text, bytes, "an unnamed chip");
    for (size_t i = 0, at = 0; i < targets->count && at < bytes; i++)
        at += (size_t)snprintf(text + at, bytes - at, "%s%s", i ? ", " : "",
                               describe(&targets->items[i]->info).text);
    return text;
}

// QNN gives one id to chips that differ only in their names.
static bool is_for_chip(const hl_context_info *target, const hl_chip *chip) {
    const hl_chip *named;
    return *target->soc && hl_chip_find(target->soc, &named, NULL) == HL_OK &&
           (strcmp(named->name, chip->name) == 0 ||
            (chip->qnn_id && named->qnn_id == chip->qnn_id));
}

static bool version_suits(uint32_t version, const device *d) {
    const uint32_t own = d->chip->hexagon_version;
    return version != 0 &&
           (version == own || (d->takes_older && version < own &&
                               (version < SECOND_GENERATION) == (own < SECOND_GENERATION)));
}

// Its Hexagon version suits.
static hl_fit fit_target(const hl_context *target, const device *d, hl_error *why) {
    const hl_context_info *info = &target->info;
    const hl_chip *chip = d->chip;
    const target_text name = describe(info);
    if (!hl_context_is_readable(target, d->qnn_version))
        return verdict(why, HL_FIT_NONE,
                       "it was compiled by QNN %s, which QNN %.32s cannot read; upgrade QNN, or "
                       "compile it with that release",
                       info->qnn_version, d->qnn_version);
    if (is_for_chip(info, chip) && (chip->vtcm_mib == 0 || info->vtcm_mib <= chip->vtcm_mib))
        return verdict(why, HL_FIT_CHIP, "it was compiled for %s", name.text);
    if (info->needs_fp16 && !chip->has_fp16)
        return verdict(why, HL_FIT_NONE,
                       "it needs FP16, which QNN lacks on %s; quantise it, and compile it for %s",
                       chip->name, chip->name);
    if (chip->vtcm_mib != 0 && info->vtcm_mib > chip->vtcm_mib)
        return verdict(why, HL_FIT_NONE,
                       "it needs %u MiB of VTCM, and %s has %u; compile it for %s", info->vtcm_mib,
                       chip->name, chip->vtcm_mib, chip->name);
    if (info->hexagon_version != chip->hexagon_version)
        return verdict(why, HL_FIT_OLDER,
                       "it was compiled for %s, and %s is v%u; compile it for %s to get its full "
                       "speed",
                       name.text, chip->name, chip->hexagon_version, chip->name);
    return verdict(why, HL_FIT_VERSION, "it was compiled for %s, and %s has that Hexagon too%s",
                   name.text, chip->name,
                   chip->vtcm_mib && info->vtcm_mib
                       ? ""
                       : ", but may have less VTCM, as a size is not published");
}

static hl_fit fit_context(const hl_contexts *targets, const device *d, hl_error *why) {
    const hl_context_info *first = targets->count > 0 ? &targets->items[0]->info : NULL;
    if (targets->count <= 1 && (!first || (!*first->soc && first->hexagon_version == 0)))
        return verdict(why, HL_FIT_NONE,
                       "it does not say which chip it was compiled for; compile it for %s, with "
                       "a later release of its backend",
                       d->chip->name);
    char names[512];
    hl_error_set(why, "it was compiled for %s, and %s is v%u; compile it for %s",
                 describe_all(targets, names, sizeof names), d->chip->name,
                 d->chip->hexagon_version, d->chip->name);
    hl_fit best = HL_FIT_NONE;
    for (size_t i = 0; i < targets->count; i++) {
        if (!version_suits(targets->items[i]->info.hexagon_version, d))
            continue;
        hl_error reason;
        const hl_fit fit = fit_target(targets->items[i], d, &reason);
        if (fit > best || best == HL_FIT_NONE)
            best = verdict(why, fit, "%s", reason.message);
    }
    return best;
}

static hl_fit fit_bundle(const hl_contexts *contexts, const device *d, hl_error *why) {
    hl_error reason;
    const qn_platform platform = {*d->chip, d->qnn_version, NULL};
    const hl_context *context = hl_choose_context(contexts, "qnn", &platform, &reason);
    if (!context)
        return verdict(why, HL_FIT_PORTABLE, "its portable graph is used, as %.900s",
                       reason.message);
    return verdict(why, is_for_chip(&context->info, d->chip) ? HL_FIT_CHIP : HL_FIT_VERSION,
                   "it has a context for %s", describe(&context->info).text);
}

static hl_fit fit_other_engine(const hl_contexts *targets, const hl_chip *chip, hl_error *why) {
    for (size_t i = 0; i < targets->count; i++)
        if (is_for_chip(&targets->items[i]->info, chip))
            return verdict(why, HL_FIT_CHIP, "it was compiled for %s, though not for its NPU",
                           chip->name);
    char names[512];
    return verdict(why, HL_FIT_NONE,
                   "it was compiled for another engine than the NPU, on %s; compile it for %s",
                   describe_all(targets, names, sizeof names), chip->name);
}

static hl_fit fit_part(const hl_needs_entry *entry, const device *d, hl_error *why) {
    const hl_part *part = &entry->part;
    if (part->kind == HL_PART_FOREIGN)
        return verdict(why, HL_FIT_NONE,
                       "it needs the backend '%.100s', which is not one for the Hexagon NPU or the "
                       "CPU; export it for one of those",
                       part->backend);
    if (!d->chip || d->chip->hexagon_version < HL_OLDEST_HEXAGON)
        return verdict(why, HL_FIT_NONE,
                       "it needs a Hexagon NPU of v%d or later, and there is none; add a file for "
                       "the CPU",
                       HL_OLDEST_HEXAGON);
    if (part->kind == HL_PART_BUNDLE)
        return fit_bundle(&entry->targets, d, why);
    if (part->kind == HL_PART_QNN_GRAPH)
        return verdict(why, HL_FIT_PORTABLE, "QNN compiles it on the device");
    return part->kind == HL_PART_QNN_OTHER ? fit_other_engine(&entry->targets, d->chip, why)
                                           : fit_context(&entry->targets, d, why);
}

hl_fit hl_needs_fit(const hl_needs *needs, const hl_chip *chip, const char *qnn_version,
                    hl_error *why) {
    const device d = {chip, qnn_version ? qnn_version : "", needs->format == HL_FILE_ONNX};
    hl_fit worst = verdict(why, HL_FIT_CPU, "nothing in it was compiled for an NPU");
    bool is_first = true;
    for (size_t i = 0; i < needs->entries.count && worst != HL_FIT_NONE; i++) {
        if (needs->entries.items[i].part.kind == HL_PART_CPU)
            continue;
        hl_error reason;
        const hl_fit fit = fit_part(&needs->entries.items[i], &d, &reason);
        if (is_first || fit < worst)
            worst = verdict(why, fit, "%s", reason.message);
        is_first = false;
    }
    return worst;
}
