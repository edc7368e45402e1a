#include "cli/model/model.h"

#include <stdlib.h>
#include <string.h>

static void free_names(char **names, size_t count) {
    for (size_t i = 0; names && i < count; i++)
        free(names[i]);
    free((void *)names);
}

void hl_model_close(hl_model *model) {
    if (model->engine)
        model->stop(model->engine);
    hl_bundle_destroy(model->bundle);
    free_names(model->input_names, model->input_count);
    free_names(model->output_names, model->output_count);
    free(model->inputs);
    *model = (hl_model){0};
}

int hl_model_run(const hl_model *model, const hl_ndarray *inputs, hl_ndarray **out_outputs) {
    *out_outputs = hl_allocate(model->output_count, sizeof **out_outputs);
    return model->run(model, inputs, *out_outputs);
}

void hl_free_outputs(const hl_model *model, hl_ndarray *outputs) {
    for (size_t i = 0; outputs && i < model->output_count; i++)
        free(outputs[i].data);
    free(outputs);
}

size_t hl_model_find_input(const hl_model *model, const char *name, size_t length) {
    for (size_t i = 0; i < model->input_count; i++)
        if (strncmp(model->input_names[i], name, length) == 0 && !model->input_names[i][length])
            return i;
    return model->input_count;
}

char *hl_model_describe_inputs(const hl_model *model) {
    char *text = hl_format("%s", model->input_count ? "" : "none");
    for (size_t i = 0; i < model->input_count; i++) {
        const hl_model_input *input = &model->inputs[i];
        const char *type = hl_dtype_name(input->type);
        char *longer = hl_format("%s%s'%s' %s%s%s", text, i ? ", " : "", model->input_names[i],
                                 type ? type : "of another type", input->has_dims ? " " : "",
                                 input->has_dims ? hl_describe_dims(&input->dims).text : "");
        free(text);
        text = longer;
    }
    return text;
}
