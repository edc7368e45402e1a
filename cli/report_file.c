// The report's file. A plugin hands the report over as one, and a command may make a page of it.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/page/page.h"
#include "src/base/files.h"

static int make_temporary(hl_options *options, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/hexlift-report-XXXXXX", hl_temporary_folder());
    const int fd = mkstemp(path);
    if (fd < 0)
        return hl_complain(HL_EXIT_FAILED, "cannot make %s: %s; set TMPDIR, or give --report FILE",
                           path, strerror(errno));
    close(fd);
    hl_options_set(options, "report", path, NULL);
    return HL_EXIT_OK;
}

static int check_written(const char *path, int error) {
    return error == 0 ? HL_EXIT_OK
                      : hl_complain(
                            HL_EXIT_FAILED,
                            "cannot write the report to %s: %s; set the option report to a file in "
                            "a folder that this user can write",
                            path, strerror(error));
}

int hl_take_report_path(hl_options *options, char path[PATH_MAX]) {
    const char *wanted = hl_options_get(options, "report");
    if (*wanted)
        HL_CLI_TRY(check_written(wanted, hl_probe_file(wanted)));
    snprintf(path, PATH_MAX, "%s", wanted);
    hl_options_set(options, "report", "", NULL);
    return HL_EXIT_OK;
}

int hl_write_report(const char *path, const char *text, size_t bytes) {
    return check_written(path, hl_write_file(path, text, bytes));
}

int hl_write_json_report(const char *path, const json_t *report) {
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    const int status =
        text ? hl_write_report(path, text, strlen(text)) : check_written(path, ENOMEM);
    free(text);
    return status;
}

int hl_write_report_page(const hl_report_file *file, const char *command, const char *model,
                         const json_t *report) {
    const hl_page page = {.command = command, .model = model, .report = report, .threshold = NAN};
    return *file->page && report ? hl_write_page(file->page, &page) : HL_EXIT_OK;
}

int hl_report_file_open(hl_options *options, hl_report_file *out_file) {
    *out_file = (hl_report_file){0};
    if (hl_is_page(hl_options_get(options, "report")))
        HL_CLI_TRY(hl_take_report_path(options, out_file->page));
    out_file->temporary = !*hl_options_get(options, "report");
    snprintf(out_file->path, sizeof out_file->path, "%s", hl_options_get(options, "report"));
    if (out_file->temporary)
        return make_temporary(options, out_file->path);
    HL_CLI_TRY(check_written(out_file->path, hl_probe_file(out_file->path)));
    struct stat info;
    if (stat(out_file->path, &info) == 0) {
        out_file->modified = info.st_mtim;
        out_file->is_device = !S_ISREG(info.st_mode);
    }
    return HL_EXIT_OK;
}

static bool is_rewritten(const hl_report_file *file) {
    struct stat info;
    return stat(file->path, &info) == 0 && info.st_size > 0 &&
           (info.st_mtim.tv_sec != file->modified.tv_sec ||
            info.st_mtim.tv_nsec != file->modified.tv_nsec);
}

json_t *hl_report_file_close(const hl_report_file *file) {
    json_t *report =
        !file->is_device && is_rewritten(file) ? json_load_file(file->path, 0, NULL) : NULL;
    if (file->temporary)
        unlink(file->path);
    return report;
}
