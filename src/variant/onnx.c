// The EPContext nodes of an ONNX model. Those in the bodies of If and Loop are not looked for, as
// neither Qualcomm's provider nor ours writes any.
#include <stdlib.h>
#include <strings.h>

#include "src/device/chips.h"
#include "src/formats/protobuf.h"
#include "src/formats/qnn_targets.h"
#include "src/variant/needs.h"

// The fields of onnx.proto.
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_METADATA = 14, GRAPH_NODE = 1 };
enum { NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_NUMBER = 3, ATTRIBUTE_TEXT = 4 };
enum { METADATA_KEY = 1, METADATA_VALUE = 2 };

typedef struct model {
    hl_needs *needs;
    hl_span graph;
    hl_precompiled_target targets[HL_MOST_QNN_TARGETS];
    size_t target_count;
    bool has_opset, failed;
} model;

typedef struct node {
    hl_span name, source, payload, sdk_version;
    bool is_main, is_embedded;
} node;

// The last field with this id, or one of zeros.
static hl_pb_reader field_of(model *m, hl_span message, uint64_t id) {
    hl_pb_reader r = {.rest = message}, found = {0};
    while (hl_pb_next(&r))
        if (r.id == id)
            found = r;
    m->failed |= r.failed;
    return found;
}

static void read_attribute(model *m, hl_span attribute, node *n) {
    const hl_span name = field_of(m, attribute, ATTRIBUTE_NAME).bytes,
                  text = field_of(m, attribute, ATTRIBUTE_TEXT).bytes;
    const uint64_t number = field_of(m, attribute, ATTRIBUTE_NUMBER).number;
    if (hl_span_is(name, "source"))
        n->source = text;
    else if (hl_span_is(name, "ep_cache_context"))
        n->payload = text;
    else if (hl_span_is(name, "ep_sdk_version"))
        n->sdk_version = text;
    else if (hl_span_is(name, "main_context"))
        n->is_main = number == 1;
    else if (hl_span_is(name, "embed_mode"))
        n->is_embedded = number != 0;
}

static bool is_named(hl_span text, const char *name) {
    return text.data && text.bytes == strlen(name) &&
           strncasecmp((const char *)text.data, name, text.bytes) == 0;
}

static bool is_qnn(hl_span provider) {
    return is_named(provider, "QNN") || is_named(provider, "QNNExecutionProvider");
}

static void read_metadata(model *m, hl_span pair) {
    const hl_span key = field_of(m, pair, METADATA_KEY).bytes,
                  value = field_of(m, pair, METADATA_VALUE).bytes;
    char text[1024] = "";
    if (hl_span_has(key, 0, HL_COMPATIBILITY_KEY) && value.data && value.bytes < sizeof text &&
        is_qnn(hl_span_from(key, strlen(HL_COMPATIBILITY_KEY))) && m->target_count == 0)
        m->target_count = hl_parse_qnn_targets(memcpy(text, value.data, value.bytes), m->targets);
}

// With none in the metadata, there is one of zeros, which still has the version of QNN.
static hl_status add_targets(model *m, const node *n, hl_needs_entry *entry, hl_error *err) {
    char version[32] = "";
    if (n->sdk_version.data)
        memcpy(version, n->sdk_version.data,
               n->sdk_version.bytes < sizeof version ? n->sdk_version.bytes : sizeof version - 1);
    for (size_t i = 0; i == 0 || i < m->target_count; i++) {
        const hl_precompiled_target *target = &m->targets[i];
        const hl_chip *chip = hl_chip_with_qnn_id(target->qnn_id);
        const hl_context_info info = {.hexagon_version = chip ? 0 : target->hexagon_version,
                                      .vtcm_mib = target->vtcm_mib,
                                      .qnn_version = version};
        HL_TRY(hl_needs_add_target(m->needs, entry, chip, &info, err));
    }
    return HL_OK;
}

static hl_status add_node(model *m, const node *n, hl_error *err) {
    const hl_part_kind kind = is_qnn(n->source) ? HL_PART_QNN_CONTEXT
                              : is_named(n->source, "HexliftExecutionProvider") ? HL_PART_BUNDLE
                                                                                : HL_PART_FOREIGN;
    hl_needs_entry *entry;
    HL_TRY(hl_needs_add(m->needs, kind, n->name, n->source, &entry, err));
    if (kind == HL_PART_QNN_CONTEXT)
        HL_TRY(add_targets(m, n, entry, err));
    if (!n->is_main) // Its graph is in another node's context.
        return HL_OK;
    if (n->is_embedded || n->payload.bytes == 0)
        return hl_needs_take_payload(m->needs, entry, n->payload, err);
    free((void *)entry->part.file);
    return hl_needs_copy(m->needs, n->payload, (char **)&entry->part.file, err);
}

static hl_status take_node(model *m, hl_span message, hl_error *err) {
    if (!hl_span_is(field_of(m, message, NODE_OP).bytes, "EPContext") ||
        !hl_span_is(field_of(m, message, NODE_DOMAIN).bytes, "com.microsoft"))
        return HL_OK;
    node n = {field_of(m, message, NODE_NAME).bytes, .is_main = true, .is_embedded = true};
    for (hl_pb_reader r = {.rest = message}; hl_pb_next(&r);)
        if (r.id == NODE_ATTRIBUTE)
            read_attribute(m, r.bytes, &n);
    return m->failed ? HL_OK : add_node(m, &n, err);
}

hl_status hl_read_onnx(hl_needs *needs, hl_span file, hl_error *err) {
    model m = {.needs = needs};
    hl_pb_reader top = {.rest = file};
    while (hl_pb_next(&top)) {
        m.has_opset |= top.id == MODEL_OPSET;
        if (top.id == MODEL_GRAPH)
            m.graph = top.bytes;
        else if (top.id == MODEL_METADATA)
            read_metadata(&m, top.bytes);
    }
    hl_pb_reader graph = {.rest = m.graph};
    while (hl_pb_next(&graph))
        if (graph.id == GRAPH_NODE)
            HL_TRY(take_node(&m, graph.bytes, err));
    if (top.failed || graph.failed || m.failed || !m.graph.data || !m.has_opset)
        return hl_fail_damaged(err, "it starts as an ONNX model does, but");
    return HL_OK;
}
