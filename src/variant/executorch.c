// ExecuTorch's .pte files: a FlatBuffer, and after it the segments that hold large payloads.
#include "src/device/chips.h"
#include "src/formats/flatbuffer.h"
#include "src/formats/qnn_spec.h"
#include "src/variant/needs.h"

// The slots of program.fbs.
enum { PROGRAM_PLANS = 1, PROGRAM_INLINE_DATA = 3, PROGRAM_SEGMENTS = 4, PROGRAM_NAMED_DATA = 7 };
enum { PLAN_NAME = 0, PLAN_DELEGATES = 7 };
enum { DELEGATE_ID = 0, DELEGATE_PAYLOAD = 1, DELEGATE_SPECS = 2 };
enum { REFERENCE_IS_SEGMENT = 0, REFERENCE_INDEX = 1 };
enum { SEGMENT_OFFSET = 0, SEGMENT_BYTES = 1 };
enum { NAMED_KEY = 0, NAMED_SEGMENT = 1 };
enum { SPEC_KEY = 0, SPEC_VALUE = 1, INLINE_DATA = 0 };

enum { EXTENDED_HEADER_AT = 8, SEGMENT_BASE_AT = 24 };
enum { LONGEST_KEY = 64 }; // Of our bundles. It bounds the time that a search takes.

typedef struct program {
    hl_needs *needs;
    hl_flatbuffer buffer;
    hl_fb_list inline_data, segments, named_data;
    hl_span segment_area;
} program;

// --- Qualcomm's options ---

// A spec names its chip, and if it is for several, each again in a list.
typedef struct spec_reader {
    hl_needs *needs;
    hl_needs_entry *entry;
    hl_context_info target;
    uint32_t qnn_id;
    bool is_in_target, is_htp, prepares_online;
    hl_status status;
    hl_error *err;
} spec_reader;

static void add_target(spec_reader *r) {
    if (r->status == HL_OK)
        r->status = hl_needs_add_target(r->needs, r->entry, hl_chip_with_qnn_id(r->qnn_id),
                                        &r->target, r->err);
}

static void visit_spec(const hl_spec_field *field, void *reader) {
    spec_reader *r = reader;
    const char *name = field->name, *text = field->text ? field->text : "";
    if (strcmp(name, "targets") == 0) {
        if (r->is_in_target)
            add_target(r);
        r->is_in_target = field->kind == HL_SPEC_TABLE;
        if (r->is_in_target) {
            r->target = (hl_context_info){0};
            r->qnn_id = 0;
        }
    } else if (strcmp(name, "soc_model") == 0) {
        r->qnn_id = (uint32_t)field->number;
    } else if (strcmp(name, "htp_arch") == 0) {
        r->target.hexagon_version = (uint32_t)field->number;
    } else if (strcmp(name, "vtcm_size_in_mb") == 0) {
        r->target.vtcm_mib = (uint32_t)field->number;
    } else if (strcmp(name, "precision") == 0) {
        r->target.needs_fp16 |= strcmp(text, "kHtpFp16") == 0;
    } else if (strcmp(name, "backend_type") == 0) {
        r->is_htp |= strcmp(text, "kHtpBackend") == 0;
    } else if (strcmp(name, "online_prepare") == 0) {
        r->prepares_online = field->number != 0;
    }
}

static hl_status take_spec(hl_needs *needs, hl_needs_entry *entry, hl_span spec, hl_error *err) {
    hl_part *part = &entry->part;
    char *copy;
    HL_TRY(hl_needs_copy(needs, spec, &copy, err));
    part->qnn_spec = copy;
    part->qnn_spec_bytes = spec.bytes;
    spec_reader r = {needs, entry, .err = err};
    hl_spec_layout layout;
    if (!hl_qnn_spec_walk(spec, visit_spec, &r, &layout))
        return hl_fail_damaged(err, "its " HL_QNN_SPEC_KEY);
    if (entry->targets.count == 0)
        add_target(&r);
    if (part->kind == HL_PART_QNN_CONTEXT)
        part->kind = !r.is_htp           ? HL_PART_QNN_OTHER
                     : r.prepares_online ? HL_PART_QNN_GRAPH
                                         : HL_PART_QNN_CONTEXT;
    return r.status;
}

// --- The program ---

static hl_span segment_at(const program *p, uint64_t index) {
    const hl_fb_table segment = hl_fb_table_at(p->segments, index);
    const uint64_t bytes = hl_fb_number(segment, SEGMENT_BYTES, 8);
    // An empty one may be past the file's end.
    return bytes == 0
               ? hl_span_of("")
               : hl_span_part(p->segment_area, hl_fb_number(segment, SEGMENT_OFFSET, 8), bytes);
}

static hl_span payload_of(const program *p, hl_fb_table delegate) {
    const hl_fb_table reference = hl_fb_child(delegate, DELEGATE_PAYLOAD);
    const uint64_t index = hl_fb_number(reference, REFERENCE_INDEX, 4);
    return hl_fb_number(reference, REFERENCE_IS_SEGMENT, 1)
               ? segment_at(p, index)
               : hl_fb_bytes(hl_fb_table_at(p->inline_data, index), INLINE_DATA);
}

static hl_span spec_of(hl_fb_table delegate) {
    const hl_fb_list specs = hl_fb_items(delegate, DELEGATE_SPECS);
    for (size_t i = 0; i < specs.count; i++) {
        const hl_fb_table spec = hl_fb_table_at(specs, i);
        if (hl_span_is(hl_fb_text(spec, SPEC_KEY), HL_QNN_SPEC_KEY))
            return hl_fb_bytes(spec, SPEC_VALUE);
    }
    return (hl_span){0};
}

// A payload that is a bundle makes the part ours, whatever this says.
static hl_part_kind kind_of(hl_span id) {
    if (hl_span_is(id, "XnnpackBackend") || hl_span_is(id, "VulkanBackend"))
        return HL_PART_CPU;
    return hl_span_is(id, "QnnBackend") ? HL_PART_QNN_CONTEXT : HL_PART_FOREIGN;
}

// Takes a text and its NUL from the start of `rest`.
static hl_span take_text(hl_span *rest) {
    const uint8_t *end = rest->data ? memchr(rest->data, '\0', rest->bytes) : NULL;
    const hl_span text = end ? (hl_span){rest->data, (size_t)(end - rest->data)} : (hl_span){0};
    *rest = hl_span_from(*rest, end ? text.bytes + 1 : rest->bytes);
    return text;
}

// Our delegates may share a bundle, so it is in the named data. docs/executorch.md has the format.
static hl_status take_ours(program *p, hl_needs_entry *entry, hl_span payload, hl_error *err) {
    HL_TRY(hl_needs_pay(p->needs, payload.bytes + p->named_data.count, err));
    if (!hl_span_is(take_text(&payload), "hexlift 1"))
        return hl_fail(err, HL_UNSUPPORTED,
                       "a delegate's payload is damaged, or newer than hexlift " HL_VERSION
                       "; upgrade hexlift, or copy or export the model again");
    const hl_span key = take_text(&payload), graph = take_text(&payload);
    for (size_t i = 0; key.data && graph.data && i < p->named_data.count; i++) {
        const hl_fb_table named = hl_fb_table_at(p->named_data, i);
        const hl_span name = hl_fb_text(named, NAMED_KEY);
        if (name.data && name.bytes == key.bytes && key.bytes <= LONGEST_KEY &&
            memcmp(name.data, key.data, key.bytes) == 0)
            return hl_needs_take_bundle(
                p->needs, entry, segment_at(p, hl_fb_number(named, NAMED_SEGMENT, 4)), graph, err);
    }
    return hl_fail_damaged(err, "a delegate's payload");
}

static hl_status take_delegate(program *p, hl_span method, hl_fb_table delegate, hl_error *err) {
    const hl_span id = hl_fb_text(delegate, DELEGATE_ID), spec = spec_of(delegate),
                  payload = payload_of(p, delegate);
    if (p->buffer.failed)
        return hl_fail_damaged(err, "the program");
    hl_needs_entry *entry;
    HL_TRY(hl_needs_add(p->needs, kind_of(id), method, id, &entry, err));
    if (spec.data)
        HL_TRY(take_spec(p->needs, entry, spec, err));
    if (hl_span_is(id, "HexliftBackend") && !hl_span_has(payload, 0, HL_BUNDLE_SIGNATURE))
        return take_ours(p, entry, payload, err);
    return hl_needs_take_payload(p->needs, entry, payload, err);
}

hl_status hl_read_pte(hl_needs *needs, hl_span file, hl_error *err) {
    program p = {.needs = needs};
    const hl_fb_table root = hl_fb_root(&p.buffer, file);
    p.inline_data = hl_fb_items(root, PROGRAM_INLINE_DATA);
    p.named_data = hl_fb_items(root, PROGRAM_NAMED_DATA);
    p.segments = hl_fb_items(root, PROGRAM_SEGMENTS);
    if (hl_span_has(file, EXTENDED_HEADER_AT, "eh"))
        p.segment_area = hl_span_from(file, hl_span_number(file, SEGMENT_BASE_AT, 8));
    for (size_t i = 0; i < p.segments.count; i++)
        if (!segment_at(&p, i).data)
            return hl_fail_damaged(err, "the program's data");
    const hl_fb_list plans = hl_fb_items(root, PROGRAM_PLANS);
    for (size_t i = 0; i < plans.count; i++) {
        const hl_fb_table plan = hl_fb_table_at(plans, i);
        const hl_span method = hl_fb_text(plan, PLAN_NAME);
        const hl_fb_list delegates = hl_fb_items(plan, PLAN_DELEGATES);
        for (size_t j = 0; j < delegates.count; j++)
            HL_TRY(take_delegate(&p, method, hl_fb_table_at(delegates, j), err));
    }
    return p.buffer.failed ? hl_fail_damaged(err, "the program") : HL_OK;
}
