#include "cli/onnx/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/formats/image.h"
#include "cli/formats/npy.h"
#include "cli/onnx/pixels.h"

// Gives the input that an operand names, else the count of inputs. A file's name may have an = too.
static size_t split_operand(const hl_model *model, const char *operand, const char **out_path) {
    for (const char *equals = operand; (equals = strchr(equals, '=')); equals++) {
        const size_t input = hl_model_find_input(model, operand, (size_t)(equals - operand));
        if (input < model->input_count) {
            *out_path = equals + 1;
            return input;
        }
    }
    *out_path = operand;
    return model->input_count;
}

static int check_operand(const hl_model *model, const char *operand) {
    const char *path;
    split_operand(model, operand, &path);
    if (access(path, R_OK) == 0)
        return HL_EXIT_OK;
    if (path != operand || !strchr(path, '='))
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s", path, strerror(errno));
    char *inputs = hl_model_describe_inputs(model);
    hl_print_error("%s is neither a file, nor NAME=FILE for an input of %s: %s", operand,
                   model->path, inputs);
    free(inputs);
    return HL_EXIT_FAILED;
}

int hl_count_runs(const hl_model *model, char *const *operands, size_t *out_count) {
    size_t count = 0;
    for (; operands[count]; count++)
        HL_CLI_TRY(check_operand(model, operands[count]));
    *out_count = model->input_count ? count / model->input_count : 1;
    if (*out_count > 0 && *out_count * model->input_count == count)
        return HL_EXIT_OK;
    char *inputs = hl_model_describe_inputs(model);
    hl_print_error("each run of %s needs a file for each input (%s), and %zu %s given", model->path,
                   inputs, count, count == 1 ? "was" : "were");
    free(inputs);
    return HL_EXIT_USAGE;
}

static int assign_paths(const hl_model *model, char *const *operands, const char **paths) {
    const size_t count = model->input_count;
    const char *path;
    for (size_t i = 0; i < count; i++) {
        const size_t input = split_operand(model, operands[i], &path);
        if (input < count && paths[input])
            return hl_complain(HL_EXIT_USAGE,
                               "the input '%s' is given twice in one run, as %s and %s",
                               model->input_names[input], paths[input], path);
        if (input < count)
            paths[input] = path;
    }
    for (size_t i = 0, next = 0; i < count; i++)
        if (split_operand(model, operands[i], &path) == count) {
            while (paths[next])
                next++;
            paths[next] = path;
        }
    return HL_EXIT_OK;
}

static int fit(const char *path, const char *name, const hl_model_input *input, hl_ndarray *array) {
    if (input->has_dims && !hl_dims_match(&input->dims, &array->dims))
        return hl_complain(HL_EXIT_FAILED, "%s has the shape %s, but the input '%s' is %s", path,
                           hl_describe_dims(&array->dims).text, name,
                           hl_describe_dims(&input->dims).text);
    double misfit;
    if (!hl_ndarray_convert(array, input->type, &misfit))
        return hl_complain(HL_EXIT_FAILED, "%s holds %g, but the input '%s' is %s", path, misfit,
                           name, hl_dtype_name(input->type));
    return HL_EXIT_OK;
}

static int read_input(const char *path, const hl_image_settings *settings, const char *name,
                      const hl_model_input *input, hl_ndarray *out_array) {
    if (!input->type.kind)
        return hl_complain(HL_EXIT_FAILED,
                           "the input '%s' is not a tensor of floats, integers or bools with at "
                           "most %d axes; use the provider from a program of your own",
                           name, HL_MAX_RANK);
    hl_file file;
    HL_CLI_TRY(hl_file_read(path, &file));
    int status;
    if (hl_is_npy(&file))
        status = hl_npy_decode(&file, out_array);
    else if (hl_is_image(&file))
        status = hl_image_to_input(&file, settings, name, input, out_array);
    else
        status =
            hl_complain(HL_EXIT_FAILED, "%s is not a JPEG, PNG or .npy file; save it as one", path);
    free(file.data);
    return status == HL_EXIT_OK ? fit(path, name, input, out_array) : status;
}

int hl_read_inputs(const hl_model *model, const hl_image_settings *settings, char *const *operands,
                   size_t run, hl_inputs *out_inputs) {
    const size_t count = model->input_count;
    *out_inputs = (hl_inputs){count, (const char **)hl_allocate(count, sizeof(char *)),
                              hl_allocate(count, sizeof(hl_ndarray))};
    HL_CLI_TRY(assign_paths(model, operands + run * count, out_inputs->paths));
    for (size_t i = 0; i < count; i++)
        HL_CLI_TRY(read_input(out_inputs->paths[i], settings, model->input_names[i],
                              &model->inputs[i], &out_inputs->arrays[i]));
    return HL_EXIT_OK;
}

void hl_free_inputs(hl_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->arrays[i].data);
    free(inputs->arrays);
    free((void *)inputs->paths);
}
