// Classifies a picture with a bundle, and no framework. The model takes one float image of
// [1, 3, height, width], prepared as for ImageNet, and gives a score for each class.
//
//     hexlift compile resnet18.onnx -o resnet18.hxl
//     classify resnet18.hxl photo.jpg [labels.txt]
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hexlift/hexlift.h"

static const float mean[3] = {0.485f, 0.456f, 0.406f}, deviation[3] = {0.229f, 0.224f, 0.225f};
static const float crop_share = 224.0f / 256;

static bool fail(hl_error *err, const char *subject, const char *cause) {
    snprintf(err->message, sizeof err->message, "%s: %s", subject, cause);
    return false;
}

static bool is_classifier(const hl_bundle *bundle, hl_error *err) {
    const hl_port *image = hl_bundle_input(bundle, 0), *scores = hl_bundle_output(bundle, 0);
    return (image && !hl_bundle_input(bundle, 1) && !hl_bundle_output(bundle, 1) &&
            image->shape.type == HL_F32 && image->shape.rank == 4 && image->shape.dims[0] == 1 &&
            image->shape.dims[1] == 3 && scores->shape.type == HL_F32) ||
           fail(err, "the bundle", "it must take one f32 [1, 3, height, width], and give one f32");
}

// Fills `planes` from the middle of the picture.
static bool read_picture(const char *path, int width, int height, float *planes, hl_error *err) {
    int own_width, own_height;
    uint8_t *picture = stbi_load(path, &own_width, &own_height, NULL, 3);
    if (!picture)
        return fail(err, path, stbi_failure_reason());
    const float stretch = (float)own_width / (float)width * (float)height / (float)own_height;
    const float across = crop_share / (stretch > 1 ? stretch : 1), down = across * stretch;
    const size_t pixels = (size_t)width * (size_t)height;
    uint8_t *crop = malloc(3 * pixels);
    const bool ok =
        crop && stbir_resize_region(
                    picture, own_width, own_height, 0, crop, width, height, 0, STBIR_TYPE_UINT8, 3,
                    STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
                    STBIR_FILTER_CATMULLROM, STBIR_FILTER_CATMULLROM, STBIR_COLORSPACE_LINEAR, NULL,
                    (1 - across) / 2, (1 - down) / 2, (1 + across) / 2, (1 + down) / 2);
    for (size_t i = 0; ok && i < 3 * pixels; i++)
        planes[i % 3 * pixels + i / 3] = ((float)crop[i] / 255 - mean[i % 3]) / deviation[i % 3];
    free(crop);
    stbi_image_free(picture);
    return ok || fail(err, path, "there is no memory to resize it");
}

// `labels` may be NULL. It names a file with a line for each class.
static bool print_best(const float *scores, size_t count, const char *labels, hl_error *err) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = scores[i] > scores[best] ? i : best;
    FILE *file = labels ? fopen(labels, "r") : NULL;
    char *line = NULL;
    bool ok = file || !labels;
    for (size_t i = 0, room = 0; ok && file && i <= best; i++)
        ok = getline(&line, &room, file) > 0;
    if (ok)
        printf("class %zu, score %.2f%s%.*s\n", best, scores[best], line ? ": " : "",
               line ? (int)strcspn(line, "\r\n") : 0, line ? line : "");
    free(line);
    if (file)
        fclose(file);
    return ok || fail(err, labels, "it cannot be read, or has too few lines");
}

static bool classify(hl_runner *runner, const hl_bundle *bundle, const char *picture,
                     const char *labels, hl_error *err) {
    const hl_shape *input = &hl_bundle_input(bundle, 0)->shape;
    const size_t score_bytes = hl_shape_bytes(&hl_bundle_output(bundle, 0)->shape);
    float *planes = malloc(hl_shape_bytes(input)), *scores = malloc(score_bytes);
    const bool ok =
        ((planes && scores) || fail(err, picture, "there is no memory for it")) &&
        read_picture(picture, (int)input->dims[3], (int)input->dims[2], planes, err) &&
        hl_runner_run(runner, (const void *[]){planes}, (void *[]){scores}, err) == HL_OK &&
        print_best(scores, score_bytes / sizeof *scores, labels, err);
    free(planes);
    free(scores);
    return ok;
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: classify BUNDLE PICTURE [LABELS]\n");
        return 2;
    }
    hl_bundle *bundle = NULL;
    hl_options *options = NULL;
    hl_backend *backend = NULL;
    hl_runner *runner = NULL;
    hl_error err;
    const bool ok = hl_bundle_load(argv[1], &bundle, &err) == HL_OK &&
                    is_classifier(bundle, &err) && hl_options_create(&options, &err) == HL_OK &&
                    hl_options_load(options, NULL, &err) == HL_OK &&
                    hl_backend_create(options, &backend, &err) == HL_OK &&
                    hl_runner_create(backend, bundle, &runner, &err) == HL_OK &&
                    classify(runner, bundle, argv[2], argv[3], &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    hl_runner_destroy(runner);
    hl_backend_destroy(backend);
    hl_options_destroy(options);
    hl_bundle_destroy(bundle);
    return !ok;
}
