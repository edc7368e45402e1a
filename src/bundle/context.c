#include "src/bundle/context.h"

#include <stdio.h>
#include <stdlib.h>

enum { CONTEXT_NEEDS_FP16 = 1 };

void hl_parse_release(const char *version, uint16_t out_release[3]) {
    for (int i = 0; i < 3; i++) {
        version += strcspn(version, "0123456789");
        out_release[i] = (uint16_t)strtoul(version, NULL, 10);
        version += strspn(version, "0123456789");
    }
}

void hl_context_describe(hl_context *context) {
    const uint16_t *release = context->release;
    snprintf(context->qnn_version, sizeof context->qnn_version, "%u.%u.%u", release[0], release[1],
             release[2]);
    context->info.soc = context->soc;
    context->info.qnn_version = context->qnn_version;
    context->info.bytes = 0;
    for (size_t i = 0; i < context->pieces.count; i++)
        context->info.bytes += context->pieces.items[i].bytes;
}

void hl_context_destroy(hl_context *context) {
    if (!context)
        return;
    for (size_t i = 0; i < context->pieces.count; i++)
        free(context->pieces.items[i].data);
    free(context->pieces.items);
    free(context);
}

// --- In a file ---

void hl_put_context(hl_writer *w, const hl_context *context) {
    hl_put_number(w, context->info.needs_fp16 ? CONTEXT_NEEDS_FP16 : 0, 1);
    hl_put_number(w, context->info.hexagon_version, 2);
    hl_put_number(w, context->info.vtcm_mib, 2);
    for (size_t i = 0; i < HL_COUNT(context->release); i++)
        hl_put_number(w, context->release[i], 2);
    hl_put_text(w, context->soc);
    hl_put_var(w, context->pieces.count);
    for (size_t i = 0; i < context->pieces.count; i++) {
        const qn_piece *piece = &context->pieces.items[i];
        hl_put_number(w, piece->model_hash, 8);
        hl_put_number(w, piece->bytes, 8);
        hl_put_padding(w);
        hl_put_bytes(w, piece->data, piece->bytes);
    }
}

static void take_soc(hl_reader *r, hl_context *context) {
    hl_name name;
    hl_take_text(r, &name);
    const size_t length = strlen(name.text);
    bool is_plain = length > 0 && length < sizeof context->soc;
    for (size_t i = 0; i < length; i++)
        is_plain &= name.text[i] >= ' ' && name.text[i] <= '~';
    if (is_plain)
        memcpy(context->soc, name.text, length);
    else
        hl_reader_fail(r, HL_INVALID, "a chip's name is 1 to 31 printable ASCII characters");
}

static hl_status take_piece(hl_reader *r, qn_pieces *pieces) {
    qn_piece piece = {.model_hash = hl_take_u64(r)};
    const uint64_t bytes = hl_take_u64(r);
    if (bytes == 0 || bytes > INT32_MAX)
        hl_reader_fail(r, HL_INVALID, "a compiled graph must have from 1 to 2^31 - 1 bytes");
    hl_take_padding(r);
    const uint8_t *data = hl_take_bytes(r, bytes);
    if (!data)
        return r->status;
    piece.bytes = (size_t)bytes;
    piece.data = HL_RESERVE(*pieces, 1) ? hl_zeroed(piece.bytes, 1) : NULL;
    if (!piece.data)
        return hl_fail_memory(r->err);
    memcpy(piece.data, data, piece.bytes);
    pieces->items[pieces->count++] = piece;
    return HL_OK;
}

void hl_take_context_needs(hl_reader *r, hl_context *context) {
    context->info.needs_fp16 = hl_take_flags(r, CONTEXT_NEEDS_FP16);
    context->info.hexagon_version = hl_take_u16(r);
    context->info.vtcm_mib = hl_take_u16(r);
    for (size_t i = 0; i < HL_COUNT(context->release); i++)
        context->release[i] = hl_take_u16(r);
    take_soc(r, context);
}

hl_status hl_take_context(hl_reader *r, hl_context **out_context) {
    hl_context *context = *out_context = calloc(1, sizeof *context);
    if (!context)
        return hl_fail_memory(r->err);
    hl_take_context_needs(r, context);
    for (uint32_t left = hl_take_count(r, HL_MOST_PIECES, "compiled graphs"); left > 0; left--)
        HL_TRY(take_piece(r, &context->pieces));
    if (context->pieces.count == 0)
        hl_reader_fail(r, HL_INVALID, "it is a context with no compiled graph");
    hl_context_describe(context);
    return hl_take_end(r);
}

// --- Choosing. The simulator loads any context, so these checks are all that there is. ---

// The last number is a patch, which does not change what a release can read.
bool hl_context_is_readable(const hl_context *context, const char *qnn_version) {
    uint16_t own[3];
    hl_parse_release(qnn_version, own);
    return own[0] == 0 || context->release[0] < own[0] ||
           (context->release[0] == own[0] && context->release[1] <= own[1]);
}

// Its Hexagon version is the chip's.
static hl_status check_fit(const hl_context *context, const qn_platform *platform, hl_error *err) {
    const hl_context_info *info = &context->info;
    const hl_chip *chip = &platform->chip;
    if (!hl_context_is_readable(context, platform->qnn_version))
        return hl_fail(err, HL_UNSUPPORTED,
                       "its context for %s needs QNN %s or later, and this is QNN %s; upgrade "
                       "QNN, or compile with this one",
                       info->soc, info->qnn_version, platform->qnn_version);
    if (info->needs_fp16 && !chip->has_fp16)
        return hl_fail(err, HL_UNSUPPORTED,
                       "its context for %s needs FP16, which QNN lacks on %s; quantise the model, "
                       "and compile with --soc %s",
                       info->soc, chip->name, chip->name);
    if (chip->vtcm_mib != 0 && info->vtcm_mib > chip->vtcm_mib)
        return hl_fail(err, HL_UNSUPPORTED,
                       "its context for %s needs %u MiB of VTCM, and has %u on %s; compile with "
                       "--soc %s",
                       info->soc, info->vtcm_mib, chip->vtcm_mib, chip->name, chip->name);
    if ((chip->vtcm_mib == 0 || info->vtcm_mib == 0) && strcmp(info->soc, chip->name) != 0)
        return hl_fail(err, HL_UNSUPPORTED,
                       "its context for %s may need more VTCM than %s has, as a size is not "
                       "published; compile with --soc %s",
                       info->soc, chip->name, chip->name);
    return HL_OK;
}

static uint32_t merit_of(const hl_context *context, const hl_chip *chip) {
    return (uint32_t)(strcmp(context->soc, chip->name) == 0) << 16 | context->info.vtcm_mib;
}

static const char *list_chips(const hl_contexts *contexts, char *text, size_t bytes) {
    for (size_t i = 0, at = 0; i < contexts->count && at < bytes; i++)
        at += (size_t)snprintf(text + at, bytes - at, "%s%s (v%u)", i ? ", " : "",
                               contexts->items[i]->soc, contexts->items[i]->info.hexagon_version);
    return text;
}

const hl_context *hl_choose_context(const hl_contexts *contexts, const char *route,
                                    const qn_platform *platform, hl_error *why_not) {
    char chips[640];
    if (contexts->count == 0) {
        hl_error_set(why_not, "it has no contexts");
        return NULL;
    }
    if (!platform || platform->no_pieces) {
        hl_error_set(why_not, "its contexts, for %s, are for QNN's HTP, and %s%s",
                     list_chips(contexts, chips, sizeof chips),
                     platform ? platform->no_pieces : "the route is ", platform ? "" : route);
        return NULL;
    }
    const hl_chip *chip = &platform->chip;
    hl_error_set(why_not, "its contexts are for %s, and %s is v%u; compile with --soc %s",
                 list_chips(contexts, chips, sizeof chips), chip->name, chip->hexagon_version,
                 chip->name);
    const hl_context *best = NULL;
    for (size_t i = 0; i < contexts->count; i++) {
        const hl_context *context = contexts->items[i];
        if (context->info.hexagon_version == chip->hexagon_version &&
            check_fit(context, platform, why_not) == HL_OK &&
            (!best || merit_of(context, chip) > merit_of(best, chip)))
            best = context;
    }
    if (best)
        hl_error_set(why_not, "%s", "");
    return best;
}
