// What the commands share.
#ifndef HL_CLI_H
#define HL_CLI_H

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "hexlift/hexlift.h"

enum { HL_EXIT_OK, HL_EXIT_FAILED, HL_EXIT_USAGE };

// Passes on an exit status other than HL_EXIT_OK.
#define HL_CLI_TRY(call)            \
    do {                            \
        const int status_ = (call); \
        if (status_ != HL_EXIT_OK)  \
            return status_;         \
    } while (0)

typedef struct hl_flag {
    const char *name, *value;
} hl_flag;

typedef struct hl_arguments {
    hl_options
        *options; // From the file, the variables and the flags. NULL if the command takes none.
    bool json, seed_given;
    uint64_t seed;
    char **operands; // It ends with NULL.
    hl_flag *flags;  // The command's own, as they were given.
    size_t flag_count;
    const hl_option_info *known_flags;
} hl_arguments;

// The last value given to one of the command's own flags, else its default, which may be "".
const char *hl_flag_value(const hl_arguments *arguments, const char *name);

bool hl_flag_given(const hl_arguments *arguments, const char *name);
// These read one of the command's own flags, and give the exit status.
int hl_flag_count(const hl_arguments *arguments, const char *name, size_t *out_count);
int hl_flag_switch(const hl_arguments *arguments, const char *name, bool *out_on);

typedef struct hl_command {
    const char *name;
    const char *operands; // As the usage line shows them, in brackets if optional; or NULL.
    const char *summary;
    // Its own, ending with {0}; or NULL. One hides an option of the same name. `output` is also -o.
    const hl_option_info *flags;
    const hl_option_info *(*more_flags)(size_t index); // Gives NULL past the last. May be NULL.
    bool takes_options, takes_json, takes_seed;
    bool operands_have_flags; // Then its own flags end at the first operand.
    int (*run)(const hl_arguments *arguments);
} hl_command;

extern const hl_command hl_doctor_command;
extern const hl_command hl_exec_command, hl_run_command, hl_explain_command, hl_compare_command,
    hl_compile_command, hl_ops_command, hl_soc_command, hl_options_command, hl_selftest_command,
    hl_bench_command, hl_inspect_command, hl_check_command;

// Parses what follows a command's name, runs it, and gives the exit status.
int hl_invoke(const hl_command *command, int argc, char **argv);

// Prints an error, as hl_print_text does.
__attribute__((format(printf, 1, 2))) void hl_print_error(const char *format, ...);
// The same, and gives `status`. It is a macro so that static analysis can see that.
#define hl_complain(status, ...) hl_exit_status((hl_print_error(__VA_ARGS__), (status)))
static inline int hl_exit_status(int status) {
    return status;
}

__attribute__((format(printf, 1, 2))) void hl_print_warning(const char *format, ...);

// Progress is shown from now on, if the option log_level lets it through.
void hl_progress_enable(const hl_options *options);
// `total` is 0 for a stage that has no steps. The stage is never users' text.
void hl_progress(const char *stage, size_t done, size_t total);
// Takes it off a terminal, before something else is printed.
void hl_progress_clear(void);

// Opens a backend for our own kernels, so auto is HVX, or says why not. Gives the exit status.
int hl_open_backend(hl_options *options, hl_backend **out_backend);

// Checks that each operand names an op of the harness, or says which does not. Gives the exit
// status.
int hl_check_op_names(const hl_arguments *arguments);
// Whether the operands name this op, or there are none.
bool hl_op_picked(const hl_arguments *arguments, const char *name);

// These three end the process if there is no memory. The caller frees what they give.
void *hl_allocate(size_t count, size_t item_bytes); // All zeros.
void *hl_reallocate(void *items, size_t count, size_t item_bytes);
__attribute__((format(printf, 1, 2))) char *hl_format(const char *format, ...);

// Prints part of a line. Names come from users' files, and must not drive the terminal, so control
// characters are replaced.
__attribute__((format(printf, 2, 3))) void hl_print_text(FILE *out, const char *format, ...);

// The length of the control character that starts the text, or 0 if there is none.
size_t hl_control_bytes(const char *text);

typedef struct hl_bytes_text {
    char text[32];
} hl_bytes_text;

hl_bytes_text hl_describe_bytes(uint64_t bytes); // Such as "11.7 MB".

// The caller destroys what these give. The second has the defaults, and logs only errors.
hl_options *hl_copy_options(const hl_options *options);
hl_options *hl_quiet_options(const char *route);

// A string of any text. If that is not UTF-8, as a file's name may not be, only its ASCII is kept.
json_t *hl_json_text(const char *text);

// An object's member, or "" or 0 if it has none of that type.
const char *hl_text_of(const json_t *object, const char *key);
json_int_t hl_count_of(const json_t *object, const char *key);
double hl_number_of(const json_t *object, const char *key);

bool hl_has_suffix(const char *path, const char *suffix); // In any letter case.
const char *hl_temporary_folder(void);

// Where a library would be, in the tree that this program is part of. Gives the exit status.
int hl_library_path(const char *name, char out[PATH_MAX]);

// Prints to standard output, and releases the value.
void hl_print_json(json_t *value);

// A string as hl_print_text does, and anything else as JSON on one line.
void hl_print_value(const json_t *value);
// A line with a label and the values, each after `prefix`. Nothing if there are none.
void hl_print_list(const char *label, const char *prefix, const json_t *list);

typedef struct hl_report_file {
    char path[PATH_MAX];
    char page[PATH_MAX];       // Where the user wants it as HTML, or "".
    bool temporary, is_device; // A device, such as /dev/stderr, cannot be read back.
    struct timespec modified;  // Before the job, so that an old report is not taken for its own.
} hl_report_file;

// Checks the file that the option `report` names, and if that is unset or a page, sets it to a
// temporary one. Gives the exit status.
int hl_report_file_open(hl_options *options, hl_report_file *out_file);
// Gives the report that was written since, or NULL.
json_t *hl_report_file_close(const hl_report_file *file);

// For a report that the command writes itself: checks the option `report`, and moves it to `path`.
// These three give the exit status.
int hl_take_report_path(hl_options *options, char path[PATH_MAX]);
int hl_write_report(const char *path, const char *text, size_t bytes);
int hl_write_json_report(const char *path, const json_t *report);

// Writes a page that has only the report, if `file` wants one.
int hl_write_report_page(const hl_report_file *file, const char *command, const char *model,
                         const json_t *report);

// Says which context of each bundle is used, or why none is.
void hl_print_bundles(FILE *out, const json_t *bundles);

// Prints a JSON report as a table.
void hl_print_report(FILE *out, const json_t *report);

#define HL_EMULATION_NOTE "Emulated: nothing ran on a real chip, and packets are not cycles."

#endif
