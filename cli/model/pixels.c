#include "cli/model/pixels.h"

#include <math.h>
#include <stdlib.h>

#include "cli/formats/image.h"

enum { USUAL_CROP = 224 };
// With this many pixels decoded for each that is kept, the bicubic filter still decides the result.
enum { OVERSAMPLING = 2 };
static const double USUAL_CROP_SHARE = 224.0 / 256;

// An input's sizes, and which of its axes hold what.
typedef struct form {
    hl_dims dims;
    size_t channel_axis, row_axis; // The columns follow the rows.
} form;

bool hl_wants_channels_last(const hl_dims *dims, hl_layout layout) {
    const int64_t first = dims->sizes[dims->rank - 3], last = dims->sizes[dims->rank - 1];
    return layout == HL_LAYOUT_AUTO ? first != 3 && (last == 3 || (last == 1 && first != 1))
                                    : layout == HL_LAYOUT_NHWC;
}

static void fill_in(int64_t *size, size_t wanted) {
    if (*size == HL_ANY_SIZE)
        *size = (int64_t)wanted;
}

// Gives why the input cannot hold an image, or NULL.
static const char *choose_form(const hl_model_input *input, const hl_image_settings *s, form *f) {
    const hl_dims unknown = {4, {HL_ANY_SIZE, HL_ANY_SIZE, HL_ANY_SIZE, HL_ANY_SIZE}};
    f->dims = input->has_dims ? input->dims : unknown;
    if (input->type.kind != 'f' && !hl_dtype_equal(input->type, HL_DTYPE_U8))
        return "an image is float or uint8; give a .npy file";
    if (f->dims.rank != 3 && f->dims.rank != 4)
        return "an image has 3 or 4 axes; give a .npy file";
    const bool last = hl_wants_channels_last(&f->dims, s->layout);
    f->channel_axis = f->dims.rank - (last ? 1 : 3);
    f->row_axis = f->dims.rank - (last ? 3 : 2);

    int64_t *channels = &f->dims.sizes[f->channel_axis];
    int64_t *height = &f->dims.sizes[f->row_axis], *width = height + 1;
    const size_t usual = s->short_side && s->short_side < USUAL_CROP ? s->short_side : USUAL_CROP;
    const hl_size crop = s->crop.width      ? s->crop
                         : s->stretch.width ? s->stretch
                                            : (hl_size){usual, usual};
    fill_in(channels, 3);
    fill_in(height, crop.height);
    fill_in(width, crop.width);
    fill_in(&f->dims.sizes[0], 1);
    if (*channels != 1 && *channels != 3)
        return "an image has 1 or 3 channels; check --layout, or give a .npy file";
    if (f->dims.rank == 4 && f->dims.sizes[0] != 1)
        return "an image is a batch of 1; give a .npy file";
    if (*width < 1 || *height < 1 || *width > HL_MAX_IMAGE_PIXELS / *height)
        return "an image cannot be resized to that; give a .npy file";
    if (s->crop.width && ((size_t)*width != crop.width || (size_t)*height != crop.height))
        return "--crop gives another size; leave it out";
    return NULL;
}

// No less than the short side of the resized image, whichever way up that is.
static size_t resized_side(const hl_image_settings *s, const hl_image *cropped) {
    if (s->stretch.width)
        return s->stretch.width > s->stretch.height ? s->stretch.width : s->stretch.height;
    const size_t longer = cropped->width > cropped->height ? cropped->width : cropped->height;
    return s->short_side ? s->short_side : (size_t)ceil((double)longer / USUAL_CROP_SHARE);
}

// Resizing and then cropping is done in one step, by resampling only what the crop keeps.
static int resize_and_crop(const hl_file *file, const hl_image *image, const hl_image_settings *s,
                           hl_image *out) {
    const double width = image->picture.width, height = image->picture.height;
    const double out_width = (double)out->width, out_height = (double)out->height;
    const double scale = s->short_side
                             ? (double)s->short_side / fmin(width, height)
                             : fmax(out_width / width, out_height / height) / USUAL_CROP_SHARE;
    const double resized_width = s->stretch.width ? (double)s->stretch.width : width * scale;
    const double resized_height = s->stretch.width ? (double)s->stretch.height : height * scale;
    if (out_width > round(resized_width) || out_height > round(resized_height))
        return hl_complain(HL_EXIT_FAILED,
                           "%s is resized to %.0fx%.0f, which is less than the %zux%zu that the "
                           "model is given; raise --resize",
                           file->path, resized_width, resized_height, out->width, out->height);
    return hl_image_resize(image, fmin(1, out_width / resized_width),
                           fmin(1, out_height / resized_height), out);
}

// A channel of three values. One channel alone is their luma, by ITU-R BT.601.
static double channel_of(const double rgb[3], size_t channel, size_t channels) {
    return channels == 3 ? rgb[channel] : 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
}

static hl_ndarray lay_out(const hl_image *image, const form *f, const hl_image_settings *s,
                          bool as_floats) {
    const hl_ndarray array = hl_ndarray_create(as_floats ? HL_DTYPE_F32 : HL_DTYPE_U8, &f->dims);
    const size_t pixels = image->width * image->height, channels = array.count / pixels;
    for (size_t c = 0; c < channels; c++) {
        const double mean = channel_of(s->mean, c, channels);
        const double deviation = channel_of(s->deviation, c, channels);
        for (size_t i = 0; i < pixels; i++) {
            const uint8_t *pixel = image->pixels + 3 * i;
            const double value = channel_of((double[]){pixel[0], pixel[1], pixel[2]}, c, channels);
            const size_t at = f->channel_axis > f->row_axis ? i * channels + c : c * pixels + i;
            if (as_floats)
                ((float *)array.data)[at] = (float)((value / 255 - mean) / deviation);
            else
                ((uint8_t *)array.data)[at] = (uint8_t)lround(value);
        }
    }
    return array;
}

int hl_image_to_input(const hl_file *file, const hl_image_settings *settings, const char *name,
                      const hl_model_input *input, hl_ndarray *out_array) {
    form f;
    const char *misfit = choose_form(input, settings, &f);
    if (misfit)
        return hl_complain(HL_EXIT_FAILED, "%s does not fit the input '%s', which is %s %s: %s",
                           file->path, name, hl_dtype_name(input->type),
                           hl_describe_dims(&f.dims).text, misfit);
    hl_image image, cropped = {.width = (size_t)f.dims.sizes[f.row_axis + 1],
                               .height = (size_t)f.dims.sizes[f.row_axis]};
    HL_CLI_TRY(hl_image_decode(file, OVERSAMPLING * resized_side(settings, &cropped), &image));
    const int status = resize_and_crop(file, &image, settings, &cropped);
    if (status == HL_EXIT_OK)
        *out_array = lay_out(&cropped, &f, settings, input->type.kind == 'f');
    free(image.pixels);
    free(cropped.pixels);
    return status;
}
