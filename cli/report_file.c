// Gets the report from a plugin, which hands it over as a file.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "src/base/files.h"

static int make_temporary(hl_options *options, char path[PATH_MAX]) {
    const char *folder = getenv("TMPDIR");
    snprintf(path, PATH_MAX, "%s/hexlift-report-XXXXXX", folder && *folder ? folder : "/tmp");
    const int fd = mkstemp(path);
    if (fd < 0)
        return hl_complain(HL_EXIT_FAILED, "cannot make %s: %s; set TMPDIR, or give --report FILE",
                           path, strerror(errno));
    close(fd);
    hl_options_set(options, "report", path, NULL);
    return HL_EXIT_OK;
}

int hl_report_file_open(hl_options *options, hl_report_file *out_file) {
    *out_file = (hl_report_file){.temporary = !*hl_options_get(options, "report")};
    snprintf(out_file->path, sizeof out_file->path, "%s", hl_options_get(options, "report"));
    if (out_file->temporary)
        return make_temporary(options, out_file->path);
    const int error = hl_probe_file(out_file->path);
    if (error != 0)
        return hl_complain(HL_EXIT_FAILED,
                           "cannot write the report to %s: %s; set the option report to a file in "
                           "a folder that this user can write",
                           out_file->path, strerror(error));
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
