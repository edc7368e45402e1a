#include "src/base/aliases.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "hexlift/chip.h"
#include "src/base/array.h"
#include "src/base/error.h"
#include "src/base/option_table.h"

#define NO_SETTING "Qualcomm's plugin, through which hexlift reaches QNN, has no such setting"
#define NO_LPAI "Qualcomm's plugin cannot drive the LPAI backend"
#define ONE_CHIP                                                                                 \
    "a graph for several chips cannot run where it is compiled; compile for each in turn, into " \
    "one cache_dir"

static const struct {
    const char *name;
    hl_option option;
} renames[] = {
    {"backend_type", HL_OPTION_BACKEND},
    {"htp_performance_mode", HL_OPTION_PERFORMANCE_MODE},
    {"qnn_context_priority", HL_OPTION_CONTEXT_PRIORITY},
    {"htp_graph_finalization_optimization_mode", HL_OPTION_OPTIMIZATION_LEVEL},
    {"enable_htp_graph_splitting", HL_OPTION_GRAPH_SPLITTING},
    {"enable_htp_spill_fill_buffer", HL_OPTION_SPILL_FILL},
    {"enable_htp_shared_memory_allocator", HL_OPTION_SHARED_BUFFERS},
    {"profiling_level", HL_OPTION_PROFILING},
    {"profiling_file_path", HL_OPTION_PROFILING_FILE},
    {"json_qnn_graph_dir", HL_OPTION_QNN_JSON_DIR},
    {"dump_qnn_ir_dlc_dir", HL_OPTION_DLC_DIR},
};

// Names, with "|" between them, and the values that ask for what hexlift does anyway.
static const struct refusal {
    const char *names, *harmless, *reason;
} refusals[] = {
    {"offload_graph_io_quantization", "0|false",
     "the inner ONNX Runtime never computes on the CPU, so QNN quantises at its graph's edges"},
    {"htp_bf16_enable", "0|false", "hexlift gives QNN its floats as FP16"},
    {"enable_block_quant_weight_optimization", "0|false",
     "it rounds the scales of blocks, and hexlift chooses the form of such weights itself"},
    {"skip_qnn_version_check", "0|false",
     "QNN's releases are not binary compatible, so a mismatch could crash"},
    {"enable_htp_prepare_only", "0|false",
     "hexlift keeps compiled graphs in cache_dir, for prepare=ahead_of_time to load"},
    {"enable_vtcm_backup_buffer_sharing|htp_share_resource_optimization", "0|false",
     "the plugin does it only for contexts that it reads from files, and is given them in memory"},
    {"enable_dx12_shared_memory_allocator", "0|false", "it works only on Windows"},
    {"num_graph_prepare_threads", "1", "it works only on Windows"},
    {"disable_file_mapped_weights", "1|true", "QNN maps weights from files only on Windows"},
    {"enable_framework_op_trace|framework_op_trace_dir", "0|false",
     "the plugin sees hexlift's graph, not the model; report and qnn_json_dir tell what ran where"},
    {"genie_log_level", "", "hexlift does not use Genie"},
    {"pd_session", "unsigned", NO_SETTING},
    {"use_conv_hmx|use_dlbc|use_fold_relu|use_slc_allocator|max_sf_buf_size|use_memory_"
     "optimizations|use_node_optimizations|use_queue_recording",
     "", NO_SETTING},
    {"targets|fcb_reference_weight_sharing", "", ONE_CHIP},
    {"fps|ftrt_ratio|client_perf_type|affinity|core_selection|target_env|lpai_hardware_version", "",
     NO_LPAI},
};

static const struct {
    hl_option option;
    const char *values, *reason;
} refused_values[] = {
    {HL_OPTION_BACKEND, "lpai", NO_LPAI "; use htp"},
    {HL_OPTION_BACKEND, "dsp", "that backend is for Hexagon v66 and older; use htp"},
    {HL_OPTION_BACKEND, "cpu", "it is not in Qualcomm's package; use route=reference"},
    {HL_OPTION_BACKEND, "saver|ir", "it computes nothing; set saver_dir or dlc_dir"},
    {HL_OPTION_BACKEND, "genie", "it runs only models of its own format; use htp"},
    {HL_OPTION_PRECISION, "hybrid", NO_SETTING "; use fp16 or fp32"},
    {HL_OPTION_PERFORMANCE_MODE, "extreme_power_saver",
     "its vote is not among the nine that all routes share; use low_power_saver"},
};

static const char *name_of(hl_option option) {
    return hl_option_table[option].info.name;
}

hl_status hl_check_honoured(hl_option option, const char *value, hl_error *err) {
    for (size_t i = 0; i < HL_COUNT(refused_values); i++)
        if (refused_values[i].option == option &&
            hl_choice_position(refused_values[i].values, value) >= 0)
            return hl_fail(err, HL_INVALID, "%s=%.64s is refused: %s", name_of(option), value,
                           refused_values[i].reason);
    return HL_OK;
}

static hl_status read_switch(const char *value, bool *out_on, hl_error *err) {
    const int position = hl_choice_position(HL_SWITCH_WORDS, value);
    *out_on = position % 2 == 1;
    return position < 0 ? hl_fail(err, HL_INVALID, "'%.64s' is not a switch; use 0 or 1", value)
                        : HL_OK;
}

static hl_status set_if_unset(hl_options *options, hl_option option, const char *value,
                              hl_error *err) {
    return *hl_option_text(options, option) ? HL_OK
                                            : hl_options_set(options, name_of(option), value, err);
}

static hl_status dump_here(hl_options *options, hl_option folder, const char *value,
                           hl_error *err) {
    bool on;
    HL_TRY(read_switch(value, &on, err));
    return on ? set_if_unset(options, folder, ".", err) : HL_OK;
}

static hl_status dump_json(hl_options *options, const char *value, hl_error *err) {
    return dump_here(options, HL_OPTION_QNN_JSON_DIR, value, err);
}

static hl_status dump_dlc(hl_options *options, const char *value, hl_error *err) {
    return dump_here(options, HL_OPTION_DLC_DIR, value, err);
}

static hl_status fp16_precision(hl_options *options, const char *value, hl_error *err) {
    bool on;
    HL_TRY(read_switch(value, &on, err));
    return hl_options_set(options, "precision", on ? "fp16" : "auto", err);
}

// The folder of one of QNN's libraries is that of all. `files` has the names that it may have.
static hl_status use_library(hl_options *options, const char *path, const char *files,
                             int *out_position, hl_error *err) {
    const char *slash = strrchr(path, '/');
    *out_position = hl_choice_position(files, slash ? slash + 1 : path);
    if (*out_position < 0)
        return hl_fail(err, HL_INVALID, "'%.300s' is not the library; name one of %s", path, files);
    if (!slash)
        return HL_OK;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(slash + 1 - path), path);
    return hl_options_set(options, "qnn_dir", folder, err);
}

static hl_status backend_path(hl_options *options, const char *value, hl_error *err) {
    int position;
    HL_TRY(use_library(options, value, "libQnnHtp.so|libQnnGpu.so", &position, err));
    return hl_options_set(options, "backend", position == 0 ? "htp" : "gpu", err);
}

static hl_status saver_path(hl_options *options, const char *value, hl_error *err) {
    int position;
    HL_TRY(use_library(options, value, "libQnnSaver.so", &position, err));
    return set_if_unset(options, HL_OPTION_SAVER_DIR, ".", err);
}

static hl_status ir_path(hl_options *options, const char *value, hl_error *err) {
    int position;
    return use_library(options, value, "libQnnIr.so", &position, err);
}

static hl_status check_one_chip(const char *value, hl_error *err) {
    return strchr(value, ',') ? hl_fail(err, HL_INVALID, ONE_CHIP) : HL_OK;
}

static hl_status check_version(const char *soc, const char *version, hl_error *err) {
    const hl_chip *named, *wanted;
    HL_TRY(hl_chip_find(version, &wanted, err));
    HL_TRY(hl_chip_find(soc, &named, err));
    if (named->hexagon_version != wanted->hexagon_version)
        return hl_fail(err, HL_INVALID, "%s is Hexagon v%u, not %s; set only the chip", named->name,
                       named->hexagon_version, version);
    return HL_OK;
}

// Options come in any order, so htp_arch may have set a version already.
static hl_status name_chip(hl_options *options, const char *name, hl_error *err) {
    const char *soc = hl_option_text(options, HL_OPTION_SOC);
    if (*soc == 'v')
        HL_TRY(check_version(name, soc, err));
    return hl_options_set(options, "soc", name, err);
}

static hl_status soc_model(hl_options *options, const char *value, hl_error *err) {
    HL_TRY(check_one_chip(value, err));
    char *end;
    const unsigned long id = strtoul(value, &end, 10);
    if (*end != '\0')
        return name_chip(options, value, err);
    if (id == 0)
        return HL_OK;
    const hl_chip *chip;
    for (size_t i = 0; (chip = hl_chip_at(i)); i++)
        if (chip->qnn_id == id)
            return name_chip(options, chip->name, err);
    return hl_fail(err, HL_INVALID,
                   "no known chip has the id %.32s; set soc to a name, or to a Hexagon version",
                   value);
}

// A chip that has been named says more than its version, so it stays.
static hl_status htp_arch(hl_options *options, const char *value, hl_error *err) {
    HL_TRY(check_one_chip(value, err));
    if (strcmp(value, "0") == 0)
        return HL_OK;
    char version[16];
    snprintf(version, sizeof version, "v%s", value);
    const char *soc = hl_option_text(options, HL_OPTION_SOC);
    const hl_chip *wanted;
    HL_TRY(hl_chip_find(version, &wanted, err));
    return *soc ? check_version(soc, version, err) : hl_options_set(options, "soc", version, err);
}

static const struct translation {
    const char *name;
    hl_status (*set)(hl_options *options, const char *value, hl_error *err);
} translations[] = {
    {"backend_path", backend_path}, {"soc_model", soc_model},
    {"htp_arch", htp_arch},         {"enable_htp_fp16_precision", fp16_precision},
    {"qnn_saver_path", saver_path}, {"dump_json_qnn_graph", dump_json},
    {"dump_qnn_ir_dlc", dump_dlc},  {"qnn_ir_backend_path", ir_path},
};

hl_option hl_alias_option(const char *name) {
    for (size_t i = 0; i < HL_COUNT(renames); i++)
        if (hl_choice_position(renames[i].name, name) >= 0)
            return renames[i].option;
    return HL_OPTION_COUNT;
}

static const struct translation *find_translation(const char *name) {
    for (size_t i = 0; i < HL_COUNT(translations); i++)
        if (hl_choice_position(translations[i].name, name) >= 0)
            return &translations[i];
    return NULL;
}

static const struct refusal *find_refusal(const char *name) {
    for (size_t i = 0; i < HL_COUNT(refusals); i++)
        if (hl_choice_position(refusals[i].names, name) >= 0)
            return &refusals[i];
    return NULL;
}

bool hl_is_alias(const char *name) {
    return find_translation(name) || find_refusal(name);
}

hl_status hl_alias_set(hl_options *options, const char *name, const char *value, hl_error *err) {
    const struct translation *translation = find_translation(name);
    const struct refusal *refusal = find_refusal(name);
    if (!*value || (refusal && hl_choice_position(refusal->harmless, value) >= 0))
        return HL_OK;
    if (refusal)
        return hl_fail(err, HL_INVALID, "%.64s=%.64s is refused: %s; remove it", name, value,
                       refusal->reason);
    const hl_status status = translation->set(options, value, err);
    if (status != HL_OK)
        hl_error_prefix(err, "%s", translation->name);
    return status;
}
