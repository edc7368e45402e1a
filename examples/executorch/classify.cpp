// Classifies a picture with ExecuTorch, and no torch. The model takes one float image of
// [1, 3, 224, 224], prepared as for ImageNet, and gives a score for each class.
//
// Nothing here is hexlift's: linking libexecutorch_backend_hexlift.so registers the backend.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

namespace {

constexpr int side = 224;
constexpr size_t pixels = size_t{side} * side;
constexpr float mean[3] = {0.485f, 0.456f, 0.406f}, deviation[3] = {0.229f, 0.224f, 0.225f};

// Gives the planes of the middle of the picture, or nothing if it cannot be read.
std::vector<float> read_picture(const char *path) {
    int width, height;
    const std::unique_ptr<uint8_t, void (*)(void *)> picture(
        stbi_load(path, &width, &height, nullptr, 3), stbi_image_free);
    if (!picture)
        return {};
    const int kept = std::max(1, std::min(width, height) * side / 256);
    const uint8_t *corner = picture.get() + 3 * ((height - kept) / 2 * width + (width - kept) / 2);
    std::vector<uint8_t> crop(3 * pixels);
    if (!stbir_resize_uint8(corner, kept, kept, 3 * width, crop.data(), side, side, 0, 3))
        return {};
    std::vector<float> planes(crop.size());
    for (size_t i = 0; i < crop.size(); i++)
        planes[i % 3 * pixels + i / 3] = (float(crop[i]) / 255 - mean[i % 3]) / deviation[i % 3];
    return planes;
}

int fail(const char *path, const char *cause) {
    fprintf(stderr, "%s: %s\n", path, cause);
    return 1;
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: classify MODEL.pte PICTURE LABELS\n");
        return 2;
    }
    std::vector<float> planes = read_picture(argv[2]);
    if (planes.empty())
        return fail(argv[2], "it cannot be read as a picture");

    executorch::extension::Module model(argv[1]);
    const auto image = executorch::extension::from_blob(planes.data(), {1, 3, side, side});
    const auto outputs = model.forward(image);
    if (!outputs.ok())
        return fail(argv[1], executorch::runtime::to_string(outputs.error()));

    const auto &tensor = outputs->front().toTensor();
    const float *scores = tensor.const_data_ptr<float>();
    const ptrdiff_t best = std::max_element(scores, scores + tensor.numel()) - scores;
    std::ifstream labels(argv[3]);
    std::string label;
    for (ptrdiff_t i = 0; i <= best; i++)
        if (!std::getline(labels, label))
            return fail(argv[3], "it cannot be read, or has too few lines");
    printf("class %td, score %.2f: %s\n", best, scores[best], label.c_str());
    return 0;
}
