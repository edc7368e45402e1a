#include "src/routes/qnn/ort/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/base/error.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/libraries.h"

enum { FIRST_WITH_EXTENDED_UDMA = 81 };

void qn_settings_put(qn_settings *s, const char *key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (s->count < QN_MAX_SETTINGS && vasprintf(&s->values[s->count], format, arguments) >= 0)
        s->keys[s->count++] = key;
    else
        s->out_of_memory = true;
    va_end(arguments);
}

void qn_settings_release(qn_settings *settings) {
    for (size_t i = 0; i < settings->count; i++)
        free(settings->values[i]);
}

static bool is_htp(const hl_options *options) {
    return hl_option_is(options, HL_OPTION_BACKEND, "htp");
}

// The plugin would pass over a malformed entry.
static hl_status check_op_packages(const char *list, hl_error *err) {
    for (const char *at = list; *list; at++) {
        size_t fields = 0, length;
        while ((length = strcspn(at, ":,")) > 0 && (fields++, at += length, *at == ':'))
            at++;
        if (length == 0 || fields < 3 || fields > 4)
            return hl_fail(err, HL_INVALID,
                           "'%.300s' is not a value of op_packages; write each package as "
                           "OP:LIBRARY:SYMBOL[:TARGET], with commas between them",
                           list);
        if (*at == '\0')
            break;
    }
    return HL_OK;
}

static hl_status check_htp(const hl_options *options, const hl_chip *chip, hl_error *err) {
    const int vtcm = hl_option_number(options, HL_OPTION_VTCM_MB);
    if (hl_option_is(options, HL_OPTION_PRECISION, "fp32"))
        return hl_fail(err, HL_INVALID,
                       "the HTP computes floats as FP16 only; unset precision, or set route to hvx "
                       "or backend to gpu");
    if (chip->vtcm_mib != 0 && vtcm > chip->vtcm_mib)
        return hl_fail(err, HL_INVALID, "vtcm_mb is %d, but %s has %u MiB; lower it, or unset it",
                       vtcm, chip->name, chip->vtcm_mib);
    if (hl_option_number(options, HL_OPTION_EXTENDED_UDMA) &&
        chip->hexagon_version < FIRST_WITH_EXTENDED_UDMA)
        return hl_fail(err, HL_INVALID,
                       "extended_udma needs Hexagon v%d or later, and %s is v%u; unset it",
                       FIRST_WITH_EXTENDED_UDMA, chip->name, chip->hexagon_version);
    return HL_OK;
}

static hl_status check_ahead_of_time(const hl_options *options, hl_error *err) {
    static const hl_option dumps[] = {HL_OPTION_QNN_JSON_DIR, HL_OPTION_SAVER_DIR,
                                      HL_OPTION_DLC_DIR};
    for (size_t i = 0; i < HL_COUNT(dumps); i++)
        if (*hl_option_text(options, dumps[i]))
            return hl_fail(err, HL_INVALID,
                           "%s records compiles, and prepare=ahead_of_time forbids them; unset one",
                           hl_option_at(dumps[i])->name);
    if (hl_option_number(options, HL_OPTION_CACHE_LIMIT) == 0)
        return hl_fail(err, HL_INVALID,
                       "prepare=ahead_of_time loads from the cache, which cache_limit=0 turns off; "
                       "unset one");
    return HL_OK;
}

hl_status qn_settings_check(const hl_options *options, const qn_target *target, hl_error *err) {
    if (is_htp(options))
        HL_TRY(check_htp(options, &target->chip, err));
    else if (hl_option_is(options, HL_OPTION_PRECISION, "quantized"))
        return hl_fail(err, HL_INVALID,
                       "QNN's GPU backend computes in floats; set precision to fp16 or fp32");
    if (hl_option_is(options, HL_OPTION_PREPARE, "ahead_of_time"))
        HL_TRY(check_ahead_of_time(options, err));
    return check_op_packages(hl_option_text(options, HL_OPTION_OP_PACKAGES), err);
}

// Passes an option on if it is off its default, so an older plugin need not know the key.
static void pass(qn_settings *s, const hl_options *options, hl_option option, const char *key) {
    const char *text = hl_option_text(options, option);
    if (strcmp(text, hl_option_at(option)->default_value) != 0)
        qn_settings_put(s, key, "%s", strcmp(text, "true") == 0 ? "1" : text);
}

void qn_settings_of_context(qn_settings *s, const hl_options *options, const qn_target *target) {
    const hl_chip *chip = &target->chip;
    qn_settings_put(s, "offload_graph_io_quantization", "0");
    pass(s, options, HL_OPTION_OP_PACKAGES, "op_packages");
    pass(s, options, HL_OPTION_PROFILING, "profiling_level");
    if (!is_htp(options))
        return;
    const int vtcm = hl_option_number(options, HL_OPTION_VTCM_MB);
    qn_settings_put(s, "soc_model", "%u", chip->qnn_id);
    qn_settings_put(s, "htp_arch", "%u", chip->hexagon_version);
    qn_settings_put(s, "vtcm_mb", "%d", vtcm ? vtcm : chip->vtcm_mib);
    qn_settings_put(s, "enable_htp_fp16_precision", "%d", !target->no_floats && chip->qnn_id != 0);
    pass(s, options, HL_OPTION_OPTIMIZATION_LEVEL, "htp_graph_finalization_optimization_mode");
    pass(s, options, HL_OPTION_GRAPH_SPLITTING, "enable_htp_graph_splitting");
    pass(s, options, HL_OPTION_SPILL_FILL, "enable_htp_spill_fill_buffer");
    pass(s, options, HL_OPTION_EXTENDED_UDMA, "extended_udma");
}

void qn_settings_of_process(qn_settings *s, const hl_options *options, const qn_target *target,
                            const char *folder) {
    qn_settings_put(s, "backend_path", "%s/%s", folder, qn_backend_library(options));
    if (!is_htp(options))
        return;
    qn_settings_put(s, "htp_performance_mode", "%s",
                    hl_option_text(options, HL_OPTION_PERFORMANCE_MODE));
    pass(s, options, HL_OPTION_CONTEXT_PRIORITY, "qnn_context_priority");
    pass(s, options, HL_OPTION_RPC_CONTROL_LATENCY, "rpc_control_latency");
    pass(s, options, HL_OPTION_DEVICE_ID, "device_id");
    if (target->has_dsp)
        pass(s, options, HL_OPTION_SHARED_BUFFERS, "enable_htp_shared_memory_allocator");
}
