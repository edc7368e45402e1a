// Runs a model on images or arrays, and prints its outputs and then the report.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/formats/labels.h"
#include "cli/model/bundle.h"
#include "cli/model/inputs.h"
#include "cli/model/outputs.h"
#include "cli/onnx/session.h"
#include "src/base/files.h"

typedef struct job {
    const hl_arguments *arguments;
    hl_image_settings image;
    hl_shapes shapes;
    size_t top;
    hl_runs files;
    const char *folder; // For the outputs, or "".
    json_t *labels, *runs;
    hl_ort ort;
    hl_model model;
} job;

static int make_folder(const char *path) {
    int error = hl_make_folders(path);
    if (error == 0) {
        char *inside = hl_format("%s/.", path); // Which also fails if it is a file.
        error = access(inside, W_OK) == 0 ? 0 : errno;
        free(inside);
    }
    if (error != 0)
        return hl_complain(HL_EXIT_FAILED,
                           "cannot write to the folder %s: %s; give --output another", path,
                           strerror(error));
    return HL_EXIT_OK;
}

static int read_flags(job *j) {
    const char *labels = hl_flag_value(j->arguments, "labels");
    HL_CLI_TRY(hl_flag_count(j->arguments, "top", &j->top));
    j->folder = hl_flag_value(j->arguments, "output");
    HL_CLI_TRY(hl_read_image_settings(j->arguments, &j->image));
    HL_CLI_TRY(hl_read_shapes(j->arguments, &j->shapes));
    return *labels ? hl_labels_read(labels, &j->labels) : HL_EXIT_OK;
}

// Labels with a line too many, such as one for the background, would name every class wrongly.
static int check_labels(const job *j, const hl_ndarray *outputs) {
    size_t classes = 0;
    for (size_t i = 0; i < j->model.output_count; i++) {
        const size_t count = hl_class_count(&outputs[i]);
        if (count > 0 && count == json_array_size(j->labels))
            return HL_EXIT_OK;
        classes = classes ? classes : count;
    }
    return hl_complain(HL_EXIT_FAILED,
                       "%s has %zu labels, but %s scores %zu classes; give one line for each class",
                       hl_flag_value(j->arguments, "labels"), json_array_size(j->labels),
                       j->model.path, classes);
}

static int save(const job *j, size_t run, const hl_ndarray *outputs, json_t *summaries) {
    char *folder =
        j->files.count > 1 ? hl_format("%s/%zu", j->folder, run + 1) : hl_format("%s", j->folder);
    int status = make_folder(folder);
    if (status == HL_EXIT_OK)
        status = hl_save_outputs(folder, outputs, summaries);
    free(folder);
    return status;
}

static void print_run(const hl_inputs *inputs, const json_t *summaries) {
    for (size_t i = 0; i < inputs->count; i++)
        hl_print_text(stdout, "%s%s", i ? ", " : "", inputs->paths[i]);
    putchar('\n');
    for (size_t i = 0; i < json_array_size(summaries); i++)
        hl_print_output(json_array_get(summaries, i));
    fflush(stdout);
}

static int record(job *j, size_t run, const hl_inputs *inputs, const hl_ndarray *outputs) {
    if (j->labels)
        HL_CLI_TRY(check_labels(j, outputs));
    json_t *files = json_array(), *summaries = json_array();
    json_array_append_new(j->runs, json_pack("{so so}", "inputs", files, "outputs", summaries));
    for (size_t i = 0; i < inputs->count; i++)
        json_array_append_new(files,
                              json_pack("{so so}", "name", hl_json_text(j->model.input_names[i]),
                                        "file", hl_json_text(inputs->paths[i])));
    for (size_t i = 0; i < j->model.output_count; i++)
        json_array_append_new(summaries, hl_summarise_output(j->model.output_names[i], &outputs[i],
                                                             j->top, j->labels));
    if (*j->folder)
        HL_CLI_TRY(save(j, run, outputs, summaries));
    if (!j->arguments->json)
        print_run(inputs, summaries);
    return HL_EXIT_OK;
}

static int run_once(job *j, size_t run) {
    hl_inputs inputs;
    hl_ndarray *outputs = NULL;
    int status = hl_read_inputs(&j->model, &j->image, &j->files, run, &inputs);
    if (status == HL_EXIT_OK)
        status = hl_model_run(&j->model, inputs.arrays, &outputs);
    if (status == HL_EXIT_OK)
        status = record(j, run, &inputs, outputs);
    hl_free_outputs(&j->model, outputs);
    hl_free_inputs(&inputs);
    return status;
}

static int open_model(job *j, const char *path, const hl_options *options) {
    if (hl_is_bundle_file(path)) {
        HL_CLI_TRY(hl_model_load_bundle(path, &j->model));
        return hl_model_start_bundle(&j->model, options, NULL);
    }
    HL_CLI_TRY(hl_ort_open(options, &j->ort));
    return hl_session_open(&j->ort, path, options, NULL, &j->model);
}

static int run_all(job *j) {
    const hl_arguments *arguments = j->arguments;
    HL_CLI_TRY(open_model(j, *arguments->operands, arguments->options));
    HL_CLI_TRY(hl_apply_shapes(&j->shapes, &j->model));
    HL_CLI_TRY(hl_list_runs(&j->model, arguments->operands + 1, &j->files));
    if (*j->folder)
        HL_CLI_TRY(make_folder(j->folder));
    for (size_t run = 0; run < j->files.count; run++)
        HL_CLI_TRY(run_once(j, run));
    return HL_EXIT_OK;
}

static int run_and_report(job *j) {
    hl_report_file file;
    HL_CLI_TRY(hl_report_file_open(j->arguments->options, &file));
    int status = run_all(j);
    hl_model_close(&j->model);
    hl_ort_close(&j->ort);
    json_t *report = hl_report_file_close(&file);
    if (status == HL_EXIT_OK && j->arguments->json)
        hl_print_json(json_pack("{sO sO?}", "runs", j->runs, "report", report));
    else if (status == HL_EXIT_OK && report)
        hl_print_report(stderr, report);
    if (status == HL_EXIT_OK)
        status = hl_write_report_page(&file, "run", *j->arguments->operands, report);
    json_decref(report);
    return status;
}

static int run(const hl_arguments *arguments) {
    job j = {.arguments = arguments, .runs = json_array()};
    int status = read_flags(&j);
    if (status == HL_EXIT_OK)
        status = run_and_report(&j);
    hl_paths_free(&j.files.paths);
    hl_free_shapes(&j.shapes);
    json_decref(j.labels);
    json_decref(j.runs);
    return status;
}

static const hl_option_info flags[] = {
    {"top", "N", "5", "How many of the best classes to print, for an output that has scores."},
    {"labels", "FILE", "", "The names of the classes, one on each line."},
    {"output", "DIR", "", "Write each output to DIR/NAME.npy, or for several runs to DIR/RUN/."},
    HL_SHAPE_FLAG,
    HL_IMAGE_FLAGS,
    {0},
};

const hl_command hl_run_command = {
    .name = "run",
    .operands = "MODEL [NAME=]INPUT|DIR...",
    .summary = "Run an ONNX model or a bundle on images or arrays, then print the report.",
    .flags = flags,
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
