#include <errno.h>
#include <string.h>

#include "cli/cli.h"

static const hl_command *const commands[] = {
    &hl_exec_command,
#ifdef HL_HAVE_ONNX
    &hl_run_command,     &hl_explain_command,  &hl_compare_command, &hl_compile_command,
    &hl_check_command,
#endif
    &hl_inspect_command, &hl_ops_command,      &hl_soc_command,     &hl_options_command,
    &hl_doctor_command,  &hl_selftest_command, &hl_bench_command,   NULL,
};

int hl_open_backend(hl_options *options, hl_backend **out_backend) {
    hl_error err;
    if (strcmp(hl_options_get(options, "route"), "auto") == 0)
        hl_options_set(options, "route", "hvx", NULL);
    const hl_status status = hl_backend_create(options, out_backend, &err);
    return status == HL_OK ? HL_EXIT_OK
                           : hl_complain(status == HL_INVALID ? HL_EXIT_USAGE : HL_EXIT_FAILED,
                                         "%s", err.message);
}

static int print_usage(FILE *out, int status) {
    fputs("Usage: hexlift COMMAND [FLAG...]\n\nRuns neural networks on the Hexagon NPU, or on its "
          "emulator.\n\n",
          out);
    for (const hl_command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nEach command has --help. `hexlift --version` prints the version.\n", out);
    return status;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2)
        return print_usage(stderr, HL_EXIT_USAGE);
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return print_usage(stdout, HL_EXIT_OK);
    if (strcmp(argv[1], "--version") == 0) {
        printf("hexlift %s\n", hl_version());
        return HL_EXIT_OK;
    }
    for (const hl_command *const *command = commands; *command; command++)
        if (strcmp(argv[1], (*command)->name) == 0)
            return hl_invoke(*command, argc - 1, argv + 1);
    return print_usage(stderr, hl_complain(HL_EXIT_USAGE, "there is no command '%s'", argv[1]));
}

int main(int argc, char **argv) {
    const int status = dispatch(argc, argv);
    hl_progress_clear();
    if (fflush(stdout) != 0 || ferror(stdout))
        return hl_complain(HL_EXIT_FAILED, "cannot write the output: %s", strerror(errno));
    return status;
}
