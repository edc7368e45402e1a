// What a part's payload adds to what its file says of it.
#include <stdio.h>
#include <stdlib.h>

#include "src/bundle/container.h"
#include "src/variant/needs.h"

// --- A bundle ---

static hl_status take_context(hl_needs *needs, hl_needs_entry *entry, const hl_section *section,
                              uint32_t graph, hl_error *err) {
    hl_reader r = {section->data, section->bytes, .status = HL_OK};
    hl_context context = {0};
    const bool is_of_graph = hl_take_u32(&r) == graph;
    hl_take_context_needs(&r, &context);
    if (r.status == HL_INVALID)
        return hl_fail_damaged(err, "a context of the bundle");
    if (!hl_reader_ok(&r) || !is_of_graph) // As when it is loaded, these are left out.
        return HL_OK;
    hl_context_describe(&context);
    context.info.bytes = section->bytes;
    return hl_needs_add_target(needs, entry, NULL, &context.info, err);
}

static void drop_targets(hl_needs_entry *entry) {
    while (entry->targets.count > 0)
        hl_context_destroy(entry->targets.items[--entry->targets.count]);
}

static hl_status find_graph(const hl_sections *sections, hl_span name, uint32_t *out_index,
                            hl_error *err) {
    *out_index = 0;
    for (size_t i = 0; i < sections->count; i++) {
        const hl_section *section = &sections->items[i];
        if (memcmp(section->tag, HL_GRAPH_TAG, HL_TAG_BYTES) != 0)
            continue;
        hl_reader r = {section->data, section->bytes, .status = HL_OK};
        hl_name own;
        hl_take_text(&r, &own);
        if (hl_reader_ok(&r) && hl_span_is(name, own.text))
            return HL_OK;
        ++*out_index;
    }
    return hl_fail_damaged(err, "the name of a bundle's graph");
}

hl_status hl_needs_take_bundle(hl_needs *needs, hl_needs_entry *entry, hl_span bundle,
                               hl_span graph_name, hl_error *err) {
    entry->part.kind = HL_PART_BUNDLE;
    entry->part.bytes = bundle.bytes;
    drop_targets(entry);
    hl_sections sections = {0};
    hl_status status = hl_container_skim(bundle.data, bundle.bytes, &sections, err);
    if (status == HL_OK)
        status = hl_needs_pay(needs, sections.count * HL_ENTRY_BYTES, err);
    uint32_t graph = 0;
    if (status == HL_OK && graph_name.data)
        status = find_graph(&sections, graph_name, &graph, err);
    for (size_t i = 0; status == HL_OK && i < sections.count; i++)
        if (memcmp(sections.items[i].tag, HL_CONTEXT_TAG, HL_TAG_BYTES) == 0)
            status = take_context(needs, entry, &sections.items[i], graph, err);
    free(sections.items);
    return status;
}

// --- A context ---

// Its format is Qualcomm's own, but it names the build that made it in plain text, as in
// "v2.51.0.260929181845". Only the first few parts are searched, as a file may have thousands.
enum { SEARCHED_BYTES = 1 << 16, SEARCHED_PARTS = 64, BUILD_DIGITS = 12 };

static bool is_build_name(hl_span text) {
    size_t at = 1;
    for (int number = 0; number < 4; number++) {
        const size_t first = at;
        while (at < text.bytes && at - first < BUILD_DIGITS && text.data[at] - (unsigned)'0' < 10)
            at++;
        if (number < 3 ? at == first || !hl_span_has(text, at, ".") : at - first < BUILD_DIGITS)
            return false;
        at++;
    }
    return true;
}

static void find_release(hl_span context, uint16_t out_release[3]) {
    for (size_t at = 0; at < context.bytes && at < SEARCHED_BYTES; at++) {
        if (context.data[at] == 'v' && is_build_name(hl_span_from(context, at))) {
            char name[64];
            const size_t left = context.bytes - at;
            snprintf(name, sizeof name, "%.*s", (int)(left < sizeof name ? left : sizeof name - 1),
                     (const char *)context.data + at);
            hl_parse_release(name, out_release);
            return;
        }
    }
}

static void take_release(hl_needs_entry *entry, hl_span context) {
    uint16_t release[3] = {0};
    find_release(context, release);
    for (size_t i = 0; release[0] != 0 && i < entry->targets.count; i++) {
        hl_context *target = entry->targets.items[i];
        if (target->release[0] == 0) {
            memcpy(target->release, release, sizeof release);
            hl_context_describe(target);
        }
    }
}

hl_status hl_needs_take_payload(hl_needs *needs, hl_needs_entry *entry, hl_span payload,
                                hl_error *err) {
    entry->part.bytes = payload.bytes;
    if (entry->part.kind == HL_PART_BUNDLE || hl_span_has(payload, 0, HL_BUNDLE_SIGNATURE))
        return hl_needs_take_bundle(needs, entry, payload, (hl_span){0}, err);
    if (entry->part.kind != HL_PART_QNN_CONTEXT)
        return HL_OK;
    if (payload.bytes == 0)
        return hl_fail(err, HL_INVALID, "a context is empty; copy or export the model again");
    if (entry - needs->entries.items < SEARCHED_PARTS)
        take_release(entry, payload);
    return HL_OK;
}
