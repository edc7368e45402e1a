#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "src/base/error.h"
#include "src/base/hash.h"
#include "src/base/log.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/find.h"
#include "src/routes/qnn/ort/inner.h"
#include "src/routes/qnn/ort/libraries.h"
#include "src/routes/qnn/ort/record.h"
#include "src/routes/qnn/qnn.h"

static uint64_t hash_text(uint64_t seed, const char *text) {
    return hl_hash(seed, text, strlen(text) + 1);
}

// Starts the backend and the device by offering an op that QNN lacks, so nothing is compiled.
static hl_status try_device(qn_stack *stack, qn_transcript *out_heard, hl_error *err) {
    qn_tensor tensors[] = {[0].form = {.type = QN_F32},
                           [1].form = {.type = QN_F32, .rank = 2, .dims = {2, 2}},
                           [2].form = {.type = QN_F32}};
    qn_node node = {"Det", {1}, .outputs = {2}};
    qn_id input = 1, output = 2;
    const qn_model model = {.tensors = {tensors, HL_COUNT(tensors), 0},
                            .nodes = {&node, 1, 0},
                            .inputs = {&input, 1, 0},
                            .outputs = {&output, 1, 0}};
    bool refused = false;
    qn_job job = {&model, .verbose = true, .refused = &refused};
    OrtSession *session;
    HL_TRY(qn_profiler_begin(&stack->profiler, err));
    const hl_status status = qn_inner_create(stack, &job, &session, err);
    stack->runtime->api->ReleaseSession(session);
    qn_profiler_end(&stack->profiler);
    *out_heard = job.transcript;
    return refused ? HL_OK : status;
}

// The release is known by its build's name, not by its files, so that graphs that were compiled on
// a PC are found in the cache on the device.
static void identify(qn_stack *stack, const char *build) {
    qn_stack_info *info = &stack->info;
    const char *library = qn_backend_library(stack->options);
    info->identity = hash_text(hash_text(info->identity, library), build);
    info->identity = hash_text(info->identity, stack->runtime->plugin_version);
    char path[PATH_MAX];
    struct stat file;
    if (!*build && qn_join(path, stack->runtime->folder, library) && stat(path, &file) == 0)
        info->identity = hl_hash(info->identity, &file.st_mtim, sizeof file.st_mtim);

    const char *stamp = strrchr(build, '.');
    snprintf(info->qnn_version, sizeof info->qnn_version, "%.*s", stamp ? (int)(stamp - build) : 0,
             build);
    snprintf(info->name, sizeof info->name, "QNN%s%s on the %s", stamp ? " " : "",
             info->qnn_version,
             hl_option_is(stack->options, HL_OPTION_BACKEND, "gpu") ? "GPU"
             : info->simulated                                      ? "HTP simulator"
                                                                    : "HTP");
}

hl_status hl_qnn_find(const hl_options *options, hl_error *err) {
    char folder[PATH_MAX];
    return qn_find_plugin(hl_option_text(options, HL_OPTION_QNN_DIR), folder, err);
}

static hl_status load(qn_stack *stack, const qn_target *target, hl_error *err) {
    char folder[PATH_MAX];
    HL_TRY(qn_find_plugin(hl_option_text(stack->options, HL_OPTION_QNN_DIR), folder, err));
    HL_TRY(qn_libraries_check(folder, stack->options, target, err));
    HL_TRY(qn_runtime_load(folder, &stack->runtime, err));
    return qn_libraries_keep(folder, stack->options, stack->info.simulated, err);
}

static hl_status choose_settings(qn_stack *stack, const qn_target *target, hl_error *err) {
    qn_settings *s = &stack->settings;
    qn_settings_of_context(s, stack->options, target);
    for (size_t i = 0; i < s->count; i++)
        stack->info.identity = hash_text(hash_text(stack->info.identity, s->keys[i]), s->values[i]);
    qn_settings_of_process(s, stack->options, target, stack->runtime->folder);
    if (*stack->profiler.file)
        qn_settings_put(s, "profiling_file_path", "%s", stack->profiler.file);
    return s->out_of_memory ? hl_fail_memory(err) : HL_OK;
}

static void warn_of_simulator(const qn_stack *stack) {
    if (hl_option_number(stack->options, HL_OPTION_SHARED_BUFFERS))
        hl_log(stack->log_level, HL_LOG_WARNING,
               "shared_buffers uses ordinary memory, as the simulator has no DSP to share it with");
    if (*stack->profiler.file)
        hl_log(stack->log_level, HL_LOG_WARNING,
               "the simulator's times and cycles follow this host's clock, and say nothing of a "
               "device");
}

static hl_status open_stack(qn_stack *stack, const qn_target *target, hl_error *err) {
    const hl_options *options = stack->options;
    bool records;
    stack->log_level = hl_option_number(options, HL_OPTION_LOG_LEVEL);
    stack->info.simulated = !target->has_dsp && hl_option_is(options, HL_OPTION_BACKEND, "htp");
    HL_TRY(qn_settings_check(options, target, err));
    HL_TRY(qn_profiler_open(&stack->profiler, options, err));
    HL_TRY(load(stack, target, err));
    HL_TRY(qn_record_prepare(options, &records, err));
    HL_TRY(choose_settings(stack, target, err));
    stack->info.can_cache = !records && hl_option_number(options, HL_OPTION_CACHE_LIMIT) > 0 &&
                            !hl_option_is(options, HL_OPTION_PREPARE, "on_device");
    qn_transcript heard;
    HL_TRY(try_device(stack, &heard, err));
    identify(stack, heard.build);
    if (stack->info.simulated)
        warn_of_simulator(stack);
    return HL_OK;
}

hl_status qn_stack_open(const hl_options *options, const qn_target *target, qn_stack **out_stack,
                        hl_error *err) {
    qn_stack *stack = calloc(1, sizeof *stack);
    hl_status status =
        stack ? hl_options_clone(options, &stack->options, err) : hl_fail_memory(err);
    if (status == HL_OK) {
        qn_runtime_lock();
        status = open_stack(stack, target, err);
        qn_runtime_unlock();
    }
    if (status != HL_OK)
        qn_stack_close(stack);
    *out_stack = status == HL_OK ? stack : NULL;
    return status;
}

void qn_stack_want_contexts(qn_stack *stack) {
    stack->info.can_cache = true;
}

void qn_stack_close(qn_stack *stack) {
    if (!stack)
        return;
    qn_settings_release(&stack->settings);
    hl_options_destroy(stack->options);
    free(stack);
}

const qn_stack_info *qn_stack_describe(const qn_stack *stack) {
    return &stack->info;
}

void qn_stack_keep_counts(qn_stack *stack, hl_counts *counts) {
    stack->profiler.counts = counts;
    counts->has_qnn_time = *stack->profiler.file;
    counts->has_cycles =
        counts->has_qnn_time && !hl_option_is(stack->options, HL_OPTION_PROFILING, "basic");
}
