// What the commands share.
#ifndef HL_CLI_H
#define HL_CLI_H

#include <jansson.h>
#include <stdio.h>

#include "hexlift/hexlift.h"

enum { HL_EXIT_OK, HL_EXIT_FAILED, HL_EXIT_USAGE };

typedef struct hl_arguments {
    hl_options
        *options; // From the file, the variables and the flags. NULL if the command takes none.
    bool json;
    uint64_t seed;
    char **operands; // What follows the flags. It ends with NULL.
} hl_arguments;

typedef struct hl_command {
    const char *name;
    const char *operands; // As the usage line shows them, in brackets if optional; or NULL.
    const char *summary;
    bool takes_options, takes_json, takes_seed;
    int (*run)(const hl_arguments *arguments);
} hl_command;

extern const hl_command hl_exec_command, hl_ops_command, hl_options_command, hl_selftest_command,
    hl_bench_command;

// Parses what follows a command's name, runs it, and gives the exit status.
int hl_run_command(const hl_command *command, int argc, char **argv);

// Prints an error, and gives `status`.
__attribute__((format(printf, 2, 3))) int hl_complain(int status, const char *format, ...);

// Opens a backend, or says why not. Gives the exit status.
int hl_open_backend(const hl_options *options, hl_backend **out_backend);

// Checks that each operand names an op of the harness, or says which does not. Gives the exit
// status.
int hl_check_op_names(const hl_arguments *arguments);
// Whether the operands name this op, or there are none.
bool hl_op_picked(const hl_arguments *arguments, const char *name);

// Prints to standard output, and releases the value.
void hl_print_json(json_t *value);

// Prints a JSON report as a table.
void hl_print_report(FILE *out, const json_t *report);

#define HL_EMULATION_NOTE "Emulated: nothing ran on a real chip, and packets are not cycles."

#endif
