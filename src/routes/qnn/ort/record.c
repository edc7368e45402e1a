#include "src/routes/qnn/ort/record.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/error.h"
#include "src/base/files.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/libraries.h"

// Where the Saver writes, in the current folder. The plugin cannot tell it otherwise.
#define SAVER_OUTPUT "saver_output"

hl_status qn_record_prepare(const hl_options *options, bool *out_records, hl_error *err) {
    static const hl_option folders[] = {HL_OPTION_QNN_JSON_DIR, HL_OPTION_SAVER_DIR,
                                        HL_OPTION_DLC_DIR};
    *out_records = false;
    for (size_t i = 0; i < HL_COUNT(folders); i++) {
        const char *folder = hl_option_text(options, folders[i]);
        if (!*folder)
            continue;
        *out_records = true;
        int error = hl_make_folders(folder);
        if (error == 0 && access(folder, W_OK | X_OK) != 0)
            error = errno;
        if (error != 0)
            return hl_fail(err, HL_INVALID, "cannot write to %s, %.500s: %s; name another folder",
                           hl_option_at(folders[i])->name, folder, strerror(error));
    }
    return HL_OK;
}

void qn_record_json(const qn_stack *stack, qn_settings *settings) {
    const char *folder = hl_option_text(stack->options, HL_OPTION_QNN_JSON_DIR);
    if (*folder) {
        qn_settings_put(settings, "dump_json_qnn_graph", "1");
        qn_settings_put(settings, "json_qnn_graph_dir", "%s", folder);
    }
}

static hl_status compile_and_drop(const qn_stack *stack, qn_job *job, hl_error *err) {
    OrtSession *session;
    const hl_status status = qn_inner_create(stack, job, &session, err);
    stack->runtime->api->ReleaseSession(session);
    qn_settings_release(&job->extra);
    return status;
}

// Makes the first of graph_1, graph_2 and so on that is not there. Returns 0 or an errno value.
static int make_numbered(const char *parent, char out[PATH_MAX]) {
    for (unsigned number = 1;; number++) {
        if (snprintf(out, PATH_MAX, "%s/graph_%u", parent, number) >= PATH_MAX)
            return ENAMETOOLONG;
        const int error = mkdir(out, S_IRWXU) == 0 ? 0 : errno;
        if (error != EEXIST)
            return error;
    }
}

static hl_status record_calls(const qn_stack *stack, const qn_model *model, const char *parent,
                              hl_error *err) {
    char folder[PATH_MAX];
    int error = make_numbered(parent, folder);
    if (error == 0 && symlink(folder, SAVER_OUTPUT) != 0) {
        error = errno;
        rmdir(folder);
    }
    if (error != 0)
        return hl_fail(err, HL_INVALID,
                       "cannot link ./" SAVER_OUTPUT ", where QNN's Saver writes, to saver_dir: "
                       "%s; run in a folder that can be written, and has nothing of that name",
                       strerror(error));
    qn_job job = {.model = model};
    qn_settings_put(&job.extra, "qnn_saver_path", "%s/" QN_SAVER, stack->runtime->folder);
    const hl_status status = compile_and_drop(stack, &job, err);
    unlink(SAVER_OUTPUT);
    return status;
}

hl_status qn_record(const qn_stack *stack, const qn_model *model, hl_error *err) {
    const char *saver = hl_option_text(stack->options, HL_OPTION_SAVER_DIR);
    const char *dlc = hl_option_text(stack->options, HL_OPTION_DLC_DIR);
    if (*saver)
        HL_TRY(record_calls(stack, model, saver, err));
    if (!*dlc)
        return HL_OK;
    qn_job job = {.model = model};
    qn_settings_put(&job.extra, "dump_qnn_ir_dlc", "1");
    qn_settings_put(&job.extra, "dump_qnn_ir_dlc_dir", "%s", dlc);
    qn_settings_put(&job.extra, "qnn_ir_backend_path", "%s/" QN_IR, stack->runtime->folder);
    return compile_and_drop(stack, &job, err);
}
