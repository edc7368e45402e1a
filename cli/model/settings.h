// The flags that say what a model's inputs are: their sizes, and how images become tensors.
#ifndef HL_CLI_MODEL_SETTINGS_H
#define HL_CLI_MODEL_SETTINGS_H

#include "cli/model/model.h"
#include "hexlift/onnx.h"

#define HL_SHAPE_FLAG          \
    {"shape", "NAME=DIMS", "", \
     "Fix an input's symbolic sizes, such as ids=1x32. It may be repeated."}

#define HL_IMAGE_FLAGS                                                                             \
    {"resize", "N|WxH", "",                                                                        \
     "Scale an image so that its short side is N, or stretch it to WxH. Unset, the crop is 87.5% " \
     "of it, as for ImageNet."},                                                                   \
        {"crop", "N|WxH", "",                                                                      \
         "Then keep this much of its middle. Unset, it is the model's size, else that of "         \
         "--resize "                                                                               \
         "WxH, else 224."},                                                                        \
        {"mean", "R,G,B", "0.485,0.456,0.406",                                                     \
         "Subtract this from pixels that run from 0 to 1. One number serves all three."},          \
        {"deviation", "R,G,B", "0.229,0.224,0.225", "Then divide them by this."},                  \
        {"layout", "auto|nchw|nhwc", "auto",                                                       \
         "Where the model wants the channels. auto looks for an axis of size 3, else 1."}

typedef enum hl_layout { HL_LAYOUT_AUTO, HL_LAYOUT_NCHW, HL_LAYOUT_NHWC } hl_layout;

typedef struct hl_size {
    size_t width, height; // 0 if unset.
} hl_size;

typedef struct hl_image_settings {
    size_t short_side; // At most one of this and `stretch` is set.
    hl_size stretch, crop;
    double mean[3], deviation[3];
    hl_layout layout;
} hl_image_settings;

int hl_read_image_settings(const hl_arguments *arguments, hl_image_settings *out_settings);

typedef struct hl_shapes {
    hl_onnx_shape *items;
    size_t count;
} hl_shapes;

// Free them whether or not this succeeds.
int hl_read_shapes(const hl_arguments *arguments, hl_shapes *out_shapes);
void hl_free_shapes(hl_shapes *shapes);

// Those of a model whose sizes are all fixed.
hl_shapes hl_shapes_of(const hl_model *model);

// Checks the shapes against the model's inputs, which then have them.
int hl_apply_shapes(const hl_shapes *shapes, hl_model *model);

#endif
