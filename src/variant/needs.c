// The list of a file's parts.
#include "src/variant/needs.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_PARTS = 1 << 16 };

hl_status hl_needs_pay(hl_needs *needs, uint64_t bytes, hl_error *err) {
    if (bytes > needs->allowance)
        return hl_fail(err, HL_INVALID,
                       "it describes far more than a file of its size holds, so it is damaged; "
                       "copy or export the model again");
    needs->allowance -= bytes;
    return HL_OK;
}

hl_status hl_needs_copy(hl_needs *needs, hl_span span, char **out_copy, hl_error *err) {
    *out_copy = NULL;
    HL_TRY(hl_needs_pay(needs, span.bytes, err));
    *out_copy = hl_zeroed(span.bytes + 1, 1);
    if (!*out_copy)
        return hl_fail_memory(err);
    if (span.data)
        memcpy(*out_copy, span.data, span.bytes);
    return HL_OK;
}

hl_status hl_needs_add(hl_needs *needs, hl_part_kind kind, hl_span name, hl_span backend,
                       hl_needs_entry **out_entry, hl_error *err) {
    if (needs->entries.count == MOST_PARTS)
        return hl_fail(err, HL_INVALID, "it is past the limit of %d parts; split the model",
                       MOST_PARTS);
    if (!HL_PUSH(needs->entries, &(hl_needs_entry){.part.kind = kind}))
        return hl_fail_memory(err);
    *out_entry = &needs->entries.items[needs->entries.count - 1];
    hl_part *part = &(*out_entry)->part;
    HL_TRY(hl_needs_copy(needs, name, (char **)&part->name, err));
    HL_TRY(hl_needs_copy(needs, backend, (char **)&part->backend, err));
    return hl_needs_copy(needs, (hl_span){0}, (char **)&part->file, err);
}

hl_status hl_needs_add_target(hl_needs *needs, hl_needs_entry *entry, const hl_chip *chip,
                              const hl_context_info *info, hl_error *err) {
    HL_TRY(hl_needs_pay(needs, sizeof(hl_context), err));
    hl_context *target = HL_RESERVE(entry->targets, 1) ? calloc(1, sizeof *target) : NULL;
    if (!target)
        return hl_fail_memory(err);
    entry->targets.items[entry->targets.count++] = target;
    snprintf(target->soc, sizeof target->soc, "%s", chip ? chip->name : info->soc ? info->soc : "");
    hl_parse_release(info->qnn_version ? info->qnn_version : "", target->release);
    hl_context_describe(target);
    if (target->release[0] == 0)
        *target->qnn_version = '\0';
    target->info.bytes = info->bytes;
    target->info.needs_fp16 = info->needs_fp16;
    target->info.hexagon_version =
        info->hexagon_version || !chip ? info->hexagon_version : chip->hexagon_version;
    target->info.vtcm_mib = info->vtcm_mib || !chip ? info->vtcm_mib : chip->vtcm_mib;
    return HL_OK;
}

void hl_needs_destroy(hl_needs *needs) {
    if (!needs)
        return;
    for (size_t i = 0; i < needs->entries.count; i++) {
        hl_needs_entry *entry = &needs->entries.items[i];
        for (size_t j = 0; j < entry->targets.count; j++)
            hl_context_destroy(entry->targets.items[j]);
        free((void *)entry->targets.items);
        free((void *)entry->part.name);
        free((void *)entry->part.backend);
        free((void *)entry->part.file);
        free((void *)entry->part.qnn_spec);
    }
    free(needs->entries.items);
    free(needs);
}

hl_file_format hl_needs_format(const hl_needs *needs) {
    return needs->format;
}

const hl_part *hl_needs_part(const hl_needs *needs, size_t index) {
    return index < needs->entries.count ? &needs->entries.items[index].part : NULL;
}

const hl_context_info *hl_needs_target(const hl_needs *needs, size_t part, size_t index) {
    if (part >= needs->entries.count)
        return NULL;
    const hl_contexts *targets = &needs->entries.items[part].targets;
    return index < targets->count ? &targets->items[index]->info : NULL;
}
