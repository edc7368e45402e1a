#include "cli/inspect/description.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "src/formats/qnn_spec.h"

// --- ExecuTorch's options ---

enum { DEEPEST_SPEC = 8 }; // The schema's tables and lists nest less than this.

typedef struct tree {
    json_t *open[DEEPEST_SPEC];
    size_t depth;
} tree;

static json_t *chip_with_id(int64_t qnn_id) {
    for (size_t i = 0; qnn_id != 0 && hl_chip_at(i); i++)
        if (hl_chip_at(i)->qnn_id == qnn_id)
            return json_string(hl_chip_at(i)->name);
    return json_integer(qnn_id);
}

static json_t *value_of(const hl_spec_field *field) {
    if (field->text)
        return hl_json_text(field->text);
    switch (field->kind) {
    case HL_SPEC_TABLE:
        return json_object();
    case HL_SPEC_LIST:
        return json_array();
    case HL_SPEC_SWITCH:
        return json_boolean(field->number);
    case HL_SPEC_NUMBER:
        return strcmp(field->name, "soc_model") == 0 ? chip_with_id(field->number)
                                                     : json_integer(field->number);
    default:
        return json_null();
    }
}

static void add_field(const hl_spec_field *field, void *context) {
    tree *t = context;
    if (field->kind == HL_SPEC_END) {
        t->depth--;
        return;
    }
    json_t *parent = t->open[t->depth], *value = value_of(field);
    if (json_is_array(parent))
        json_array_append_new(parent, value);
    else
        json_object_set_new(parent, field->name, value);
    if (field->kind == HL_SPEC_TABLE || field->kind == HL_SPEC_LIST)
        t->open[++t->depth] = value;
}

// The library has walked it already, and found it sound.
static void add_spec(json_t *out, const hl_part *part) {
    static const char *const layouts[] = {
        [HL_SPEC_CURRENT] = "1.1", [HL_SPEC_1_0] = "1.0", [HL_SPEC_EARLIEST] = "0.x"};
    tree t = {{json_object()}, 0};
    hl_spec_layout layout;
    hl_qnn_spec_walk((hl_span){part->qnn_spec, part->qnn_spec_bytes}, add_field, &t, &layout);
    json_object_set_new(out, "spec_layout", json_string(layouts[layout]));
    json_object_set_new(out, "spec", t.open[0]);
}

// --- Parts ---

static const struct {
    const char *suffix, *framework;
} formats[] = {
    [HL_FILE_BUNDLE] = {"hxl", "hexlift"},     [HL_FILE_PTE] = {"pte", "ExecuTorch"},
    [HL_FILE_TFLITE] = {"tflite", "LiteRT"},   [HL_FILE_LITERTLM] = {"litertlm", "LiteRT-LM"},
    [HL_FILE_ONNX] = {"onnx", "ONNX Runtime"},
};

static const char *const kinds[] = {
    [HL_PART_CPU] = "cpu",
    [HL_PART_BUNDLE] = "bundle",
    [HL_PART_QNN_CONTEXT] = "qnn_context",
    [HL_PART_QNN_GRAPH] = "qnn_graph",
    [HL_PART_QNN_OTHER] = "qnn_other",
    [HL_PART_FOREIGN] = "foreign",
};

// What all parts need. Objects stand for sets, as they keep the order of their keys.
typedef struct totals {
    json_t *runtime, *chips;
    bool versions[UINT8_MAX + 1], is_portable;
    const char *least_qnn;
} totals;

static json_t *text_or_null(const char *text) {
    return *text ? hl_json_text(text) : json_null();
}

static json_t *figure_or_null(uint64_t figure) {
    return figure ? json_integer((json_int_t)figure) : json_null();
}

static void add_to_set(json_t *set, const char *text) {
    json_t *string = hl_json_text(text);
    if (*text)
        json_object_set(set, json_string_value(string), string);
    json_decref(string);
}

static json_t *set_to_list(json_t *set) {
    json_t *list = json_array(), *value;
    const char *key;
    json_object_foreach (set, key, value)
        json_array_append(list, value);
    json_decref(set);
    return list;
}

static json_t *describe_target(const hl_context_info *target, totals *all) {
    add_to_set(all->chips, target->soc);
    if (target->hexagon_version <= UINT8_MAX)
        all->versions[target->hexagon_version] = true;
    if (strverscmp(target->qnn_version, all->least_qnn) > 0)
        all->least_qnn = target->qnn_version;
    return json_pack("{so so so sb so}", "soc", text_or_null(target->soc), "hexagon_version",
                     figure_or_null(target->hexagon_version), "vtcm_mib",
                     figure_or_null(target->vtcm_mib), "needs_fp16", target->needs_fp16,
                     "qnn_version", text_or_null(target->qnn_version));
}

static void add_runtime(totals *all, const hl_part *part, hl_file_format format) {
    const bool is_qnn = part->kind != HL_PART_CPU && part->kind != HL_PART_FOREIGN,
               is_litert = format == HL_FILE_TFLITE || format == HL_FILE_LITERTLM;
    if (part->kind == HL_PART_BUNDLE) {
        add_to_set(all->runtime, "hexlift");
        add_to_set(all->runtime, is_litert ? "libLiteRtDispatch_Hexlift.so" : "");
        return;
    }
    add_to_set(all->runtime, is_qnn && is_litert ? "libLiteRtDispatch_Qualcomm.so" : part->backend);
    if (is_qnn)
        add_to_set(all->runtime, "QNN");
    all->is_portable &= part->kind == HL_PART_CPU || part->kind == HL_PART_QNN_GRAPH;
}

static json_t *describe_part(const hl_needs *needs, size_t index, totals *all) {
    const hl_part *part = hl_needs_part(needs, index);
    add_runtime(all, part, hl_needs_format(needs));
    json_t *targets = json_array();
    for (size_t i = 0; hl_needs_target(needs, index, i); i++)
        json_array_append_new(targets, describe_target(hl_needs_target(needs, index, i), all));
    json_t *out =
        json_pack("{so ss so so sI so}", "name", hl_json_text(part->name), "kind",
                  kinds[part->kind], "backend", hl_json_text(part->backend), "file",
                  text_or_null(part->file), "bytes", (json_int_t)part->bytes, "targets", targets);
    if (part->qnn_spec)
        add_spec(out, part);
    return out;
}

json_t *hl_describe_needs(const char *path, const hl_needs *needs) {
    const hl_file_format format = hl_needs_format(needs);
    totals all = {json_object(), json_object(), .is_portable = true, .least_qnn = ""};
    add_to_set(all.runtime, formats[format].framework);
    json_t *parts = json_array(), *versions = json_array();
    for (size_t i = 0; hl_needs_part(needs, i); i++)
        json_array_append_new(parts, describe_part(needs, i, &all));
    for (int version = 1; version <= UINT8_MAX; version++)
        if (all.versions[version])
            json_array_append_new(versions, json_integer(version));
    struct stat info;
    return json_pack("{so ss sI so so so so sb so}", "file", hl_json_text(path), "format",
                     formats[format].suffix, "bytes",
                     (json_int_t)(stat(path, &info) == 0 ? info.st_size : 0), "runtime",
                     set_to_list(all.runtime), "least_qnn", text_or_null(all.least_qnn), "chips",
                     set_to_list(all.chips), "hexagon_versions", versions, "portable",
                     all.is_portable, "parts", parts);
}

// --- A bundle's ports ---

static json_t *list_ports(const hl_bundle *bundle,
                          const hl_port *(*port_at)(const hl_bundle *, size_t)) {
    json_t *ports = json_array();
    const hl_port *port;
    for (size_t i = 0; (port = port_at(bundle, i)); i++) {
        json_t *shape = json_array();
        for (size_t axis = 0; !port->is_scalar && axis < port->shape.rank; axis++)
            json_array_append_new(shape, json_integer(port->shape.dims[axis]));
        json_array_append_new(ports,
                              json_pack("{so ss so}", "name", hl_json_text(port->name), "type",
                                        port->is_truth ? "bool" : hl_type_name(port->shape.type),
                                        "shape", shape));
    }
    return ports;
}

void hl_describe_bundle(json_t *description, const hl_bundle *bundle) {
    json_object_set_new(description, "inputs", list_ports(bundle, hl_bundle_input));
    json_object_set_new(description, "outputs", list_ports(bundle, hl_bundle_output));
}
