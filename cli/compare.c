// Measures a model against its float reference: its outputs, and each layer.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/compare/job.h"
#include "cli/model/bundle.h"
#include "cli/onnx/import.h"
#include "cli/onnx/session.h"

// In dB. Rounding alone leaves a sound model's layers above these.
enum { QUANTISED_THRESHOLD = 10, FLOAT_THRESHOLD = 30 };

static void on_placed(void *context, const char *node, const char *op, const char *reason) {
    hl_comparison *job = context;
    job->quantised |= strstr(op, "uantizeLinear") || strstr(op, "QLinear") || strstr(op, "NBits");
    job->is_compiled |= strcmp(op, HL_CONTEXT_OP) == 0;
}

static int read_flags(hl_comparison *job) {
    const hl_arguments *arguments = job->arguments;
    const char *text = hl_flag_value(arguments, "threshold");
    char *end;
    job->threshold = strtod(text, &end);
    if (!*text)
        job->threshold = NAN;
    else if (*end || !isfinite(job->threshold))
        return hl_complain(HL_EXIT_USAGE, "--threshold cannot be '%s'; give dB, such as 20", text);
    job->reference = hl_flag_value(arguments, "reference");
    if (hl_flag_given(arguments, "layers"))
        HL_CLI_TRY(hl_flag_count(arguments, "layers", &job->layer_runs));
    HL_CLI_TRY(hl_read_image_settings(arguments, &job->image));
    return hl_read_shapes(arguments, &job->shapes);
}

// For sessions that are not the ones that the user is told about.
static hl_options *hushed(const hl_options *options) {
    hl_options *copy = hl_copy_options(options);
    hl_options_set(copy, "report", "", NULL);
    hl_options_set(copy, "dump_dir", "", NULL);
    hl_options_set(copy, "log_level", "error", NULL);
    return copy;
}

static int open_onnx(hl_comparison *job, const char *path) {
    const hl_onnx_observer observer = {.context = job, .place_only = true, .placed = on_placed};
    hl_options *options = hushed(job->arguments->options);
    hl_error why_not;
    int status = hl_session_open(&job->ort, path, options, &observer, &job->model);
    if (status == HL_EXIT_OK && job->is_compiled) {
        hl_model_close(&job->model);
        status = hl_try_import(&job->ort, path, options, &job->shapes, &job->model, &why_not);
    }
    hl_options_destroy(options);
    return status;
}

static int open_model(hl_comparison *job) {
    const char *path = *job->arguments->operands;
    job->is_compiled = hl_is_bundle_file(path);
    if (!job->is_compiled || (*job->reference && !hl_is_bundle_file(job->reference)))
        HL_CLI_TRY(hl_ort_open(job->arguments->options, &job->ort));
    HL_CLI_TRY(job->is_compiled ? hl_model_load_bundle(path, &job->model) : open_onnx(job, path));
    if (job->is_compiled && !*job->reference)
        return hl_complain(
            HL_EXIT_USAGE,
            "%s is compiled, so it cannot be its own reference; give --reference the "
            "float model that it was made from",
            path);
    if (!job->is_compiled && hl_is_bundle_file(job->reference))
        return hl_complain(HL_EXIT_USAGE,
                           "%s is a bundle; give --reference an ONNX model, as %s is",
                           job->reference, path);
    if (job->model.bundle)
        job->quantised = hl_bundle_is_quantized(job->model.bundle);
    if (isnan(job->threshold))
        job->threshold = job->quantised ? QUANTISED_THRESHOLD : FLOAT_THRESHOLD;
    return hl_apply_shapes(&job->shapes, &job->model);
}

static int list_runs(hl_comparison *job) {
    const hl_arguments *arguments = job->arguments;
    const hl_runs *runs = &job->runs;
    HL_CLI_TRY(hl_list_runs(&job->model, arguments->operands + 1, &job->runs));
    if (!hl_flag_given(arguments, "layers"))
        job->layer_runs = runs->has_folder ? 1 : runs->count;
    if (job->layer_runs > runs->count)
        job->layer_runs = runs->count;
    // An EPContext model that is not one bundle keeps its layers to itself.
    if (job->is_compiled && !job->model.bundle)
        job->layer_runs = 0;
    const char *labels = hl_flag_value(arguments, "labels");
    if (!*labels)
        return HL_EXIT_OK;
    job->labels = hl_allocate(runs->count, sizeof *job->labels);
    return hl_answers_read(labels, runs->paths.items, job->model.input_count, runs->count,
                           job->labels);
}

// The report is that of the plain runs if there are any, as showing the layers costs packets.
static int measure(hl_comparison *job, const hl_report_file *file) {
    const hl_options *options = job->arguments->options;
    HL_CLI_TRY(open_model(job));
    HL_CLI_TRY(list_runs(job));
    job->layers = hl_layers_create(job->model.bundle != NULL);
    if (job->runs.has_folder)
        hl_progress_enable(options);
    const bool wants_outputs = job->runs.has_folder || job->labels || job->is_compiled ||
                               *file->page || job->layer_runs < job->runs.count;
    if (!wants_outputs)
        return hl_compare_layers(job, options);
    hl_options *quiet = hushed(options);
    const int status = job->layer_runs > 0 ? hl_compare_layers(job, quiet) : HL_EXIT_OK;
    hl_options_destroy(quiet);
    return status == HL_EXIT_OK ? hl_compare_outputs(job, options) : status;
}

static int compare(hl_comparison *job) {
    hl_options *options = job->arguments->options;
    hl_report_file file = {0};
    HL_CLI_TRY(read_flags(job));
    const bool has_report = *hl_options_get(options, "report");
    if (has_report)
        HL_CLI_TRY(hl_report_file_open(options, &file));
    int status = measure(job, &file);
    json_t *report = has_report ? hl_report_file_close(&file) : NULL;
    if (status == HL_EXIT_OK)
        status = hl_compare_judge(job, &file, report);
    json_decref(report);
    return status;
}

static int run(const hl_arguments *arguments) {
    hl_comparison job = {.arguments = arguments};
    const int status = compare(&job);
    hl_scores_destroy(job.scores);
    hl_model_close(&job.model);
    hl_ort_close(&job.ort);
    hl_layers_destroy(job.layers);
    hl_paths_free(&job.runs.paths);
    hl_free_shapes(&job.shapes);
    free(job.labels);
    return status;
}

static const hl_option_info flags[] = {
    {"reference", "FILE", "",
     "The float model to compare with. Unset, it is the model itself, less its activations' "
     "QuantizeLinear and DequantizeLinear pairs. A bundle or an EPContext model needs one."},
    {"threshold", "DB", "",
     "A layer below this SQNR is wrong. Unset, it is 10 for a quantised model, else 30."},
    {"labels", "FILE", "",
     "Measure accuracy too. Each line has a sample's file name and its class's number."},
    {"layers", "N", "",
     "Measure the layers on only the first N samples, as that is slow. Unset, it is 1 with a "
     "folder, else all."},
    HL_SHAPE_FLAG,
    HL_IMAGE_FLAGS,
    {0},
};

const hl_command hl_compare_command = {
    .name = "compare",
    .operands = "MODEL [NAME=]INPUT|DIR...",
    .summary =
        "Measure a model's outputs and layers against float, and name the first that goes wrong.",
    .flags = flags,
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
