// Opens the model, and fixes its symbolic sizes: by --shape, else as the first sample has them,
// else with a batch of 1.
#include <stdlib.h>
#include <string.h>

#include "cli/compile/job.h"
#include "cli/model/bundle.h"
#include "cli/onnx/import.h"

static bool is_fixed(const hl_model_input *input) {
    bool fixed = input->has_dims;
    for (size_t i = 0; i < input->dims.rank; i++)
        fixed &= input->dims.sizes[i] != HL_ANY_SIZE;
    return fixed;
}

static int size_by_first_sample(hl_compilation *job) {
    hl_runs runs = {0};
    hl_inputs inputs = {0};
    int status = hl_add_whole_runs(&job->model, &job->samples, &runs);
    if (status == HL_EXIT_OK)
        status = hl_read_inputs(&job->model, &job->image, &runs, 0, &inputs);
    for (size_t i = 0; status == HL_EXIT_OK && i < inputs.count; i++) {
        job->model.inputs[i].has_dims = true;
        job->model.inputs[i].dims = inputs.arrays[i].dims;
    }
    hl_free_inputs(&inputs);
    hl_paths_free(&runs.paths);
    return status;
}

static int size_as_one_batch(hl_model *model) {
    for (size_t i = 0; i < model->input_count; i++) {
        hl_dims *dims = &model->inputs[i].dims;
        const hl_dims_text before = hl_describe_dims(dims);
        if (dims->rank > 1 && dims->sizes[0] == HL_ANY_SIZE)
            dims->sizes[0] = 1;
        if (!is_fixed(&model->inputs[i]))
            return hl_complain(HL_EXIT_FAILED,
                               "a bundle has fixed sizes, but the input '%s' of %s is %s; give "
                               "--shape %s=DIMS, with an x between the sizes",
                               model->input_names[i], model->path,
                               model->inputs[i].has_dims ? before.text : "of any shape",
                               model->input_names[i]);
    }
    return HL_EXIT_OK;
}

static int import(hl_compilation *job, const hl_ort *ort) {
    hl_model *model = &job->model;
    hl_error why_not = {""};
    HL_CLI_TRY(hl_try_import(ort, job->source, NULL, &job->shapes, model, &why_not));
    if (model->bundle)
        return HL_EXIT_OK;
    bool fixed = true;
    for (size_t i = 0; i < model->input_count; i++)
        fixed &= !model->inputs[i].type.kind || is_fixed(&model->inputs[i]);
    if (fixed)
        return hl_complain(HL_EXIT_FAILED, "cannot make a bundle of %s: %s", job->source,
                           why_not.message);
    HL_CLI_TRY(job->samples.count > 0 ? size_by_first_sample(job) : size_as_one_batch(model));
    hl_free_shapes(&job->shapes);
    job->shapes = hl_shapes_of(model);
    hl_model_close(model);
    return hl_import(ort, job->source, &job->shapes, model);
}

int hl_compile_open(hl_compilation *job) {
    if (hl_is_bundle_file(job->source)) {
        HL_CLI_TRY(hl_model_load_bundle(job->source, &job->model));
        return hl_apply_shapes(&job->shapes, &job->model);
    }
    hl_ort ort = {0};
    int status = hl_ort_open(job->arguments->options, &ort);
    if (status == HL_EXIT_OK)
        status = import(job, &ort);
    if (status != HL_EXIT_OK)
        hl_model_close(&job->model);
    hl_ort_close(&ort);
    return status;
}
