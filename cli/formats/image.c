#include "cli/formats/image.h"

#include <libexif/exif-data.h>
#include <spng.h>
#include <stb/stb_image_resize.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>

#define JPEG_SIGNATURE "\xff\xd8\xff"
#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

enum { UPRIGHT = 1, MOST_JPEG_SHRINK = 8 };

bool hl_is_image(const hl_file *file) {
    return hl_file_starts_with(file, JPEG_SIGNATURE) || hl_file_starts_with(file, PNG_SIGNATURE);
}

static int unreadable(const hl_file *file, const char *why) {
    return hl_complain(HL_EXIT_FAILED, "cannot read the image %s: %s; copy or save it again",
                       file->path, why);
}

static int check_size(const hl_file *file, size_t width, size_t height) {
    if ((uint64_t)width * height > HL_MAX_IMAGE_PIXELS)
        return hl_complain(HL_EXIT_FAILED,
                           "the image %s is %zux%zu, and the limit is %d pixels; scale it down",
                           file->path, width, height, HL_MAX_IMAGE_PIXELS);
    return HL_EXIT_OK;
}

static hl_image create_image(size_t width, size_t height, size_t shrink, size_t channels) {
    hl_image image = {
        .width = (width + shrink - 1) / shrink,
        .height = (height + shrink - 1) / shrink,
        .picture = {0, 0, (double)width / (double)shrink, (double)height / (double)shrink}};
    image.pixels = hl_allocate(image.width * image.height, channels);
    return image;
}

// `data` is a JPEG file, or the contents of its EXIF segment.
static unsigned read_orientation(const void *data, size_t bytes) {
    ExifData *exif = exif_data_new_from_data(data, (unsigned)bytes);
    const ExifEntry *entry =
        exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    const unsigned orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                                     ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                                     : UPRIGHT;
    exif_data_unref(exif);
    return orientation;
}

// JPEG files hold the inks inverted, as Adobe's programs write them.
static void cmyk_to_rgb(hl_image *image) {
    for (size_t i = 0; i < image->width * image->height; i++)
        for (size_t c = 0; c < 3; c++)
            image->pixels[3 * i + c] =
                (uint8_t)((image->pixels[4 * i + c] * image->pixels[4 * i + 3] + 127) / 255);
}

// A file that is cut short only draws a warning, though the rest of its picture would be grey. So
// warnings are errors, but for those about the quirks of cameras.
static bool is_quirk(tjhandle decoder) {
    const char *message = tjGetErrorStr2(decoder);
    return tjGetErrorCode(decoder) == TJERR_WARNING &&
           (strstr(message, "extraneous bytes") || strstr(message, "Invalid SOS parameters") ||
            strstr(message, "unknown JFIF revision"));
}

static int decode_jpeg(tjhandle decoder, const hl_file *file, size_t least_side, hl_image *image) {
    const unsigned char *data = (const unsigned char *)file->data;
    int width = 0, height = 0, sampling = 0, space = 0;
    const bool faulty =
        tjDecompressHeader3(decoder, data, file->bytes, &width, &height, &sampling, &space) != 0;
    if ((faulty && !is_quirk(decoder)) || width < 1 || height < 1)
        return unreadable(file, faulty ? tjGetErrorStr2(decoder) : "it has no picture");
    const bool inks = space == TJCS_CMYK || space == TJCS_YCCK;
    HL_CLI_TRY(check_size(file, (size_t)width, (size_t)height));
    size_t shrink = MOST_JPEG_SHRINK;
    while (shrink > 1 && (size_t)(width < height ? width : height) / shrink < least_side)
        shrink /= 2;
    *image = create_image((size_t)width, (size_t)height, shrink, inks ? 4 : 3);
    if (tjDecompress2(decoder, data, file->bytes, image->pixels, (int)image->width, 0,
                      (int)image->height, inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_LIMITSCANS) != 0) {
        if (!is_quirk(decoder))
            return unreadable(file, tjGetErrorStr2(decoder));
        // Only the first warning is kept, so this one may hide a worse.
        hl_print_warning("%s may be damaged: %s", file->path, tjGetErrorStr2(decoder));
    }
    if (inks)
        cmyk_to_rgb(image);
    return HL_EXIT_OK;
}

static int read_jpeg(const hl_file *file, size_t least_side, hl_image *image,
                     unsigned *out_orientation) {
    tjhandle decoder = tjInitDecompress();
    if (!decoder)
        return unreadable(file, tjGetErrorStr2(NULL));
    const int status = decode_jpeg(decoder, file, least_side, image);
    tjDestroy(decoder);
    *out_orientation = read_orientation(file->data, file->bytes);
    return status;
}

static unsigned png_orientation(spng_ctx *decoder) {
    static const char start[] = "Exif\0"; // Which JPEG has and PNG leaves out, with two NULs.
    struct spng_exif exif;
    if (spng_get_exif(decoder, &exif) != 0)
        return UPRIGHT;
    char *segment = hl_allocate(sizeof start + exif.length, 1);
    memcpy(segment, start, sizeof start);
    memcpy(segment + sizeof start, exif.data, exif.length);
    const unsigned orientation = read_orientation(segment, sizeof start + exif.length);
    free(segment);
    return orientation;
}

static int decode_png(spng_ctx *decoder, const hl_file *file, hl_image *image) {
    struct spng_ihdr header;
    int error = spng_set_png_buffer(decoder, file->data, file->bytes);
    if (error == 0)
        error = spng_get_ihdr(decoder, &header);
    if (error != 0)
        return unreadable(file, spng_strerror(error));
    HL_CLI_TRY(check_size(file, header.width, header.height));
    *image = create_image(header.width, header.height, 1, 3);
    error = spng_decode_image(decoder, image->pixels, image->width * image->height * 3,
                              SPNG_FMT_RGB8, 0);
    return error == 0 ? HL_EXIT_OK : unreadable(file, spng_strerror(error));
}

static int read_png(const hl_file *file, hl_image *image, unsigned *out_orientation) {
    spng_ctx *decoder = spng_ctx_new(0);
    if (!decoder)
        return unreadable(file, spng_strerror(SPNG_EMEM));
    const int status = decode_png(decoder, file, image);
    *out_orientation = status == HL_EXIT_OK ? png_orientation(decoder) : UPRIGHT;
    spng_ctx_free(decoder);
    return status;
}

// EXIF numbers the ways from 1 to 8: four that keep rows as rows, and four that make them columns.
static void turn_upright(hl_image *image, unsigned orientation) {
    if (orientation <= UPRIGHT || orientation > 8)
        return;
    const bool transposed = orientation > 4;
    const bool mirrored = orientation % 4 >= 2, inverted = (orientation - 1) % 4 >= 2;
    const hl_image stored = *image;
    if (transposed)
        *image = (hl_image){.width = stored.height,
                            .height = stored.width,
                            .picture = {0, 0, stored.picture.height, stored.picture.width}};
    image->picture.left = mirrored ? (double)image->width - image->picture.width : 0;
    image->picture.top = inverted ? (double)image->height - image->picture.height : 0;
    image->pixels = hl_allocate(image->width * image->height, 3);
    for (size_t y = 0; y < image->height; y++)
        for (size_t x = 0; x < image->width; x++) {
            const size_t u = mirrored ? image->width - 1 - x : x;
            const size_t v = inverted ? image->height - 1 - y : y;
            const size_t from = transposed ? u * stored.width + v : v * stored.width + u;
            memcpy(image->pixels + 3 * (y * image->width + x), stored.pixels + 3 * from, 3);
        }
    free(stored.pixels);
}

int hl_image_decode(const hl_file *file, size_t least_side, hl_image *out_image) {
    hl_image image = {0};
    unsigned orientation = UPRIGHT;
    const int status = hl_file_starts_with(file, PNG_SIGNATURE)
                           ? read_png(file, &image, &orientation)
                           : read_jpeg(file, least_side, &image, &orientation);
    if (status != HL_EXIT_OK) {
        free(image.pixels);
        return status;
    }
    turn_upright(&image, orientation);
    *out_image = image;
    return HL_EXIT_OK;
}

int hl_image_resize(const hl_image *image, double width_share, double height_share, hl_image *out) {
    const hl_box *box = &image->picture;
    const double left = (box->left + box->width * (1 - width_share) / 2) / (double)image->width;
    const double top = (box->top + box->height * (1 - height_share) / 2) / (double)image->height;
    const double right = left + box->width * width_share / (double)image->width;
    const double bottom = top + box->height * height_share / (double)image->height;
    out->pixels = hl_allocate(out->width * out->height, 3);
    // Catmull-Rom on the stored values is what Pillow calls bicubic, with which models are trained.
    if (!stbir_resize_region(
            image->pixels, (int)image->width, (int)image->height, 0, out->pixels, (int)out->width,
            (int)out->height, 0, STBIR_TYPE_UINT8, 3, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
            STBIR_EDGE_CLAMP, STBIR_FILTER_CATMULLROM, STBIR_FILTER_CATMULLROM,
            STBIR_COLORSPACE_LINEAR, NULL, (float)left, (float)top, (float)right, (float)bottom))
        return hl_complain(HL_EXIT_FAILED, "there is no memory to resize an image of %zux%zu",
                           image->width, image->height);
    return HL_EXIT_OK;
}
