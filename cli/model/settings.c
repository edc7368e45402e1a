#include "cli/model/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_IMAGE_SIDE = 16384 };

// Reads up to `room` finite numbers with a comma or an x between them. Gives their count, or 0.
static size_t read_numbers(const char *text, double *numbers, size_t room) {
    for (size_t count = 0; count < room;) {
        const size_t length = strcspn(text, ",xX");
        char *word = hl_format("%.*s", (int)length, text), *end; // Or 0x3 would be hexadecimal.
        numbers[count] = strtod(word, &end);
        const bool valid = end != word && !end[strspn(end, " ")] && isfinite(numbers[count]);
        free(word);
        if (!valid)
            return 0;
        count++;
        if (!text[length])
            return count;
        text += length + 1;
    }
    return 0;
}

// The same, for whole numbers from 1 to `most`.
static size_t read_sizes(const char *text, double *sizes, size_t room, double most) {
    const size_t count = read_numbers(text, sizes, room);
    for (size_t i = 0; i < count; i++)
        if (sizes[i] < 1 || sizes[i] > most || sizes[i] != trunc(sizes[i]))
            return 0;
    return count;
}

// N alone leaves the height 0.
static int read_size(const hl_arguments *arguments, const char *flag, hl_size *out_size) {
    const char *text = hl_flag_value(arguments, flag);
    double sizes[2] = {0};
    if (*text && read_sizes(text, sizes, 2, MAX_IMAGE_SIDE) == 0)
        return hl_complain(HL_EXIT_USAGE,
                           "--%s cannot be '%s'; give N or WxH, such as 640x480, from 1 to %d",
                           flag, text, MAX_IMAGE_SIDE);
    *out_size = (hl_size){(size_t)sizes[0], (size_t)sizes[1]};
    return HL_EXIT_OK;
}

static int read_channels(const hl_arguments *arguments, const char *flag, double values[3]) {
    const char *text = hl_flag_value(arguments, flag);
    const size_t count = read_numbers(text, values, 3);
    if (count == 1)
        values[2] = values[1] = values[0];
    else if (count != 3)
        return hl_complain(HL_EXIT_USAGE,
                           "--%s cannot be '%s'; give one number or three, such as 0.5,0.4,0.3",
                           flag, text);
    return HL_EXIT_OK;
}

static int read_layout(const char *text, hl_layout *out_layout) {
    static const char *const names[] = {
        [HL_LAYOUT_AUTO] = "auto", [HL_LAYOUT_NCHW] = "nchw", [HL_LAYOUT_NHWC] = "nhwc"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcasecmp(text, names[i]) == 0) {
            *out_layout = (hl_layout)i;
            return HL_EXIT_OK;
        }
    return hl_complain(HL_EXIT_USAGE, "--layout cannot be '%s'; use auto, nchw or nhwc", text);
}

int hl_read_image_settings(const hl_arguments *arguments, hl_image_settings *out_settings) {
    hl_image_settings s = {0};
    hl_size resize = {0};
    HL_CLI_TRY(read_size(arguments, "resize", &resize));
    HL_CLI_TRY(read_size(arguments, "crop", &s.crop));
    HL_CLI_TRY(read_channels(arguments, "mean", s.mean));
    HL_CLI_TRY(read_channels(arguments, "deviation", s.deviation));
    HL_CLI_TRY(read_layout(hl_flag_value(arguments, "layout"), &s.layout));
    if (s.deviation[0] <= 0 || s.deviation[1] <= 0 || s.deviation[2] <= 0)
        return hl_complain(HL_EXIT_USAGE, "--deviation must be above 0; 1 leaves pixels unchanged");
    if (resize.height)
        s.stretch = resize;
    else
        s.short_side = resize.width;
    if (!s.crop.height)
        s.crop.height = s.crop.width;
    *out_settings = s;
    return HL_EXIT_OK;
}

static int read_shape(const char *text, hl_onnx_shape *out_shape) {
    const char *equals = strrchr(text, '=');
    double sizes[HL_MAX_RANK];
    const size_t rank = equals ? read_sizes(equals + 1, sizes, HL_MAX_RANK, INT32_MAX) : 0;
    if (rank == 0)
        return hl_complain(HL_EXIT_USAGE,
                           "--shape cannot be '%s'; give an input's name and up to %d sizes, such "
                           "as input=1x3x224x224",
                           text, HL_MAX_RANK);
    out_shape->name = hl_format("%.*s", (int)(equals - text), text);
    out_shape->rank = (uint32_t)rank;
    for (size_t i = 0; i < rank; i++)
        out_shape->dims[i] = (int64_t)sizes[i];
    return HL_EXIT_OK;
}

int hl_read_shapes(const hl_arguments *arguments, hl_shapes *out_shapes) {
    *out_shapes = (hl_shapes){hl_allocate(arguments->flag_count, sizeof(hl_onnx_shape)), 0};
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].name, "shape") == 0)
            HL_CLI_TRY(
                read_shape(arguments->flags[i].value, &out_shapes->items[out_shapes->count++]));
    return HL_EXIT_OK;
}

hl_shapes hl_shapes_of(const hl_model *model) {
    const hl_shapes shapes = {hl_allocate(model->input_count, sizeof(hl_onnx_shape)),
                              model->input_count};
    for (size_t i = 0; i < shapes.count; i++) {
        const hl_dims *dims = &model->inputs[i].dims;
        shapes.items[i].name = hl_format("%s", model->input_names[i]);
        shapes.items[i].rank = (uint32_t)dims->rank;
        memcpy(shapes.items[i].dims, dims->sizes, sizeof dims->sizes);
    }
    return shapes;
}

void hl_free_shapes(hl_shapes *shapes) {
    for (size_t i = 0; i < shapes->count; i++)
        free((char *)shapes->items[i].name);
    free(shapes->items);
}

int hl_apply_shapes(const hl_shapes *shapes, hl_model *model) {
    for (size_t i = 0; i < shapes->count; i++) {
        const hl_onnx_shape *shape = &shapes->items[i];
        hl_dims dims = {.rank = shape->rank};
        memcpy(dims.sizes, shape->dims, sizeof dims.sizes);
        const size_t at = hl_model_find_input(model, shape->name, strlen(shape->name));
        if (at == model->input_count ||
            (model->inputs[at].has_dims && !hl_dims_match(&model->inputs[at].dims, &dims))) {
            char *inputs = hl_model_describe_inputs(model);
            hl_print_error("--shape gives '%s' %s, but the inputs of %s are %s", shape->name,
                           hl_describe_dims(&dims).text, model->path, inputs);
            free(inputs);
            return HL_EXIT_FAILED;
        }
        model->inputs[at].has_dims = true;
        model->inputs[at].dims = dims;
    }
    return HL_EXIT_OK;
}
