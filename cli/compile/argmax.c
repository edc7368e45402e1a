// --argmax: which outputs hold scores, and along which axis.
#include "cli/compile/job.h"
#include "cli/model/bundle.h"
#include "cli/model/classes.h"

// A segmenter may also return a vector of features, so only the outputs with the most axes count.
static size_t rank_of_scores(const hl_model *model) {
    size_t most = 0;
    for (size_t i = 0; i < model->output_count; i++) {
        const hl_model_input output = hl_describe_port(hl_bundle_output(model->bundle, i));
        if (hl_may_be_scores(output.type) && output.dims.rank > most)
            most = output.dims.rank;
    }
    return most;
}

static int choose_axis(const hl_compilation *job, const char *name, const hl_dims *dims,
                       size_t *out_axis) {
    const hl_model *model = &job->model;
    const hl_frame frame =
        model->input_count ? hl_frame_of(&model->inputs->dims, job->image.layout) : (hl_frame){0};
    *out_axis = hl_class_axis(dims, &frame);
    if (hl_flag_given(job->arguments, "class-axis"))
        HL_CLI_TRY(hl_flag_count(job->arguments, "class-axis", out_axis));
    if (*out_axis >= dims->rank || dims->sizes[*out_axis] < 2)
        return hl_complain(HL_EXIT_FAILED,
                           "--argmax needs two or more classes, but the output '%s' is %s, with "
                           "none such on axis %zu; give --class-axis, or leave --argmax out",
                           name, hl_describe_dims(dims).text, *out_axis);
    return HL_EXIT_OK;
}

int hl_compile_argmax(const hl_compilation *job, bool check_only) {
    const hl_model *model = &job->model;
    const size_t rank = rank_of_scores(model);
    if (rank == 0)
        return hl_complain(HL_EXIT_FAILED, "%s has no output of scores; leave --argmax out",
                           model->path);
    for (size_t i = 0; i < model->output_count; i++) {
        const hl_model_input output = hl_describe_port(hl_bundle_output(model->bundle, i));
        if (!hl_may_be_scores(output.type) || output.dims.rank != rank)
            continue;
        size_t axis;
        hl_error err;
        HL_CLI_TRY(choose_axis(job, model->output_names[i], &output.dims, &axis));
        if (!check_only && hl_bundle_argmax(model->bundle, i, (uint32_t)axis, &err) != HL_OK)
            return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    }
    return HL_EXIT_OK;
}
