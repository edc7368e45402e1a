// Makes a bundle or an EPContext model: quantises, adds QNN's contexts, and writes one file.
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/compile/job.h"
#include "cli/model/samples.h"
#include "cli/onnx/context_model.h"
#include "src/base/files.h"

#define POOR_SQNR 10.0 // In dB.

static uint64_t size_of(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
}

static int quantize(const hl_compilation *job) {
    hl_sample_source source;
    hl_error err;
    int status = hl_sample_source_open(&job->model, &job->image, &job->samples, &source);
    if (status == HL_EXIT_OK &&
        hl_quantizer_run(job->quantizer, job->model.bundle,
                         job->samples.count > 0 ? &source.samples : NULL, &err) != HL_OK)
        status = source.has_failed ? HL_EXIT_FAILED
                                   : hl_complain(HL_EXIT_FAILED, "cannot quantise %s: %s",
                                                 job->source, err.message);
    hl_sample_source_close(&source);
    if (status == HL_EXIT_OK && hl_quantizer_sqnr(job->quantizer) < POOR_SQNR)
        hl_print_warning("an output has only %.1f dB, so the model is probably lost; check the "
                         "image flags, or try --precision a16w8 or fp16",
                         hl_quantizer_sqnr(job->quantizer));
    return status;
}

static int add_context(const hl_compilation *job, const char *soc) {
    const hl_chip *chip;
    hl_error err;
    if (hl_chip_find(soc, &chip, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    char *stage = hl_format("compiling for %s with QNN", chip->name);
    hl_progress(stage, 0, 0);
    free(stage);
    hl_options *options = hl_copy_options(job->arguments->options);
    hl_status status = hl_options_set(options, "soc", soc, &err);
    if (status == HL_OK)
        status = hl_bundle_add_context(job->model.bundle, options, &err);
    hl_options_destroy(options);
    if (status != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "cannot compile %s for %s: %s", job->source, soc,
                           err.message);
    return HL_EXIT_OK;
}

static int save_context_model(const hl_compilation *job, const char *path) {
    hl_ort ort;
    int status = hl_ort_open(job->arguments->options, &ort);
    if (status == HL_EXIT_OK)
        status = hl_write_context_model(&ort, job->model.bundle, path);
    hl_ort_close(&ort);
    return status;
}

static int save_plain(const hl_compilation *job, const char *path) {
    hl_options *options = job->arguments->options;
    hl_error err;
    if ((job->socs.count > 0 && hl_options_set(options, "soc", *job->socs.items, &err) != HL_OK) ||
        hl_bundle_save_onnx(job->model.bundle, options, path, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    return HL_EXIT_OK;
}

static int save(hl_compilation *job) {
    char target[PATH_MAX];
    const char *path = hl_follow_links(job->output, target);
    hl_error err;
    if (job->plain)
        HL_CLI_TRY(save_plain(job, path));
    else if (!hl_has_suffix(job->output, ".hxl"))
        HL_CLI_TRY(save_context_model(job, path));
    else if (hl_bundle_save(job->model.bundle, path, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    job->output_bytes = size_of(path);
    return HL_EXIT_OK;
}

// A model that has been through a compiler or a quantiser already limits what the flags can do.
static void warn_of_earlier_work(const hl_compilation *job) {
    if (job->quantizer && job->came_quantized)
        hl_print_warning("%s is quantised already, and keeps its scales, so %s applies only to "
                         "what is still in float; to change the rest, compile the float model",
                         job->source, job->precision);
    if ((job->quantizer || job->argmax) && hl_bundle_context(job->model.bundle, 0))
        hl_print_warning("the graph changes, so the QNN contexts of %s are dropped; name with "
                         "--soc each chip that should have one",
                         job->source);
}

static int compile(hl_compilation *job) {
    HL_CLI_TRY(hl_compile_read_flags(job));
    hl_progress_enable(job->arguments->options);
    hl_progress("reading the model", 0, 0);
    job->source_bytes = size_of(job->source);
    HL_CLI_TRY(hl_compile_open(job));
    if (job->argmax)
        HL_CLI_TRY(hl_compile_argmax(job, true));
    job->came_quantized = hl_bundle_is_quantized(job->model.bundle);
    warn_of_earlier_work(job);
    if (job->quantizer)
        HL_CLI_TRY(quantize(job));
    // Only now, as the quantiser measures the scores.
    if (job->argmax)
        HL_CLI_TRY(hl_compile_argmax(job, false));
    for (size_t i = 0; !job->plain && i < job->socs.count; i++)
        HL_CLI_TRY(add_context(job, job->socs.items[i]));
    HL_CLI_TRY(save(job));
    hl_progress_clear();
    return hl_compile_summarise(job);
}

static int run(const hl_arguments *arguments) {
    hl_compilation job = {.arguments = arguments};
    const int status = compile(&job);
    hl_model_close(&job.model);
    hl_quantizer_destroy(job.quantizer);
    hl_paths_free(&job.samples);
    hl_paths_free(&job.socs);
    hl_free_shapes(&job.shapes);
    return status;
}

static const hl_option_info flags[] = {
    {"output", "FILE", "", "Write a bundle to X.hxl, or an EPContext model to X.onnx."},
    {"calibrate", "DIR", "",
     "Quantise, with the JPEG, PNG, .npy and .npz files in this folder as samples. It may be "
     "repeated."},
    {"soc", "A,B,...", "", "Add a QNN context for each of these chips or Hexagon versions."},
    {"argmax", "false|true", "false", "Return class indices in the place of scores."},
    {"class-axis", "N", "", "The axis for --argmax. Unset, it is that of the channels."},
    {"plain-onnx", "false|true", "false",
     "Make X.onnx ordinary ONNX, for apps that keep Qualcomm's provider."},
    HL_SHAPE_FLAG,
    HL_IMAGE_FLAGS,
    {0},
};

const hl_command hl_compile_command = {
    .name = "compile",
    .operands = "MODEL -o FILE",
    .summary = "Quantise an ONNX model or a bundle, and write one file that runs on every chip.",
    .flags = flags,
    .more_flags = hl_quantizer_setting_at,
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
