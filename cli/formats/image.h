// JPEG and PNG images. The functions that can fail say why, and give the exit status.
#ifndef HL_CLI_FORMATS_IMAGE_H
#define HL_CLI_FORMATS_IMAGE_H

#include "cli/formats/file.h"

enum { HL_MAX_IMAGE_PIXELS = 1 << 28 };

typedef struct hl_box {
    double left, top, width, height;
} hl_box;

typedef struct hl_image {
    size_t width, height;
    uint8_t *pixels; // Red, green and blue, row by row. Release them with free.
    hl_box picture;  // If it was shrunk, it may fill only part of the last row and column.
} hl_image;

// The contents decide, and not the file's name.
bool hl_is_image(const hl_file *file);

// Turns the image upright, as its EXIF data says, and drops any alpha channel. A large JPEG is
// shrunk as it is decoded, which is much quicker, while both sides keep `least_side` pixels.
int hl_image_decode(const hl_file *file, size_t least_side, hl_image *out_image);

// Resamples the middle of an image, bicubic, to the size that `out` has, and gives `out` its
// pixels. The shares are how much of each side is kept, up to 1.
int hl_image_resize(const hl_image *image, double width_share, double height_share, hl_image *out);

#endif
