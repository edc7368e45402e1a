// Runs a host program with the plugins and options in its environment, then prints the report.
#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

static volatile sig_atomic_t child;

static int export_plugin(void) {
    char self[PATH_MAX] = "", path[PATH_MAX + 32];
    if (!realpath("/proc/self/exe", self))
        return hl_complain(HL_EXIT_FAILED,
                           "cannot find where hexlift is installed: %s; mount /proc",
                           strerror(errno));
    snprintf(path, sizeof path, "%s/lib/libggml-hexlift.so", dirname(dirname(self)));
    if (access(path, R_OK) != 0)
        return hl_complain(HL_EXIT_FAILED,
                           "%s is missing; run `make build`, or install hexlift again", path);
    setenv("GGML_BACKEND_PATH", path, 1);
    return HL_EXIT_OK;
}

// Every option is passed on, so that a file in the program's folder cannot override a flag. Paths
// are made absolute, as the program may change its folder.
static void export_options(const hl_options *options) {
    char *folder = getcwd(NULL, 0);
    const hl_option_info *option;
    for (size_t i = 0; (option = hl_option_at(i)); i++) {
        const char *value = hl_options_get(options, option->name);
        const bool is_path =
            strcmp(option->values, "FILE") == 0 || strcmp(option->values, "DIR") == 0;
        const bool relative = is_path && folder && *value && *value != '/';
        char name[64], text[2 * PATH_MAX];
        snprintf(name, sizeof name, "HEXLIFT_%s", option->name);
        for (char *c = name; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        snprintf(text, sizeof text, "%s%s%s", relative ? folder : "", relative ? "/" : "", value);
        setenv(name, text, 1);
    }
    setenv("HEXLIFT_CONFIG", "/dev/null", 1);
    free(folder);
}

// Starts the NPU once, so that a fault stops the job here and does not send it to the CPU.
static int try_backend(hl_options *options) {
    hl_backend *backend;
    hl_options_set(options, "log_level", "error", NULL);
    hl_options_set(options, "report", "", NULL);
    const int status = hl_open_backend(options, &backend);
    hl_backend_destroy(backend);
    return status;
}

static int check_report(const char *path) {
    char copy[PATH_MAX];
    struct stat info;
    snprintf(copy, sizeof copy, "%s", path);
    const bool exists = stat(path, &info) == 0;
    const int error = exists && S_ISDIR(info.st_mode) ? EISDIR
                      : access(exists ? path : dirname(copy), W_OK) != 0 ? errno
                                                                         : 0;
    if (error != 0)
        return hl_complain(HL_EXIT_FAILED,
                           "cannot write the report to %s: %s; set the option report to a file in "
                           "a folder that this user can write",
                           path, strerror(error));
    return HL_EXIT_OK;
}

static void pass_on(int signal_number) {
    if (child > 0 && signal_number != SIGINT &&
        signal_number != SIGQUIT) // The terminal sends those to both.
        kill(child, signal_number);
}

static int run_program(char **argv, bool *out_started) {
    static const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], pass_on) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL); // If it came ignored, the program's status would be lost.
    pid_t pid;
    const int error = posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ);
    if (error != 0)
        return hl_complain(
            HL_EXIT_FAILED,
            "cannot run %s: %s; check its path (`make hosts` builds llama.cpp's programs)", argv[0],
            strerror(error));
    child = pid;
    *out_started = true;
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    child = 0;
    if (WIFSIGNALED(status))
        return hl_complain(128 + WTERMSIG(status), "%s was ended by a signal: %s", argv[0],
                           strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status);
}

static bool is_rewritten(const char *path, const struct stat *before) {
    struct stat after;
    return stat(path, &after) == 0 && after.st_size > 0 &&
           (after.st_mtim.tv_sec != before->st_mtim.tv_sec ||
            after.st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}

static int run_and_report(const hl_arguments *arguments, const char *path) {
    struct stat before = {0};
    const bool readable = stat(path, &before) != 0 || S_ISREG(before.st_mode);
    bool started = false;
    const int status = run_program(arguments->operands, &started);
    if (!started || !readable)
        return status;
    json_t *report = is_rewritten(path, &before) ? json_load_file(path, 0, NULL) : NULL;
    const bool used =
        json_integer_value(json_object_get(json_object_get(report, "totals"), "runs")) > 0;
    if (report && arguments->json)
        hl_print_json(json_incref(report));
    else if (report)
        hl_print_report(stderr, report);
    else if (status == 0)
        fprintf(stderr,
                "hexlift: there is no report, as %s did not start the plugin. Unless an error "
                "above says why, build it to load ggml's backends at run time (GGML_BACKEND_DL)\n",
                *arguments->operands);
    json_decref(report);
    if (status == 0 && !used && strcmp(hl_options_get(arguments->options, "strict"), "true") == 0)
        return hl_complain(HL_EXIT_FAILED, "strict is set, and %s ran nothing through hexlift",
                           *arguments->operands);
    return status;
}

static int run(const hl_arguments *arguments) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    const bool temporary = !*hl_options_get(arguments->options, "report");
    snprintf(path, sizeof path, "%s/hexlift-report-XXXXXX", folder && *folder ? folder : "/tmp");
    if (temporary) {
        const int fd = mkstemp(path);
        if (fd < 0)
            return hl_complain(HL_EXIT_FAILED,
                               "cannot make %s: %s; set TMPDIR, or give --report FILE", path,
                               strerror(errno));
        close(fd);
        hl_options_set(arguments->options, "report", path, NULL);
    }
    snprintf(path, sizeof path, "%s", hl_options_get(arguments->options, "report"));
    export_options(arguments->options);
    int status = temporary ? HL_EXIT_OK : check_report(path);
    if (status == HL_EXIT_OK)
        status = export_plugin();
    if (status == HL_EXIT_OK)
        status = try_backend(arguments->options);
    if (status == HL_EXIT_OK)
        status = run_and_report(arguments, path);
    if (temporary)
        unlink(path);
    return status;
}

const hl_command hl_exec_command = {
    .name = "exec",
    .operands = "-- PROGRAM [ARGUMENT...]",
    .summary = "Run a program, such as llama.cpp, with the plugin in place, then print the report.",
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
