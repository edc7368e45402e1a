#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/compile/job.h"
#include "cli/model/bundle.h"
#include "src/base/files.h"

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static int check_output(const hl_compilation *job) {
    if (job->plain && !hl_has_suffix(job->output, ".onnx"))
        return hl_complain(HL_EXIT_USAGE, "with --plain-onnx, give -o a name that ends in .onnx");
    if (job->plain && job->socs.count > 1)
        return hl_complain(HL_EXIT_USAGE, "plain ONNX holds no contexts, so give --soc one chip at "
                                          "most: the oldest that it is for");
    if (!hl_has_suffix(job->output, ".hxl") && !hl_has_suffix(job->output, ".onnx"))
        return hl_complain(HL_EXIT_USAGE,
                           "give -o a name that ends in .hxl for a bundle, or in .onnx for an "
                           "EPContext model");
    // A bundle may be compiled again in its place, to give it more contexts.
    if (is_same_file(job->output, job->source) && !hl_is_bundle_file(job->source))
        return hl_complain(HL_EXIT_USAGE, "%s would replace the model itself; give -o another name",
                           job->output);
    if (is_same_file(job->report, job->output) || is_same_file(job->report, job->source))
        return hl_complain(HL_EXIT_USAGE, "%s would replace a model; give --report another name",
                           job->report);
    char target[PATH_MAX];
    const int error = hl_probe_file(hl_follow_links(job->output, target));
    return error == 0
               ? HL_EXIT_OK
               : hl_complain(HL_EXIT_FAILED,
                             "cannot write %s: %s; give -o a file in a folder that this user "
                             "can write",
                             job->output, strerror(error));
}

static int add_soc(hl_compilation *job, const char *name) {
    const hl_chip *chip, *other;
    hl_error err;
    if (!name[strspn(name, " \t")])
        return hl_complain(HL_EXIT_USAGE, "--soc has an empty name; give chips such as SM8550,v79");
    if (hl_chip_find(name, &chip, &err) != HL_OK)
        return hl_complain(HL_EXIT_USAGE, "%s", err.message);
    for (size_t i = 0; i < job->socs.count; i++)
        if (hl_chip_find(job->socs.items[i], &other, NULL) == HL_OK && other == chip)
            return HL_EXIT_OK;
    hl_paths_add(&job->socs, name);
    return HL_EXIT_OK;
}

static int add_socs(hl_compilation *job, const char *list) {
    char *copy = hl_format("%s", list), *rest = copy;
    int status = HL_EXIT_OK;
    while (status == HL_EXIT_OK && rest)
        status = add_soc(job, strsep(&rest, ","));
    free(copy);
    return status;
}

// Finds out now whether QNN's libraries are there, and know the chip.
static int check_qnn(const hl_options *given, const char *soc) {
    hl_options *options = hl_copy_options(given);
    hl_error why;
    hl_options_set(options, "route", "auto", NULL);
    hl_options_set(options, "soc", soc, NULL);
    const bool found = strcmp(hl_route_choose(options, &why), "qnn") == 0;
    hl_options_destroy(options);
    return found ? HL_EXIT_OK
                 : hl_complain(HL_EXIT_FAILED,
                               "cannot compile for %s: %s. Without --soc, the bundle still runs on "
                               "every chip",
                               soc, why.message);
}

static int read_socs(hl_compilation *job) {
    const hl_arguments *arguments = job->arguments;
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].name, "soc") == 0)
            HL_CLI_TRY(add_socs(job, arguments->flags[i].value));
    return HL_EXIT_OK;
}

// In its usual spelling, once the quantiser has accepted it.
static void name_precision(hl_compilation *job) {
    size_t length = 0;
    for (const char *c = hl_flag_value(job->arguments, "precision"); *c; c++)
        if (isalnum((unsigned char)*c) && length + 1 < sizeof job->precision)
            job->precision[length++] = (char)tolower((unsigned char)*c);
}

static int read_settings(hl_compilation *job) {
    const hl_arguments *arguments = job->arguments;
    bool wanted = hl_flag_given(arguments, "calibrate");
    const hl_option_info *setting;
    for (size_t i = 0; (setting = hl_quantizer_setting_at(i)); i++)
        wanted |= hl_flag_given(arguments, setting->name);
    if (!wanted)
        return HL_EXIT_OK;
    hl_error err;
    if (hl_quantizer_create(&job->quantizer, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    if (hl_flag_given(arguments, "percentile"))
        hl_quantizer_set(job->quantizer, "observer", "percentile", NULL);
    for (size_t i = 0; (setting = hl_quantizer_setting_at(i)); i++)
        if (hl_flag_given(arguments, setting->name) &&
            hl_quantizer_set(job->quantizer, setting->name, hl_flag_value(arguments, setting->name),
                             &err) != HL_OK)
            return hl_complain(HL_EXIT_USAGE, "%s", err.message);
    name_precision(job);
    if (!hl_flag_given(arguments, "calibrate") && strcmp(job->precision, "fp16") != 0)
        return hl_complain(HL_EXIT_USAGE,
                           "quantising needs samples of the model's inputs; give --calibrate DIR, "
                           "or --precision fp16");
    return HL_EXIT_OK;
}

int hl_compile_read_flags(hl_compilation *job) {
    const hl_arguments *arguments = job->arguments;
    if (arguments->operands[1])
        return hl_complain(HL_EXIT_USAGE, "usage: hexlift compile [FLAG...] MODEL -o FILE");
    job->source = *arguments->operands;
    job->output = hl_flag_value(arguments, "output");
    HL_CLI_TRY(hl_flag_switch(arguments, "argmax", &job->argmax));
    HL_CLI_TRY(hl_flag_switch(arguments, "plain-onnx", &job->plain));
    job->argmax |= hl_flag_given(arguments, "class-axis");
    HL_CLI_TRY(hl_read_image_settings(arguments, &job->image));
    HL_CLI_TRY(hl_read_shapes(arguments, &job->shapes));
    HL_CLI_TRY(read_settings(job));
    HL_CLI_TRY(read_socs(job));
    HL_CLI_TRY(hl_take_report_path(arguments->options, job->report));
    HL_CLI_TRY(check_output(job));
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].name, "calibrate") == 0)
            HL_CLI_TRY(hl_list_samples(arguments->flags[i].value, &job->samples));
    for (size_t i = 0; !job->plain && i < job->socs.count; i++)
        HL_CLI_TRY(check_qnn(arguments->options, job->socs.items[i]));
    return HL_EXIT_OK;
}
