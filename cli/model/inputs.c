#include "cli/model/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/formats/image.h"
#include "cli/formats/npy.h"
#include "cli/formats/npz.h"
#include "cli/model/pixels.h"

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

// Takes an operand for each of the model's inputs.
static int add_run(const hl_model *model, char *const *operands, hl_runs *runs) {
    const char **paths = (const char **)hl_allocate(model->input_count, sizeof *paths);
    const int status = assign_paths(model, operands, paths);
    for (size_t i = 0; status == HL_EXIT_OK && i < model->input_count; i++)
        hl_paths_add(&runs->paths, paths[i]);
    runs->count++;
    free((void *)paths);
    return status;
}

static void add_whole_run(const hl_model *model, const char *path, hl_runs *runs) {
    for (size_t i = 0; i < model->input_count; i++)
        hl_paths_add(&runs->paths, path);
    runs->count++;
}

static bool is_archive(const char *path) {
    hl_file_start start;
    const hl_file file = hl_file_peek(path, &start);
    return hl_is_npz(&file) || (file.bytes > 0 && hl_has_suffix(path, ".npz"));
}

int hl_add_whole_runs(const hl_model *model, const hl_paths *files, hl_runs *runs) {
    for (size_t i = 0; i < files->count; i++) {
        if (model->input_count == 0 || (model->input_count > 1 && !is_archive(files->items[i]))) {
            char *inputs = hl_model_describe_inputs(model);
            hl_print_error("%s is not a .npz file with an array for each input of %s: %s",
                           files->items[i], model->path, inputs);
            free(inputs);
            return HL_EXIT_FAILED;
        }
        add_whole_run(model, files->items[i], runs);
    }
    return HL_EXIT_OK;
}

static int add_folder(const hl_model *model, const char *folder, hl_runs *runs) {
    hl_paths files = {0};
    int status = hl_list_samples(folder, &files);
    if (status == HL_EXIT_OK)
        status = hl_add_whole_runs(model, &files, runs);
    hl_paths_free(&files);
    runs->has_folder = true;
    return status;
}

static int miscounted(const hl_model *model, size_t count) {
    char *inputs = hl_model_describe_inputs(model);
    hl_print_error("each run of %s needs a file for each input (%s), and %zu %s given", model->path,
                   inputs, count, count == 1 ? "was" : "were");
    free(inputs);
    return HL_EXIT_USAGE;
}

int hl_list_runs(const hl_model *model, char *const *operands, hl_runs *out_runs) {
    *out_runs = (hl_runs){.count = model->input_count == 0};
    size_t waiting = 0; // The last operands, which are less than a run.
    for (char *const *at = operands; *at; at++) {
        HL_CLI_TRY(check_operand(model, *at));
        if (waiting == 0 && hl_is_folder(*at)) {
            HL_CLI_TRY(add_folder(model, *at, out_runs));
        } else if (waiting == 0 && model->input_count > 1 && is_archive(*at)) {
            add_whole_run(model, *at, out_runs);
        } else if (++waiting == model->input_count) {
            HL_CLI_TRY(add_run(model, at + 1 - waiting, out_runs));
            waiting = 0;
        }
    }
    return waiting == 0 && out_runs->count > 0 ? HL_EXIT_OK : miscounted(model, waiting);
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

static int decode(const hl_file *file, const hl_image_settings *settings, const hl_model *model,
                  size_t index, hl_ndarray *out_array) {
    const char *name = model->input_names[index];
    if (!model->inputs[index].type.kind)
        return hl_complain(HL_EXIT_FAILED,
                           "the input '%s' is not a tensor of floats, integers or bools with at "
                           "most %d axes; use the provider from a program of your own",
                           name, HL_MAX_RANK);
    if (hl_is_npy(file))
        return hl_npy_decode(file, out_array);
    if (hl_is_npz(file))
        return hl_npz_decode(file, name, index, model->input_count, out_array);
    if (hl_is_image(file))
        return hl_image_to_input(file, settings, name, &model->inputs[index], out_array);
    return hl_complain(HL_EXIT_FAILED, "%s is not a JPEG, PNG or .npy file; save it as one",
                       file->path);
}

// Keeps the file, as the next input may be in it too.
static int read_input(const hl_model *model, const hl_image_settings *settings, size_t index,
                      const hl_inputs *inputs, hl_file *file) {
    const char *path = inputs->paths[index];
    if (!file->data || strcmp(file->path, path) != 0) {
        free(file->data);
        HL_CLI_TRY(hl_file_read(path, file));
    }
    HL_CLI_TRY(decode(file, settings, model, index, &inputs->arrays[index]));
    return fit(path, model->input_names[index], &model->inputs[index], &inputs->arrays[index]);
}

int hl_read_inputs(const hl_model *model, const hl_image_settings *settings, const hl_runs *runs,
                   size_t run, hl_inputs *out_inputs) {
    const size_t count = model->input_count;
    *out_inputs = (hl_inputs){count, count ? runs->paths.items + run * count : NULL,
                              hl_allocate(count, sizeof(hl_ndarray))};
    hl_file file = {0};
    int status = HL_EXIT_OK;
    for (size_t i = 0; status == HL_EXIT_OK && i < count; i++)
        status = read_input(model, settings, i, out_inputs, &file);
    free(file.data);
    return status;
}

void hl_free_inputs(hl_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->arrays[i].data);
    free(inputs->arrays);
}
