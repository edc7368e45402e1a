// Runs a host program with the plugins and options in its environment, then prints the report.
#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

static volatile sig_atomic_t child;

static int export_plugin(void) {
    char path[PATH_MAX];
    HL_CLI_TRY(hl_library_path("libggml-hexlift.so", path));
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

// Starts the NPU once, so that a fault stops the job here and does not send it to the CPU. To
// ggml's plugin, auto means HVX.
static int try_backend(hl_options *options) {
    hl_backend *backend;
    if (strcmp(hl_options_get(options, "route"), "auto") == 0)
        hl_options_set(options, "route", "hvx", NULL);
    hl_options_set(options, "log_level", "error", NULL);
    hl_options_set(options, "report", "", NULL);
    const int status = hl_open_backend(options, &backend);
    hl_backend_destroy(backend);
    return status;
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

static int show_report(const hl_arguments *arguments, json_t *report, int status) {
    const bool used =
        json_integer_value(json_object_get(json_object_get(report, "totals"), "runs")) > 0;
    if (report && arguments->json)
        hl_print_json(json_incref(report));
    else if (report)
        hl_print_report(stderr, report);
    else if (status == 0)
        fprintf(
            stderr,
            "hexlift: there is no report, as %s did not start the plugin. Unless an error "
            "above says why, build it to load ggml's backends at run time (GGML_BACKEND_DL), or "
            "for another framework, have it register hexlift\n",
            *arguments->operands);
    if (status == 0 && !used && strcmp(hl_options_get(arguments->options, "strict"), "true") == 0)
        return hl_complain(HL_EXIT_FAILED, "strict is set, and %s ran nothing through hexlift",
                           *arguments->operands);
    return status;
}

static int run(const hl_arguments *arguments) {
    hl_report_file file;
    HL_CLI_TRY(hl_report_file_open(arguments->options, &file));
    export_options(arguments->options);
    bool started = false;
    int status = export_plugin();
    if (status == HL_EXIT_OK)
        status = try_backend(arguments->options);
    if (status == HL_EXIT_OK)
        status = run_program(arguments->operands, &started);
    json_t *report = hl_report_file_close(&file);
    if (started && !file.is_device)
        status = show_report(arguments, report, status);
    if (hl_write_report_page(&file, "exec", *arguments->operands, report) != HL_EXIT_OK &&
        status == HL_EXIT_OK)
        status = HL_EXIT_FAILED;
    json_decref(report);
    return status;
}

const hl_command hl_exec_command = {
    .name = "exec",
    .operands = "-- PROGRAM [ARGUMENT...]",
    .summary = "Run a program, such as llama.cpp, with the plugin in place, then print the report.",
    .takes_options = true,
    .takes_json = true,
    .operands_have_flags = true,
    .run = run,
};
