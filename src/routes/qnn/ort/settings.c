#include "src/routes/qnn/ort/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/base/error.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/errors.h"
#include "src/routes/qnn/ort/find.h"

__attribute__((format(printf, 3, 4))) static void put(qn_settings *s, const char *key,
                                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (s->count < QN_MAX_SETTINGS && vasprintf(&s->values[s->count], format, arguments) >= 0)
        s->keys[s->count++] = key;
    else
        s->out_of_memory = true;
    va_end(arguments);
}

hl_status qn_settings_check(const hl_options *options, const qn_target *target, hl_error *err) {
    return HL_OK;
}

hl_status qn_settings_choose(qn_stack *stack, const qn_target *target, const char *backend_path,
                             hl_error *err) {
    qn_settings *s = &stack->settings;
    put(s, "offload_graph_io_quantization", "0");
    put(s, "soc_model", "69");
    put(s, "htp_arch", "%d", target->chip.hexagon_version);
    put(s, "vtcm_mb", "%d", target->chip.vtcm_mib);
    put(s, "enable_htp_fp16_precision", "%d", !target->no_floats);
    for (size_t i = 0; i < s->count; i++)
        stack->info.identity =
            hl_hash(stack->info.identity, s->values[i], strlen(s->values[i]) + 1);
    put(s, "backend_path", "%s", backend_path);
    const char *json = hl_option_text(stack->options, HL_OPTION_QNN_JSON_DIR);
    stack->info.can_cache = !*json;
    if (*json) {
        hl_make_folders(json);
        put(s, "dump_json_qnn_graph", "1");
        put(s, "json_qnn_graph_dir", "%s", json);
    }
    return s->out_of_memory ? hl_fail_memory(err) : HL_OK;
}

void qn_settings_release(qn_settings *settings) {
    for (size_t i = 0; i < settings->count; i++)
        free(settings->values[i]);
}

OrtStatus *qn_settings_apply(const qn_stack *stack, const char *scratch, bool saves_context,
                             OrtSessionOptions *session) {
    static const char *const switches[] = {
        "session.disable_cpu_ep_fallback",
        "session.record_ep_graph_assignment_info",
        "session.disable_aot_function_inlining",
    };
    const qn_runtime *r = stack->runtime;
    const OrtApi *api = r->api;
    QN_ORT_TRY(api->SetSessionGraphOptimizationLevel(session, ORT_DISABLE_ALL));
    QN_ORT_TRY(api->SetIntraOpNumThreads(session, 1));
    QN_ORT_TRY(api->DisableCpuMemArena(session));
    QN_ORT_TRY(api->DisableMemPattern(session));
    QN_ORT_TRY(api->SetUserLoggingFunction(session, qn_hear, NULL));
    QN_ORT_TRY(api->SetSessionLogSeverityLevel(session, ORT_LOGGING_LEVEL_WARNING));
    for (size_t i = 0; i < HL_COUNT(switches); i++)
        QN_ORT_TRY(api->AddSessionConfigEntry(session, switches[i], "1"));
    char path[PATH_MAX];
    if (saves_context && qn_join(path, scratch, "graph.onnx")) {
        QN_ORT_TRY(api->AddSessionConfigEntry(session, "ep.context_enable", "1"));
        QN_ORT_TRY(api->AddSessionConfigEntry(session, "ep.context_embed_mode", "0"));
        QN_ORT_TRY(api->AddSessionConfigEntry(session, "ep.context_file_path", path));
    }
    const qn_settings *s = &stack->settings;
    return api->SessionOptionsAppendExecutionProvider_V2(session, r->env, &r->device, 1, s->keys,
                                                         (const char *const *)s->values, s->count);
}
