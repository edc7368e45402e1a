#include "src/formats/qnn_spec.h"

#include <stdio.h>

#include "src/formats/flatbuffer.h"

// --- The schema ---

typedef enum type { INT, UINT, BOOL, BOOL_TRUE, TEXT, TEXTS, TABLE, TABLES } type;

typedef struct field {
    const char *name;
    type type;
    const struct field *fields; // Of a table. Like `values`, they end with zeros.
    const char *const *values;  // Of an enum that counts from 0.
    hl_spec_layout until;       // The latest layout that has it.
} field;

#define ENUM(...) INT, .values = ((const char *const[]){__VA_ARGS__, NULL})
#define PLAIN(name, kind) {name, .type = (kind)}

static const field htp_info[] = {PLAIN("htp_arch", INT), PLAIN("vtcm_size_in_mb", UINT), {0}};
static const field lpai_info[] = {PLAIN("lpai_hardware_version", INT), {0}};

static const field soc_info[] = {
    PLAIN("soc_model", INT),
    {"htp_info", TABLE, .fields = htp_info},
    {"lpai_info", TABLE, .fields = lpai_info},
    {0},
};

static const field htp_options[] = {
    PLAIN("max_sf_buf_size", INT),
    {"performance_mode", ENUM("kHtpDefault", "kHtpSustainedHighPerformance", "kHtpBurst",
                              "kHtpHighPerformance", "kHtpPowerSaver", "kHtpLowPowerSaver",
                              "kHtpHighPowerSaver", "kHtpLowBalanced", "kHtpBalanced")},
    {"precision", ENUM("kHtpQuantized", "kHtpFp16")},
    {"pd_session", ENUM("kHtpUnsignedPd", "kHtpSignedPd")},
    {"skel_library_dir", TEXT, .until = HL_SPEC_1_0},
    PLAIN("use_conv_hmx", BOOL),
    PLAIN("use_dlbc", BOOL),
    PLAIN("use_fold_relu", BOOL),
    PLAIN("use_multi_contexts", BOOL),
    PLAIN("use_weight_sharing", BOOL),
    PLAIN("use_slc_allocator", BOOL),
    PLAIN("use_graph_splitting", BOOL),
    {0},
};

static const field gpu_options[] = {
    {"performance_mode", ENUM("kGpuPerfHintHigh", "kGpuPerfHintNormal", "kGpuPerfHintLow")},
    {"precision", ENUM("kGpuPrecisionFp32", "kGpuPrecisionFp16", "kGpuPrecisionHybrid",
                       "kGpuPrecisionUserProvided")},
    PLAIN("use_memory_optimizations", BOOL),
    PLAIN("use_node_optimizations", BOOL),
    PLAIN("use_queue_recording", BOOL),
    PLAIN("use_weight_sharing", BOOL),
    {0},
};

static const field lpai_options[] = {
    PLAIN("fps", INT),
    PLAIN("ftrt_ratio", INT),
    {"client_perf_type", ENUM("kUndefined", "kRealTime", "kNonRealTime")},
    {"affinity", ENUM("kUndefined", "kSoft", "kHard")},
    PLAIN("core_selection", UINT),
    {"target_env", ENUM("kX86", "kArm", "kAdsp")},
    {0},
};

static const field backend_options[] = {
    {"backend_type",
     ENUM("kUndefinedBackend", "kGpuBackend", "kHtpBackend", "kDspBackend", "kLpaiBackend")},
    {"htp_options", TABLE, .fields = htp_options},
    {"gpu_options", TABLE, .fields = gpu_options},
    {"lpai_options", TABLE, .fields = lpai_options},
    {0},
};

static const field op_package[] = {
    PLAIN("op_package_name", TEXT),
    PLAIN("op_package_path", TEXT),
    PLAIN("interface_provider", TEXT),
    {"target", ENUM("UNKNOWN", "CPU", "HTP", "LPAI")},
    PLAIN("custom_op_name", TEXT),
    PLAIN("qnn_op_type_name", TEXT),
    {"platform", ENUM("UNKNOWN", "X86_64", "AARCH64_ANDROID", "HEXAGON")},
    {0},
};

static const field op_package_options[] = {{"op_package_infos", TABLES, .fields = op_package}, {0}};

static const field target[] = {
    {"soc_info", TABLE, .fields = soc_info},
    {"backend_options", TABLES, .fields = backend_options},
    {0},
};

static const field target_options[] = {
    {"targets", TABLES, .fields = target},
    PLAIN("fcb_reference_weight_sharing", BOOL_TRUE),
    {0},
};

static const field options[] = {
    {"soc_info", TABLE, .fields = soc_info},
    {"backend_options", TABLE, .fields = backend_options},
    {"graph_name", TEXTS, .until = HL_SPEC_1_0},
    PLAIN("library_path", TEXT),
    {"log_level", ENUM("kLogOff", "kLogLevelError", "kLogLevelWarn", "kLogLevelInfo",
                       "kLogLevelVerbose", "kLogLevelDebug")},
    PLAIN("online_prepare", BOOL),
    PLAIN("dump_intermediate_outputs", BOOL),
    {"profile_level", ENUM("kProfileOff", "kProfileBasic", "kProfileDetailed", "kProfileOptrace")},
    PLAIN("shared_buffer", BOOL),
    PLAIN("is_from_context_binary", BOOL),
    {"multiple_graphs", BOOL, .until = HL_SPEC_EARLIEST},
    PLAIN("saver", BOOL),
    PLAIN("saver_output_dir", TEXT),
    {"op_package_options", TABLE, .fields = op_package_options},
    PLAIN("use_mha2sha", BOOL),
    {"target_options", TABLE, .fields = target_options},
    {0},
};

// Slots, as ExecuTorch 1.0 has them.
enum { BACKEND_OPTIONS = 1, GRAPH_NAME = 2, LIBRARY_PATH = 3, SAVER_OUTPUT_DIR = 11 };
enum { HTP_OPTIONS = 1, SKEL_LIBRARY_DIR = 4 };

// Where library_path was there is now log_level, and kLogLevelVerbose could pass for an offset.
enum { LAST_LOG_LEVEL = 5 };

static hl_spec_layout layout_of(hl_fb_table root) {
    if (hl_fb_is_text_list(root, GRAPH_NAME))
        return HL_SPEC_1_0;
    const hl_fb_table htp = hl_fb_child(hl_fb_child(root, BACKEND_OPTIONS), HTP_OPTIONS);
    const bool has_path =
        hl_fb_number(root, LIBRARY_PATH, 4) > LAST_LOG_LEVEL && hl_fb_is_text(root, LIBRARY_PATH);
    if (!has_path && !hl_fb_is_text(htp, SKEL_LIBRARY_DIR))
        return HL_SPEC_CURRENT;
    return hl_fb_is_text(root, SAVER_OUTPUT_DIR) ? HL_SPEC_1_0 : HL_SPEC_EARLIEST;
}

// --- The walk, which goes no deeper than the schema ---

enum { MOST_UNKNOWN_FIELDS = 32 }; // In a table.

typedef struct walk {
    hl_spec_layout layout;
    hl_spec_visitor *visit;
    void *context;
} walk;

static void tell(const walk *w, hl_spec_field place, hl_spec_kind kind) {
    place.kind = kind;
    w->visit(&place, w->context);
}

static void tell_text(const walk *w, hl_spec_field place, hl_span text) {
    place.text = text.data ? (const char *)text.data : "";
    tell(w, place, HL_SPEC_TEXT);
}

static void tell_number(const walk *w, hl_spec_field place, const field *f, uint64_t bits) {
    place.number = f->type == INT ? (int32_t)bits : (int64_t)bits;
    for (int64_t i = 0; f->values && f->values[i]; i++)
        if (i == place.number)
            place.text = f->values[i];
    tell(w, place, HL_SPEC_NUMBER);
}

static void walk_fields(const walk *w, hl_fb_table table, const field *fields, const char *name);

static void walk_table(const walk *w, hl_spec_field place, const field *f, hl_fb_table table) {
    if (!table.exists)
        return;
    tell(w, place, HL_SPEC_TABLE);
    walk_fields(w, table, f->fields, f->name);
    tell(w, place, HL_SPEC_END);
}

static void walk_list(const walk *w, hl_spec_field place, const field *f, hl_fb_list list) {
    tell(w, place, HL_SPEC_LIST);
    for (size_t i = 0; i < list.count && !list.buffer->failed; i++)
        if (f->type == TABLES)
            walk_table(w, place, f, hl_fb_table_at(list, i));
        else
            tell_text(w, place, hl_fb_text_at(list, i));
    tell(w, place, HL_SPEC_END);
}

static void walk_field(const walk *w, hl_spec_field place, const field *f, hl_fb_table table,
                       size_t slot) {
    if (f->type == TABLE) {
        walk_table(w, place, f, hl_fb_child(table, slot));
    } else if (f->type == TABLES || (f->type == TEXTS && hl_fb_is_text_list(table, slot))) {
        walk_list(w, place, f, hl_fb_items(table, slot));
    } else if (f->type == TEXT || f->type == TEXTS) { // graph_name has been both.
        tell_text(w, place, hl_fb_text(table, slot));
    } else if (f->type == INT || f->type == UINT) {
        tell_number(w, place, f, hl_fb_number(table, slot, 4));
    } else {
        place.number =
            hl_fb_has(table, slot) ? hl_fb_number(table, slot, 1) != 0 : f->type == BOOL_TRUE;
        tell(w, place, HL_SPEC_SWITCH);
    }
}

static void walk_fields(const walk *w, hl_fb_table table, const field *fields, const char *name) {
    size_t slot = 0;
    for (const field *f = fields; f->name; f++)
        if (w->layout >= f->until)
            walk_field(w, (hl_spec_field){.table = name, .name = f->name}, f, table, slot++);
    for (const size_t end = slot + MOST_UNKNOWN_FIELDS; slot < end; slot++) {
        if (!hl_fb_has(table, slot))
            continue;
        char unknown[32];
        snprintf(unknown, sizeof unknown, "field_%zu", slot);
        tell(w, (hl_spec_field){.table = name, .name = unknown}, HL_SPEC_UNKNOWN);
    }
}

bool hl_qnn_spec_walk(hl_span spec, hl_spec_visitor *visit, void *context,
                      hl_spec_layout *out_layout) {
    hl_flatbuffer buffer;
    const hl_fb_table root = hl_fb_root(&buffer, spec);
    *out_layout = layout_of(root);
    walk_fields(&(walk){*out_layout, visit, context}, root, options, "");
    return !buffer.failed;
}
